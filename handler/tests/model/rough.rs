//! AWS on a bad day, as the engine meets it.
//!
//! The AWS layer waits out a throttle, a right that arrives late and a burst of errors, so to the engine they are
//! delays. What reaches it unchanged is a reply that shows an earlier state.

use std::time::Duration;

use fastrand::Rng;
use tokio::time::Instant;

use crate::spec::one_in;

/// How long after a change a reply may show the state before it.
pub const LAG: Duration = Duration::from_millis(1_500);

/// The states that a value has had, each with the time at which it was replaced.
#[derive(Clone)]
pub struct Past<T>(Vec<(Instant, T)>);

impl<T> Default for Past<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone> Past<T> {
    /// Takes a state that is about to be replaced.
    pub fn push(&mut self, state: T) {
        self.0.retain(|(replaced, _)| replaced.elapsed() < LAG);
        self.0.push((Instant::now(), state));
    }

    /// An earlier state, for about one reply in three while there is one.
    pub fn stale(&self, rng: &mut Rng) -> Option<T> {
        let recent: Vec<_> = self.0.iter().filter(|(replaced, _)| replaced.elapsed() < LAG).collect();
        rng.choice(recent).filter(|_| one_in(rng, 3)).map(|(_, state)| state.clone())
    }
}

/// How much longer than usual a call takes that is made `since_start` into its request.
pub fn delay(rng: &mut Rng, salt: u64, operation: &str, since_start: Duration) -> Duration {
    let mut of_request = Rng::with_seed(salt);
    let mut millis = |range| Duration::from_millis(of_request.u64(range));
    let (rights_arrive, burst_start, burst_length) = (millis(0..12_000), millis(0..3_000), millis(0..2_500));
    let late_rights = if salt.is_multiple_of(5) { rights_arrive.saturating_sub(since_start) } else { Duration::ZERO };
    let in_burst = salt.is_multiple_of(3) && since_start >= burst_start;
    let burst = if in_burst { (burst_start + burst_length).saturating_sub(since_start) } else { Duration::ZERO };
    let is_throttled = operation.contains("Stack") && one_in(rng, 8);
    late_rights.max(burst) + Duration::from_millis(if is_throttled { rng.u64(100..2_500) } else { 0 })
}
