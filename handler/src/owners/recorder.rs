//! Reads and writes the records of one deployment's keys.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use async_trait::async_trait;
use futures::future::try_join_all;

use super::{Coverage, Held, Neighbours, ObjectTags, Record};
use crate::cloud::{Bucket, CallError, CallResult, Details, Fault};
use crate::release::Plan;
use crate::run::{Result, lock};
use crate::sync::Tagger;

/// How many of its earlier records a deployment looks at, to find out whether it can rely on the rest.
const SAMPLE: usize = 32;

/// What a look at a key's record led to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Checked {
    Unchanged,
    Joined,
    /// Another owner has deleted the object, or has written it without knowing of this one.
    Missing,
}

/// What to do about an object that has no record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unrecorded {
    Leave,
    Record,
    /// It has had one, so someone has replaced it.
    WriteAgain,
}

/// Lists a deployment in the records of the keys that it names.
pub(crate) struct KeyRecorder {
    bucket: Arc<dyn Bucket>,
    neighbours: Mutex<Arc<Neighbours>>,
    plan: Arc<Plan>,
    /// For each position in the plan, this says whether the previous release had the key.
    held: Vec<Held>,
    /// The destination was empty when this invocation began, so a key that it finds unrecorded is one that it wrote.
    began_empty: bool,
    /// Whether it has joined an object that was not its own before.
    has_adopted: AtomicBool,
    refusal: OnceLock<CallError>,
    /// The date and the position of the newest shared keys that the previous release had.
    newest: Mutex<BTreeSet<(i64, usize)>>,
}

impl KeyRecorder {
    pub fn new(
        bucket: Arc<dyn Bucket>,
        neighbours: Neighbours,
        plan: Arc<Plan>,
        held: Vec<Held>,
        began_empty: bool,
    ) -> Self {
        let neighbours = Mutex::new(Arc::new(neighbours));
        Self {
            bucket,
            neighbours,
            plan,
            held,
            began_empty,
            has_adopted: AtomicBool::new(false),
            refusal: OnceLock::new(),
            newest: Mutex::default(),
        }
    }

    pub fn neighbours(&self) -> Arc<Neighbours> {
        lock(&self.neighbours).clone()
    }

    pub fn update(&self, later: Neighbours) {
        *lock(&self.neighbours) = Arc::new(later);
    }

    pub fn held(&self, at: usize) -> Held {
        self.held[at]
    }

    pub fn has_adopted(&self) -> bool {
        self.has_adopted.load(Ordering::Relaxed)
    }

    /// The lasting error that kept a record from being read or written.
    pub fn refusal(&self) -> Option<&CallError> {
        self.refusal.get()
    }

    /// Takes note of when the object at position `at` was written.
    pub fn note(&self, at: usize, details: &Details) {
        if self.neighbours().own_coverage == Coverage::All && self.is_held_and_shared(at) {
            let newest = &mut *lock(&self.newest);
            newest.extend(details.modified.map(|date| (date, at)));
            if newest.len() > SAMPLE {
                newest.pop_first();
            }
        }
    }

    /// Whether the records that an earlier release made still list the deployment. Another tool erases a record by
    /// writing the object, which makes it one of the newest. So only those are looked at.
    pub async fn has_intact_records(&self) -> Result<bool> {
        let mut sample: Vec<_> = lock(&self.newest).iter().map(|&(_, at)| at).collect();
        if sample.is_empty() {
            sample.extend((0..self.held.len()).filter(|&at| self.is_held_and_shared(at)).take(SAMPLE));
        }
        let me = &self.neighbours().me.hash;
        let is_intact = |at| async move {
            let tags = self.unless_refused(ObjectTags::read(self.bucket.as_ref(), &self.plan.key(at))).await?;
            Result::<_>::Ok(tags.flatten().and_then(|tags| tags.record()).is_some_and(|record| record.lists(me)))
        };
        Ok(!try_join_all(sample.into_iter().map(is_intact)).await?.contains(&false))
    }

    fn is_held_and_shared(&self, at: usize) -> bool {
        self.held[at] == Held::Yes && self.neighbours().is_shared(&self.plan.key(at))
    }

    /// Makes sure that the record of `key` lists the deployment.
    pub async fn check(&self, key: &str, unrecorded: Unrecorded) -> Result<Checked> {
        if self.refusal().is_some() && matches!(unrecorded, Unrecorded::WriteAgain) {
            return self.check_exists(key).await;
        }
        let check = async {
            let Some(tags) = ObjectTags::read(self.bucket.as_ref(), key).await? else { return Ok(Checked::Missing) };
            let neighbours = self.neighbours();
            let is_listed = tags.record().map(|record| record.owners.contains(&neighbours.me));
            match (is_listed, unrecorded) {
                (Some(true), _) | (None, Unrecorded::Leave) => return Ok(Checked::Unchanged),
                (None, Unrecorded::WriteAgain) => return Ok(Checked::Missing),
                (Some(false), _) | (None, Unrecorded::Record) => {}
            }
            let record = match tags.record() {
                None if self.began_empty => neighbours.joined(key, None, Held::Yes),
                found => self.join(&neighbours, key, found),
            };
            let exists = tags.with_record(&record).write(self.bucket.as_ref(), key).await?;
            Ok(if exists { Checked::Joined } else { Checked::Missing })
        };
        Ok(self.unless_refused(check).await?.unwrap_or(Checked::Unchanged))
    }

    /// All that can be checked once records are refused. An object that may not be looked at counts as there.
    async fn check_exists(&self, key: &str) -> Result<Checked> {
        match self.bucket.head(key).await {
            Ok(None) => Ok(Checked::Missing),
            Err(error) if error.is_transient() => Err(error.into()),
            _ => Ok(Checked::Unchanged),
        }
    }

    fn join(&self, neighbours: &Neighbours, key: &str, found: Option<Record>) -> Record {
        let held = self.plan.find_key(key).map_or(Held::No, |at| self.held[at]);
        let is_listed = found.as_ref().is_some_and(|record| record.lists(&neighbours.me.hash));
        self.has_adopted.fetch_or(!is_listed && held != Held::Yes, Ordering::Relaxed);
        neighbours.joined(key, found, held)
    }

    /// After a right has been denied, no further request is made. Any other refusal may concern one object alone.
    async fn unless_refused<T>(&self, calls: impl Future<Output = CallResult<T>>) -> Result<Option<T>> {
        if self.refusal().is_some_and(|error| matches!(error.fault(), Fault::Denied | Fault::Unsupported)) {
            return Ok(None);
        }
        match calls.await {
            Err(error) if error.is_transient() => Err(error.into()),
            result => Ok(result.inspect_err(|error| self.refused(error)).ok()),
        }
    }
}

#[async_trait]
impl Tagger for KeyRecorder {
    async fn record_for(&self, key: &str) -> Result<Option<String>> {
        let neighbours = self.neighbours();
        if !neighbours.is_shared(key) {
            return Ok(None);
        }
        let record = self.unless_refused(ObjectTags::read(self.bucket.as_ref(), key)).await?.map(|tags| match tags {
            Some(tags) => self.join(&neighbours, key, tags.record()),
            None => neighbours.new_record(),
        });
        Ok(record.map(|record| record.to_string()))
    }

    fn may_record(&self, key: &str) -> bool {
        self.neighbours().is_shared(key)
    }

    fn doubts_record(&self, key: &str) -> bool {
        !self.may_record(key) && self.plan.find_key(key).is_ok_and(|at| self.held[at] == Held::No)
    }

    fn refused(&self, error: &CallError) {
        self.refusal.get_or_init(|| error.clone());
    }
}
