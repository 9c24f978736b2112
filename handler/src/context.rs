//! What a piece of work is given: the cloud, its limits, and someone to tell.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::cloud::Cloud;
use crate::error::{Error, Result};
use crate::limits::Memory;
use crate::ownership::Spared;
use crate::transfer::{Outcome, UploadEvent};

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

pub trait Observer: Send + Sync {
    fn notice(&self, notice: Notice<'_>);
}

#[derive(Clone, Debug)]
pub enum Notice<'a> {
    Phase(Phase),
    /// The physical id to answer with, should the work die from here on.
    FailureId(&'a str),
    /// `done` files were settled by earlier invocations.
    Planned {
        files: u64,
        bytes: u64,
        done: u64,
    },
    File {
        key: &'a str,
        size: u64,
        outcome: &'a Outcome,
    },
    /// More of the planned bytes have been written or found unchanged.
    Bytes(u64),
    Deleted {
        key: &'a str,
    },
    Spared {
        key: &'a str,
        why: &'a Spared,
    },
    /// Whoever runs the work must abort the uploads that it leaves open: see [`crate::transfer::OpenUploads`].
    Upload(UploadEvent),
    Warning(&'a str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Starting,
    Planning,
    Stage(i32),
    Deleting,
    Invalidating,
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Starting => f.write_str("starting"),
            Self::Planning => f.write_str("reading the sources and the destination"),
            Self::Stage(stage) => write!(f, "writing stage {stage}"),
            Self::Deleting => f.write_str("deleting"),
            Self::Invalidating => f.write_str("invalidating"),
        }
    }
}

/// Locks state that every holder leaves whole, so that another thread's panic is no reason to panic too.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
