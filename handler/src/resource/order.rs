//! A request takes its place among those of its resource, gets its turn, and leaves its answer for any later copy.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::ids::{failure_id, given_id, success_id};
use super::run::Run;
use crate::cloud::{Event, RequestType};
use crate::ledger::{Admission, Answered, Direction, Entry, Index, Reading, Resource};
use crate::owners::{Identity, OwnStack, PhysicalId};
use crate::properties::{Deployment, Strictness};
use crate::publish::{Errand, Place, Step, Turn, Whereabouts};
use crate::run::{Error, Notice, Progress, Result, lock};

/// A request that keeps losing its lease gives up after so many turns.
const MOST_TURNS: u32 = 4;

/// A reading of the stack that is older than this is made again before a new owner writes.
const STALE_STACK: Duration = Duration::from_secs(1);

impl<'a> Run<'a> {
    /// Runs `turn`, unless an earlier invocation has finished it, and again if its lease is lost. A request that has been
    /// answered before gets that answer again.
    pub async fn in_turns<F: Future<Output = Result<()>>>(&self, turn: impl Fn() -> F) -> Result<()> {
        for number in (1..).take_while(|_| *lock(&self.cursor.step) != Step::Invalidate) {
            match turn().await.or_else(|error| self.repeat(error)) {
                Err(Error::LeaseLost) if number < MOST_TURNS => self.cursor.start_over(),
                result => *lock(&self.cursor.step) = result.map(|()| Step::Invalidate)?,
            }
        }
        Ok(())
    }

    /// The first look of a Create or an Update. It fails if CloudFormation no longer waits for the request.
    pub async fn look(&self, at: &Whereabouts) -> Result<(Place, Direction)> {
        let (place, stack) = tokio::try_join!(Place::look(self.cx, at), self.stack())?;
        let direction = self.admit(&mut place.index.clone(), place.date)?;
        self.refuse_if_past(stack).map(|()| (place, direction))
    }

    /// Takes over the lease of the invocation before. If anyone else has run in between, the work begins again.
    pub async fn take_turn(&self, place: Place, me: Identity, update: impl Fn(&mut Entry)) -> Result<Turn<'a>> {
        let succeeds = lock(&self.resumed).lease.clone();
        let turn = self.enter(place, me, succeeds.clone(), update).await?;
        if turn.lease.is_some() && turn.before.as_ref().map(|entry| &entry.run) != succeeds.as_ref() {
            self.cursor.start_over();
        }
        lock(&self.resumed).lease = turn.lease.as_ref().map(|lease| lease.token.clone());
        Ok(turn)
    }

    /// Waits for a lease, for as long as the request is wanted. `update` changes the entry that is written with it.
    pub async fn enter(
        &self,
        place: Place,
        me: Identity,
        succeeds: Option<String>,
        update: impl Fn(&mut Entry),
    ) -> Result<Turn<'a>> {
        let (event, is_delete) = (self.event, self.event.request_type == RequestType::Delete);
        let (request, sent) = ((!event.is_direct()).then(|| self.request.id.clone()), event.delivery.sent);
        let errand = Errand { who: self.who(), request, sent, gives_way: !is_delete, succeeds, ..Errand::default() };
        let admit = |reading: &mut Reading| self.admit(&mut reading.index, reading.date).map(drop);
        lock(&self.order).is_waiting = true;
        let turn = Turn::take(self.cx, place, me, errand, admit, update).await?;
        lock(&self.order).is_waiting = false;
        // While the request waited, its resource may have been deleted, and the ledger that knew so with it.
        if !is_delete && turn.before.is_none() && self.began.elapsed() > STALE_STACK {
            let stack = OwnStack::read(self.cx.cloud.as_ref(), &event.stack_id).await.unwrap_or_default();
            if let Err(cancelled) = self.refuse_if_past(stack.as_ref()) {
                return turn.withdraw().await.and(Err(cancelled));
            }
        }
        Ok(turn)
    }

    /// Writes the turn's entry, if that `stays`, and the answer into the ledger in one step, and lets go of the lease.
    pub async fn answer(&self, turn: &Turn<'_>, result: Result<()>, stays: bool) -> Result<()> {
        result.as_ref().err().into_iter().for_each(|error| self.cx.tell(Notice::Failing(error)));
        lock(&self.order).failure = result.clone().err();
        let (now, resource) = (self.checkpoint(), Resource::of(self.event).key());
        let counts = result.is_ok().then_some([now.progress.uploaded, now.progress.unchanged, now.progress.deleted]);
        let id = if result.is_ok() { success_id(self.event, &now) } else { failure_id(self.event, &now) };
        let next_update = self.stack().await?.map_or(0, |stack| stack.next_update.load(Ordering::Relaxed));
        let answer = Answered { id, counts, next_update };
        let note = |index: &mut Index| {
            index.requests.get_mut(&resource).into_iter().for_each(|it| it.answer(&self.request.id, &answer))
        };
        let closed = match turn.close(stays, note).await {
            // Without the record, the files that the release has taken over would never count as its own.
            Err(error) if error.is_transient() => turn.close(stays, note).await,
            closed => closed,
        };
        match closed {
            Err(Error::LeaseLost) => return closed,
            Err(error) => self.cx.warn(format!("The result could not be recorded in the ledger: {error}")),
            Ok(()) => {}
        }
        result
    }

    /// Whether the invocation was asked for twice, and the other of the two has come first. In doubt it has not, since no
    /// answer is worse than two.
    pub async fn is_second_twin(&self) -> bool {
        let (properties, delivery) = (&self.event.resource_properties, &self.event.delivery);
        let deployment = (delivery.invocation > 1).then(|| Deployment::parse(properties, Strictness::Lenient));
        let Some(Ok(deployment)) = deployment else { return false };
        let Ok(Place { ledger: Ok(ledger), .. }) = Place::look(self.cx, &Whereabouts::of(&deployment)).await else {
            return false;
        };
        let take_turn = ledger.edit(|reading| {
            let requests = reading.index.requests.get_mut(&Resource::of(self.event).key());
            Ok(requests.is_none_or(|it| it.take_turn(&self.request.id, delivery.invocation, delivery.is_marked)))
        });
        take_turn.await.is_ok_and(|is_first| !is_first)
    }

    /// A request without a time counts as sent `now`. The newest one asks whoever works for the resource to stop.
    /// A hotswap has no place in the order, and a Delete runs wherever its place is.
    fn admit(&self, index: &mut Index, now: u64) -> Result<Direction> {
        let (event, resource, id) = (self.event, Resource::of(self.event), &self.request.id);
        if event.is_direct() {
            return Ok(Direction::Forward);
        }
        let requests = index.requests.entry(resource.key()).or_default();
        let (given, sent) =
            (given_id(event).unwrap_or_default(), event.delivery.sent.unwrap_or(now.max(requests.latest)));
        let admission = match event.request_type {
            RequestType::Delete if requests.admit_delete(id, given, sent) => Admission::Work(Direction::Forward),
            RequestType::Delete => {
                let order = &mut *lock(&self.order);
                order.has_left |= !order.was_newest && index.has_left(&PhysicalId::parse(given).hash());
                return Ok(Direction::Forward);
            }
            _ => requests.admit(&self.request, sent),
        };
        match admission {
            Admission::Work(direction) => {
                lock(&self.order).was_newest = true;
                index.ask_to_stop(&resource, id, &self.who());
                return Ok(direction);
            }
            Admission::Repeated(answered) => lock(&self.order).answered = Some(answered),
            Admission::Overtaken => {}
        }
        Err(Error::Cancelled("the resource has had a later request".to_owned()))
    }

    /// Gives the run the recorded answer, if that is why the request was not admitted.
    fn repeat(&self, error: Error) -> Result<()> {
        let Some(Answered { id, counts, .. }) = lock(&self.order).answered.take() else { return Err(error) };
        self.set_id(&PhysicalId::parse(&id));
        let unknown = Error::refused("This request has failed before. The function's log has the reason".to_owned());
        let [uploaded, unchanged, deleted] = counts.ok_or(lock(&self.order).failure.take().unwrap_or(unknown))?;
        *lock(&self.cursor.progress) = Progress { uploaded, unchanged, deleted, ..Progress::default() };
        Ok(())
    }

    /// What someone who has to wait for this request is told.
    fn who(&self) -> String {
        let Event { request_type, logical_resource_id, stack_id, .. } = self.event;
        let stack = stack_id.split('/').nth(1).unwrap_or(stack_id);
        match self.event.is_direct() {
            true => "a hotswap".to_owned(),
            false => format!("the {request_type:?} of {logical_resource_id} in the stack {stack}"),
        }
    }
}
