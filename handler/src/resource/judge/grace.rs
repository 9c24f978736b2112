//! `KeepFor` in a stack: a deployment goes on holding a key that it has dropped, until the period is over.

use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::future::try_join_all;

use super::{OwnerJudge, Verdict, lasting};
use crate::owners::{Dropped, KeyRules, ObjectTags, Treatment};
use crate::run::Result;

impl OwnerJudge<'_> {
    pub(super) fn verdict_in_grace_period(
        &self,
        rules: &KeyRules,
        key: &str,
        tags: ObjectTags,
        period: Duration,
    ) -> Verdict {
        let (me, now, was_previous) = (&self.job.me.hash, self.job.run.cx.cloud.now(), self.is_own(key));
        // A write removes the tag, so an object that still has it is the one that this deployment dropped.
        let is_tagged_own = tags.dropped().is_some_and(|dropped| dropped.by == *me);
        let is_own = was_previous || is_tagged_own || tags.record().is_some_and(|record| record.lists(me));
        let treatment = self.treat(rules, key, is_own);
        let mut verdict = Verdict::of(rules, key, treatment.clone(), &tags);
        verdict.if_intact &= !is_tagged_own;

        // The key was live until now if the previous release had it, whatever an older tag says.
        let running = tags.dropped().filter(|_| !was_previous);
        let lets_go = verdict.spared.is_none() || verdict.tags.is_some();
        let is_over = self.job.release.is_none() || running.as_ref().is_some_and(|it| it.is_over(period, now));
        if !lets_go || is_over {
            return verdict;
        }
        self.found_stranger.fetch_or(running.is_none() && !was_previous, Ordering::Relaxed);
        let dropped = running.clone().unwrap_or_else(|| Dropped::new(now, me));
        let mut wanted = tags.clone().with_dropped(Some(&dropped));
        // Being listed keeps the other owners from deleting the key meanwhile.
        if let Treatment::ReadRecord(held) = treatment {
            wanted = wanted.with_record(&rules.neighbours.joined(key, tags.record(), held));
        }
        Verdict {
            spared: Some(dropped.reason(period, running.is_none())),
            tags: (wanted != tags).then_some(wanted),
            ..verdict
        }
    }

    /// A key that no release accounts for shows that something else has deployed here, such as a hotswap. That may have
    /// dropped files which this release still names, and which it had no other cause to look at.
    pub(super) async fn end_stale_grace_periods(&self) -> Result<()> {
        let (job, is_due) = (&self.job, self.found_stranger.load(Ordering::Relaxed));
        let Some(plan) = job.release.filter(|_| is_due && !job.dry_run && self.own_plan().is_some()) else {
            return Ok(());
        };
        let end = |key: String| async move {
            if let Ok(Some(tags)) = lasting(ObjectTags::read(job.bucket.as_ref(), &key).await)?
                && tags.dropped().is_some()
            {
                self.write_tags(key, tags.with_dropped(None), false).await?;
            }
            Result::<()>::Ok(())
        };
        let mut keys =
            (0..plan.entries.len()).map(|at| plan.key(at)).filter(|key| job.deployment.grace_period(key).is_some());
        while job.run.cx.deadline.check().is_ok() {
            let batch: Vec<_> = keys.by_ref().take(job.run.cx.memory.concurrency()).map(end).collect();
            if try_join_all(batch).await?.is_empty() {
                break;
            }
        }
        Ok(())
    }
}
