//! Limits the requests in flight when S3 says SlowDown: a quarter fewer at once, then slowly more again.

use std::sync::Mutex;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::run::lock;

/// More than the engine ever has in flight, so the limit does nothing until S3 objects.
const MOST: usize = 512;

pub struct Throttle {
    turns: Semaphore,
    state: Mutex<State>,
}

struct State {
    limit: usize,
    /// Turns that exist, taken or not. Those above the limit are withdrawn as they end.
    issued: usize,
    successes: usize,
    /// Counts the cuts. Requests that began before the latest one say nothing about the new limit.
    round: u64,
}

pub struct Turn<'a> {
    throttle: &'a Throttle,
    permit: SemaphorePermit<'a>,
    round: u64,
}

impl Default for Throttle {
    fn default() -> Self {
        Self {
            turns: Semaphore::new(MOST),
            state: Mutex::new(State { limit: MOST, issued: MOST, successes: 0, round: 0 }),
        }
    }
}

impl Throttle {
    pub async fn turn(&self) -> Option<Turn<'_>> {
        let permit = self.turns.acquire().await.ok()?;
        Some(Turn { throttle: self, permit, round: lock(&self.state).round })
    }
}

impl Turn<'_> {
    pub fn end(self, throttled: bool) {
        let (turns, mut state) = (&self.throttle.turns, lock(&self.throttle.state));
        if throttled && self.round == state.round {
            let in_flight = state.issued - turns.available_permits();
            state.limit = (in_flight.min(state.limit) * 3 / 4).max(2);
            (state.round, state.successes) = (state.round + 1, 0);
        } else if !throttled && state.limit < MOST {
            state.successes += 1;
            if state.successes * 2 >= state.limit {
                (state.limit, state.successes) = (state.limit + 1, 0);
            }
        }
        if state.issued < state.limit {
            turns.add_permits(state.limit - state.issued);
            state.issued = state.limit;
        }
        state.issued -= turns.forget_permits(state.issued - state.limit);
        if state.issued > state.limit {
            state.issued -= 1;
            self.permit.forget();
        }
    }
}
