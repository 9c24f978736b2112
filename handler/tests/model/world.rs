//! The bucket, the stacks, and the truth about who lives where, which the handler has to work out for itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bucket_deployer::cloud::{Etag, Event, Headers, RequestType, StackResource, Tags};
use bucket_deployer::{MarkerKey, Purpose, lock};
use bytes::Bytes;
use fastrand::Rng;
use md5::{Digest, Md5};
use tokio::time::{Instant, sleep};

use crate::allowance::Allowance;
use crate::live_files::{self, Actor};
use crate::rough::Past;
use crate::spec::{Handler, Spec, folder};
use crate::workers::Execution;

/// The time of day at which a history begins.
pub const EPOCH: Duration = Duration::from_secs(1_800_000_000);

/// The position of the stack, and of the tenant, that stand for the plain command line.
pub const NO_STACK: usize = 0;

pub fn tag_count(tags: &Tags) -> usize {
    tags.keys().filter(|key| !key.starts_with("aws:")).count()
}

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

/// Whose roles lack the right to the ledger.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoLedger {
    Nobody,
    FirstStack,
    Everybody,
}

#[derive(Clone)]
pub struct Object {
    pub text: String,
    pub etag: Etag,
    pub headers: Headers,
    /// When the key came to be, and by whom.
    pub since: Instant,
    pub added_by: Actor,
    /// The number of the write that made this version.
    pub write: u64,
}

pub type Rows = Arc<BTreeMap<String, StackResource>>;

#[derive(Clone, Default)]
pub struct Stack {
    pub id: String,
    pub holds_bucket: bool,
    /// The stack at the top of its family, which has no deployments of its own.
    pub root: Option<usize>,
    pub is_root: bool,
    pub status: &'static str,
    pub updated: Option<i64>,
    pub rows: Rows,
    pub past_statuses: Past<(&'static str, Option<i64>)>,
    pub past_rows: Past<Rows>,
    /// The tenant behind each logical id of the template in force.
    pub members: BTreeMap<String, usize>,
}

impl Stack {
    pub fn set_status(&mut self, status: &'static str, updated: Option<i64>) {
        // A stack that is being created has no earlier status.
        if !self.status.is_empty() {
            self.past_statuses.push((self.status, self.updated));
        }
        (self.status, self.updated) = (status, updated.or(self.updated));
    }

    pub fn edit_rows(&mut self) -> &mut BTreeMap<String, StackResource> {
        self.past_rows.push(self.rows.clone());
        Arc::make_mut(&mut self.rows)
    }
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
    /// What its template says.
    pub spec: Spec,
    /// The release that a person has rolled it back to.
    pub rolled_back_to: Option<Spec>,
    pub standing: Option<crate::rolled_back::Standing>,
    pub life: Life,
    pub born: Instant,
    /// When our handler first succeeded for it.
    pub served: Option<Instant>,
    /// It has moved on with `RetainOnDelete: true`.
    pub moved_retaining: bool,
    /// Its stack went without sending it a Delete.
    pub never_deleted: bool,
    /// Its stack has sent it an Update, and has not yet committed to that or undone it.
    pub is_changing: bool,
    /// The ledger has been destroyed or damaged since it last deployed.
    pub is_forgotten: bool,
    /// Keys that are already known not to be as it left them, until it deploys again.
    pub lost: BTreeSet<String>,
    /// The keys that it has dropped under `KeepFor`, and when the request began that did.
    pub in_grace: BTreeMap<String, Instant>,
}

impl Tenant {
    /// The release that should be in the bucket.
    pub fn live(&self) -> &Spec {
        self.rolled_back_to.as_ref().unwrap_or(&self.spec)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    None,
    /// The write, or the delete, of every key that ends so is denied.
    Denied(&'static str),
    /// The call with this number fails in spite of retries.
    Outage(u32),
    /// The process is suspended just before this call.
    Stall {
        call: u32,
        millis: u64,
    },
    /// The process dies just before this call. Lambda then retries it, or the supervisor answers FAILED.
    Crash {
        call: u32,
        retried: bool,
    },
    /// S3 holds this write or delete.
    Held {
        change: u32,
        millis: u64,
    },
    /// Each invocation starts nothing new after so many milliseconds.
    ShortTimeout(u64),
    /// The event arrives so many milliseconds late.
    Late(u64),
    /// A second copy of the event arrives so many milliseconds later.
    Twice(u64),
}

/// Who has asked for the work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sender {
    Stack,
    /// The command line, in the name of a resource.
    ByHand(Purpose),
    /// The command line's `deploy`.
    Plain,
}

#[derive(Clone)]
pub struct Request {
    pub sender: Sender,
    pub event: Arc<Event>,
    pub tenant: usize,
    /// The tenant whose physical id an Update carries. It is another one in a move.
    pub old_tenant: usize,
    pub spec: Spec,
    pub old: Option<Spec>,
    pub in_rollback: bool,
    /// What its event asks for, if it publishes the release that a person has rolled back to. That is then its `spec`.
    pub instead_of: Option<Spec>,
    pub trouble: Trouble,
    pub sent: Instant,
    /// It is a further delivery of an event that has been answered.
    pub is_late_copy: bool,
    /// No other request ran at the same time.
    pub alone: bool,
    /// The tenants whose marker every reading of the tags has shown it.
    pub saw_marker_of: BTreeSet<usize>,
    /// Every reading has shown its own declared marker.
    pub saw_own_declared: bool,
    pub readings: u32,
    /// The tenants that the ledger had forgotten at some time while it ran.
    pub forgotten: BTreeSet<usize>,
    /// S3 has held one of its writes for longer than a lease.
    pub is_overdue: bool,
    /// An outage has failed its question about a stack that has been deleted.
    pub missed_a_deletion: bool,
    pub succeeded: bool,
    /// What its log gives as the reason of its failure.
    pub logged_reason: Option<String>,
    pub write_was_denied: bool,
    /// Its writes and deletes of files.
    pub changes: u32,
}

impl Request {
    pub fn is(&self, kind: RequestType) -> bool {
        self.event.request_type == kind
    }

    pub fn keeps_live(&self) -> bool {
        self.instead_of.is_some()
    }

    pub fn is_by_cdk(&self) -> bool {
        let is_cdks = self.spec.handler == Handler::Cdk
            || (self.spec.handler == Handler::Inherited && self.is(RequestType::Create));
        is_cdks && self.sender == Sender::Stack
    }

    /// The previous release at the same destination.
    pub fn previous(&self) -> Option<&Spec> {
        self.old.as_ref().filter(|old| old.prefix() == self.spec.prefix())
    }

    pub fn is_leaving(&self, key: &str) -> bool {
        self.previous().is_none() && self.old.as_ref().is_some_and(|old| key.starts_with(&old.prefix()))
    }
}

#[derive(Clone)]
pub struct State {
    pub rng: Rng,
    pub epoch: Instant,
    pub tag_api: TagApi,
    pub sight: Sight,
    pub no_ledger: NoLedger,
    pub is_rough: bool,
    /// Someone else's tags take nearly all of the bucket's 50.
    pub is_crowded: bool,
    pub page_size: usize,
    /// Some resources are served by the CDK's handler.
    pub has_other_handlers: bool,
    pub objects: BTreeMap<String, Object>,
    pub last_actor: BTreeMap<String, Actor>,
    /// The ledger's objects, each with its ETag.
    pub ledger: BTreeMap<String, (Bytes, u64)>,
    pub ledger_lost_at: Option<Instant>,
    pub writes: u64,
    pub tags: Tags,
    pub past_tags: Past<Arc<Tags>>,
    /// Someone has reset the tags, or has written back a set that was out of date.
    pub were_tags_undone: bool,
    /// The tenant for which each claim was first written.
    pub claims: BTreeMap<String, usize>,
    pub stacks: Vec<Stack>,
    pub tenants: Vec<Tenant>,
    pub requests: Vec<Request>,
    /// The request of each running invocation.
    pub running: Vec<usize>,
    /// The executions whose workers have not all ended, and the requests that S3 is holding.
    pub in_flight: usize,
    pub has_workers: bool,
    pub executions: Vec<Execution>,
    /// Whether the log is kept.
    pub is_told: bool,
    pub log: Vec<String>,
    pub violation: Option<String>,
    /// How often each promise was put to the test.
    pub checks: BTreeMap<&'static str, u64>,
    /// The allowances that were needed, and for which promise.
    pub allowed: BTreeSet<(Allowance, &'static str)>,
}

impl State {
    pub fn note_with(&mut self, line: impl FnOnce() -> String) {
        if let Some(line) = (self.is_told && self.violation.is_none()).then(line).filter(|line| !line.is_empty()) {
            self.log.push(format!("{:>7} ms  {line}", self.epoch.elapsed().as_millis()));
        }
    }

    pub fn check(&mut self, promise: &'static str, breach: Option<String>) {
        self.check_unless(promise, breach, None);
    }

    pub fn check_unless(&mut self, promise: &'static str, breach: Option<String>, allowance: Option<Allowance>) {
        *self.checks.entry(promise).or_default() += 1;
        match (breach, allowance) {
            (None, _) => {}
            (Some(breach), None) => drop(self.violation.get_or_insert(format!("{promise}: {breach}"))),
            (Some(breach), Some(allowance)) => {
                self.note_with(|| format!("allowed as {allowance:?}: {breach}"));
                self.allowed.insert((allowance, promise));
            }
        }
    }

    pub fn has_ledger(&self, tenant: usize) -> bool {
        match self.no_ledger {
            NoLedger::Nobody => true,
            NoLedger::FirstStack => self.stacks.iter().position(|it| !it.is_root) != Some(self.tenants[tenant].stack),
            NoLedger::Everybody => false,
        }
    }

    /// Whether every owner can have a claim.
    pub fn can_claim(&self) -> bool {
        matches!(self.tag_api, TagApi::PerKey | TagApi::WholeSet) && !self.is_crowded
    }

    pub fn edit_tags(&mut self, edit: impl FnOnce(&mut Tags)) {
        self.past_tags.push(Arc::new(self.tags.clone()));
        edit(&mut self.tags);
    }

    pub fn note_tags_shown(&mut self, number: usize, tags: &Tags) {
        let declared =
            self.tenants.iter().enumerate().filter_map(|(at, it)| Some((it.spec.declared_tag(&it.logical_id)?, at)));
        let by_claim = self.claims.iter().filter(|(tag, _)| tags.contains_key(*tag)).map(|(_, at)| *at);
        let shown: BTreeSet<_> =
            declared.filter(|(tag, _)| tags.contains_key(tag)).map(|(_, at)| at).chain(by_claim).collect();
        let tenant = &self.tenants[self.requests[number].tenant];
        let shows_own = tenant.spec.declared_tag(&tenant.logical_id).is_some_and(|tag| tags.contains_key(&tag));
        let request = &mut self.requests[number];
        request.saw_own_declared = shows_own && (request.readings == 0 || request.saw_own_declared);
        request.saw_marker_of = if request.readings == 0 { shown } else { &request.saw_marker_of & &shown };
        request.readings += 1;
    }

    /// Another tool has deleted or damaged the ledger.
    pub fn forget(&mut self) {
        self.ledger_lost_at = Some(Instant::now());
        self.tenants.iter_mut().for_each(|tenant| tenant.is_forgotten = true);
        self.running.iter().for_each(|&running| self.requests[running].forgotten.extend(0..1_000));
    }

    /// In seconds since the epoch.
    pub fn clock(&self) -> i64 {
        (EPOCH + self.epoch.elapsed()).as_secs() as i64
    }

    pub fn write(&mut self, key: &str, text: String, headers: Headers, actor: Actor) {
        let (since, added_by) = self.objects.get(key).map_or((Instant::now(), actor), |old| (old.since, old.added_by));
        let etag = Etag { digest: Md5::digest(&text).into(), parts: 0 };
        self.writes += 1;
        self.objects.insert(key.to_owned(), Object { text, etag, headers, since, added_by, write: self.writes });
        live_files::note_write(self, actor, key);
    }

    pub fn remove(&mut self, key: &str, number: usize) {
        if self.objects.remove(key).is_some() {
            live_files::check_delete(self, number, key);
            self.last_actor.insert(key.to_owned(), Actor::Request(number));
        }
    }

    /// Whether the marker `tag` is at the prefix of the tenant at `at`.
    pub fn claimed_prefix_is(&self, tag: &str, at: usize) -> bool {
        MarkerKey::parse(tag).is_some_and(|key| key.scope.is_folder(&self.tenants[at].spec.prefix()))
    }

    /// The claims on the bucket, and the tenant of each.
    pub fn claimed(&self) -> impl Iterator<Item = (&String, usize)> {
        self.claims.iter().filter(|(tag, _)| self.tags.contains_key(*tag)).map(|(tag, &tenant)| (tag, tenant))
    }

    /// The requests of the resource behind the tenant at `at`, under any of its ids, with their numbers.
    pub fn requests_of(&self, at: usize) -> impl DoubleEndedIterator<Item = (usize, &Request)> {
        let is_its = move |it: &Request| self.tenants[it.tenant].logical_id == self.tenants[at].logical_id;
        self.requests.iter().enumerate().filter(move |(_, request)| is_its(request))
    }
}

/// The declared markers among `tags`, and the prefix of each.
pub fn declared_in(tags: &Tags) -> impl Iterator<Item = (&String, String)> {
    tags.iter().filter(|(_, value)| *value == "true").filter_map(|(tag, _)| {
        let (typed, _hash) = tag.split_once("cr-owned")?.1.rsplit_once(':')?;
        Some((tag, folder(typed.trim_start_matches(':'))))
    })
}

#[derive(Clone)]
pub struct World {
    state: Arc<Mutex<State>>,
    pub epoch: Instant,
}

impl World {
    pub fn new(state: State) -> Self {
        Self { epoch: state.epoch, state: Arc::new(Mutex::new(state)) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn into_state(self) -> State {
        Arc::try_unwrap(self.state).map_or_else(|shared| lock(&shared).clone(), |state| state.into_inner().unwrap())
    }

    pub fn random<T>(&self, draw: impl FnOnce(&mut Rng) -> T) -> T {
        draw(&mut self.state().rng)
    }

    /// Waits until no invocation is left.
    pub async fn settle(&self) {
        let is_busy = |state: &State| !state.running.is_empty() || state.in_flight > 0;
        while is_busy(&self.state()) {
            sleep(Duration::from_secs(3)).await;
        }
    }
}
