//! Changes some of a bucket's tags, and leaves the others as they are.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Claim, Coverage, Marker, Timing};
use crate::cloud::{Bucket, CallError, CallResult, Fault, Tags};

/// The least time that another writer is given to get from its reading to its write.
const WRITE_GAP: Duration = Duration::from_millis(100);

/// How often a reading that may be stale is repeated before it is acted on.
const REREADS: u32 = 4;

/// After so many attempts, a claim is left with the lower coverage that another copy of the request insists on.
const PATIENCE: u32 = 3;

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

    /// Whether `tags` lack one that was there before: one that is still to be removed, or one of those `written` back.
    fn is_surprised_by(&self, tags: &Tags, written: &Option<Tags>) -> bool {
        let is_done = self.applied_to(tags) == *tags;
        match written {
            None => is_done && !self.remove.is_empty(),
            Some(written) => !is_done && written.keys().any(|key| !tags.contains_key(key) && !self.sets(key)),
        }
    }

    fn asks_only_more_coverage(&self, tags: &Tags) -> bool {
        let Some((key, wanted)) = &self.set else { return false };
        let is_lower = |found: &String| {
            but_for_findings(found).zip(but_for_findings(wanted)).is_some_and(|(a, b)| a.0 == b.0 && a.1 < b.1)
        };
        tags.get(key).is_some_and(is_lower) && self.remove.iter().all(|key| !tags.contains_key(key))
    }

    pub(super) fn applied_to(&self, tags: &Tags) -> Tags {
        let mut tags = tags.clone();
        tags.retain(|key, _| !self.remove.contains(key));
        let is_there = |(key, value): &(String, String)| {
            tags.get(key)
                .and_then(|found| but_for_findings(found))
                .is_some_and(|found| Some(found) == but_for_findings(value))
        };
        let set = self.set.clone().filter(|set| !is_there(set));
        tags.extend(set);
        tags
    }
}

/// Two copies of one request can disagree on what they found, and must not keep undoing each other.
fn but_for_findings(value: &str) -> Option<(Claim, Coverage)> {
    Claim::parse(value).map(|claim| (Claim { found_empty: false, ..claim }, Coverage::of_claim(value)))
}

/// `caller` is the ARN of something in the caller's account, such as its stack.
pub async fn change_tags(bucket: &dyn Bucket, caller: &str, change: &TagChange) -> CallResult<()> {
    let (began, mut attempts) = (Instant::now(), 0);
    loop {
        let Err(first) = change_by_key(bucket, caller, change).await else { return Ok(()) };
        let Err(second) = merge(bucket, change).await else { return Ok(()) };
        attempts += 1;
        // That the second way is closed, as under ABAC, must not hide that the first may work on another try.
        let is_passing = matches!(first.fault(), Fault::Transient | Fault::Throttled);
        let may_pass = |error| bucket.may_pass(error, attempts, began.elapsed());
        // `merge` has already waited out what may pass, short of a right that is new.
        let go_on = !second.is_transient()
            && (may_pass(&second) || ((is_passing || first.fault() == Fault::Denied) && may_pass(&first)));
        if !go_on {
            return Err(if is_passing { first } else { second });
        }
        pause(attempts).await;
    }
}

async fn change_by_key(bucket: &dyn Bucket, caller: &str, change: &TagChange) -> CallResult<()> {
    for key in &change.remove {
        bucket.change_tag(caller, key, None).await?;
    }
    match &change.set {
        Some((key, value)) => bucket.change_tag(caller, key, Some(value)).await,
        None => Ok(()),
    }
}

/// `PutBucketTagging` replaces the whole set and takes no condition, so another writer can undo it. Each attempt
/// starts from a fresh reading, and only a reading counts as success. Where the bucket shows other claims, that reading
/// waits until a writer that read before our write has had the time to make its own.
async fn merge(bucket: &dyn Bucket, change: &TagChange) -> CallResult<()> {
    let (first, mut attempts, mut failure, mut written) = (Instant::now(), 0, None, None);
    loop {
        let is_doubted = |tags: &Tags| first.elapsed() < Timing::FULL.lag() && change.is_surprised_by(tags, &written);
        let (began, present) = read_again_while(bucket, is_doubted).await?;
        let wanted = change.applied_to(&present);
        if wanted == present || (attempts >= PATIENCE && change.asks_only_more_coverage(&present)) {
            return Ok(());
        }
        if attempts > 0 {
            let error = failure.clone().unwrap_or_else(|| overwritten(Fault::Transient));
            if !bucket.may_pass(&error, attempts, first.elapsed()) {
                return Err(failure.unwrap_or_else(|| overwritten(Fault::Refused)));
            }
        }
        match bucket.replace_tags(&wanted).await {
            Err(error) if error.is_transient() => failure = Some(error),
            // S3 refuses a set that lacks a system tag, which may have been added since the reading.
            Err(error) if error.fault() == Fault::Refused && bucket.tags().await? != present => failure = None,
            result => result?,
        }
        if Marker::all(&wanted).iter().any(|marker| marker.claim.is_some() && !change.sets(&marker.tag)) {
            sleep((2 * began.elapsed()).clamp(WRITE_GAP, 10 * WRITE_GAP)).await;
        }
        (attempts, written) = (attempts + 1, Some(wanted));
        if attempts > 1 {
            pause(attempts).await;
        }
    }
}

/// Returns the last of a few readings, and when it began.
pub(super) async fn read_again_while(
    bucket: &dyn Bucket,
    is_doubted: impl Fn(&Tags) -> bool,
) -> CallResult<(Instant, Tags)> {
    let mut pauses = (0..REREADS).map(|number| WRITE_GAP * (1 << number));
    loop {
        let (began, tags) = (Instant::now(), bucket.tags().await?);
        match pauses.next().filter(|_| is_doubted(&tags)) {
            Some(pause) => sleep(pause).await,
            None => return Ok((began, tags)),
        }
    }
}

fn overwritten(fault: Fault) -> CallError {
    let action = ("PutBucketTagging", "s3:PutBucketTagging");
    CallError::new(
        action,
        "the destination bucket",
        fault,
        "TagsOverwritten",
        "another writer keeps replacing the tags",
    )
}

/// Grows to a few seconds, over which many writers spread out.
async fn pause(attempts: u32) {
    sleep(Duration::from_millis(fastrand::u64(10..20 << attempts.min(7)))).await;
}
