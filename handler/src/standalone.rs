//! The work that a person runs, with no request from a stack. A [`Standalone`] deployment owns nothing, so it claims
//! nothing and spares what any owner names. The ledger remembers what it has published.

mod as_owner;
mod survey;

use std::sync::Arc;

#[doc(hidden)]
pub use self::as_owner::AsOwner;
pub use self::survey::{Owner, OwnerKind, Survey};
use crate::cloud::{BucketAccess, Destination, Invalidation};
use crate::ledger::{Kind, Reading, Record};
use crate::owners::Identity;
use crate::properties::{Deployment, OnExisting, Scope};
pub use crate::publish::Caller;
use crate::publish::{
    Before, Cursor, Errand, History, Job, Note, Place, Purpose, Release, Turn, Whereabouts, by_hand, read_plan,
};
use crate::release::Plan;
use crate::run::{Context, Result, Warnings, lock};
use crate::sync::{Comparison, DeleteCount, check_sources};

pub struct Standalone<'a> {
    pub cx: &'a Context,
    pub deployment: &'a Deployment,
    pub caller: &'a dyn Caller,
    /// Tell the observer what would happen, and change nothing.
    pub dry_run: bool,
}

/// Why a release from the history is published again.
pub struct Again<'a> {
    pub purpose: Purpose,
    /// The release has been chosen by this history, in which it has this name.
    pub history: &'a History,
    pub name: &'a str,
    /// The live release, whose `Exclude` still protects files.
    pub live: &'a Deployment,
}

/// What has been published at `destination` with no resource behind it. `location` is that of `StateLocation`.
pub async fn history(cx: &Context, destination: &Destination, location: Option<String>) -> Result<History> {
    let access = BucketAccess { name: destination.bucket.clone(), ..BucketAccess::default() };
    History::read(cx, &access, location, vec![Identity::without_resource(destination.clone()).hash]).await
}

impl Standalone<'_> {
    /// Reads the sources' directories and checks them.
    pub async fn plan(&self) -> Result<Plan> {
        let mut plan = read_plan(self.cx, self.deployment).await?;
        check_sources(self.deployment, &plan)?;
        let review = plan.review(self.cx, self.deployment, false).await?;
        review.refusal.map_or(Ok(()), Err)?;
        plan.warnings = review.warnings;
        plan.warnings.iter().for_each(|warning| self.cx.warn(warning));
        Ok(plan)
    }

    /// The owners that may hold one of the plan's keys.
    #[doc(hidden)]
    pub async fn survey(&self, plan: &Plan) -> Result<Survey> {
        let holds_a_key = |scope: &Scope| (0..plan.entries.len()).any(|at| scope.holds(&plan.key(at)));
        let at = Whereabouts { location: None, ..Whereabouts::of(self.deployment) };
        Survey::read_at(self.cx, &at, self.caller, holds_a_key).await
    }

    /// Counts the files that [`Self::run`] would drop, and changes nothing.
    pub async fn count_deletes(&self, plan: &Plan) -> Result<DeleteCount> {
        let ((cx, warnings), cursor) = (Warnings::collect(self.cx, Vec::new()), Cursor::default());
        let turn = Turn::only_looking(&cx, self.place().await?, self.me());
        let plan = Arc::new(plan.subset(0..plan.entries.len()));
        Release::read(Job { dry_run: true, ..self.job(&cx, &warnings, &cursor) }, &turn, plan)
            .await?
            .count_deletes()
            .await
    }

    /// Writes, prunes and invalidates. Returns the invalidations with their distributions.
    pub async fn run(&self, plan: Plan) -> Result<Vec<(String, Invalidation)>> {
        self.publish(plan, None, None).await
    }

    /// The same right after [`Self::survey`], which has read the tags and the ledger already.
    #[doc(hidden)]
    pub async fn run_after(&self, survey: Option<Survey>, plan: Plan) -> Result<Vec<(String, Invalidation)>> {
        let place = survey.map(|survey| survey.place).filter(|_| self.deployment.state_location.is_none());
        self.publish(plan, place, None).await
    }

    /// The same for a check or a rollback.
    pub async fn run_again(&self, plan: Plan, again: &Again<'_>) -> Result<Vec<(String, Invalidation)>> {
        self.publish(plan, None, Some(again)).await
    }

    async fn publish(
        &self,
        plan: Plan,
        place: Option<Place>,
        again: Option<&Again<'_>>,
    ) -> Result<Vec<(String, Invalidation)>> {
        let ((cx, warnings), plan) = (Warnings::collect(self.cx, plan.warnings.clone()), Arc::new(plan));
        let place = if let Some(place) = place { place } else { self.place().await? };
        // A run that has lost its lease does not begin again, since whoever took over may have published a later build.
        let made = Box::pin(self.in_turn(self.job(&cx, &warnings, &Cursor::default()), place, plan, again)).await?;
        Ok(self.deployment.invalidations.iter().map(|spec| spec.distribution.clone()).zip(made).collect())
    }

    async fn in_turn(
        &self,
        job: Job<'_>,
        place: Place,
        plan: Arc<Plan>,
        again: Option<&Again<'_>>,
    ) -> Result<Vec<Invalidation>> {
        let deployment = self.deployment;
        let record = |kind| Record::of(kind, deployment, &plan);
        let (command, job, record) = match again {
            None if deployment.sources.is_empty() => ("delete", job, None),
            None => ("deploy", job, Some(record(Kind::Deploy))),
            Some(&Again { purpose: purpose @ Purpose::Rollback, name, live, .. }) => {
                let job = Job { purpose, before: Before::Release(live), comparison: Comparison::Proof, ..job };
                ("rollback", job, Some(Record { to: name.to_owned(), ..record(Kind::Rollback) }))
            }
            Some(&Again { purpose, live, .. }) => {
                ("check --repair", Job { purpose, before: Before::Release(live), ..job }, None)
            }
        };
        let errand = Errand::of_command(command, deployment);
        let admit = |reading: &mut Reading| again.map_or(Ok(()), |it| it.history.refuse_if_outdated(&reading.index));
        let turn = match self.dry_run {
            true => Turn::only_looking(job.cx, place, self.me()),
            false => Turn::take(job.cx, place, self.me(), errand, admit, |_| {}).await?,
        };
        if plan.entries.is_empty() && deployment.sweeps_prefix() {
            // What was deployed further down goes too.
            let below = turn.place.index.owners.iter().filter(|(hash, it)| {
                it.resource.is_none()
                    && **hash != turn.me.hash
                    && it.prefix.starts_with(deployment.destination.prefix.as_str())
            });
            lock(&turn.gone).extend(below.map(|(hash, _)| hash.clone()));
        }
        let refuses_files = deployment.on_existing == Some(OnExisting::Fail) && turn.before.is_none();
        let note = record.map(|record| Note { resource: None, record, rolled_back: None });
        by_hand(
            job,
            &turn,
            plan,
            note,
            async |release| if refuses_files { release.refuse_strays().await } else { Ok(()) },
        )
        .await
    }

    async fn place(&self) -> Result<Place> {
        let place = Place::look(self.cx, &Whereabouts::of(self.deployment)).await?;
        place.check_location(self.deployment).map(|()| place)
    }

    fn me(&self) -> Identity {
        Identity::without_resource(self.deployment.destination.clone())
    }

    fn job<'b>(&'b self, cx: &'b Context, warnings: &'b Warnings, cursor: &'b Cursor) -> Job<'b> {
        let job = Job::new((cx, warnings), self.deployment, &None, cursor);
        Job { comparison: Comparison::Additive, dry_run: self.dry_run, caller: self.caller, ..job }
    }
}
