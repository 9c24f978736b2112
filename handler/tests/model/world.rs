//! The bucket, the stacks, and the truth about who lives where, which the handler has to work out for itself.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bucket_deployer::cloud::{StackResource, Tags};
use bucket_deployer::context::lock;
use bucket_deployer::event::{Event, RequestType};
use bucket_deployer::headers::Headers;
use fastrand::Rng;
use tokio::time::{Instant, sleep};

use crate::spec::{Spec, folder};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TagApi {
    PerKey,
    WholeSet,
    ReadOnly,
    Denied,
}

/// Which stacks the handler may read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sight {
    All,
    Own,
    None,
}

#[derive(Clone)]
pub struct Object {
    pub text: String,
    pub headers: Headers,
    /// When the key came to be, and for which tenant.
    pub since: Instant,
    pub creator: Option<usize>,
}

#[derive(Clone, Default)]
pub struct Stack {
    pub id: String,
    pub holds_bucket: bool,
    pub status: &'static str,
    pub updated: Option<i64>,
    pub rows: BTreeMap<String, StackResource>,
    /// The tenant behind each logical id of the template in force.
    pub members: BTreeMap<String, usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Life {
    Arriving,
    Live,
    /// Its Delete is certain to come.
    Leaving,
    Gone,
}

/// One resource at one destination.
#[derive(Clone)]
pub struct Tenant {
    pub stack: usize,
    pub logical_id: String,
    pub id: Option<String>,
    pub spec: Spec,
    pub life: Life,
    pub born: Instant,
    /// When our handler first succeeded for it.
    pub served: Option<Instant>,
    /// It has moved on with `RetainOnDelete: true`.
    pub moved_retaining: bool,
    /// The handler had no chance to remove its claim.
    pub may_leave_claim: bool,
    /// Another writer has undone its claim since it last read the tags.
    pub claim_overwritten: bool,
    /// Since when its stack lists its id: a move hides it until that is rolled back.
    pub listed: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    None,
    /// The write, or the delete, of every key that ends so is denied.
    Denied(&'static str),
    /// The call with this number fails in spite of retries.
    Outage(u32),
    /// The call with this number takes seconds, if it lists or moves bytes.
    Stall(u32),
    /// The work dies after so many milliseconds. Lambda then retries it, or the supervisor answers FAILED.
    Crash {
        after: u64,
        retried: bool,
    },
    /// Each invocation has so many milliseconds.
    ShortTimeout(u64),
    /// A second copy of the event arrives so many milliseconds later.
    Twice(u64),
}

#[derive(Clone)]
pub struct Request {
    pub event: Event,
    pub tenant: usize,
    pub spec: Spec,
    pub old: Option<Spec>,
    pub in_rollback: bool,
    pub trouble: Trouble,
    pub began: Instant,
    /// Since when its stack shows that nobody waits for it.
    pub unwanted: Option<Instant>,
    /// No other request ran at the same time.
    pub alone: bool,
    /// The tenants that had a claim when it began.
    pub met: Vec<usize>,
    /// The tenants whose marker an update had taken off, or another writer had undone, when it read the tags.
    pub missed: Vec<usize>,
    pub answered: bool,
    pub write_failed: bool,
    pub writes: u32,
}

impl Request {
    pub fn is(&self, kind: RequestType) -> bool {
        self.event.request_type == kind
    }

    /// The previous release at the same destination.
    pub fn previous(&self) -> Option<&Spec> {
        self.old.as_ref().filter(|old| old.prefix() == self.spec.prefix())
    }

    pub fn is_leaving(&self, key: &str) -> bool {
        self.previous().is_none() && self.old.as_ref().is_some_and(|old| key.starts_with(&old.prefix()))
    }

    pub fn keeps_as_previous(&self, key: &str) -> bool {
        self.spec.keep_previous && key.ends_with(".js") && self.previous().is_some_and(|old| old.names(key))
    }
}

#[derive(Clone)]
pub struct State {
    pub rng: Rng,
    pub epoch: Instant,
    pub tag_api: TagApi,
    pub sight: Sight,
    pub page_size: usize,
    pub objects: BTreeMap<String, Object>,
    /// When each key was last deleted.
    pub deleted: BTreeMap<String, Instant>,
    pub tags: Tags,
    /// The tenant for which each claim was first written.
    pub claims: BTreeMap<String, usize>,
    pub stacks: Vec<Stack>,
    pub tenants: Vec<Tenant>,
    pub requests: Vec<Request>,
    /// The request of each running invocation.
    pub running: Vec<usize>,
    pub log: Vec<String>,
    pub violation: Option<String>,
    /// How often each promise was put to the test.
    pub checks: BTreeMap<&'static str, u64>,
}

impl State {
    pub fn note(&mut self, line: impl AsRef<str>) {
        if self.violation.is_none() {
            self.log.push(format!("{:>7} ms  {}", self.epoch.elapsed().as_millis(), line.as_ref()));
        }
    }

    pub fn check(&mut self, promise: &'static str, breach: Option<String>) {
        *self.checks.entry(promise).or_default() += 1;
        if let Some(breach) = breach {
            self.violation.get_or_insert(format!("{promise}: {breach}"));
        }
    }

    pub fn can_claim(&self) -> bool {
        matches!(self.tag_api, TagApi::PerKey | TagApi::WholeSet)
    }

    pub fn clock(&self) -> Option<i64> {
        Some(self.epoch.elapsed().as_secs() as i64)
    }

    pub fn write(&mut self, key: &str, text: String, headers: Headers, creator: Option<usize>) {
        let (since, creator) = self.objects.get(key).map_or((Instant::now(), creator), |old| (old.since, old.creator));
        self.objects.insert(key.to_owned(), Object { text, headers, since, creator });
    }

    pub fn remove(&mut self, key: &str) {
        self.objects.remove(key);
        self.deleted.insert(key.to_owned(), Instant::now());
    }

    /// An Update that first sees its stack during the rollback cannot be told from the one that the rollback sends.
    pub fn mistake_for_rollback(&mut self, number: usize) {
        self.note(format!("  #{number} looks like the rollback"));
        (self.requests[number].in_rollback, self.requests[number].unwanted) = (true, None);
    }

    /// The declared markers on the bucket, and the prefix of each.
    pub fn declared(&self) -> impl Iterator<Item = (&String, String)> {
        self.tags.iter().filter(|(_, value)| *value == "true").filter_map(|(tag, _)| {
            let (typed, _hash) = tag.split_once("cr-owned")?.1.rsplit_once(':')?;
            Some((tag, folder(typed.trim_start_matches(':'))))
        })
    }

    /// The claims on the bucket, and the tenant of each.
    pub fn claimed(&self) -> impl Iterator<Item = (&String, usize)> {
        self.claims.iter().filter(|(tag, _)| self.tags.contains_key(*tag)).map(|(tag, &tenant)| (tag, tenant))
    }
}

#[derive(Clone)]
pub struct World(Arc<Mutex<State>>);

impl World {
    pub fn new(state: State) -> Self {
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }

    pub fn random<T>(&self, draw: impl FnOnce(&mut Rng) -> T) -> T {
        draw(&mut self.state().rng)
    }

    /// Waits until no invocation is left.
    pub async fn settle(&self) {
        while !self.state().running.is_empty() {
            sleep(Duration::from_millis(100)).await;
        }
    }
}
