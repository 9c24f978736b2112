//! Deletes keys, in batches, and counts what happens to each.

use std::collections::HashSet;
use std::sync::Mutex;

use futures::{StreamExt, stream};

use crate::cloud::Bucket;
use crate::context::{Context, Notice, lock};
use crate::error::{Error, Result};
use crate::ownership::Spared;
use crate::transfer::Ledger;

const BATCH: usize = 1_000;

/// Each key of a batch counts toward S3's 3,500 writes a second, so more would only be throttled.
const BATCHES_AT_ONCE: usize = 3;

#[derive(Clone, Copy)]
pub struct Remover<'a> {
    pub cx: &'a Context,
    pub bucket: &'a dyn Bucket,
    pub ledger: &'a Mutex<Ledger>,
    pub continue_on_error: bool,
}

impl Remover<'_> {
    /// Deletes those of `keys` that `spare` has nothing to say about.
    pub async fn remove(&self, mut keys: Vec<String>, spare: impl Fn(&str) -> Option<Spared>) -> Result<()> {
        keys.retain(|key| spare(key).inspect(|why| self.cx.tell(Notice::Spared { key, why })).is_none());
        let first_failure = Mutex::new(None);
        let batches: Vec<_> = keys.chunks(BATCH).map(|batch| self.remove_batch(batch, &first_failure)).collect();
        stream::iter(batches).buffer_unordered(BATCHES_AT_ONCE).count().await;
        lock(&first_failure).take().map_or(Ok(()), Err)
    }

    /// The error for the keys that failed under `ContinueOnError`, if any did.
    pub fn conclude(&self) -> Result<()> {
        let ledger = lock(self.ledger);
        if ledger.failed == 0 {
            return Ok(());
        }
        Err(ledger.summary(ledger.uploaded + ledger.unchanged + ledger.deleted, 0))
    }

    async fn remove_batch(&self, batch: &[String], first_failure: &Mutex<Option<Error>>) {
        if lock(first_failure).is_some() {
            return;
        }
        if let Err(late) = self.cx.deadline.check() {
            lock(first_failure).get_or_insert(late);
            return;
        }
        let failures = match self.bucket.delete(batch).await {
            Ok(failures) => failures,
            Err(error) => batch.iter().map(|key| (key.clone(), error.clone())).collect(),
        };
        let failed: HashSet<&String> = failures.iter().map(|(key, _)| key).collect();
        for key in batch.iter().filter(|key| !failed.contains(key)) {
            lock(self.ledger).deleted += 1;
            self.cx.tell(Notice::Deleted { key });
        }
        for (_, error) in &failures {
            if self.continue_on_error {
                lock(self.ledger).fail(&error.clone().into());
            } else {
                lock(first_failure).get_or_insert_with(|| error.clone().into());
            }
        }
    }
}
