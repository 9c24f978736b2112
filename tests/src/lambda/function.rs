//! A function: its sandboxes, its invocations, and what Lambda does when one fails.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};
use tokio::sync::watch;

use super::sandbox::Sandbox;
use super::{FunctionConfig, process};
use crate::sync::{Locked, block_on, spawn};
use crate::wire::{iso_time, new_id};
use crate::{ACCOUNT, REGION};

/// Lambda drops the event that would make a chain of invocations longer than this.
const MAX_CHAIN: usize = 16;
const SAMPLE_EVERY: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Returned(Value),
    /// The function reported an error, with this body.
    Errored(Value),
    /// The sandbox was killed at the deadline.
    TimedOut,
    /// The process ended, or never started.
    Exited(String),
}

#[derive(Clone, Debug)]
pub struct Invocation {
    pub payload: Value,
    pub ending: Ending,
    /// Before the process was spawned, if this was a cold start.
    pub started: Instant,
    pub ended: Instant,
    /// In bytes. Zero without `FunctionConfig::measure_memory`.
    pub peak_pss: u64,
}

pub(super) struct Settings {
    pub arn: String,
    pub config: FunctionConfig,
    pub command: Vec<OsString>,
    pub task_root: PathBuf,
    pub env: Vec<(String, String)>,
    pub log: tempfile::NamedTempFile,
}

/// An invocation takes an idle sandbox or starts a new one, so concurrent events run in separate processes.
#[derive(Clone)]
pub struct Function(Arc<State>);

struct State {
    settings: Settings,
    idle: Mutex<Vec<Sandbox>>,
    live: Arc<Mutex<Vec<u32>>>,
    invocations: Mutex<Vec<Invocation>>,
    /// The `RequestId` of each event that is queued or running.
    in_flight: watch::Sender<Vec<String>>,
    /// How many continuations each `RequestId` has had.
    chains: Mutex<HashMap<String, usize>>,
    removed: AtomicBool,
}

impl Function {
    pub(crate) fn new(name: &str, config: FunctionConfig, mut env: Vec<(String, String)>) -> Self {
        let (command, task_root) = config.command();
        let lambda_sets = [
            ("AWS_LAMBDA_FUNCTION_NAME", name),
            ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST"),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", &config.memory_mb.to_string()),
            ("AWS_LAMBDA_INITIALIZATION_TYPE", "on-demand"),
            ("AWS_LAMBDA_LOG_GROUP_NAME", &format!("/aws/lambda/{name}")),
            ("AWS_LAMBDA_LOG_STREAM_NAME", "2026/01/01/[$LATEST]0123456789abcdef"),
            ("LAMBDA_TASK_ROOT", &task_root.to_string_lossy()),
            ("PATH", "/usr/local/bin:/usr/bin:/bin"),
            ("LANG", "C.UTF-8"),
            ("TZ", ":UTC"),
        ];
        env.extend(lambda_sets.map(|(name, value)| (name.to_owned(), value.to_owned())));
        env.extend(config.env.iter().cloned());
        let arn = format!("arn:aws:lambda:{REGION}:{ACCOUNT}:function:{name}");
        let log = tempfile::NamedTempFile::new().expect("a temporary file");
        Self(Arc::new(State {
            settings: Settings { arn, config, command, task_root, env, log },
            idle: Mutex::default(),
            live: Arc::default(),
            invocations: Mutex::default(),
            in_flight: watch::Sender::default(),
            chains: Mutex::default(),
            removed: AtomicBool::new(false),
        }))
    }

    pub fn arn(&self) -> &str {
        &self.0.settings.arn
    }

    /// Invokes it synchronously: no retry, no on-failure destination.
    pub fn invoke(&self, payload: Value) -> Invocation {
        block_on(self.call(payload))
    }

    pub(crate) async fn call(&self, payload: Value) -> Invocation {
        let request = self.enter(&payload);
        let invocation = self.run(&new_id(), payload).await;
        self.leave(&request);
        invocation
    }

    /// Queues an event, as CloudFormation and a continuation do.
    pub fn invoke_async(&self, payload: Value) {
        let request = self.enter(&payload);
        let function = self.clone();
        spawn(async move {
            function.deliver(&request, payload).await;
            function.leave(&request);
        });
    }

    /// The invocations that have ended, in that order.
    pub fn invocations(&self) -> Vec<Invocation> {
        self.0.invocations.locked().clone()
    }

    /// All that its processes have written to stdout and stderr.
    pub fn logs(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.0.settings.log.path()).unwrap_or_default()).into_owned()
    }

    /// The process that was started for each live sandbox, oldest first.
    pub fn supervisor_pids(&self) -> Vec<u32> {
        self.0.live.locked().clone()
    }

    pub fn child_pids(&self) -> Vec<u32> {
        self.supervisor_pids().into_iter().flat_map(process::descendants).collect()
    }

    /// Returns whether there was a child to signal.
    pub fn signal_children(&self, signal: process::Signal) -> bool {
        let children = self.child_pids();
        children.iter().for_each(|pid| process::signal(*pid, signal));
        !children.is_empty()
    }

    /// Kills every sandbox whole, busy or idle. The next invocation is a cold start.
    pub fn kill_sandboxes(&self) {
        self.0.idle.locked().clear();
        self.supervisor_pids().into_iter().for_each(process::kill_tree);
    }

    pub(crate) fn remove(&self) {
        self.0.removed.store(true, Ordering::SeqCst);
        self.kill_sandboxes();
    }

    pub(crate) fn is_busy(&self) -> bool {
        !self.0.in_flight.borrow().is_empty()
    }

    /// Waits until no invocation for this `RequestId` is queued or running: retries and continuations included.
    pub(crate) fn settle(&self, request: &str) {
        let mut in_flight = self.0.in_flight.subscribe();
        block_on(async { drop(in_flight.wait_for(|requests| !requests.iter().any(|id| id == request)).await) });
    }

    fn enter(&self, payload: &Value) -> String {
        let request = payload["RequestId"].as_str().unwrap_or_default().to_owned();
        self.0.in_flight.send_modify(|requests| requests.push(request.clone()));
        request
    }

    fn leave(&self, request: &str) {
        self.0.in_flight.send_modify(|requests| {
            if let Some(index) = requests.iter().position(|id| id == request) {
                requests.remove(index);
            }
        });
    }

    async fn deliver(&self, request: &str, payload: Value) {
        let config = &self.0.settings.config;
        let chain = {
            let mut chains = self.0.chains.locked();
            let length = chains.entry(request.to_owned()).or_default();
            *length = if payload.get("Continuation").is_some() { *length + 1 } else { 1 };
            *length
        };
        let (id, mut attempts, mut error) = (new_id(), 0, Value::Null);
        while chain <= MAX_CHAIN && attempts <= config.retries {
            attempts += 1;
            match self.outcome(&id, self.run(&id, payload.clone()).await.ending) {
                Ok(_) => return,
                Err(body) => error = body,
            }
        }
        let Some(destination) = &config.on_failure else { return };
        let record = json!({
            "version": "1.0",
            "timestamp": iso_time(SystemTime::now()),
            "requestContext": {
                "requestId": id,
                "functionArn": format!("{}:$LATEST", self.arn()),
                "condition": if attempts == 0 { "RecursiveInvocationException" } else { "RetriesExhausted" },
                "approximateInvokeCount": attempts,
            },
            "requestPayload": payload,
            "responseContext": { "statusCode": 200, "executedVersion": "$LATEST", "functionError": "Unhandled" },
            "responsePayload": error,
        });
        destination.run(&new_id(), record).await;
    }

    /// What Lambda reports of an ending: the result, or the body of an error.
    pub(crate) fn outcome(&self, id: &str, ending: Ending) -> Result<Value, Value> {
        let seconds = self.0.settings.config.timeout.as_secs_f64();
        let (kind, message) = match ending {
            Ending::Returned(result) => return Ok(result),
            Ending::Errored(body) => return Err(body),
            Ending::TimedOut => ("Sandbox.Timedout", format!("Task timed out after {seconds:.2} seconds")),
            Ending::Exited(status) => ("Runtime.ExitError", format!("Runtime exited with error: {status}")),
        };
        Err(json!({ "errorType": kind, "errorMessage": format!("RequestId: {id} Error: {message}") }))
    }

    async fn run(&self, id: &str, payload: Value) -> Invocation {
        let (state, started) = (&self.0, Instant::now());
        let mut peak_pss = 0;
        let ending = match self.sandbox() {
            Err(error) => Ending::Exited(format!("failed to start: {error}")),
            Ok(mut sandbox) => {
                let measured = state.settings.config.measure_memory.then_some(sandbox.pid);
                let ending = tokio::select! {
                    ending = sandbox.run(&state.settings, id, &payload) => ending,
                    never = sample_memory(measured, &mut peak_pss) => match never {},
                };
                if matches!(ending, Ending::Returned(_) | Ending::Errored(_)) {
                    state.idle.locked().push(sandbox);
                }
                ending
            }
        };
        let invocation = Invocation { payload, ending, started, ended: Instant::now(), peak_pss };
        state.invocations.locked().push(invocation.clone());
        invocation
    }

    fn sandbox(&self) -> std::io::Result<Sandbox> {
        if self.0.removed.load(Ordering::SeqCst) {
            return Err(std::io::Error::other("the testbed has ended"));
        }
        let warm = {
            let mut idle = self.0.idle.locked();
            idle.retain_mut(Sandbox::is_alive);
            idle.pop()
        };
        warm.map_or_else(|| Sandbox::start(&self.0.settings, self.0.live.clone()), Ok)
    }
}

async fn sample_memory(root: Option<u32>, peak: &mut u64) -> std::convert::Infallible {
    let Some(root) = root else { return std::future::pending().await };
    loop {
        *peak = (*peak).max(process::tree_pss(root));
        tokio::time::sleep(SAMPLE_EVERY).await;
    }
}
