//! A deployment that no stack stands behind, as the command line runs it. It owns nothing, so it claims nothing and
//! spares all that any marker owns.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::future::{join_all, try_join_all};

use crate::cloud::{Bucket, CallResult, Invalidation, Listed, Tags};
use crate::context::{Context, Notice, Phase};
use crate::error::{Error, Result};
use crate::invalidate;
use crate::ownership::{Liveness, Marker, Spared, liveness};
use crate::plan::{HeaderProof, Plan};
use crate::remove::Remover;
use crate::request::{Deployment, Prune, Rewrite};
use crate::survey::{Area, Stale, next_stale, survey};
use crate::transfer::{Ledger, Options, Transfer, Work};

/// Whoever runs the work.
#[async_trait]
pub trait Caller: Sync {
    /// Their account, if it can be learnt. Asked only where a claim must be judged.
    async fn account(&self) -> Option<&str>;
}

/// Every marker among a bucket's tags, and whether a stack stands behind it.
pub async fn markers(cx: &Context, tags: &Tags, caller: &dyn Caller) -> Vec<(Marker, Liveness)> {
    let markers = Marker::all(tags);
    let account = if markers.iter().any(|marker| marker.claim.is_some()) { caller.account().await } else { None };
    let answers = join_all(markers.iter().map(|marker| liveness(cx.cloud.as_ref(), marker, account))).await;
    markers.into_iter().zip(answers).collect()
}

pub struct Standalone<'a> {
    pub cx: &'a Context,
    pub deployment: &'a Deployment,
    pub caller: &'a dyn Caller,
    /// Tell the observer what would happen, and change nothing.
    pub dry_run: bool,
}

impl Standalone<'_> {
    /// Reads the sources' directories and checks them.
    pub async fn plan(&self) -> Result<Plan> {
        self.cx.tell(Notice::Phase(Phase::Planning));
        let plan = Plan::read(self.cx, self.deployment).await?;
        if !plan.has_files && !self.deployment.allow_empty {
            return Err(Error::Empty);
        }
        plan.warnings.iter().for_each(|warning| self.cx.warn(warning));
        Ok(plan)
    }

    /// The markers that own one of the plan's keys.
    pub async fn owners(&self, plan: &Plan) -> CallResult<Vec<Marker>> {
        let mut owners = self.counting_markers(self.cx.cloud.bucket(&self.deployment.access).as_ref()).await?;
        owners.retain(|marker| (0..plan.entries.len()).any(|at| marker.key.scope.holds(&plan.key(at))));
        Ok(owners)
    }

    /// Writes, prunes under [`Prune::All`], and invalidates. Returns the invalidations with their distributions.
    pub async fn run(&self, plan: Plan) -> Result<Vec<(String, Invalidation)>> {
        let (cx, deployment) = (self.cx, self.deployment);
        let (bucket, destination) = (cx.cloud.bucket(&deployment.access), &deployment.destination);
        let first_page = bucket.list(destination.prefix.as_str(), None).await?;
        let (plan, prune) = (Arc::new(plan), deployment.prune == Prune::All);
        let area = Area { destination, filter: &deployment.filter, foreign: &|_| false };
        let survey = survey(bucket.as_ref(), area, &plan, first_page, prune).await?;
        let work =
            Work { plan: plan.clone(), proofs: vec![HeaderProof::Look; survey.remote.len()], remote: survey.remote };
        let options = Options {
            dry_run: self.dry_run,
            rewrite_always: deployment.rewrite == Rewrite::Always,
            continue_on_error: deployment.continue_on_error,
        };
        let ledger = Arc::<Mutex<Ledger>>::default();
        Transfer::new(cx.clone(), bucket.clone(), work, options, ledger.clone()).run(|| async { Ok(()) }).await?;
        if prune {
            let remover =
                Remover { cx, bucket: bucket.as_ref(), ledger: &ledger, continue_on_error: options.continue_on_error };
            self.prune(remover, area, &plan, survey.stale).await?;
        }
        if self.dry_run { Ok(Vec::new()) } else { self.invalidate().await }
    }

    /// Every marker but the claims that are proven dead.
    async fn counting_markers(&self, bucket: &dyn Bucket) -> CallResult<Vec<Marker>> {
        let all = markers(self.cx, &bucket.tags().await?, self.caller).await;
        Ok(all.into_iter().filter(|(_, state)| *state != Liveness::Gone).map(|(marker, _)| marker).collect())
    }

    async fn prune(&self, remover: Remover<'_>, area: Area<'_>, plan: &Plan, mut stale: Stale) -> Result<()> {
        let (cx, bucket) = (self.cx, remover.bucket);
        cx.tell(Notice::Phase(Phase::Deleting));
        loop {
            let markers = match stale.keys.is_empty() {
                true => Ok(Vec::new()),
                false => self.counting_markers(bucket).await,
            };
            if let Some(error) = markers.as_ref().err().filter(|error| error.is_transient()) {
                return Err(error.clone().into());
            }
            let spare = |key: &str| match &markers {
                Err(error) => Some(Spared::Doubt(format!("the bucket's markers cannot be read: {error}"))),
                Ok(markers) => {
                    let owner = markers.iter().find(|marker| marker.key.scope.holds(key));
                    // Nothing records the previous release here, so every matching file may belong to it.
                    let kept = self.deployment.rules.keeps_previous(area.name(key)).then_some(Spared::KeepPrevious);
                    owner.map(|marker| Spared::Owned(marker.tag.clone())).or(kept)
                }
            };
            if self.dry_run {
                for key in &stale.keys {
                    cx.tell(spare(key).as_ref().map_or(Notice::Deleted { key }, |why| Notice::Spared { key, why }));
                }
            } else {
                remover.remove(stale.keys, spare).await?;
            }
            let Some(after) = stale.more_after else { return remover.conclude() };
            let is_stale = |object: &Listed| !object.is_folder() && plan.entries.find(area.name(&object.key)).is_err();
            stale = next_stale(bucket, area, after, is_stale).await?;
        }
    }

    async fn invalidate(&self) -> Result<Vec<(String, Invalidation)>> {
        let (cloud, specs) = (self.cx.cloud.as_ref(), &self.deployment.invalidations);
        if !specs.is_empty() {
            self.cx.tell(Notice::Phase(Phase::Invalidating));
        }
        let request = fastrand::u128(..).to_string();
        let started = try_join_all(specs.iter().map(|spec| invalidate::start(cloud, spec, &request))).await?;
        let ids: Vec<_> =
            specs.iter().zip(&started).map(|(spec, made)| (spec.distribution.clone(), made.id.clone())).collect();
        let waited =
            self.deployment.wait_for_invalidation && invalidate::wait(cloud, &ids, self.cx.deadline.stop_at).await?;
        let done = started.into_iter().map(|made| Invalidation { completed: made.completed || waited, ..made });
        Ok(specs.iter().map(|spec| spec.distribution.clone()).zip(done).collect())
    }
}
