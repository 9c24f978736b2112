//! Reads stacks. A reply may show a state of any age, but never one that has not come yet. So a reply proves something
//! only where it shows that an event has happened.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{PhysicalId, ResourceState, StackPhase};
use crate::cloud::{Arn, CallResult, Cloud, Fault, Stack, StackResource};
use crate::ledger::{Direction, Index};
use crate::run::{Result, paced};

/// How long replies are asked for that tell nothing. After that the answer is "not known".
const PATIENCE: Duration = Duration::from_secs(15);

/// No reply is taken to be older than this many seconds.
const OLDEST_REPLY: u64 = 86_400;

/// One reading of a stack.
pub struct OwnStack {
    pub id: String,
    pub stack: Stack,
    pub rows: Vec<StackResource>,
    /// Whether the rows may be read. If not, there are none.
    pub is_listed: bool,
    /// By the replies so far, the resource's next Update belongs to an update of the stack that began at this time or later.
    pub next_update: AtomicI64,
}

/// A resource that owns, or has owned, part of a bucket.
#[derive(Clone, Debug)]
pub struct Tenant {
    pub stack: String,
    pub hash: String,
    /// Its logical id, and a time at which it surely existed. A claim alone tells neither.
    pub seen: Option<(String, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Gone,
    Unknown,
}

impl OwnStack {
    /// Returns `None` where CloudFormation is not to be had, or does not know the stack. An error may pass.
    pub async fn read(cloud: &dyn Cloud, id: &str) -> Result<Option<Self>> {
        if Arn::parse(id).is_none() {
            return Ok(None);
        }
        let (stack, rows) = tokio::join!(cloud.stack(id), cloud.stack_resources(id));
        let rows = if_to_be_had(rows)?;
        Ok(if_to_be_had(stack)?.flatten().map(|stack| Self::new(id, stack, rows)))
    }

    fn new(id: &str, stack: Stack, rows: Option<Vec<StackResource>>) -> Self {
        let next_update = stack.updated.unwrap_or_default().into();
        Self { id: id.to_owned(), stack, is_listed: rows.is_some(), rows: rows.unwrap_or_default(), next_update }
    }

    pub fn phase(&self) -> StackPhase {
        StackPhase::of(&self.stack.status)
    }

    pub fn row(&self, logical_id: &str) -> Option<&StackResource> {
        self.rows.iter().find(|row| row.logical_id == logical_id)
    }

    /// The resource whose physical id has this hash.
    pub fn holder(&self, hash: &str) -> Option<&StackResource> {
        self.rows.iter().find(|row| row.id().is_some_and(|id| id.hash() == hash))
    }

    /// Whether the resources are shown as they were at some time after `date`.
    pub fn is_listed_after(&self, date: u64) -> bool {
        self.rows.iter().any(|row| is_after(row.updated, date))
    }

    /// The proof, if there is one, that CloudFormation no longer waits for a Create or an Update that it sent at `sent`.
    pub fn is_past(&self, logical_id: &str, sent: u64) -> Option<String> {
        match self.row(logical_id) {
            _ if self.stack.status == "DELETE_COMPLETE" => Some("the stack has been deleted".to_owned()),
            Some(row) if !row.state().is_deploying() && is_after(row.updated, sent) => {
                Some(format!("the resource has since become {}", row.status))
            }
            None if self.is_listed_after(sent) => Some("the resource has left its stack".to_owned()),
            _ => None,
        }
    }

    /// Whether CloudFormation surely no longer waits for the Delete that it sent at `sent`, of the id with this hash.
    pub fn is_past_delete(&self, hash: &str, sent: Option<u64>) -> bool {
        self.stack.status == "DELETE_COMPLETE"
            || self.holder(hash).is_some_and(StackResource::is_deleted)
            || sent.is_some_and(|sent| is_after(self.stack.updated, sent))
    }

    pub fn has_lost(&self, tenant: &Tenant, now: u64) -> bool {
        let is_absent = |(logical_id, seen): &(String, u64)| {
            let is_current = self.is_listed_after(*seen) || (!self.rows.is_empty() && now > seen + OLDEST_REPLY);
            is_current && self.row(logical_id).is_none()
        };
        self.stack.status == "DELETE_COMPLETE" || tenant.seen.as_ref().is_some_and(is_absent)
    }

    /// The resources that the CDK's handler has made, and that still exist.
    pub fn rows_by_cdk(&self) -> impl Iterator<Item = &StackResource> {
        let is_by_cdk = |row: &&StackResource| matches!(row.id(), Some(PhysicalId::Cdk(_)));
        self.rows.iter().filter(is_by_cdk).filter(|row| row.state() != ResourceState::Deleted)
    }

    /// The resources that still exist, and whose ids the ledger does not know.
    pub fn strangers(&self, index: &Index) -> impl Iterator<Item = &StackResource> {
        let is_unknown = |id: PhysicalId| !index.owners.contains_key(&id.hash());
        self.rows.iter().filter(move |row| !row.is_deleted() && row.id().is_some_and(is_unknown))
    }

    /// Whether a Delete is part of a rollback, if that can be told. The request that made its id was sent at `made`.
    pub async fn is_undoing(&self, cloud: &dyn Cloud, made: Option<u64>) -> Result<Option<bool>> {
        let tell = |stack: &Stack| match StackPhase::of(&stack.status) {
            phase if phase.is_rollback() => Some(true),
            StackPhase::Deleting => Some(false),
            StackPhase::Cleanup if made.is_none() => Some(false),
            StackPhase::Cleanup | StackPhase::Forward => is_after(stack.updated, made?).then_some(false),
            _ => None,
        };
        let root = |stack: &Stack| stack.root.clone().filter(|_| StackPhase::of(&stack.status) == StackPhase::Deleting);
        match ask_until(cloud, &self.id, Some(self.stack.clone()), |it| Some((tell(it)?, root(it)))).await? {
            // A nested stack is simply being deleted while its root rolls back.
            Some((_, Some(id))) => ask_until(cloud, &id, if_to_be_had(cloud.stack(&id).await)?.flatten(), tell).await,
            told => Ok(told.map(|(is_undoing, _)| is_undoing)),
        }
    }
}

impl Tenant {
    /// Whether a resource of another stack still exists, for a caller in `account`. To any other account, a stack looks as
    /// if it did not exist. An error leaves that unknown.
    pub async fn liveness(&self, cloud: &dyn Cloud, account: Option<&str>, now: u64) -> Liveness {
        if Arn::parse(&self.stack).is_none_or(|arn| account.is_some_and(|account| account != arn.account)) {
            return Liveness::Unknown;
        }
        let is_old = self.seen.as_ref().is_none_or(|(_, seen)| now > seen + OLDEST_REPLY);
        let mut stack = match cloud.stack(&self.stack).await {
            Ok(Some(stack)) => OwnStack::new(&self.stack, stack, None),
            // A stack that has only just been made may look the same.
            Ok(None) if account.is_some() && is_old => return Liveness::Gone,
            _ => return Liveness::Unknown,
        };
        if !stack.has_lost(self, now) && self.seen.is_some() {
            stack.rows = cloud.stack_resources(&self.stack).await.unwrap_or_default();
        }
        if stack.has_lost(self, now) { Liveness::Gone } else { Liveness::Alive }
    }
}

/// Whether an Update is a rollback, if that can be told. The ledger mostly knows.
pub async fn is_rollback(cloud: &dyn Cloud, direction: Direction, own: Option<&OwnStack>) -> Result<Option<bool>> {
    let (after, earliest, own) = match (direction, own) {
        (Direction::Forward | Direction::Rollback, _) => return Ok(Some(direction == Direction::Rollback)),
        (_, None) => return Ok(None),
        (Direction::Reverses(sent, earliest), Some(own)) => (Some(sent), earliest, own),
        (Direction::Unknown, Some(own)) => (None, 0, own),
    };
    let tell = |stack: &Stack| {
        let (phase, began) = (StackPhase::of(&stack.status), stack.updated.unwrap_or_default());
        // CloudFormation never rolls back a rollback, so what follows one belongs to a later update.
        own.next_update.fetch_max(began + i64::from(phase.is_rollback()), Ordering::Relaxed);
        match phase {
            _ if phase.is_rollback() && began >= earliest => Some(true),
            StackPhase::Forward if after.is_none_or(|sent| is_after(stack.updated, sent)) => Some(false),
            _ => None,
        }
    };
    ask_until(cloud, &own.id, Some(own.stack.clone()), tell).await
}

/// Reads a stack again until `tell` makes something of a reply. One from an earlier update than a reply before is ignored.
async fn ask_until<T>(
    cloud: &dyn Cloud,
    id: &str,
    mut reply: Option<Stack>,
    tell: impl Fn(&Stack) -> Option<T>,
) -> Result<Option<T>> {
    let began = Instant::now();
    while let Some(stack) = reply {
        if began.elapsed() > paced(PATIENCE) || tell(&stack).is_some() {
            return Ok(tell(&stack));
        }
        sleep((began.elapsed() / 2).max(Duration::from_millis(100))).await;
        let next = if_to_be_had(cloud.stack(id).await)?.flatten();
        reply = next.map(|next| if next.updated < stack.updated { stack } else { next });
    }
    Ok(None)
}

fn is_after(time: Option<i64>, date: u64) -> bool {
    time.is_some_and(|time| time > date as i64)
}

/// A service that cannot be reached at all has no route from here, which is as lasting as a denial.
fn if_to_be_had<T>(result: CallResult<T>) -> CallResult<Option<T>> {
    match result {
        Err(error) if !matches!(error.fault(), Fault::Throttled | Fault::Transient) => Ok(None),
        result => result.map(Some),
    }
}
