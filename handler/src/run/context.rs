//! What a piece of work is given: the cloud, its limits, and someone to tell.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use super::{Error, Memory, Notice, Observer, Result};
use crate::cloud::Cloud;

#[derive(Clone)]
pub struct Context {
    pub cloud: Arc<dyn Cloud>,
    pub memory: Memory,
    pub deadline: Deadline,
    pub observer: Arc<dyn Observer>,
}

impl Context {
    pub fn tell(&self, notice: Notice<'_>) {
        self.observer.notice(notice);
    }

    pub fn warn(&self, message: impl AsRef<str>) {
        self.tell(Notice::Warning(message.as_ref()));
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    /// Nothing new starts after this.
    pub stop_at: Instant,
    /// What is still in flight is dropped at this.
    pub drop_at: Instant,
}

impl Deadline {
    pub fn none() -> Self {
        let far = Instant::now() + Duration::from_secs(365 * 86_400);
        Self { stop_at: far, drop_at: far }
    }

    pub fn check(&self) -> Result<()> {
        if Instant::now() < self.stop_at { Ok(()) } else { Err(Error::OutOfTime) }
    }
}

/// Locks state that every holder leaves whole, so that another thread's panic is no reason to panic too.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
