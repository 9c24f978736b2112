//! The paths of release 0.1, which must keep compiling. Nothing else in the crate uses this file.

use crate::owners::{Claim, ClaimResult, ClaimWriter, Coverage, Marker, OwnershipSnapshot};
use crate::run::{Progress, Result};

#[doc(hidden)]
impl Progress {
    pub fn settle(&mut self, position: u32) {
        self.mark_done(position);
    }
}

#[doc(hidden)]
impl ClaimWriter<'_> {
    pub async fn stake(&self, snapshot: &OwnershipSnapshot, claim: &Claim, cdk_spelling: bool) -> Result<ClaimResult> {
        self.write_claim(snapshot, claim, Coverage::None, cdk_spelling).await
    }

    pub async fn amend(&self, own: &Marker, edit: impl FnOnce(&mut Claim)) -> Result<Option<String>> {
        self.edit_claim(own, Coverage::None, edit).await
    }
}

pub mod archive {
    pub use crate::properties::clean_name;
    pub use crate::release::{
        DecodeError, Directory, Extent, Packing, Recorded, Recorder, data_start, decode, decode_in_memory,
        read_directory,
    };
}

pub mod content_type {
    pub use crate::properties::guess;
}

pub mod context {
    pub use crate::run::{Context, Deadline, Notice, Observer, Phase, lock};
}

pub mod digest {
    pub use crate::cloud::{
        COPY_PART, Etag, Hasher, Layout, MAX_PARTS, MIB, Md5Hasher, PART, Sha256Hasher, Stored, parse_etag, part_size,
        short_hash,
    };
}

pub mod error {
    pub use crate::run::{Error, Result};
}

pub mod event {
    pub use crate::cloud::{Arn, CDK_TYPE, Event, PLAIN_TYPE, RequestType, WAIT_TYPE};
}

pub mod filter {
    pub use crate::properties::{Filter, is_absolute};
}

pub mod headers {
    pub use crate::cloud::{Headers, is_kms};
}

pub mod lifecycle {
    pub use crate::resource::{Checkpoint as Cursor, Ending, Step, failure_id, handle};
}

pub mod limits {
    pub use crate::run::{
        MAX_ENTRIES, MAX_FILE_BYTES, MAX_INLINE_FILES, MAX_KEY_BYTES, MAX_PATTERNS, MAX_RULES, MAX_SOURCES, Memory,
    };
}

pub mod ownership {
    pub use crate::cloud::is_tag_text;
    pub use crate::owners::{
        Claim, ClaimResult as Staked, ClaimWriter as Claimant, Deletion, Identity, Liveness, Marker, OwnId, OwnStack,
        Owner, OwnerKind as Standing, Owners, OwnershipSnapshot as Witness, PhysicalId, Pruning, Sparing, StackPhase,
        TagChange, change_tags, is_cancelled, liveness, may_delete, may_prune, spared_owners,
    };
    pub use crate::properties::{MarkerKey, Scope};
    pub use crate::run::Spared;
}

pub mod pattern {
    pub use crate::properties::Pattern;
}

pub mod plan {
    pub use crate::release::{Entries, Entry, HeaderProof, Plan, Previous, Profile};
}

pub mod prefix {
    pub use crate::cloud::{Destination, Prefix, folders};
}

pub mod request {
    pub use crate::properties::{
        DeleteScope, Deployment, InvalidationSpec, Location, OnExisting, Prune, Rewrite, SourceSpec,
        Strictness as Reading, bucket_of, destination_of, schema, service_timeout, waits,
    };
}

pub mod response {
    pub use crate::resource::{Answer, Attributes};
}

pub mod rules {
    pub use crate::properties::{Class, Rule, Rules};
}

pub mod substitute {
    pub use crate::release::{Substituting, Substitution};
}

pub mod transfer {
    pub use crate::run::{Change, Outcome, Partial, Progress as Ledger, UploadEvent};
    pub use crate::sync::{Facts, OpenUploads, Options, Transfer, Verdict, Work};
}

pub mod survey {
    use futures::{StreamExt, TryStreamExt, stream};

    use crate::cloud::{Bucket, Listed, Page};
    use crate::release::Plan;
    use crate::run::{Error, Memory, Result};
    use crate::sync::{Depth, list_destination};
    pub use crate::sync::{ListScope as Area, Remote, is_empty};

    #[derive(Default)]
    pub struct Stale {
        pub keys: Vec<String>,
        pub more_after: Option<String>,
    }

    pub struct Survey {
        pub remote: Vec<Remote>,
        pub stale: Stale,
    }

    pub async fn survey(bucket: &dyn Bucket, area: Area<'_>, plan: &Plan, page: Page, sweep: bool) -> Result<Survey> {
        let depth = Depth { find_stale: sweep, ..Depth::default() };
        let (remote, stale) = list_destination(bucket, area, plan, (page, Vec::new()), depth, |_, _| {}).await?;
        let keys = stale.objects.into_iter().map(|object| object.key).collect();
        Ok(Survey { remote, stale: Stale { keys, more_after: stale.more_after } })
    }

    pub async fn present(
        bucket: &dyn Bucket,
        area: Area<'_>,
        plan: &Plan,
        memory: Memory,
    ) -> Result<(Vec<Remote>, Vec<String>)> {
        let first = bucket.list(area.destination.prefix.as_str(), None).await?;
        let remote = survey(bucket, area, plan, first, false).await?.remote;
        let exists = |(at, remote): (usize, Remote)| async move {
            let key = plan.key(at);
            let exists = remote != Remote::Absent && (remote != Remote::Unknown || bucket.head(&key).await?.is_some());
            Ok::<_, Error>(exists.then_some(key))
        };
        let keys = stream::iter(remote.clone().into_iter().enumerate()).map(exists).buffered(memory.concurrency());
        let keys = keys.try_filter_map(|key| async { Ok(key) }).try_collect().await?;
        Ok((remote, keys))
    }

    pub async fn next_stale(
        bucket: &dyn Bucket,
        area: Area<'_>,
        after: String,
        wanted: impl Fn(&Listed) -> bool,
    ) -> Result<Stale> {
        let page =
            bucket.list(area.destination.prefix.as_str(), Some(after.as_str()).filter(|key| !key.is_empty())).await?;
        let more_after = area.after(&page);
        let objects =
            page.objects.into_iter().filter(|object| area.filter.includes(area.name(&object.key)) && wanted(object));
        Ok(Stale { keys: objects.map(|object| object.key).collect(), more_after })
    }
}
