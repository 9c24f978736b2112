//! Gives every call a timeout and retries, and remembers which calls are waiting.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::failure::Failure;
use super::throttle::Throttle;
use crate::cloud::{CallError, CallResult, Fault};
use crate::context::lock;
use crate::digest::MIB;

/// Each this many bytes of a body add the time of a request without one.
const BYTES_FOR_PATIENCE: u64 = 4 * MIB;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Persistence {
    Full,
    /// For calls that the work can do without.
    Brief,
    Once,
}

#[derive(Clone)]
pub struct Call {
    /// The operation, and the IAM action that it needs.
    pub action: (&'static str, &'static str),
    pub target: Arc<str>,
    pub endpoint: Arc<str>,
    /// Sent, received, or moved by the service before it replies.
    pub bytes: u64,
    pub persistence: Persistence,
}

impl Call {
    pub fn new(action: (&'static str, &'static str), target: impl Into<Arc<str>>, endpoint: Arc<str>) -> Self {
        Self { action, target: target.into(), endpoint, bytes: 0, persistence: Persistence::Full }
    }

    pub fn moving(self, bytes: u64) -> Self {
        Self { bytes, ..self }
    }

    pub fn with(self, persistence: Persistence) -> Self {
        Self { persistence, ..self }
    }

    pub fn error(&self, failure: Failure) -> CallError {
        let message = match failure.fault {
            Fault::Unreachable => format!("{}: {}", self.endpoint, failure.message),
            _ => failure.message,
        };
        CallError::new(self.action, &*self.target, failure.fault, failure.code, message)
    }

    /// What a failed attempt uses up of the 20 that a call may spend.
    fn cost(&self, failure: &Failure) -> u32 {
        match (self.persistence, failure.fault) {
            (Persistence::Full, Fault::Throttled) => 1,
            (Persistence::Full, Fault::Transient) => 2,
            (Persistence::Full, Fault::Unreachable) | (Persistence::Brief, Fault::Throttled | Fault::Transient) => 4,
            (Persistence::Brief, Fault::Unreachable) => 10,
            _ => 20,
        }
    }
}

struct Waiting {
    call: Call,
    since: Instant,
    last_failure: Option<String>,
}

pub struct Calls {
    patience: Duration,
    next: AtomicU64,
    waiting: Mutex<BTreeMap<u64, Waiting>>,
}

/// Takes a call off the list however it ends.
struct Ticket<'a>(&'a Calls, u64);

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        lock(&self.0.waiting).remove(&self.1);
    }
}

impl Calls {
    pub fn new(patience: Duration) -> Self {
        Self { patience, next: AtomicU64::new(0), waiting: Mutex::default() }
    }

    pub async fn run<T, F>(&self, call: Call, throttle: Option<&Throttle>, attempt: impl Fn() -> F) -> CallResult<T>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let ticket = Ticket(self, self.next.fetch_add(1, Ordering::Relaxed));
        lock(&self.waiting).insert(ticket.1, Waiting { call: call.clone(), since: Instant::now(), last_failure: None });
        let patience = match call.persistence {
            Persistence::Brief => (self.patience / 2).min(Duration::from_secs(5)),
            _ => self.patience,
        };
        let mut limit = patience.mul_f64(1.0 + call.bytes as f64 / BYTES_FOR_PATIENCE as f64);
        let (mut spent, mut pause) = (0, Duration::from_millis(50));
        loop {
            let turn = match throttle {
                Some(throttle) => throttle.turn().await,
                None => None,
            };
            // The SDK's futures take many kilobytes, which a call that waits for its turn should not hold.
            let result = timeout(limit, Box::pin(attempt())).await.unwrap_or_else(|_| {
                let failure =
                    Failure::new(Fault::Unreachable, "Timeout", format!("timed out after {limit:.1?} without a reply"));
                limit = limit * 3 / 2;
                Err(failure)
            });
            turn.into_iter()
                .for_each(|turn| turn.end(result.as_ref().is_err_and(|failure| failure.fault == Fault::Throttled)));
            let failure = match result {
                Ok(value) => return Ok(value),
                Err(failure) => failure,
            };
            spent += call.cost(&failure);
            if spent >= 20 {
                return Err(call.error(failure));
            }
            lock(&self.waiting).entry(ticket.1).and_modify(|waiting| waiting.last_failure = Some(failure.code));
            sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = (pause * 2).min(self.patience / 6).min(Duration::from_secs(5));
        }
    }

    pub fn longest_waiting(&self) -> Option<String> {
        let waiting = lock(&self.waiting);
        let Waiting { call, since, last_failure } = waiting.values().next()?;
        let last = last_failure.as_ref().map(|code| format!(", last error {code}")).unwrap_or_default();
        (since.elapsed() > self.patience / 8 || last_failure.is_some()).then(|| {
            format!("{} on {} at {} for {:.1?}{last}", call.action.0, call.target, call.endpoint, since.elapsed())
        })
    }
}
