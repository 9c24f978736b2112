//! Logs: one line of JSON for each event, in the shape that Lambda's JSON log format filters by.
//!
//! No `tracing` subscriber is installed, so no level can make a library print a URL or a payload.

use std::io::Write;
use std::sync::{LazyLock, Mutex};
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::aws::Retry;
use crate::run::lock;

const LEVELS: [&str; 6] = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"];

static LOWEST: LazyLock<usize> = LazyLock::new(|| {
    let wanted = std::env::var("AWS_LAMBDA_LOG_LEVEL").or(std::env::var("RUST_LOG")).unwrap_or_default();
    LEVELS.iter().position(|level| level.eq_ignore_ascii_case(&wanted)).unwrap_or(2)
});

static REQUEST: Mutex<String> = Mutex::new(String::new());

/// Names Lambda's request in every later line.
pub fn set_request(id: &str) {
    id.clone_into(&mut lock(&REQUEST));
}

/// The fields are made only if they will be printed, since there is a line for each file.
pub fn debug(message: &str, fields: impl FnOnce() -> Value) {
    write(1, message, fields);
}

pub fn info(message: &str, fields: Value) {
    write(2, message, || fields);
}

pub fn retry(Retry { operation, target, code, attempts }: Retry<'_>) {
    info("retrying", json!({ "operation": operation, "target": target, "error": code, "attempts": attempts }));
}

pub fn warn(message: &str) {
    write(3, message, || Value::Null);
}

pub fn error(message: &str, fields: Value) {
    write(4, message, || fields);
}

fn write(level: usize, message: &str, fields: impl FnOnce() -> Value) {
    if level < *LOWEST {
        return;
    }
    let timestamp =
        chrono::DateTime::<chrono::Utc>::from(SystemTime::now()).to_rfc3339_opts(chrono::SecondsFormat::Millis, true);
    let mut line =
        json!({ "timestamp": timestamp, "level": LEVELS[level], "message": message, "requestId": *lock(&REQUEST) });
    if let (Some(line), Value::Object(fields)) = (line.as_object_mut(), fields()) {
        line.extend(fields);
    }
    unfiltered(&line);
}

/// Prints a line as it is, whatever the level.
pub fn unfiltered(line: &Value) {
    // One write, so that the two processes' lines do not mix. A log that cannot be written is no reason to stop.
    let _ = std::io::stdout().write_all(format!("{line}\n").as_bytes());
}
