//! The waits that make up for what AWS lacks: readings that are always current, and a lock on a bucket.

use std::time::Duration;

use tokio::time::Instant;

use crate::run::Deadline;

/// The waits are given in seconds. They shrink together in an invocation that has under 20 seconds, so that it still
/// has time to work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    second: Duration,
}

impl Timing {
    pub const FULL: Self = Self { second: Duration::from_secs(1) };

    pub fn within(deadline: Deadline) -> Self {
        Self { second: ((deadline.drop_at - Instant::now()) / 20).min(Self::FULL.second) }
    }

    /// How long a reading may be acted on without being repeated.
    pub fn fresh(self) -> Duration {
        self.second
    }

    /// How often work that writes looks at its stack and at the markers.
    pub fn poll(self) -> Duration {
        3 * self.second
    }

    /// How long after a change a reply may still show the state before it.
    pub fn lag(self) -> Duration {
        5 * self.second
    }

    /// How long it takes until all other work has seen a change, and has stopped acting on what it saw before.
    pub fn settle(self) -> Duration {
        self.lag() + self.poll() + self.fresh()
    }
}
