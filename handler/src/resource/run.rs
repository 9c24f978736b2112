//! The state of one invocation, which outlives the work when that is dropped at the deadline.

use std::sync::{Arc, Mutex};

use tokio::time::Instant;

use super::checkpoint::{BeforeWrites, Checkpoint};
use super::ids::failure_id;
use super::response::Attributes;
use crate::cloud::{Destination, Event};
use crate::ledger::{Answered, Direction, Request, Resource};
use crate::owners::{Identity, OwnStack, PhysicalId, is_rollback};
use crate::properties::Deployment;
use crate::publish::{Before, Cursor, Job};
use crate::run::{Context, Error, Notice, Result, Warnings, lock};

pub struct Run<'a> {
    pub cx: &'a Context,
    /// These are the warnings that `cx` has been told.
    pub warnings: &'a Warnings,
    pub event: &'a Event,
    pub request: Request,
    pub order: Mutex<Order>,
    pub began: Instant,
    pub cursor: Cursor,
    /// The checkpoint, without the parts that the cursor holds.
    pub resumed: Mutex<Checkpoint>,
    /// The attributes of a success that will do if time runs out.
    pub fallback: Mutex<Option<Attributes>>,
    /// The event's stack, once it has been read.
    stack: tokio::sync::OnceCell<Option<OwnStack>>,
}

/// What an invocation has learnt of its request's place.
#[derive(Default)]
pub struct Order {
    /// The request has been the newest of its resource.
    pub was_newest: bool,
    /// A reading has shown that a copy of this Delete has given the id up.
    pub has_left: bool,
    /// Someone else has the lease, which a further invocation may outlast.
    pub is_waiting: bool,
    /// The recorded answer, and the reason if this invocation has recorded a failure. The ledger keeps none.
    pub answered: Option<Answered>,
    pub failure: Option<Error>,
}

impl<'a> Run<'a> {
    pub fn new(cx: &'a Context, warnings: &'a Warnings, event: &'a Event, mut checkpoint: Checkpoint) -> Self {
        let cursor = Cursor {
            progress: Arc::new(Mutex::new(std::mem::take(&mut checkpoint.progress))),
            step: Mutex::new(std::mem::take(&mut checkpoint.step)),
            deletes: Mutex::new(std::mem::take(&mut checkpoint.before_writes).deletes),
        };
        let ((order, fallback, stack), resumed) = (Default::default(), Mutex::new(checkpoint));
        let (request, began) = (Request::of(event), Instant::now());
        Self { cx, warnings, event, request, order, began, cursor, resumed, fallback, stack }
    }

    /// The stack is read once. Returns `None` where it is not to be had.
    pub async fn stack(&self) -> Result<Option<&OwnStack>> {
        let read = || OwnStack::read(self.cx.cloud.as_ref(), &self.event.stack_id);
        Ok(self.stack.get_or_try_init(read).await?.as_ref())
    }

    pub async fn is_rollback(&self, direction: Direction) -> Result<Option<bool>> {
        is_rollback(self.cx.cloud.as_ref(), direction, self.stack().await?).await
    }

    /// Fails if `stack` proves that CloudFormation no longer waits for this Create or Update.
    pub fn refuse_if_past(&self, stack: Option<&OwnStack>) -> Result<()> {
        let proof = || stack?.is_past(&self.event.logical_resource_id, self.event.delivery.sent?);
        proof().map_or(Ok(()), |proof| Err(Error::Cancelled(proof)))
    }

    pub fn identity(&self, id: &PhysicalId, destination: Destination) -> Identity {
        Identity::of_resource(Resource::of(self.event), id, destination)
    }

    pub fn job<'b>(&'b self, deployment: &'b Deployment, before: Before<'b>, direction: Direction) -> Job<'b> {
        let stack = self.stack.get().unwrap_or(&None);
        Job { before, direction, ..Job::new((self.cx, self.warnings), deployment, stack, &self.cursor) }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let Cursor { progress, step, deletes } = &self.cursor;
        let before_writes = BeforeWrites { deletes: lock(deletes).clone(), warnings: self.warnings.list() };
        let (progress, step) = (lock(progress).clone(), lock(step).clone());
        Checkpoint { progress, step, before_writes, ..lock(&self.resumed).clone() }
    }

    pub fn set_id(&self, id: &PhysicalId) {
        lock(&self.resumed).id = Some(id.to_string());
        let failure = failure_id(self.event, &lock(&self.resumed));
        self.cx.tell(Notice::FailureId(&failure));
    }
}
