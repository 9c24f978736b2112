//! Changes some of a bucket's tags, and leaves the others as they are.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Marker;
use crate::cloud::{Bucket, CallError, CallResult, Fault, Tags};

const ATTEMPTS: u32 = 8;

/// The least time that another writer is given to get from its reading to its write.
const SETTLE: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Default)]
pub struct TagChange {
    pub set: Option<(String, String)>,
    pub remove: Vec<String>,
}

impl TagChange {
    pub fn is_empty(&self) -> bool {
        self.set.is_none() && self.remove.is_empty()
    }

    fn sets(&self, tag: &str) -> bool {
        self.set.as_ref().is_some_and(|(key, _)| key == tag)
    }

    fn applied_to(&self, tags: &Tags) -> Tags {
        let mut tags = tags.clone();
        tags.retain(|key, _| !self.remove.contains(key));
        tags.extend(self.set.clone());
        tags
    }
}

/// `caller` is the ARN of something in the caller's account, such as its stack.
pub async fn change_tags(bucket: &dyn Bucket, caller: &str, change: &TagChange) -> CallResult<()> {
    let by_key = async {
        for key in &change.remove {
            bucket.change_tag(caller, key, None).await?;
        }
        match &change.set {
            Some((key, value)) => bucket.change_tag(caller, key, Some(value)).await,
            None => Ok(()),
        }
    };
    let Err(first) = by_key.await else { return Ok(()) };
    // That the second way is closed, as under ABAC, must not hide that the first may work on another try.
    let is_passing = matches!(first.fault(), Fault::Transient | Fault::Throttled);
    merge(bucket, change).await.map_err(|second| if is_passing { first } else { second })
}

/// `PutBucketTagging` replaces the whole set and takes no condition, so another writer can undo it. Each attempt
/// starts from a fresh reading, and only a reading counts as success. Where the bucket shows other claims, that reading
/// waits until a writer that read before our write has had the time to make its own.
async fn merge(bucket: &dyn Bucket, change: &TagChange) -> CallResult<()> {
    let mut last = CallError::new(
        ("PutBucketTagging", "s3:PutBucketTagging"),
        "the destination bucket",
        Fault::Refused,
        "TagsOverwritten",
        "another writer keeps replacing the tags",
    );
    for attempt in 0..=ATTEMPTS {
        if attempt > 1 {
            sleep(Duration::from_millis(fastrand::u64(10..20 << attempt).min(1_000))).await;
        }
        let began = Instant::now();
        let present = bucket.tags().await?;
        let wanted = change.applied_to(&present);
        if wanted == present {
            return Ok(());
        }
        if attempt < ATTEMPTS {
            match bucket.replace_tags(&wanted).await {
                Err(error) if error.is_transient() => last = error,
                result => result?,
            }
            if Marker::all(&wanted).iter().any(|marker| marker.claim.is_some() && !change.sets(&marker.tag)) {
                sleep((2 * began.elapsed()).clamp(SETTLE, 10 * SETTLE)).await;
            }
        }
    }
    Err(last)
}
