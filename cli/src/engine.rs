//! Connects the engine to AWS as the user, and sees that its work leaves no open upload however it ends.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bucket_deployer::aws::{Aws, Retry, Settings};
use bucket_deployer::cloud::{Arn, BucketAccess};
use bucket_deployer::standalone::{Caller, Standalone};
use bucket_deployer::{Context, Deadline, Deployment, Memory, Notice, Observer, OpenUploads, UploadEvent, lock};
use tokio::sync::{OnceCell, watch};
use tokio::time::timeout;

use crate::args::Global;
use crate::failure::Result;
use crate::report::Report;
use crate::signals::unless_interrupted;

/// The engine sizes itself by a function's memory. This gives it its widest transfer and room for millions of files.
const MEMORY: Memory = Memory { megabytes: 4_096 };

/// The command waits this long for a reply that it can do without.
const BRIEF_WAIT: Duration = Duration::from_secs(10);

pub struct Engine {
    pub cx: Context,
    pub aws: Aws,
    watcher: Arc<Watcher>,
    caller: OnceCell<Option<String>>,
}

/// Keeps the notices about uploads, and passes the others on.
struct Watcher {
    report: Arc<Report>,
    uploads: Mutex<OpenUploads>,
    /// Keys whose upload has been asked for and not yet confirmed.
    opening: watch::Sender<BTreeSet<String>>,
}

impl Observer for Watcher {
    fn notice(&self, notice: Notice<'_>) {
        let Notice::Upload(event) = notice else { return self.report.notice(notice) };
        lock(&self.uploads).record(event.clone());
        self.opening.send_if_modified(|keys| match event {
            UploadEvent::Opening { key } => keys.insert(key),
            UploadEvent::Opened { key, .. } => keys.remove(&key),
            UploadEvent::Closed { .. } => false,
        });
    }
}

impl Engine {
    pub async fn connect(global: &Global, report: Arc<Report>) -> Result<Self> {
        let aws = Aws::load(Settings {
            profile: global.profile.clone(),
            region: global.region.clone(),
            endpoint_url: global.endpoint_url.clone(),
            ..Settings::default()
        })
        .await?;
        let told = report.clone();
        aws.on_retry(move |Retry { operation, target, code, attempts, .. }| {
            // A first failure is routine. A later one explains why the command seems to hang.
            if attempts > 1 {
                told.note(&format!("{operation} on {target} failed with {code}, and is tried again"));
            }
        });
        let uploads = Mutex::new(OpenUploads::new([]));
        let watcher = Arc::new(Watcher { report, uploads, opening: watch::Sender::default() });
        let cloud = Arc::new(aws.clone());
        let cx = Context { cloud, memory: MEMORY, deadline: Deadline::none(), observer: watcher.clone() };
        Ok(Self { cx, aws, watcher, caller: OnceCell::new() })
    }

    pub fn standalone<'a>(&'a self, deployment: &'a Deployment, dry_run: bool) -> Standalone<'a> {
        Standalone { cx: &self.cx, deployment, caller: self, dry_run }
    }

    /// Runs `work` until it ends or a signal comes, then aborts the uploads that it left open in `bucket`.
    pub async fn supervise<T>(&self, bucket: &BucketAccess, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = Box::pin(work);
        let result = unless_interrupted(&mut work).await;
        if result.as_ref().is_err_and(|failure| failure.is_interruption()) {
            // An upload that S3 is still creating would appear only after the search for open ones.
            let mut opening = self.watcher.opening.subscribe();
            let _ = timeout(BRIEF_WAIT, opening.wait_for(BTreeSet::is_empty)).await;
        }
        drop(work);

        let bucket = self.cx.cloud.bucket(bucket);
        // The work's tasks end a moment after it, so one may yet report an upload.
        loop {
            let mut uploads = std::mem::replace(&mut *lock(&self.watcher.uploads), OpenUploads::new([]));
            if uploads.is_empty() {
                return result;
            }
            for error in uploads.abort(bucket.as_ref(), &[]).await {
                self.cx.warn(format!("A multipart upload may be left open: {error}"));
            }
        }
    }

    /// The ARN of the user or role, where STS tells it.
    pub async fn caller_arn(&self) -> Option<&str> {
        let ask = || async {
            let request = aws_sdk_sts::Client::new(self.aws.config()).get_caller_identity().send();
            timeout(BRIEF_WAIT, request).await.ok()?.ok()?.arn
        };
        self.caller.get_or_init(ask).await.as_deref()
    }
}

#[async_trait]
impl Caller for Engine {
    async fn account(&self) -> Option<&str> {
        Some(Arn::parse(self.caller_arn().await?)?.account)
    }
}
