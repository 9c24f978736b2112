//! Reads the event's own stack, and tells whether CloudFormation still waits for the request.
//!
//! A reading has three outcomes. The stack is read. Or it is unavailable for now, which is an error: the call has
//! already been retried. Or it is not to be had, because the right or the route is lacking, and the work goes on with
//! less evidence. A reply may also show an earlier state, so one that does not fit the request is read again later.

use std::sync::Mutex;
use std::time::{Duration, UNIX_EPOCH};

use tokio::time::{Instant, sleep_until};

use super::stack::{RequestState, is_awaited};
use super::{OwnStack, StackPhase, Timing};
use crate::cloud::{Arn, CallResult, Cloud, Event, Fault, RequestType};
use crate::run::{Error, Result, lock};

/// How many further readings it takes to believe that the request is not wanted.
const REREADS: u32 = 2;

/// What has to hold for the work to go on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Watch {
    /// CloudFormation waits for the request.
    Request,
    /// The stack is in no operation.
    IdleStack,
    Nothing,
}

pub(crate) struct StackMonitor<'a> {
    watch: Watch,
    cloud: &'a dyn Cloud,
    event: &'a Event,
    timing: Timing,
    began: Instant,
    /// The same moment in seconds since the epoch, as CloudFormation gives its times.
    began_at: i64,
    /// The lock is held during a reading, so that callers who ask at once share it.
    latest: tokio::sync::Mutex<Option<Reading>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    in_rollback: Option<bool>,
    /// An Update takes itself for a forward one, or a Delete for part of a rollback, but only by readings so early that
    /// all may have been stale.
    unconfirmed: bool,
    /// The same for an Update that takes itself for the rollback's.
    unconfirmed_rollback: bool,
    /// An Update has since proven to go the other way.
    turned: bool,
    /// When to read again, and how often that has been done. This outlives a caller that stops waiting.
    reread: Option<(Instant, u32)>,
    /// The stack does show a forward phase during this Delete, as some emulators do.
    deletes_in_forward_phase: bool,
    /// The status that showed the request to be unwanted.
    cancelled: Option<String>,
}

#[derive(Clone)]
struct Reading {
    asked: Instant,
    stack: Option<OwnStack>,
    with_resources: bool,
    root: Option<StackPhase>,
}

impl<'a> StackMonitor<'a> {
    /// `in_rollback` is what an earlier invocation found.
    pub fn new(cloud: &'a dyn Cloud, event: &'a Event, timing: Timing, in_rollback: Option<bool>) -> Self {
        let began_at = cloud.now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
        let state = Mutex::new(State { in_rollback, ..State::default() });
        Self {
            watch: Watch::Request,
            cloud,
            event,
            timing,
            began: Instant::now(),
            began_at,
            latest: Default::default(),
            state,
        }
    }

    /// This is for work that no stack has asked for, and that so is part of no rollback.
    pub fn watch(&mut self, watch: Watch) {
        (self.watch, lock(&self.state).in_rollback) = (watch, Some(false));
    }

    /// Returns `None` until the stack has been read.
    pub fn in_rollback(&self) -> Option<bool> {
        lock(&self.state).in_rollback
    }

    /// Fails if the readings so far show that CloudFormation no longer waits for the request.
    pub fn still_wanted(&self) -> Result<()> {
        lock(&self.state).cancelled.clone().map_or(Ok(()), |status| Err(Error::Cancelled(status)))
    }

    /// The same after a new look at the stack.
    pub async fn ask_if_wanted(&self) -> Result<()> {
        self.look(self.in_rollback() != Some(false), Duration::ZERO).await?;
        self.still_wanted()
    }

    /// Looks again once no reply can be stale any more. This is for a request that is about to fail unless it is a
    /// rollback.
    pub async fn confirm_direction(&self) -> Result<()> {
        if self.wait_if_unconfirmed().await { self.ask_if_wanted().await } else { Ok(()) }
    }

    /// Waits until no reply can be stale any more, if the request's direction rests on one that may have been. Returns
    /// whether it does.
    pub async fn wait_if_unconfirmed(&self) -> bool {
        let unconfirmed = lock(&self.state).unconfirmed;
        if unconfirmed {
            sleep_until(self.began + self.timing.lag()).await;
        }
        unconfirmed
    }

    /// Whether the request was stopped because a stale reply had misled it about its direction. It may then begin again.
    pub fn take_turn(&self) -> bool {
        let state = &mut *lock(&self.state);
        if state.turned {
            (state.cancelled, state.in_rollback) = (None, state.in_rollback.map(|was| !was));
        }
        std::mem::take(&mut state.turned)
    }

    /// The stack with its resources, by a reading no older than `max_age`. Returns `None` if it is not to be had.
    pub async fn stack(&self, max_age: Duration) -> Result<Option<OwnStack>> {
        self.look(true, max_age).await
    }

    async fn look(&self, with_resources: bool, max_age: Duration) -> Result<Option<OwnStack>> {
        let called = Instant::now();
        let mut latest = self.latest.lock().await;
        loop {
            let reread = lock(&self.state).reread;
            let serves = |reading: &&Reading| {
                (reading.asked > called || called - reading.asked < max_age) && reading.with_resources >= with_resources
            };
            match (reread, latest.as_ref().filter(serves)) {
                (Some((at, _)), _) => sleep_until(at).await,
                (None, Some(reading)) => return Ok(reading.stack.clone()),
                (None, None) => {}
            }
            let reading = self.read(with_resources || reread.is_some()).await?;
            if self.believe(&reading) {
                return Ok(latest.insert(reading).stack.clone());
            }
        }
    }

    /// Draws the conclusion from a reading, or returns false if it must be repeated first.
    fn believe(&self, reading: &Reading) -> bool {
        let state = &mut *lock(&self.state);
        let rereads = state.reread.take().map_or(0, |(_, count)| count);
        let (Some(stack), None) = (&reading.stack, &state.cancelled) else { return true };
        if self.watch != Watch::Request {
            let is_busy = self.watch == Watch::IdleStack && stack.phase() != StackPhase::Idle;
            state.cancelled = is_busy.then(|| stack.status.clone());
            return true;
        }
        let kind = self.event.request_type;
        let is_first_and_late = state.in_rollback.is_none() && self.began.elapsed() > self.timing.fresh();
        let request = RequestState {
            kind,
            logical_id: &self.event.logical_resource_id,
            // The rollback that a Delete saw first may be the one before the operation that sent it.
            in_rollback: state.in_rollback.filter(|_| !(kind == RequestType::Delete && state.unconfirmed)),
            began: (rereads > 0 || is_first_and_late).then_some(self.began_at),
        };
        let is_wanted = is_awaited(request, stack);
        // Deletes are sent after the forward phase, and that phase does not tell whether a rollback has followed.
        let is_early = request.kind == RequestType::Delete
            && matches!(reading.root.unwrap_or(stack.phase()), StackPhase::Forward | StackPhase::Idle)
            && !state.deletes_in_forward_phase;
        if (!is_wanted && rereads < REREADS) || (is_early && rereads == 0) {
            let pause = if rereads == 0 { self.timing.lag() } else { self.timing.fresh() };
            state.reread = Some((Instant::now() + pause, rereads + 1));
            return false;
        }
        if is_wanted {
            let may_be_stale = reading.asked < self.began + self.timing.lag();
            let is_open = match kind {
                RequestType::Create => false,
                RequestType::Update => stack.phase() == StackPhase::Forward,
                RequestType::Delete => stack.rolls_back(),
            };
            state.unconfirmed = is_open && may_be_stale && (state.unconfirmed || state.in_rollback.is_none());
            state.unconfirmed_rollback = stack.phase() == StackPhase::UpdateRollback
                && may_be_stale
                && (state.unconfirmed_rollback || state.in_rollback.is_none());
            state.in_rollback = Some(stack.phase().is_rollback());
            state.deletes_in_forward_phase |= is_early;
        } else {
            let other_way = state.in_rollback.map(|was| !was);
            state.turned = (std::mem::take(&mut state.unconfirmed) | std::mem::take(&mut state.unconfirmed_rollback))
                && kind == RequestType::Update
                && stack.row(request.logical_id).is_some()
                && is_awaited(RequestState { in_rollback: other_way, ..request }, stack);
            state.cancelled = Some(stack.status.clone());
        }
        true
    }

    async fn read(&self, with_resources: bool) -> Result<Reading> {
        let asked = Instant::now();
        let (stack, root) = match read_stack(self.cloud, &self.event.stack_id, with_resources).await {
            Ok(found) => found.unzip(),
            Err(error) if is_unavailable(error.fault()) => return Err(error.into()),
            // A stack that could be read before may have cancelled the request since. A Delete has rules for going on.
            Err(error)
                if self.in_rollback().is_some()
                    && (error.is_transient() || self.event.request_type != RequestType::Delete) =>
            {
                return Err(error.into());
            }
            Err(_) => (None, None),
        };
        Ok(Reading { asked, stack, with_resources, root: root.flatten() })
    }
}

/// Whether a later call may succeed. A service that cannot be reached at all has no route from here.
pub(super) fn is_unavailable(fault: Fault) -> bool {
    matches!(fault, Fault::Throttled | Fault::Transient)
}

/// Reads a stack, and the phase of its root if it is a nested stack that is being deleted.
pub(super) async fn read_stack(
    cloud: &dyn Cloud,
    id: &str,
    with_resources: bool,
) -> CallResult<Option<(OwnStack, Option<StackPhase>)>> {
    if Arn::parse(id).is_none() {
        return Ok(None);
    }
    let resources = async { if with_resources { if_to_be_had(cloud.stack_resources(id).await) } else { Ok(None) } };
    let (stack, resources) = tokio::join!(cloud.stack(id), resources);
    let Some(stack) = stack? else { return Ok(None) };
    let root_id = stack.root.as_deref().filter(|_| StackPhase::of(&stack.status) == StackPhase::Deleting);
    let root = match root_id {
        Some(root) => if_to_be_had(cloud.stack(root).await)?.flatten().map(|root| StackPhase::of(&root.status)),
        None => None,
    };
    let root_rolls_back = root_id.is_some() && root.is_none_or(StackPhase::is_rollback);
    Ok(Some((OwnStack { status: stack.status, updated: stack.updated, root_rolls_back, resources: resources? }, root)))
}

fn if_to_be_had<T>(result: CallResult<T>) -> CallResult<Option<T>> {
    match result {
        Err(error) if !is_unavailable(error.fault()) => Ok(None),
        result => result.map(Some),
    }
}
