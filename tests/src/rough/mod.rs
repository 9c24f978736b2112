//! Rough mode: AWS on a bad day. Every trouble here passes, so none excuses a failure or a lost file.
//!
//! The seed fixes the schedules and the dice. Which request meets them also depends on the machine's timing.

mod bursts;
mod history;
mod rights;

use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use fastrand::Rng;

use self::bursts::Bursts;
pub(crate) use self::history::History;
use self::rights::LateRights;
use crate::cloudformation::Inbox;
use crate::front::{Call, Fault, Service, Throttle};
use crate::sync::Locked;

/// The longest that a read lags behind a change.
pub const MAX_LAG: Duration = Duration::from_millis(1500);
const STALE_SHARE: f64 = 0.4;
const CLOUDFORMATION_CALLS_PER_SECOND: f64 = 10.0;

/// How many requests have met each kind of trouble.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Troubles {
    /// Refused for CloudFormation's quota.
    pub throttled: usize,
    /// Answered with a state that had changed since.
    pub stale: usize,
    /// Refused for a right that had not arrived yet.
    pub denied: usize,
    /// Failed in a burst of errors.
    pub failed: usize,
}

pub(crate) struct Rough(Mutex<State>);

struct State {
    dice: Rng,
    quota: Throttle,
    bursts: Vec<Bursts>,
    rights: LateRights,
    troubles: Troubles,
}

impl Rough {
    pub fn new(seed: u64) -> Self {
        use Service::*;
        let mut dice = Rng::with_seed(seed);
        let services = [S3, CloudFormation, CloudFront, Lambda, ResponseUrl, LayerUrl];
        let rate = CLOUDFORMATION_CALLS_PER_SECOND;
        Self(Mutex::new(State {
            quota: Throttle::new(rate, rate, rate),
            bursts: services.map(|service| Bursts::new(service, dice.fork())).into(),
            rights: LateRights::new(dice.fork()),
            dice,
            troubles: Troubles::default(),
        }))
    }

    pub fn troubles(&self) -> Troubles {
        self.0.locked().troubles
    }

    pub fn event_sent(&self, request_id: &str, event: &serde_json::Value) {
        self.0.locked().rights.event_sent(request_id, event);
    }

    pub fn fault(&self, call: &Call, inbox: &Inbox) -> Option<Fault> {
        let state = &mut *self.0.locked();
        let (fault, count) = if let Some(fault) = state.bursts.iter_mut().find_map(|bursts| bursts.fault(call)) {
            (fault, &mut state.troubles.failed)
        } else if call.service == Service::CloudFormation && !state.quota.admit() {
            (Fault::SlowDown, &mut state.troubles.throttled)
        } else if state.rights.denies(call, inbox) {
            (Fault::Deny, &mut state.troubles.denied)
        } else {
            return None;
        };
        *count += 1;
        Some(fault)
    }

    /// The earlier state that this read is to show, if any.
    pub fn stale<T: Clone>(&self, history: &History<T>) -> Option<T> {
        let state = &mut *self.0.locked();
        let (lags, lag) = (state.dice.f64() < STALE_SHARE, MAX_LAG.mul_f64(state.dice.f64()));
        let earlier = history.replaced_since(Instant::now().checked_sub(lag)?).filter(|_| lags)?;
        state.troubles.stale += 1;
        Some(earlier.clone())
    }
}

fn some_millis(dice: &mut Rng, range: Range<u64>) -> Duration {
    Duration::from_millis(dice.u64(range))
}
