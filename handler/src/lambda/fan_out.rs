//! The function's two parts in a fan-out: it has a state machine to call on, or it is invoked by one.

use std::time::Duration;

use serde_json::{Value, json};

use super::protocol::{Job, Task};
use super::schedule::{Schedule, now};
use super::watch::{Watch, WorkerExit};
use super::{diagnosis, log};
use crate::aws::StateMachine;
use crate::cloud::MIB;

const STATE_MACHINE: &str = "BUCKET_DEPLOYER_STATE_MACHINE";
const MAX_WORKERS: &str = "BUCKET_DEPLOYER_MAX_WORKERS";
const FAN_OUT_BYTES: &str = "BUCKET_DEPLOYER_FAN_OUT_BYTES";

/// An inline Map runs no more iterations at once.
const MOST_WORKERS: u64 = 40;

/// One function moves this much in the few seconds that an execution and its cold starts take.
const DEFAULT_BYTES: u64 = 256 * MIB;

pub fn state_machine() -> Option<StateMachine> {
    let arn = std::env::var(STATE_MACHINE).ok().filter(|arn| !arn.is_empty())?;
    let workers = number(MAX_WORKERS).unwrap_or(MOST_WORKERS).clamp(1, MOST_WORKERS) as u32;
    let on_start = |name: &str| log::info("fanned out", json!({ "execution": name }));
    Some(StateMachine { arn, workers, pays_from: pays_from(), on_start })
}

pub fn pays_from() -> u64 {
    number(FAN_OUT_BYTES).unwrap_or(DEFAULT_BYTES)
}

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok()?.trim().parse().ok()
}

pub fn is_item(payload: &Value) -> bool {
    payload.get("RequestType").is_none() && payload["Job"].is_object() && payload["Item"].is_object()
}

/// Does a work item in a child process, so that none of its requests can outlive the invocation in a frozen sandbox.
/// An error makes the state machine try again.
pub async fn serve_item(payload: Value, context: &lambda_runtime::Context) -> Result<Value, String> {
    let (began, megabytes) = (now(), u64::from(context.env_config.memory.unsigned_abs()));
    let schedule = Schedule::new(began, context.deadline, began, Duration::from_secs(3_600));
    let job = Job { lambda_request: context.request_id.clone(), task: Task::Item(payload), schedule, megabytes };
    let mut watch = Watch::default();
    let reason = match watch.run(&job).await {
        WorkerExit::Worked(Ok(result)) => return Ok(result),
        WorkerExit::Worked(Err(reason)) => reason,
        exit => diagnosis::of_exit(exit, &watch, megabytes, now().saturating_sub(began).div_ceil(1_000)),
    };
    log::error("item failed", json!({ "reason": reason }));
    Err(reason)
}
