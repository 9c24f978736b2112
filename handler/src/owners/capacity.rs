//! A bucket takes 50 tags. The last one is kept for a marker that stands for all the owners who got none.

use super::tags::read_again_while;
use super::{Coverage, OVERFLOW, TagChange, change_tags};
use crate::cloud::{Bucket, CallResult, Tags};

pub(crate) const MAX_TAGS: usize = 50;

/// The overflow marker's value where it was written before any owner went without a claim. Each such owner has then
/// recorded its keys.
const RECORDED: &str = "recorded";

/// Its value where the bucket had been full without it, as release 0.1 could leave it.
const UNRECORDED: &str = "unrecorded";

/// The change that writes the overflow marker in a bucket that still has room.
pub(super) fn overflow() -> TagChange {
    TagChange { set: Some((OVERFLOW.to_owned(), RECORDED.to_owned())), remove: Vec::new() }
}

/// Owners that no marker shows. They may be anywhere in the bucket.
#[derive(Clone, Debug)]
pub(crate) struct HiddenOwners {
    /// Why there may be some.
    pub cause: String,
    pub coverage: Coverage,
}

impl HiddenOwners {
    /// Owners that may have been left by release 0.1, which recorded nothing.
    pub fn unrecorded(cause: String) -> Self {
        Self { cause, coverage: Coverage::None }
    }

    /// Those that may have found no room for a claim among `tags`.
    pub fn of(tags: &Tags) -> Option<Self> {
        let cause = format!("the bucket's {MAX_TAGS} tags may have been too few for all its owners");
        match tags.get(OVERFLOW) {
            // An owner without a marker records its keys, but has nowhere to say that it has recorded them all.
            Some(value) if value == RECORDED => Some(Self { cause, coverage: Coverage::Overlaps }),
            None if free_tags(tags) > 0 => None,
            _ => Some(Self::unrecorded(cause)),
        }
    }
}

/// System tags do not count toward the limit.
fn own_tags(tags: &Tags) -> usize {
    tags.keys().filter(|key| !key.starts_with("aws:")).count()
}

pub(super) fn free_tags(tags: &Tags) -> usize {
    MAX_TAGS.saturating_sub(own_tags(tags))
}

pub(crate) fn has_room_for_claim(tags: &Tags) -> bool {
    free_tags(tags) > usize::from(!tags.contains_key(OVERFLOW))
}

/// Changes a bucket's markers. A full bucket warns of owners without one, so a tag that is freed there goes to the
/// overflow marker. `caller` is the ARN of something in the caller's account, such as its stack.
pub async fn change_markers(bucket: &dyn Bucket, caller: &str, change: &TagChange) -> CallResult<()> {
    if change.remove.is_empty() {
        return change_tags(bucket, caller, change).await;
    }
    let needs_overflow = |tags: &Tags| {
        let added = change.set.iter().filter(|(key, _)| !tags.contains_key(key)).count();
        let removed = change.remove.iter().filter(|key| tags.contains_key(*key)).count();
        free_tags(tags) == 0 && !tags.contains_key(OVERFLOW) && own_tags(tags) + added < MAX_TAGS + removed
    };
    // A stale reading must not make it replace an overflow marker that has just been written.
    if !needs_overflow(&read_again_while(bucket, needs_overflow).await?.1) {
        return change_tags(bucket, caller, change).await;
    }
    let set = Some((OVERFLOW.to_owned(), UNRECORDED.to_owned()));
    change_tags(bucket, caller, &TagChange { set, remove: change.remove.clone() }).await?;
    match &change.set {
        Some(_) => change_tags(bucket, caller, &TagChange { remove: Vec::new(), ..change.clone() }).await,
        None => Ok(()),
    }
}
