//! The steps of a release that touch its own files: list them, announce them, write them, and record them.

use std::sync::{Arc, Mutex};

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::draft::Draft;
use super::judge::Findings;
use super::refusals::source_digests;
use super::{Before, Purpose, Release, Step, Turn};
use crate::cloud::Listed;
use crate::ledger::{LANDING, Row, Stamp};
use crate::properties::Prune;
use crate::release::Plan;
use crate::run::{Change, Context, Notice, Observer, Outcome, Result, lock, paced};
use crate::sync::HeaderProof;
use crate::sync::{
    Candidates, Comparison, Depth, FanOut, Judge, ListScope, Options, Remote, Transfer, Work, distrust_if_expiring,
    done_files, just_before, list_destination,
};

/// One page of a listing is asked to show so many planned files at most, which leaves room for other keys.
const FILES_A_PAGE: usize = 900;

/// The sources of so many releases are remembered.
const SOURCES_KEPT: usize = 4;

/// Passes every notice on, and keeps the positions of the files that were written and whether each was new.
struct Written {
    next: Arc<dyn Observer>,
    plan: Arc<Plan>,
    files: Mutex<Vec<(u32, bool)>>,
}

impl Observer for Written {
    fn notice(&self, notice: Notice<'_>) {
        if let Notice::File { key, outcome: Outcome::Written(change), .. } = notice {
            lock(&self.files).extend(self.plan.find_key(key).map(|at| (at as u32, *change == Change::New)));
        }
        self.next.notice(notice);
    }
}

impl Release<'_> {
    /// Lists the destination. Returns the files to write, and the start of the prune's listing.
    pub(super) async fn survey(&self) -> Result<(Work, Candidates)> {
        let (job, plan, judge) = (self.job, &self.plan, self.judge());
        let done = done_files(plan, &lock(&job.cursor.progress));
        let (destination, filter) = (&job.deployment.destination, &job.deployment.filter);
        let scope = ListScope { destination, filter, foreign: &|folder| judge.skips_folder(folder) };
        let depth = Depth {
            find_stale: judge.has_work() && done.is_empty(),
            done: &done,
            until: Some(Instant::now() + (job.cx.deadline.stop_at - Instant::now()) / 3),
            width: job.cx.memory.pages(),
        };
        let mut archived = Vec::new();
        let note = |at: usize, object: &Listed| {
            lock(&self.draft).stamps[at] = Row::stamp_of(object);
            // A lifecycle rule has made the file unreadable.
            archived.extend(
                object.archived_in.filter(|class| plan.headers(at).storage_class.as_deref() != Some(class)).map(|_| at),
            );
        };
        let (mut remote, stale) =
            list_destination(self.turn.bucket.as_ref(), scope, plan, self.first_page.clone(), depth, note).await?;
        self.look_for_added(&mut remote).await;
        let mut proofs = lock(&self.draft).proofs(plan, &remote);
        // A check looks at every object. The command line leaves alone the headers that it does not set itself.
        let is_looked_at = |proof: HeaderProof| {
            job.purpose == Purpose::Check || (job.comparison == Comparison::Additive && proof == HeaderProof::Changed)
        };
        proofs.iter_mut().filter(|proof| is_looked_at(**proof)).for_each(|proof| *proof = HeaderProof::NeedsHead);
        archived.into_iter().for_each(|at| proofs[at] = HeaderProof::Changed);
        distrust_if_expiring(self.turn.bucket.as_ref(), plan, &mut proofs).await?;
        lock(&self.draft).announce(&remote);
        Ok((Work { plan: plan.clone(), proofs, remote }, stale))
    }

    /// A rollback removes an added file only if its key was free, which nothing shows once it is written. So this looks for
    /// those that the listing has not reached, while there is time.
    async fn look_for_added(&self, remote: &mut [Remote]) {
        let (cx, bucket) = (self.job.cx, &self.turn.bucket);
        if self.turn.me.resource.is_none() || matches!(self.job.before, Before::Nothing(_)) {
            return;
        }
        let (until, at_once) = (Instant::now() + (cx.deadline.stop_at - Instant::now()) / 3, cx.memory.concurrency());
        let is_due = |&at: &usize| remote[at] == Remote::Unknown && lock(&self.draft).is_added(at);
        let due: Vec<_> = (0..remote.len()).filter(is_due).enumerate().collect();
        let in_time = due.into_iter().take_while(|(number, _)| *number < at_once || Instant::now() < until);
        // An error is left for the transfer to meet.
        let look = |(_, at)| async move { (at, matches!(bucket.head(&self.plan.key(at)).await, Ok(None))) };
        let mut looks = stream::iter(in_time).map(look).buffer_unordered(at_once).boxed();
        while let Some((at, is_absent)) = looks.next().await {
            if is_absent {
                remote[at] = Remote::Absent;
            }
        }
    }

    /// Records the names before any of them is written, so that a neighbour knows each file and a crash leaves none
    /// that nobody knows. An owner whose previous release is unknown stays without a manifest, which protects them all.
    pub(super) async fn announce(&self) -> Result<()> {
        if self.job.dry_run {
            return Ok(());
        }
        self.abort_uploads_of_dead_run().await?;
        let is_whole = lock(&self.draft).unknown.is_none() || self.turn.me.resource.is_none();
        let has_changed = is_whole && self.save().await?;
        // A guard may judge a second try otherwise, so that must know that it is too late to refuse.
        let is_guarded = self.job.deployment.max_deletes.is_some() || lock(&self.draft).unnamed() > 0;
        let earlier = std::mem::replace(&mut lock(&self.turn.entry).passed, self.turn.request.clone());
        if has_changed || (is_guarded && earlier != self.turn.request) { self.turn.record().await } else { Ok(()) }
    }

    /// Writes the files that differ. The first are read while `announce` clears the way for them.
    pub(super) async fn write(
        &self,
        work: Work,
        announce: impl Future<Output = Result<()>>,
        workers: Option<Value>,
    ) -> Result<()> {
        let (job, announced) = (self.job, announce.shared());
        if *lock(&job.cursor.step) != Step::Transfer {
            return announced.await;
        }
        let written =
            Arc::new(Written { next: job.cx.observer.clone(), plan: self.plan.clone(), files: Mutex::default() });
        let cx = Context { observer: written.clone(), ..job.cx.clone() };
        let options = Options { dry_run: job.dry_run, ..Options::of(job.deployment) };
        let transfer = Transfer::new(cx, self.turn.bucket.clone(), work, options, job.cursor.progress.clone());
        let transfer =
            transfer.comparing_by(job.comparison).fanning_out(workers.and_then(|job| self.turn.fan_out(job)));
        let may_write = || announced.clone().map(|announced| announced.and(self.turn.check()));
        let (announced, result) = tokio::join!(announced.clone(), transfer.run(may_write));
        let draft = &mut *lock(&self.draft);
        for &(at, is_new) in lock(&written.files).iter() {
            draft.stamps[at as usize] = Stamp::default();
            if is_new {
                draft.note_new(at as usize);
            }
        }
        announced.and(result)
    }

    /// Lists the files that have been written, so that the next release can tell whether they are as this one left them.
    /// One that is missed costs that release a look at its headers.
    pub(super) async fn stamp_written(&self) -> Result<()> {
        let (cx, plan) = (self.job.cx, &self.plan);
        if self.turn.lease.is_none() {
            return Ok(());
        }
        let mut pages: Vec<(usize, usize)> = Vec::new();
        for at in (0..plan.entries.len()).filter(|&at| lock(&self.draft).stamps[at] == Stamp::default()) {
            match pages.last_mut() {
                Some((first, last)) if at - *first < FILES_A_PAGE => *last = at,
                _ => pages.push((at, at)),
            }
        }
        let list = |(first, last): (usize, usize)| async move {
            if cx.deadline.check().is_err() {
                return Ok(());
            }
            let after =
                just_before(plan.key(first)).max(first.checked_sub(1).map(|at| plan.key(at)).unwrap_or_default());
            let most = (2 * (last - first) + 20).min(1_000) as u16;
            let page = self
                .turn
                .bucket
                .list(plan.prefix.as_str(), Some(&after).filter(|it| !it.is_empty()).map(|it| &**it), Some(most))
                .await?;
            let stamps = &mut lock(&self.draft).stamps;
            for (at, object) in page.objects.iter().filter_map(|it| Some((plan.find_key(&it.key).ok()?, it))) {
                if stamps[at] == Stamp::default() {
                    stamps[at] = Row::stamp_of(object);
                }
            }
            Ok(())
        };
        stream::iter(pages).map(list).buffer_unordered(cx.memory.pages()).try_collect().await
    }

    /// Stores the manifest of the release. It counts once the turn is closed.
    pub(super) async fn record(&self, pruned: Option<Findings>) -> Result<()> {
        let deployment = self.job.deployment;
        if let (Some(reason), Prune::Deployed, Some(_)) =
            (&lock(&self.draft).unknown, deployment.prune, &self.turn.me.resource)
        {
            self.job.cx.warn(format!("Nothing is pruned, because the previous release is not known: {reason}"));
        }
        if let (Err(error), false) = (&self.turn.place.ledger, self.job.dry_run) {
            self.job.cx.warn(format!(
                "The release cannot be recorded, so no file is deleted where another deployment overlaps, and a cancelled \
                 update is not stopped: {error}"
            ));
        }
        {
            let draft = &mut *lock(&self.draft);
            draft.commit();
            pruned.into_iter().for_each(|findings| findings.apply(draft, self.job, self.turn.place.date));
            let (sources, (names, content)) =
                (&mut lock(&self.turn.entry).sources, source_digests(deployment, &self.plan));
            sources.retain(|(known, _)| *known != names);
            sources.drain(..sources.len().saturating_sub(SOURCES_KEPT - 1));
            sources.push((names, content));
        }
        self.save().await.map(drop)
    }

    async fn save(&self) -> Result<bool> {
        let manifest = std::mem::take(&mut lock(&self.draft).manifest);
        let (manifest, result) = Draft::save(manifest, self.turn).await;
        lock(&self.draft).manifest = manifest;
        result
    }

    /// A run that was killed may have left uploads open.
    async fn abort_uploads_of_dead_run(&self) -> Result<()> {
        let unfinished = self.turn.before.as_ref().and_then(|entry| entry.unfinished.as_ref());
        let (Some(unfinished), true) = (unfinished, *lock(&self.job.cursor.progress) == Default::default()) else {
            return Ok(());
        };
        let abort = async {
            for (key, id) in self.turn.bucket.open_uploads(self.plan.prefix.as_str(), unfinished.since).await? {
                if lock(&self.draft).manifest.find(&Row::name_of(&key)).is_some() {
                    self.turn.bucket.abort_upload(&key, &id).await?;
                }
            }
            crate::cloud::CallResult::Ok(())
        };
        match abort.await {
            Err(error) if error.is_transient() => Err(error.into()),
            _ => Ok(()),
        }
    }
}

impl Turn<'_> {
    /// Workers write under this turn's lease, so there are none without one.
    pub(crate) fn fan_out(&self, mut job: Value) -> Option<FanOut> {
        let (lease, workers) = (self.lease.as_ref()?, self.cx.cloud.workers()?);
        (job["Lease"], job["Location"]) = (json!(lease.token), json!(self.place.location));
        let fence = lease.fence.clone();
        Some(FanOut::new(workers, job, paced(LANDING), move |begins| fence.count(begins)))
    }
}
