//! Publishes a release in a bucket that others may share. A stack's request, a hotswap and the command line all take
//! these steps, within a [`Turn`].

mod by_hand;
mod closing;
mod draft;
mod history;
mod judge;
mod marking;
mod place;
mod refusals;
mod removal;
mod turn;
mod write;

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use self::by_hand::by_hand;
use self::draft::Draft;
pub use self::history::{History, Note};
use self::judge::KeyJudge;
pub use self::marking::Marking;
pub use self::place::{Place, Whereabouts};
pub use self::removal::remove;
pub use self::turn::{Errand, Turn};
use crate::cloud::{Arn, Page, Prefix};
use crate::ledger::Direction;
use crate::owners::{Neighbours, OwnStack, is_rollback};
use crate::properties::{Deployment, Prune, Scope};
use crate::release::Plan;
use crate::run::{Context, Notice, Phase, Progress, Result, Warnings, lock};
use crate::sync::{Candidates, Comparison, DeleteCount, is_empty};

/// Whoever runs the work.
#[async_trait]
pub trait Caller: Sync {
    /// Their account, if it can be learnt. It is asked for only where another stack's claim must be judged.
    async fn account(&self) -> Option<&str>;
}

#[async_trait]
impl Caller for Option<OwnStack> {
    /// Without one's own stack to go by, "no such stack" may only mean that this is the wrong place to ask.
    async fn account(&self) -> Option<&str> {
        Some(Arn::parse(&self.as_ref()?.id)?.account)
    }
}

/// What is to be published, and in which circumstances.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub cx: &'a Context,
    /// These are the warnings that `cx` has been told.
    pub warnings: &'a Warnings,
    pub deployment: &'a Deployment,
    pub before: Before<'a>,
    /// The properties of a failed Update, where the release that undoes it is not the one that the request names.
    pub undoes: Option<&'a Deployment>,
    pub direction: Direction,
    pub purpose: Purpose,
    pub comparison: Comparison,
    pub dry_run: bool,
    pub stack: Option<&'a OwnStack>,
    pub caller: &'a dyn Caller,
    pub cursor: &'a Cursor,
}

/// What the caller knows of the previous release. It is needed only where the ledger has no manifest.
#[derive(Clone, Copy)]
pub enum Before<'a> {
    /// The owner is new. An Update that makes it has the properties of the place that it leaves.
    Nothing(Option<&'a Deployment>),
    Release(&'a Deployment),
    /// An Update that undoes a move has the properties of the place that it leaves.
    Unknown(Option<&'a Deployment>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Deploy,
    /// The release is one that the stack may get next.
    Preview,
    /// The release is the present one, and every object is looked at.
    Check,
    /// The release is an earlier one.
    Rollback,
}

/// Where the work stands. It outlives work that is dropped at a deadline.
#[derive(Default)]
pub struct Cursor {
    pub progress: Arc<Mutex<Progress>>,
    pub step: Mutex<Step>,
    pub deletes: Mutex<DeleteCheck>,
}

impl Cursor {
    /// Forgets the work so far, so that every file is looked at again.
    pub fn start_over(&self) {
        let (progress, deletes) = (std::mem::take(&mut *lock(&self.progress)), &mut *lock(&self.deletes));
        let has_written = deletes.has_written || progress.uploaded + progress.deleted > 0;
        (*lock(&self.step), *deletes) = (Step::default(), DeleteCheck { has_written, ..DeleteCheck::default() });
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    #[default]
    Transfer,
    /// The keys up to this one have been dealt with; the empty one stands for the start.
    Delete(String),
    Invalidate,
}

/// Where the check of the deletes stands, which comes before the first write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct DeleteCheck {
    /// The deletes that have been counted so far.
    pub counted: Option<DeleteCount>,
    /// The count has been checked. With `false`, the prune is left out.
    pub may_prune: Option<bool>,
    /// An earlier turn has changed files, so it is too late to refuse the release.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_written: bool,
}

pub async fn read_plan(cx: &Context, deployment: &Deployment) -> Result<Plan> {
    cx.tell(Notice::Phase(Phase::Planning));
    Plan::read(cx, deployment).await
}

/// A release, and all that has been read about its destination.
pub struct Release<'a> {
    job: Job<'a>,
    turn: &'a Turn<'a>,
    plan: Arc<Plan>,
    first_page: Page,
    neighbours: Neighbours,
    draft: Mutex<Draft>,
}

impl<'a> Release<'a> {
    /// Reads the previous release's manifest and the other owners. Nothing is changed before [`Self::publish`].
    pub async fn read(job: Job<'a>, turn: &'a Turn<'a>, plan: Arc<Plan>) -> Result<Self> {
        let list = async { Ok(turn.bucket.list(plan.prefix.as_str(), None, None).await?) };
        let (draft, first_page) = tokio::try_join!(Draft::open(job, turn, Some(&plan)), list)?;
        let mut neighbours = turn.neighbours(job, false);
        let sweeps = job.deployment.prune == Prune::All && !is_empty(&first_page);
        if sweeps || (job.deployment.prune != Prune::Off && draft.unnamed() > 0) {
            let has_key =
                |it: &Scope| matches!(it, Scope::Literal(it) if draft.may_have_key_in(&plan.prefix, it.as_str()));
            turn.leave_out_the_dead(job, &mut neighbours, |scope| sweeps || has_key(scope)).await;
        }
        Ok(Self { job, turn, plan, first_page, neighbours, draft: Mutex::new(draft) })
    }

    /// Makes the destination match the release. `clear_the_way` runs after the checks and before the first write, and
    /// `workers` is what a worker needs to know.
    pub async fn publish(
        &self,
        clear_the_way: impl Future<Output = Result<()>>,
        workers: Option<serde_json::Value>,
    ) -> Result<()> {
        let (work, stale) = self.survey().await?;
        self.check_deletes(&stale, &work.remote).await?;
        self.check_warnings().await?;
        let announce = async {
            let (cleared, announced) = tokio::join!(clear_the_way, self.announce());
            cleared.and(announced)?;
            self.check_warnings().await?;
            if self.job.dry_run { Ok(()) } else { self.turn.mark_location().await }
        };
        self.write(work, announce, workers).await?;
        let (pruned, ()) = tokio::try_join!(self.prune(stale), self.stamp_written())?;
        self.record(pruned).await
    }

    /// Returns what has become of the keys that the release does not name, or `None` if they were left alone.
    async fn prune(&self, stale: Candidates) -> Result<Option<judge::Findings>> {
        let (cursor, judge) = (self.job.cursor, self.judge());
        if lock(&cursor.deletes).may_prune == Some(false) {
            return judge.take_down_secrets(false).await.map(|()| None);
        }
        Ok(Some(judge.prune(stale, &cursor.step).await?))
    }

    fn judge(&self) -> KeyJudge<'_> {
        KeyJudge::new(self.job, self.turn, &self.neighbours, &self.draft, Some(&self.plan))
    }
}

impl<'a> Job<'a> {
    /// A new release for an owner of `stack`, of which nothing earlier is known.
    pub fn new(
        (cx, warnings): (&'a Context, &'a Warnings),
        deployment: &'a Deployment,
        stack: &'a Option<OwnStack>,
        cursor: &'a Cursor,
    ) -> Self {
        let (before, direction, purpose) = (Before::Unknown(None), Direction::Forward, Purpose::Deploy);
        let (comparison, dry_run, undoes, caller, stack) = (Comparison::Proof, false, None, stack, stack.as_ref());
        Self {
            cx,
            warnings,
            deployment,
            before,
            undoes,
            direction,
            purpose,
            comparison,
            dry_run,
            stack,
            caller,
            cursor,
        }
    }

    async fn is_rollback(&self) -> Result<Option<bool>> {
        is_rollback(self.cx.cloud.as_ref(), self.direction, self.stack).await
    }

    /// The properties that came before these, wherever their release went.
    fn old(&self) -> Option<&Deployment> {
        match self.before {
            Before::Nothing(old) | Before::Unknown(old) => old,
            Before::Release(old) => Some(old),
        }
    }

    /// The prefix in the same bucket that an Update is leaving.
    fn leaving(&self) -> Option<&Prefix> {
        let (old, new) = (&self.undoes.or(self.old())?.destination, &self.deployment.destination);
        (old.bucket == new.bucket && old.prefix != new.prefix).then_some(&old.prefix)
    }
}
