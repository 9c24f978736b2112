//! The index: a bucket's owners, the requests of their resources, and the leases. It holds no file name and no value.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::{Log, Parts, Requests, Resource, is_default, token};

const VERSION: u64 = 1;

/// Lambda delivers no event after six hours, so a resource that has gone need not be remembered for longer than this.
const REMEMBERED_SECONDS: u64 = 86_400;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Index {
    version: u64,
    /// Each write has a token of its own, so that no ETag comes twice.
    #[serde(skip_deserializing, serialize_with = "new_token")]
    write: (),
    bucket: String,
    /// The bucket had no free tag when the ledger began, so it may have owners that nothing shows.
    #[serde(skip_serializing_if = "is_default")]
    pub crowded: bool,
    /// The owners are found by the hash that their claims have.
    pub owners: BTreeMap<String, Entry>,
    /// The requests are found by [`Resource::key`].
    pub requests: BTreeMap<String, Requests>,
    pub leases: Vec<Holder>,
    /// A history is found by [`Resource::key`], or by the hash of an owner that has no resource.
    #[serde(skip_serializing_if = "is_default")]
    pub logs: BTreeMap<String, Log>,
}

/// One owner. Its times are in seconds since the epoch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Entry {
    pub prefix: String,
    /// A deployment with no resource behind it owns nothing. Its entry only remembers what it has published.
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Option<Resource>,
    /// The key of the marker that its template declares.
    #[serde(skip_serializing_if = "is_default")]
    pub marker: Option<String>,
    /// It may have written a claim.
    #[serde(skip_serializing_if = "is_default")]
    pub claims: bool,
    /// When its first request here was sent, and its latest.
    pub first: u64,
    pub latest: u64,
    /// The request that made it found the destination empty. This is unset until that request has looked.
    #[serde(skip_serializing_if = "is_default")]
    pub found_empty: Option<bool>,
    /// A Create has made it, and not a move.
    #[serde(skip_serializing_if = "is_default")]
    pub by_create: bool,
    /// Its Delete has made it, so it tells nothing of the owner's past.
    #[serde(skip_serializing_if = "is_default")]
    pub by_delete: bool,
    /// A later request has named its id, so its Delete cannot be the undoing of its Create.
    #[serde(skip_serializing_if = "is_default")]
    pub accepted: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub retains: bool,
    /// The resource has moved, and retains its files where it has gone.
    #[serde(skip_serializing_if = "is_default")]
    pub retains_since_move: bool,
    /// It has been deleted, and stays only so that the rest of its stack spares what it has left.
    #[serde(skip_serializing_if = "is_default")]
    pub departed: bool,
    /// Its Delete would have emptied the prefix if it had been the last there, so it asks nobody to spare any file.
    #[serde(skip_serializing_if = "is_default")]
    pub swept: bool,
    /// Without a manifest it may name any key under its prefix.
    #[serde(skip_serializing_if = "is_default")]
    pub manifest: Option<Parts>,
    /// Digests of the properties whose release the destination is known to hold.
    #[serde(skip_serializing_if = "is_default")]
    pub holds: Vec<String>,
    /// For the latest few sets of sources, a digest of their names and one of what they held.
    #[serde(skip_serializing_if = "is_default")]
    pub sources: Vec<(String, String)>,
    /// The last request that has passed its checks, and so may have written.
    #[serde(skip_serializing_if = "is_default")]
    pub passed: Option<String>,
    /// The token of the lease under which it last ran.
    pub run: String,
    #[serde(skip_serializing_if = "is_default")]
    pub unfinished: Option<Unfinished>,
}

/// What a run may leave undone if it dies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Unfinished {
    /// Uploads that began from this time on may be its own.
    pub since: u64,
    pub distributions: Vec<String>,
}

/// Who has a lease.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Holder {
    pub token: String,
    pub prefix: String,
    /// This is what someone who waits is told.
    pub who: String,
    /// The [`Resource::key`] of the resource in whose name it works.
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Option<String>,
    pub since: u64,
    /// From this time on S3's clock, the lease is over.
    pub until: u64,
    pub renewals: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub writes_tags: bool,
    /// Who has asked it to stop.
    #[serde(skip_serializing_if = "is_default")]
    pub stop_for: Option<String>,
    /// One of its workers has met a failure, which the others are to stop for.
    #[serde(skip_serializing_if = "is_default")]
    pub stops_workers: bool,
    /// The request that it serves. A later one of the same resource asks it to stop.
    #[serde(skip_serializing_if = "is_default")]
    pub request: Option<String>,
}

fn new_token<S: Serializer>(_: &(), serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&token())
}

impl Entry {
    pub fn is_of_stack(&self, stack: &str) -> bool {
        self.resource.as_ref().is_some_and(|resource| resource.stack == stack)
    }

    /// A resource's history outlives it while its stack deploys to the prefix, since it may only have been renamed.
    fn keeps(&self, log: &Log) -> bool {
        let is_of_stack = log.resource.as_ref().is_some_and(|resource| self.is_of_stack(&resource.stack));
        self.prefix == log.prefix && (is_of_stack || self.resource.is_none())
    }
}

impl Holder {
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.prefix.starts_with(&other.prefix) || other.prefix.starts_with(&self.prefix)
    }
}

impl Index {
    /// An index that is damaged, or was copied from another bucket, counts as empty. One of a later version is `None`.
    pub fn parse(body: &[u8], bucket: &str) -> Option<Self> {
        let version = || serde_json::from_slice::<Value>(body).ok()?["Version"].as_u64();
        match serde_json::from_slice::<Self>(body) {
            Ok(index) if index.bucket == bucket && index.version == VERSION => Some(index),
            _ if version() > Some(VERSION) => None,
            _ => Some(Self { version: VERSION, bucket: bucket.to_owned(), ..Self::default() }),
        }
    }

    pub fn to_bytes(&self) -> Bytes {
        serde_json::to_vec(self).unwrap_or_default().into()
    }

    /// Asks whoever works in the name of `resource`, other than for `request`, to stop for `who`.
    pub fn ask_to_stop(&mut self, resource: &Resource, request: &str, who: &str) {
        let (resource, request) = (Some(resource.key()), Some(request));
        for holder in self.leases.iter_mut().filter(|it| it.resource == resource && it.request.as_deref() != request) {
            holder.stop_for.get_or_insert_with(|| who.to_owned());
        }
    }

    /// Whether the owner with this hash has been deleted.
    pub fn has_left(&self, hash: &str) -> bool {
        self.requests.values().any(|requests| requests.left.iter().any(|left| left == hash))
    }

    /// Takes an owner out, and remembers that for the sake of a stale reply that still shows its claim.
    pub fn remove(&mut self, hash: &str) {
        if let Some(Entry { resource: Some(resource), .. }) = self.owners.remove(hash) {
            self.requests.entry(resource.key()).or_default().note_left(hash);
        }
    }

    /// Takes in the log that has `changed`, and drops those whose owners have gone. Returns the records that no log
    /// names any more.
    pub fn update_logs(&mut self, changed: Option<(String, Log)>) -> BTreeSet<String> {
        let mut unused: BTreeSet<_> = self.logs.values().map(|log| log.records.clone()).collect();
        unused.extend(changed.iter().map(|(_, log)| log.records.clone()));
        self.logs.extend(changed);
        self.logs.retain(|_, log| self.owners.values().any(|entry| entry.keeps(log)));
        self.logs.values().for_each(|log| _ = unused.remove(&log.records));
        unused
    }

    /// Forgets the leases that are over, and the resources that went long ago.
    pub(super) fn tidy(&mut self, now: u64) {
        self.leases.retain(|holder| holder.until > now);
        let is_old = |requests: &Requests| requests.latest + REMEMBERED_SECONDS < now;
        if self.requests.values().any(is_old) {
            let living: Vec<_> = self.owners.values().filter_map(|it| Some(it.resource.as_ref()?.key())).collect();
            self.requests.retain(|key, requests| !is_old(requests) || living.contains(key));
        }
    }
}
