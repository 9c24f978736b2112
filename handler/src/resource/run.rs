//! The state of one invocation, which outlives the work when that is dropped at the deadline.

use std::sync::{Arc, Mutex};

use tokio::time::Instant;

use super::{Attributes, Cursor, Step, failure_id};
use crate::cloud::Event;
use crate::owners::{Evidence, PhysicalId, StackMonitor, Timing};
use crate::run::{Context, Ledger, Notice, lock};

pub struct Run<'a> {
    pub cx: &'a Context,
    pub event: &'a Event,
    pub began: Instant,
    /// Whether an earlier invocation began the work.
    pub is_continued: bool,
    pub timing: Timing,
    pub evidence: Evidence<'a>,
    pub ledger: Arc<Mutex<Ledger>>,
    /// The ledger is kept apart from this, because the transfer's tasks share it.
    cursor: Mutex<Cursor>,
    fallback: Mutex<Option<Attributes>>,
}

impl<'a> Run<'a> {
    pub fn new(cx: &'a Context, event: &'a Event, mut cursor: Cursor) -> Self {
        let (is_continued, timing) = (cursor != Cursor::default(), Timing::within(cx.deadline));
        Self {
            cx,
            event,
            began: Instant::now(),
            is_continued,
            timing,
            evidence: Evidence::new(cx.cloud.as_ref(), event, timing, cursor.began_in_rollback),
            ledger: Arc::new(Mutex::new(std::mem::take(&mut cursor.ledger))),
            cursor: Mutex::new(cursor),
            fallback: Mutex::default(),
        }
    }

    pub fn stack(&self) -> &StackMonitor<'a> {
        &self.evidence.own_stack
    }

    pub fn cursor(&self) -> Cursor {
        let (ledger, began_in_rollback) = (lock(&self.ledger).clone(), self.stack().in_rollback());
        Cursor { ledger, began_in_rollback, ..lock(&self.cursor).clone() }
    }

    pub fn with_cursor<T>(&self, change: impl FnOnce(&mut Cursor) -> T) -> T {
        change(&mut lock(&self.cursor))
    }

    /// Forgets the work so far, so that every file is looked at again.
    pub fn start_over(&self) {
        *lock(&self.ledger) = Ledger::default();
        self.with_cursor(|cursor| *cursor = Cursor { added_claim: cursor.added_claim, ..Cursor::default() });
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
}
