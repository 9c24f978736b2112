//! What has been published in a bucket, and who is at work there.
//!
//! The [`Index`] is one small object that changes only by a conditional write. It names each owner's [`Manifest`], and
//! holds the leases. docs/dev/formats.md describes both.

mod fence;
mod history;
mod index;
mod lease;
mod manifest;
mod requests;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

pub use self::fence::Fence;
pub use self::history::{Kind, Log, Record, RolledBack};
pub use self::index::{Entry, Holder, Index, Unfinished};
pub use self::lease::{LANDING, Lease};
pub use self::manifest::{Manifest, Name, Parts, Row, Stamp, State};
pub use self::requests::{Admission, Answered, Direction, Request, Requests, Resource};
use crate::cloud::{BucketAccess, CallError, Cloud, Fault, Headers, LEDGER_FOLDER, Store, Version};
use crate::run::{Error, Result};

/// The ledger of one destination bucket.
pub struct Ledger {
    cloud: Arc<dyn Cloud>,
    store: Arc<dyn Store>,
    bucket: String,
    folder: String,
    /// The latest reading or write. It is held during a change, so that those of one process do not undo each other.
    latest: Mutex<Option<Reading>>,
}

#[derive(Clone)]
pub struct Reading {
    pub index: Index,
    etag: Option<String>,
    /// S3's time at the last read, in whole seconds since the epoch.
    pub date: u64,
    /// The moment before that read.
    asked: Moment,
}

/// A point in time on two clocks. One cannot be set back, and the other goes on while the process is suspended.
#[derive(Clone, Copy)]
struct Moment(Instant, SystemTime);

impl Moment {
    fn now(cloud: &dyn Cloud) -> Self {
        Self(Instant::now(), cloud.now())
    }

    fn elapsed(self, cloud: &dyn Cloud) -> Duration {
        self.0.elapsed().max(cloud.now().duration_since(self.1).unwrap_or_default())
    }
}

impl Ledger {
    /// `elsewhere` is the bucket that holds the ledger, if that is not the destination. `headers` are the deployment's,
    /// since a bucket's policy may demand their encryption or their ACL of every write.
    pub fn new(
        cloud: &Arc<dyn Cloud>,
        destination: &BucketAccess,
        elsewhere: Option<&str>,
        headers: &Headers,
    ) -> Arc<Self> {
        let (access, folder, headers) = match elsewhere.filter(|name| *name != destination.name) {
            Some(name) => {
                let access = BucketAccess { name: name.to_owned(), ..BucketAccess::default() };
                (access, format!("{LEDGER_FOLDER}buckets/{}/", destination.name), Headers::default())
            }
            None => {
                let acl = headers.acl.clone().filter(|acl| acl.starts_with("bucket-owner-"));
                let (encryption, kms_key) = (headers.encryption.clone(), headers.kms_key.clone());
                let headers = Headers { acl, encryption, kms_key, ..Headers::default() };
                (destination.clone(), LEDGER_FOLDER.to_owned(), headers)
            }
        };
        let (store, bucket) = (cloud.store(&access, headers), destination.name.clone());
        Arc::new(Self { cloud: cloud.clone(), store, bucket, folder, latest: Mutex::default() })
    }

    pub async fn read(&self) -> Result<Reading> {
        let mut latest = self.latest.lock().await;
        Ok(latest.insert(self.fetch().await?).clone())
    }

    /// Changes the index. `change` runs again whenever someone else has written in between, and may then find its own
    /// change already made.
    pub async fn edit<T>(&self, mut change: impl FnMut(&mut Reading) -> Result<T>) -> Result<T> {
        let mut latest = self.latest.lock().await;
        let mut found = if let Some(reading) = latest.take() { reading } else { self.fetch().await? };
        let mut pause = Duration::from_millis(10);
        let (result, reading) = loop {
            let mut wanted = found.clone();
            let result = change(&mut wanted)?;
            if wanted.index == found.index {
                break (result, wanted);
            }
            match self.store.write(&self.index_key(), wanted.index.to_bytes(), found.etag.as_deref()).await {
                // A role may be able to write what it cannot read, and that shows only once there is an index.
                Ok(_) if found.etag.is_none() => break (result, self.fetch().await?),
                Ok(etag) => break (result, Reading { etag: Some(etag), ..wanted }),
                Err(error) if error.fault() == Fault::Changed => sleep(pause.mul_f64(fastrand::f64())).await,
                Err(error) => return Err(error.into()),
            }
            (found, pause) = (self.fetch().await?, (pause * 2).min(Duration::from_secs(1)));
            // A retry is refused for the success of its own first attempt.
            if found.index == wanted.index {
                break (result, found);
            }
        };
        *latest = Some(reading);
        Ok(result)
    }

    /// Stores an object under a key with a new token. Only an earlier attempt of this call can have written that.
    async fn add(&self, key: &str, body: Vec<u8>) -> Result<()> {
        match self.store.write(key, body.into(), None).await {
            Err(error) if error.fault() != Fault::Changed => Err(error.into()),
            _ => Ok(()),
        }
    }

    async fn erase_keys(&self, keys: impl Iterator<Item = String>) -> Result<()> {
        Ok(self.store.erase(&Vec::from_iter(keys.map(|key| Version { key, id: None, is_current: true }))).await?)
    }

    /// Deletes the parts of the manifests `replaced` that `kept` does not use.
    pub async fn erase_parts(&self, owner: &str, replaced: &[Parts], kept: &Parts) -> Result<()> {
        let mut unused: BTreeSet<_> = replaced.iter().flat_map(Parts::all).collect();
        kept.all().for_each(|part| _ = unused.remove(part));
        self.erase_keys(unused.into_iter().map(|part| self.manifest_key(owner, part))).await
    }

    pub async fn erase_records(&self, names: BTreeSet<String>) -> Result<()> {
        self.erase_keys(names.into_iter().map(|name| self.history_key(&name))).await
    }

    /// Removes what an owner has stored, old versions included.
    pub async fn erase_owner(&self, owner: &str) -> Result<()> {
        self.erase_all_but_index(self.manifest_key(owner, "")).await.map(drop)
    }

    /// Removes the ledger. The caller's lease must keep everyone else out, so the index goes last.
    pub async fn erase(&self, fence: &Fence) -> Result<()> {
        fence.guard(|| self.erase_owner("")).await?;
        fence.guard(|| self.erase_all_but_index(self.history_key(""))).await?;
        fence.guard(|| self.erase_all_but_index(self.index_key())).await?;
        // A renewal would make a version that nobody removes.
        let _latest = self.latest.lock().await;
        let last = async { Ok(self.store.erase(&self.erase_all_but_index(self.index_key()).await?).await?) };
        fence.until_lapsed(last).await.unwrap_or(Err(Error::LeaseLost))
    }

    /// Returns the index, if that lies under `prefix`.
    async fn erase_all_but_index(&self, prefix: String) -> Result<Vec<Version>> {
        loop {
            let is_index = |version: &Version| version.is_current && version.key == self.index_key();
            let (index, rest): (Vec<_>, Vec<_>) = self.store.versions(&prefix).await?.into_iter().partition(is_index);
            if rest.is_empty() {
                return Ok(index);
            }
            self.store.erase(&rest).await?;
        }
    }

    async fn fetch(&self) -> Result<Reading> {
        let asked = Moment::now(self.cloud.as_ref());
        let fetched = self.store.read(&self.index_key()).await?;
        let (body, etag) = fetched.object.unzip();
        let Some(index) = Index::parse(&body.unwrap_or_default(), &self.bucket) else {
            let problem = "a later release of bucket-deployer has written it";
            let action = ("GetObject", "s3:GetObject");
            return Err(CallError::new(action, self.index_key(), Fault::Unsupported, "LaterVersion", problem).into());
        };
        Ok(Reading { index, etag, date: fetched.date, asked })
    }

    fn index_key(&self) -> String {
        format!("{}index.json", self.folder)
    }

    fn history_key(&self, name: &str) -> String {
        format!("{}history/{name}", self.folder)
    }

    fn manifest_key(&self, owner: &str, part: &str) -> String {
        format!("{}manifests/{owner}{}{part}", self.folder, if owner.is_empty() { "" } else { "/" })
    }
}

/// A text that nobody else will make up.
pub fn token() -> String {
    format!("{:016x}", fastrand::u64(..))
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
