//! The checks that come before a release's first write. What restores an earlier release is never refused by them: it
//! writes its files, and prunes nothing.

use super::{Before, Purpose, Release, Turn};
use crate::cloud::short_hash;
use crate::properties::{Deployment, Location, Prune};
use crate::release::Plan;
use crate::run::{Error, Result, lock};
use crate::sync::{Candidates, DeleteCount, DeleteGuard, Judge, Remote, check_sources, is_empty, refuse_strays};

impl Release<'_> {
    /// Refuses sources that are not what was meant.
    pub async fn review(&self) -> Result<()> {
        if !self.is_first_look() {
            return Ok(());
        }
        let (job, is_in_place) = (self.job, !matches!(self.job.before, Before::Nothing(_)));
        let review = self.plan.review(job.cx, job.deployment, is_in_place).await?;
        if let Some(refusal) = check_sources(job.deployment, &self.plan).err().or(review.refusal) {
            self.refuse_or_keep_files(refusal).await?;
        }
        review.warnings.iter().for_each(|warning| job.cx.warn(warning));
        Ok(())
    }

    pub fn found_nothing(&self) -> bool {
        is_empty(&self.first_page)
    }

    /// Refuses a destination that holds files which no owner accounts for. One above it accounts for none.
    pub async fn refuse_strays(&self) -> Result<()> {
        let (job, destination, mut neighbours) = (self.job, &self.job.deployment.destination, self.neighbours.clone());
        let is_above = |it: &crate::owners::Neighbour| {
            it.scope.holds(destination.prefix.as_str()) && !it.scope.is(&destination.prefix)
        };
        neighbours.list.retain(|it| (!is_above(it) || self.turn.me.resource.is_none()) && !it.is_guess);
        if self.found_nothing() {
            return Ok(());
        }
        self.turn.leave_out_the_dead(job, &mut neighbours, |_| true).await;
        let is_owned = |key: &str| {
            neighbours.over(key).next().is_some() || job.leaving().is_some_and(|left| key.starts_with(left.as_str()))
        };
        refuse_strays(self.turn.bucket.as_ref(), destination, &is_owned).await
    }

    /// Counts the files that the release drops, and changes nothing.
    pub async fn count_deletes(&self) -> Result<DeleteCount> {
        let (judge, deletes) = (self.judge().counting(), &self.job.cursor.deletes);
        let guard = DeleteGuard::new(self.job.deployment, &self.plan, self.job.old());
        let so_far = lock(deletes).counted.clone().unwrap_or_default();
        if !judge.has_work() {
            return Ok(so_far);
        }
        judge.prune_loop().count(&judge, &guard, so_far, |count| lock(deletes).counted = Some(count.clone())).await
    }

    /// Refuses a release that would delete too much.
    pub(super) async fn check_deletes(&self, stale: &Candidates, remote: &[Remote]) -> Result<()> {
        let (job, deletes, judge) = (self.job, &self.job.cursor.deletes, self.judge());
        if lock(deletes).may_prune.is_some() || !lock(&job.cursor.progress).done.is_empty() {
            return Ok(());
        }
        let (guard, kept) = (DeleteGuard::new(job.deployment, &self.plan, job.old()), Remote::count_present(remote));
        let is_pruning = job.deployment.prune != Prune::Off && judge.has_work();
        let candidates = stale.objects.iter().filter(|object| judge.is_candidate(object)).map(|object| &object.key);
        if is_pruning
            && self.turn.has_source_changed(job.deployment, &self.plan)
            && self.is_restoring().await? != Some(false)
        {
            job.cx.warn("No file is pruned, because the source has changed since this release was live");
            lock(deletes).may_prune = Some(false);
        } else if is_pruning && guard.must_count(stale.more_after.is_none().then_some(candidates), kept) {
            let count = self.count_deletes().await?;
            if job.purpose == Purpose::Check {
                guard.check_limit(&count)?;
            }
            if let Err(refusal) = guard.check(&count, kept) {
                match !guard.is_hollow() && self.is_as_it_was() && self.is_restoring().await? == Some(true) {
                    true => lock(deletes).may_prune = Some(true),
                    false => self.refuse_or_keep_files(refusal).await?,
                }
            }
        }
        let deletes = &mut *lock(deletes);
        (deletes.counted, deletes.may_prune) = (None, deletes.may_prune.or(Some(true)));
        Ok(())
    }

    /// Under `Strict`, refuses a release that has had a warning before its first write.
    pub(super) async fn check_warnings(&self) -> Result<()> {
        let is_due = self.job.deployment.strict && !lock(&self.job.cursor.progress).has_begun();
        match self.job.warnings.refuse_any() {
            Err(refusal) if is_due && !self.job.warnings.has(UNTOLD) => {
                self.refuse_unless_restoring(refusal, "The files are written").await.map(drop)
            }
            _ => Ok(()),
        }
    }

    /// An earlier invocation that got further has passed the review.
    fn is_first_look(&self) -> bool {
        let deletes = lock(&self.job.cursor.deletes).clone();
        deletes.counted.is_none() && deletes.may_prune.is_none() && lock(&self.job.cursor.progress).done.is_empty()
    }

    /// Whether the sources hold what they did when the release was live, as far as can be told.
    fn is_as_it_was(&self) -> bool {
        let (deployment, is_by_hand) = (self.job.deployment, self.job.purpose != Purpose::Deploy);
        let is_reused = !is_by_hand && self.job.old().is_some_and(|old| old.may_be_overwritten_by(deployment));
        let is_fixed = !is_reused && deployment.sources.iter().all(|spec| spec.folder().is_none());
        is_fixed
            || self
                .turn
                .before
                .as_ref()
                .is_some_and(|entry| entry.sources.contains(&source_digests(deployment, &self.plan)))
    }

    /// Whether the run brings back a release that has been live, if that can be told.
    async fn is_restoring(&self) -> Result<Option<bool>> {
        let job = self.job;
        if matches!(job.purpose, Purpose::Rollback | Purpose::Check) {
            return Ok(Some(true));
        }
        job.is_rollback().await
    }

    async fn refuse_or_keep_files(&self, refusal: Error) -> Result<()> {
        if let Some(refusal) = self.refuse_unless_restoring(refusal, "The files are written and none is pruned").await?
        {
            self.job.cx.warn(format!("No file is pruned, since a new release would have been refused: {refusal}"));
        }
        lock(&self.job.cursor.deletes).may_prune = Some(false);
        Ok(())
    }

    /// Gives `refusal` back to a run that has written, or surely restores. One that may restore is warned that `instead` happens.
    async fn refuse_unless_restoring(&self, refusal: Error, instead: &str) -> Result<Option<Error>> {
        let passed = self.turn.before.as_ref().and_then(|entry| entry.passed.as_ref());
        if lock(&self.job.cursor.deletes).has_written || (passed.is_some() && passed == self.turn.request.as_ref()) {
            return Ok(Some(refusal));
        }
        match self.is_restoring().await? {
            Some(false) => return Err(refusal),
            Some(true) => return Ok(Some(refusal)),
            None => self
                .job
                .cx
                .warn(format!("{UNTOLD}. {instead}, where the request would otherwise have failed: {refusal}")),
        }
        Ok(None)
    }
}

const UNTOLD: &str = "The stack cannot be read, so this may be a rollback";

impl Turn<'_> {
    /// Whether the same sources held other files when they were last published.
    pub fn has_source_changed(&self, deployment: &Deployment, plan: &Plan) -> bool {
        let (known, names) = (self.before.iter().flat_map(|entry| &entry.sources), names_digest(deployment));
        known.filter(|(it, _)| *it == names).any(|(_, content)| *content != content_digest(plan))
    }
}

/// A digest of the properties that say which files there are, and one of those files.
pub(super) fn source_digests(deployment: &Deployment, plan: &Plan) -> (String, String) {
    (names_digest(deployment), content_digest(plan))
}

fn names_digest(deployment: &Deployment) -> String {
    let sources = deployment.sources.iter().map(|spec| match &spec.location {
        Location::Object(object) => format!("{object} {:?} {}", object.version, spec.file_name),
        Location::Layer(arn) => arn.clone(),
        Location::Open(source) => source.name().to_owned(),
    });
    short_hash(sources.chain(deployment.files.keys().cloned()).chain([deployment.filter.to_string()]), 12)
}

/// This only has to tell a difference, which a CRC-32 can.
fn content_digest(plan: &Plan) -> String {
    let mut digest = crc32fast::Hasher::new();
    for (at, name) in plan.entries.names().enumerate() {
        digest.update(name.as_bytes());
        digest.update(&plan.entries[at].extent.declared_crc32().unwrap_or_default().to_le_bytes());
    }
    format!("{:08x}", digest.finalize())
}
