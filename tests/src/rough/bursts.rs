//! Spells in which every request to one service fails.

use std::ops::Range;
use std::time::Instant;

use fastrand::Rng;

use super::some_millis;
use crate::front::{Call, Fault, Service};

const CALM_MILLIS: Range<u64> = 2_000..12_000;
const BURST_MILLIS: Range<u64> = 200..3_000;

pub(super) struct Bursts {
    service: Service,
    dice: Rng,
    /// The burst that is under way, or the next one.
    spell: Range<Instant>,
    fault: Fault,
}

impl Bursts {
    pub fn new(service: Service, mut dice: Rng) -> Self {
        // The first burst may begin at once, or a short test would never meet one.
        let start = Instant::now() + some_millis(&mut dice, 0..CALM_MILLIS.end / 2);
        Self::from(start, service, dice)
    }

    fn from(start: Instant, service: Service, mut dice: Rng) -> Self {
        let mut faults = vec![Fault::ServerError, Fault::Error(503, "ServiceUnavailable"), Fault::ResetBefore];
        // An answer whose reply is lost must be sent again, and the driver would count that as a second answer.
        if service != Service::ResponseUrl {
            faults.extend([Fault::ResetAfter, Fault::SlowDown]);
        }
        let fault = faults[dice.usize(..faults.len())];
        Self { service, spell: start..start + some_millis(&mut dice, BURST_MILLIS), fault, dice }
    }

    pub fn fault(&mut self, call: &Call) -> Option<Fault> {
        while call.arrived >= self.spell.end {
            let start = self.spell.end + some_millis(&mut self.dice, CALM_MILLIS);
            *self = Self::from(start, self.service, self.dice.fork());
        }
        (call.service == self.service && self.spell.contains(&call.arrived)).then_some(self.fault)
    }
}
