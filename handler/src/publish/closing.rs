//! The end of a turn: it records how the work went, lets go of the lease, and removes what the ledger no longer needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Turn;
use crate::ledger::{Holder, Index, Lease, Ledger, Parts, Reading, token};
use crate::owners::{Identity, LEDGER_TAG, TagChange, change_tags};
use crate::run::{Context, Deadline, Error, Progress, Result, lock};

/// So many sets of properties are remembered that give the same files.
const HELD_KEPT: usize = 3;

/// The removal of the ledger begins again after a lost lease, so many times in all.
const MOST_REMOVALS: u32 = 3;

impl Turn<'_> {
    /// Gives the `result` of the work, with the end of the lease as the reason if that has come. It fails if the turn is to
    /// stay open: the next invocation takes over the lease, or the next turn takes a new one.
    pub fn outcome<T>(&self, result: Result<T>) -> Result<Result<T>> {
        match result.map_err(|error| self.check().err().unwrap_or(error)) {
            Err(error @ (Error::OutOfTime | Error::LeaseLost)) => Err(error),
            result => Ok(result),
        }
    }

    /// Notes how the work has ended. One that has changed nothing leaves the destination holding what it `held`.
    pub fn settle(&self, has_succeeded: bool, progress: &Progress, held: &[String]) {
        let is_unsure = progress.transient || self.lease.as_ref().is_some_and(|lease| lease.fence.is_unsure());
        let (entry, has_changed) = (&mut *lock(&self.entry), is_unsure || progress.uploaded + progress.deleted > 0);
        if !has_changed {
            entry.holds = held[held.len().saturating_sub(HELD_KEPT)..].to_vec();
        }
        if has_succeeded || !has_changed {
            entry.unfinished = self.before.as_ref().and_then(|it| it.unfinished.clone()).filter(|_| !has_succeeded);
        }
    }

    /// Takes the entry out without giving its id up, so a claim stays and still counts.
    pub async fn withdraw(mut self) -> Result<()> {
        (self.me.resource, lock(&self.entry).resource) = (None, None);
        self.close(false, |_| {}).await
    }

    /// Records the entry, or takes it out unless it `stays`, makes the `last` change, and lets go.
    pub async fn close(&self, stays: bool, mut last: impl FnMut(&mut Index)) -> Result<()> {
        let (entry, mut gone) = (lock(&self.entry).clone(), lock(&self.gone).clone());
        gone.extend((!stays || entry.departed).then(|| self.me.hash.clone()));
        if self.me.resource.is_some() && self.check().is_ok() {
            self.remove_claims(&gone).await?;
        }
        let (Some(lease), Ok(ledger)) = (&self.lease, &self.place.ledger) else { return Ok(()) };
        // An entry without a resource is only a memory, and an empty one is none.
        let stays = stays && (entry.resource.is_some() || entry.manifest.as_ref().is_some_and(|parts| parts.rows > 0));
        let release = lease.release(|index| {
            index.owners.insert(self.me.hash.clone(), entry.clone());
            let mut removed: BTreeMap<_, _> =
                index.owners.iter().filter_map(|(hash, it)| Some((hash.clone(), it.manifest.clone()?))).collect();
            gone.iter().filter(|hash| **hash != self.me.hash).for_each(|hash| index.remove(hash));
            if !stays {
                index.remove(&self.me.hash);
            }
            last(index);
            removed.retain(|hash, _| !index.owners.contains_key(hash));
            (removed, index.update_logs(lock(&self.log).clone()))
        });
        let ((removed, records), is_unused) = release.await?;
        if is_unused && self.remove_ledger(ledger).await {
            return Ok(());
        }
        let tidy = async {
            let (kept, replaced) = (entry.manifest.clone().unwrap_or_default(), lock(&self.replaced).clone());
            ledger.erase_parts(&self.me.hash, &replaced, &kept).await?;
            ledger.erase_records(records).await?;
            for (hash, parts) in removed {
                // The same prefix may be deployed to again at once, whereas a physical id never comes back.
                match Identity::has_no_resource(&hash) {
                    true => ledger.erase_parts(&hash, &[parts], &Parts::default()).await?,
                    false => ledger.erase_owner(&hash).await?,
                }
            }
            Result::<()>::Ok(())
        };
        // What is left here goes with the ledger.
        _ = tidy.await;
        Ok(())
    }

    /// Returns false if an owner has come in the meantime.
    async fn remove_ledger(&self, ledger: &Arc<Ledger>) -> bool {
        let mut result = Err(Error::LeaseLost);
        for _ in 0..MOST_REMOVALS {
            if matches!(result, Err(Error::LeaseLost)) {
                result = Box::pin(self.try_to_remove(ledger)).await;
            }
        }
        match result {
            Ok(()) => {}
            Err(Error::GaveWay(_)) => return false,
            Err(error) => self.cx.warn(format!(
                "The ledger could not be removed from {}, which keeps that bucket from being deleted: {error}",
                self.me.destination.bucket
            )),
        }
        true
    }

    /// This takes a lease on the whole bucket. With no owner left, any other lease ends within half a minute.
    async fn try_to_remove(&self, ledger: &Arc<Ledger>) -> Result<()> {
        let cx = Context { deadline: Deadline::none(), ..self.cx.clone() };
        let holder = Holder { token: token(), who: "the removal of the ledger".to_owned(), ..Holder::default() };
        let is_unused = |reading: &mut Reading| match reading.index.owners.is_empty() {
            true => Ok(()),
            false => Err(Error::GaveWay("a new owner".to_owned())),
        };
        let (lease, ..) = Lease::acquire(&cx, ledger, (holder, None), is_unused, |_| ()).await?;
        let removal = async {
            if self.place.location.is_some() && self.place.tagged_location() == self.place.location {
                let bucket = lease.fence.around(self.place.bucket.clone());
                let untag = TagChange { set: Vec::new(), remove: vec![LEDGER_TAG.to_owned()] };
                // A tag that may not be removed only sends the next owner to the same place.
                if let Err(error) = change_tags(bucket.as_ref(), Some(&lease), self.me.stack(), &untag).await
                    && error.is_transient()
                {
                    return Err(error);
                }
            }
            ledger.erase(&lease.fence).await
        };
        let Err(error) = removal.await else { return Ok(()) };
        lease.release(|_| ()).await.and(Err(error))
    }
}
