//! A file that is never held whole: compared by streaming it, then uploaded in parts or copied by S3.

use super::Verdict;
use super::file::File;
use super::stream::Lane;
use crate::cloud::{Fault, Md5Hasher, Sha256Hasher};
use crate::run::{Change, Error, Outcome, Result, lock};

impl File<'_> {
    pub async fn run_large(mut self, lane: Lane) {
        let _slot = self.transfer.slots.acquire().await;
        let result = self.write_large(lane).await;
        self.finish(result);
    }

    pub async fn write_large(&mut self, lane: Lane) -> Result<Outcome> {
        self.transfer.proceed()?;
        let verdict = match self.verdict() {
            known @ Verdict::Write(_) => known,
            _ if self.has_begun() => Verdict::Write(Change::Unproven),
            _ => self.compare(lane).await?,
        };
        let (Verdict::Write(change), None) = (verdict, self.without_writing(verdict)) else {
            return Ok(self.without_writing(verdict).unwrap_or(Outcome::Unchanged));
        };
        self.transfer.may_write().await?;
        match self.send(lane, change).await {
            // A lifecycle rule ended the upload, or it was completed and the reply got lost.
            Err(Error::Call(error)) if error.fault() == Fault::Missing && error.code() == "NoSuchUpload" => {
                lock(&self.transfer.progress).partial.remove(&self.position);
                self.send(lane, change).await
            }
            result => result,
        }
    }

    /// Whether the file has been found to need writing, and has yet to be completed.
    pub fn has_begun(&self) -> bool {
        lock(&self.transfer.progress).partial.contains_key(&self.position)
    }

    /// [`Verdict::Keep`] or [`Verdict::Write`].
    async fn compare(&mut self, lane: Lane) -> Result<Verdict> {
        loop {
            let verdict = self.examine().await?;
            if matches!(verdict, Verdict::Keep | Verdict::Write(_)) {
                lock(&self.transfer.comparing).retain(|&position| position != self.position);
                return Ok(verdict);
            }
            lock(&self.transfer.comparing).push(self.position);
            if let Verdict::NeedMd5(layout) = verdict {
                let hasher = self.stream_to(lane, None, Md5Hasher::new(layout)).await?;
                self.facts.md5 = Some((layout, hasher.finish().into()));
            } else if let Verdict::NeedSha256(layout) = verdict {
                let hasher = self.stream_to(lane, None, Sha256Hasher::new(layout)).await?;
                self.facts.sha256 = Some((layout, hasher.finish().into()));
            }
        }
    }

    async fn send(&self, lane: Lane, change: Change) -> Result<Outcome> {
        if lane.only_copies && self.plan.is_copy(self.at) {
            return self.copy(change).await;
        }
        let (table, open) = tokio::join!(self.part_table(), self.open());
        let (table, open) = (table?, open?);
        if table.is_some() || self.is_splittable_without_table(&open.upload) {
            self.send_pieces(&open, table.as_deref(), lane, change).await?;
            return Ok(Outcome::Written(change));
        }
        self.upload_in_parts(open, lane, change).await
    }
}
