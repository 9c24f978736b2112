//! The state of one invocation, which outlives the work when that is dropped at the deadline.

use std::sync::{Arc, Mutex};

use tokio::time::Instant;

use super::{Cursor, Step, failure_id};
use crate::cloud::Bucket;
use crate::context::{Context, Notice, lock};
use crate::error::{Error, Result};
use crate::event::Event;
use crate::ownership::{PhysicalId, StackPhase, Witness, is_cancelled};
use crate::remove::Remover;
use crate::response::Attributes;
use crate::transfer::Ledger;

pub struct Run<'a> {
    pub cx: &'a Context,
    pub event: &'a Event,
    pub began: Instant,
    pub ledger: Arc<Mutex<Ledger>>,
    /// All but its ledger.
    cursor: Mutex<Cursor>,
    fallback: Mutex<Option<Attributes>>,
}

impl<'a> Run<'a> {
    pub fn new(cx: &'a Context, event: &'a Event, mut cursor: Cursor) -> Self {
        let ledger = Arc::new(Mutex::new(std::mem::take(&mut cursor.ledger)));
        Self { cx, event, began: Instant::now(), ledger, cursor: Mutex::new(cursor), fallback: Mutex::default() }
    }

    pub fn cursor(&self) -> Cursor {
        Cursor { ledger: lock(&self.ledger).clone(), ..lock(&self.cursor).clone() }
    }

    pub fn with_cursor<T>(&self, change: impl FnOnce(&mut Cursor) -> T) -> T {
        change(&mut lock(&self.cursor))
    }

    pub fn step(&self) -> Step {
        lock(&self.cursor).step.clone()
    }

    pub fn set_step(&self, step: Step) {
        lock(&self.cursor).step = step;
    }

    pub fn set_id(&self, id: &PhysicalId) {
        let failure = self.with_cursor(|cursor| {
            cursor.id = Some(id.to_string());
            failure_id(self.event, cursor)
        });
        self.cx.tell(Notice::FailureId(&failure));
    }

    pub fn fallback(&self) -> Option<Attributes> {
        lock(&self.fallback).clone()
    }

    pub fn set_fallback(&self, attributes: Attributes) {
        *lock(&self.fallback) = Some(attributes);
    }

    pub fn remover<'b>(&'b self, bucket: &'b dyn Bucket, continue_on_error: bool) -> Remover<'b> {
        Remover { cx: self.cx, bucket, ledger: &self.ledger, continue_on_error }
    }

    /// Fails if CloudFormation, by `witness`, no longer waits for this request.
    pub fn still_wanted(&self, witness: &Witness) -> Result<()> {
        self.check_status(witness.stack.as_ref().map(|stack| stack.status.as_str()))
    }

    /// The same by a fresh look at the stack.
    pub async fn ask_if_wanted(&self) -> Result<()> {
        let stack =
            if self.event.is_direct() { None } else { self.cx.cloud.stack(&self.event.stack_id).await.ok().flatten() };
        self.check_status(stack.as_ref().map(|stack| stack.status.as_str()))
    }

    fn check_status(&self, status: Option<&str>) -> Result<()> {
        let Some(status) = status else { return Ok(()) };
        let now = StackPhase::of(status);
        let began_in_rollback = *lock(&self.cursor).began_in_rollback.get_or_insert(now.is_rollback());
        if is_cancelled(self.event.request_type, began_in_rollback, now) {
            return Err(Error::Cancelled(status.to_owned()));
        }
        Ok(())
    }
}
