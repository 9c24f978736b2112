//! The reasons for a worker that ended without an answer.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::process::Signal;

use super::fan_out;
use super::watch::{Watch, WorkerExit};
use crate::cloud::MIB;
use crate::run::Phase;

/// What Rust, the C library and the loader say when they get no memory.
const NO_MEMORY: [&str; 6] = [
    "memory allocation of",
    "Cannot allocate memory",
    "out of memory",
    "can't spawn worker thread",
    "failed to allocate",
    "failed to map segment",
];

/// Makes a panic in any thread end the worker. Its message may quote a user's text, so only its place is given.
pub fn exit_on_panic() {
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or_default();
        let cause = NO_MEMORY.into_iter().find(|sign| message.contains(sign)).unwrap_or_default();
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        let _ = writeln!(std::io::stderr(), "panic at {place} {cause}");
        std::process::exit(101);
    }));
}

/// The reason for a worker that has ended after `seconds` without the report that was expected.
pub fn of_exit(exit: WorkerExit, watch: &Watch, megabytes: u64, seconds: u64) -> String {
    match exit {
        WorkerExit::OverCeiling => out_of_memory(watch, megabytes, "it neared its size, and the work was stopped"),
        WorkerExit::Died(status, last_words) => death(watch, megabytes, status, &last_words),
        WorkerExit::SetupFailed(problem) if problem.contains("Cannot allocate memory") => {
            out_of_memory(watch, megabytes, &problem)
        }
        WorkerExit::SetupFailed(problem) => format!("The function failed at start-up. {problem}"),
        WorkerExit::Stuck | WorkerExit::Ended(_) | WorkerExit::Worked(_) => timed_out(watch, seconds, STUCK),
    }
}

fn death(watch: &Watch, megabytes: u64, status: ExitStatus, last_words: &str) -> String {
    if NO_MEMORY.iter().any(|sign| last_words.contains(sign)) {
        return out_of_memory(watch, megabytes, "an allocation failed");
    }
    if status.signal() == Some(Signal::KILL.as_raw()) {
        return out_of_memory(watch, megabytes, "the worker process was killed by SIGKILL");
    }
    let said = last_words.lines().map(str::trim).find(|line| !line.is_empty()).map(|line| format!("; {line}"));
    format!(
        "The worker process crashed {} ({status}{}). Deploy again, and if it recurs, report it with the function's log",
        watch.progress,
        said.unwrap_or_default()
    )
}

fn out_of_memory(watch: &Watch, megabytes: u64, how: &str) -> String {
    format!(
        "The function ran out of memory {}: {how}. Its size is {megabytes} MB, and the peak seen was {} MB. Raise its \
         memory size (MemorySize, or memoryLimit in the CDK) to {} MB or more",
        watch.progress,
        watch.peak_bytes.div_ceil(MIB),
        (megabytes * 2).clamp(256, 10_240),
    )
}

/// `why` says why the work did not go on, and what to change.
pub fn timed_out(watch: &Watch, seconds: u64, why: &str) -> String {
    let waiting =
        watch.progress.waiting_on.as_ref().map(|call| format!(" It was waiting for {call}.")).unwrap_or_default();
    let progress = &watch.progress;
    let is_moving_bytes = matches!(progress.phase, Phase::Stage(_)) && progress.bytes_done > 0;
    let workers = match is_moving_bytes && progress.bytes >= fan_out::pays_from() && fan_out::state_machine().is_none()
    {
        true => ". With MaxWorkers on the provider, many functions would share these bytes",
        false => "",
    };
    format!("The function timed out after {seconds} s {progress}.{waiting} {why}{workers}")
}

pub const NO_PROGRESS: &str = "It made no progress, so it was not continued. In a VPC, check that each service can be \
    reached (a VPC endpoint or a NAT gateway); otherwise raise the function's timeout or memory size";

const STUCK: &str = "The worker process stopped responding. Raise the function's memory size, which gives it more \
    CPU, or its timeout";
