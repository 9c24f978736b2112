//! A file that is never held whole: compared by streaming it, then uploaded in parts or copied by S3.

use super::Verdict;
use super::file::File;
use super::stream::Lane;
use crate::cloud::{COPY_PART, Fault, Md5Hasher, Sha256Hasher};
use crate::run::{Change, Error, Outcome, Result, lock};

impl File<'_> {
    pub async fn run_large(mut self, lane: Lane) {
        let _slot = self.transfer.slots.acquire().await;
        let result = self.write_large(lane).await;
        self.finish(result);
    }

    pub async fn write_large(&mut self, lane: Lane) -> Result<Outcome> {
        self.transfer.proceed()?;
        let begun = lock(&self.transfer.progress).partial.contains_key(&self.position);
        let verdict = if begun { Verdict::Write(Change::Unproven) } else { self.compare(lane).await? };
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
        let transfer = self.transfer;
        if !self.plan.is_copy(self.at) {
            return self.upload_in_parts(lane, change).await;
        }
        if self.is_copied_in_parts() {
            return self.copy_or_upload_in_parts(lane, change).await;
        }
        let (source, key, algorithm) =
            (self.plan.source(self.at).as_ref(), &self.key(), transfer.algorithm(&self.headers()));
        let copy = self.begin(|headers| async move { transfer.bucket.copy(key, source, algorithm, &headers).await });
        let written = copy.await?;
        transfer.opaque.get_or_init(|| written.opaque);
        Ok(Outcome::Written(change))
    }

    /// One request cannot be continued in another invocation, so parts begin well below CopyObject's 5 GB.
    pub fn is_copied_in_parts(&self) -> bool {
        self.plan.is_copy(self.at) && self.extent().size > 2 * COPY_PART
    }
}
