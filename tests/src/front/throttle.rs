//! A limit on the rate of requests.

use std::time::Instant;

/// A token bucket.
pub(crate) struct Throttle {
    rate: f64,
    capacity: f64,
    tokens: f64,
    refilled: Instant,
}

impl Throttle {
    /// Admits `rate` requests a second, and saves up for at most `capacity`, of which it has `tokens` at the start.
    pub fn new(rate: f64, capacity: f64, tokens: f64) -> Self {
        Self { rate, capacity, tokens, refilled: Instant::now() }
    }

    pub fn admit(&mut self) -> bool {
        let now = Instant::now();
        let earned = now.duration_since(self.refilled).as_secs_f64() * self.rate;
        self.tokens = (self.tokens + earned).min(self.capacity);
        self.refilled = now;
        let admitted = self.tokens >= 1.0;
        if admitted {
            self.tokens -= 1.0;
        }
        admitted
    }
}
