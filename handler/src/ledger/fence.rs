//! Keeps a holder's writes within its lease. A write waits while a renewal is overdue, and fails once the lease is lost.

use std::future::poll_fn;
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::watch;
use tokio::time::sleep;

use super::Moment;
use crate::cloud::*;
use crate::run::{Error, Result};

#[derive(Clone)]
pub struct Fence {
    cloud: Arc<dyn Cloud>,
    state: Arc<watch::Sender<State>>,
    /// The writes that were begun and have had no reply.
    unanswered: Arc<AtomicIsize>,
}

#[derive(Clone, Default)]
struct State {
    /// Writes may be sent for so long after that moment.
    right: Option<(Moment, Duration)>,
    /// Why no further write may begin.
    ended: Option<Error>,
}

impl Fence {
    pub(super) fn new(cloud: Arc<dyn Cloud>) -> Self {
        Self { cloud, state: Arc::default(), unanswered: Arc::default() }
    }

    pub(super) fn extend(&self, from: Moment, time: Duration) {
        self.state.send_modify(|state| state.right = Some((from, time)));
    }

    /// Takes in the result of a renewal. One that may succeed next time ends nothing.
    pub(super) fn goes_on(&self, renewal: Result<()>) -> bool {
        if let Some(error) = renewal.err().filter(|error| !error.is_transient()) {
            self.state.send_modify(|state| state.ended = state.ended.take().or(Some(error)));
        }
        self.check().is_ok()
    }

    /// Fails once the lease is lost, or its holder has been asked to stop.
    pub fn check(&self) -> Result<()> {
        self.state.borrow().ended.clone().map_or(Ok(()), Err)
    }

    /// Counts a write, or a group of workers, from when it begins until it is known to have ended.
    pub fn count(&self, begins: bool) {
        self.unanswered.fetch_add(if begins { 1 } else { -1 }, Ordering::Relaxed);
    }

    pub fn is_unsure(&self) -> bool {
        self.unanswered.load(Ordering::Relaxed) > 0
    }

    /// Makes a write, and makes it again if the right to write lapses before its reply and then comes back.
    pub async fn guard<T, E: From<CallError>, F: Future<Output = Result<T, E>>>(
        &self,
        write: impl Fn() -> F,
    ) -> Result<T, E> {
        loop {
            let mut states = self.state.subscribe();
            drop(states.wait_for(|state| state.ended.is_some() || !self.time_left(state).is_zero()).await);
            let (action, target) = (("A write", "s3:PutObject"), "the destination");
            self.check().map_err(|why| CallError::new(action, target, Fault::Fenced, "LeaseEnded", why.to_string()))?;
            self.count(true);
            if let Some(result) = self.until_lapsed(write()).await {
                self.count(false);
                return result;
            }
        }
    }

    /// Drops `work` once the right to write has lapsed. The clock is read before each of its steps, so that a process that
    /// wakes from a suspension sends nothing more.
    pub(super) async fn until_lapsed<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, time_left) = (pin!(work), || self.time_left(&self.state.borrow()));
        let mut alarm = pin!(sleep(time_left()));
        poll_fn(|task| {
            while !time_left().is_zero() {
                if alarm.as_mut().poll(task).is_pending() {
                    return work.as_mut().poll(task).map(Some);
                }
                alarm.set(sleep(time_left()));
            }
            Poll::Ready(None)
        })
        .await
    }

    fn time_left(&self, state: &State) -> Duration {
        state.right.map_or(Duration::ZERO, |(from, time)| time.saturating_sub(from.elapsed(self.cloud.as_ref())))
    }

    /// A bucket whose every visible change is guarded.
    pub fn around(&self, bucket: Arc<dyn Bucket>) -> Arc<dyn Bucket> {
        Arc::new(Fenced { fence: self.clone(), bucket })
    }
}

struct Fenced {
    fence: Fence,
    bucket: Arc<dyn Bucket>,
}

#[async_trait]
impl Bucket for Fenced {
    async fn put(&self, key: &str, body: Bytes, checksum: Checksum, headers: &Headers) -> CallResult<Written> {
        self.fence.guard(|| self.bucket.put(key, body.clone(), checksum, headers)).await
    }

    async fn copy(&self, key: &str, from: &dyn Source, algorithm: Algorithm, headers: &Headers) -> CallResult<Written> {
        self.fence.guard(|| self.bucket.copy(key, from, algorithm, headers)).await
    }

    async fn complete_upload(&self, upload: &Upload, parts: &[Part], crc32: Option<u32>) -> CallResult<()> {
        self.fence.guard(|| self.bucket.complete_upload(upload, parts, crc32)).await
    }

    async fn delete_unchanged(&self, objects: &[Listed]) -> CallResult<Vec<(String, CallError)>> {
        self.fence.guard(|| self.bucket.delete_unchanged(objects)).await
    }

    async fn replace_tags(&self, tags: &Tags) -> CallResult<()> {
        self.fence.guard(|| self.bucket.replace_tags(tags)).await
    }

    async fn change_tag(&self, caller: &str, key: &str, value: Option<&str>) -> CallResult<()> {
        self.fence.guard(|| self.bucket.change_tag(caller, key, value)).await
    }

    async fn list(&self, prefix: &str, after: Option<&str>, most: Option<u16>) -> CallResult<Page> {
        self.bucket.list(prefix, after, most).await
    }

    async fn head(&self, key: &str) -> CallResult<Option<Head>> {
        self.bucket.head(key).await
    }

    async fn object_tags(&self, key: &str) -> CallResult<Tags> {
        self.bucket.object_tags(key).await
    }

    async fn start_upload(&self, key: &str, algorithm: Algorithm, headers: &Headers) -> CallResult<Started> {
        self.bucket.start_upload(key, algorithm, headers).await
    }

    async fn put_part(&self, upload: &Upload, number: u32, body: Bytes, checksum: Checksum) -> CallResult<Part> {
        self.bucket.put_part(upload, number, body, checksum).await
    }

    async fn copy_part(&self, upload: &Upload, number: u32, from: &dyn Source, range: Range<u64>) -> CallResult<Part> {
        self.bucket.copy_part(upload, number, from, range).await
    }

    async fn parts(&self, upload: &Upload) -> CallResult<Vec<Part>> {
        self.bucket.parts(upload).await
    }

    async fn abort_upload(&self, key: &str, id: &str) -> CallResult<()> {
        self.bucket.abort_upload(key, id).await
    }

    async fn open_uploads(&self, prefix: &str, since: u64) -> CallResult<Vec<(String, String)>> {
        self.bucket.open_uploads(prefix, since).await
    }

    async fn tags(&self) -> CallResult<Tags> {
        self.bucket.tags().await
    }

    fn may_pass(&self, error: &CallError, attempts: u32, lasted: Duration) -> bool {
        self.bucket.may_pass(error, attempts, lasted)
    }
}
