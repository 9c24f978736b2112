//! Limits the bytes of uploads in flight to what the link has lately carried in a few seconds.
//!
//! On a slow link, a few files at a time then arrive, where a hundred at once would all time out. On a fast one the
//! limit doubles with each round trip.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use crate::cloud::MIB;
use crate::run::lock;

/// What may be in flight before anything has arrived.
const LEAST: u64 = 2 * MIB;

/// Bytes that have arrived count for about this long.
const LATELY: Duration = Duration::from_secs(10);

pub struct Link {
    /// Keeps the uploads in their order, so that small ones do not starve a large one.
    queue: tokio::sync::Mutex<()>,
    ended: Notify,
    state: Mutex<State>,
}

struct State {
    in_flight: u64,
    arrived: f64,
    as_of: Instant,
}

/// An upload's bytes, which are in flight until this is dropped.
pub struct Share<'a> {
    link: &'a Link,
    bytes: u64,
    since: Instant,
}

impl Default for Link {
    fn default() -> Self {
        let state = State { in_flight: 0, arrived: 0.0, as_of: Instant::now() };
        Self { queue: tokio::sync::Mutex::default(), ended: Notify::new(), state: Mutex::new(state) }
    }
}

impl Link {
    pub async fn share(&self, bytes: u64) -> Share<'_> {
        let _first = self.queue.lock().await;
        while !lock(&self.state).admit(bytes) {
            self.ended.notified().await;
        }
        Share { link: self, bytes, since: Instant::now() }
    }
}

impl State {
    fn admit(&mut self, bytes: u64) -> bool {
        let has_room = self.in_flight < LEAST + self.lately_arrived() as u64;
        self.in_flight += if has_room { bytes } else { 0 };
        has_room
    }

    fn lately_arrived(&self) -> f64 {
        self.arrived * (-self.as_of.elapsed().div_duration_f64(LATELY)).exp()
    }
}

impl Share<'_> {
    pub fn arrived(self) {
        // Uploads that share a link end together, and only what they sent lately may count.
        let lately = self.bytes as f64 / self.since.elapsed().div_duration_f64(LATELY).max(1.0);
        let mut state = lock(&self.link.state);
        (state.arrived, state.as_of) = (state.lately_arrived() + lately, Instant::now());
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        lock(&self.link.state).in_flight -= self.bytes;
        self.link.ended.notify_one();
    }
}
