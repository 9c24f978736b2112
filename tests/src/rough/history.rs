//! The recent past of a value, which a lagging read may show.

use std::collections::VecDeque;
use std::time::Instant;

use super::MAX_LAG;

pub(crate) struct History<T> {
    current: T,
    /// Each earlier value with the moment at which it was replaced, oldest first.
    earlier: VecDeque<(T, Instant)>,
}

impl<T> History<T> {
    pub fn new(current: T) -> Self {
        Self { current, earlier: VecDeque::new() }
    }

    pub fn current(&self) -> &T {
        &self.current
    }

    pub fn set(&mut self, value: T) {
        self.earlier.retain(|(_, replaced)| replaced.elapsed() < MAX_LAG);
        self.earlier.push_back((std::mem::replace(&mut self.current, value), Instant::now()));
    }

    /// The value at that moment, unless it is still the current one.
    pub(super) fn replaced_since(&self, moment: Instant) -> Option<&T> {
        self.earlier.iter().find(|(_, replaced)| *replaced > moment).map(|(value, _)| value)
    }
}
