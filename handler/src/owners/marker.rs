//! Markers: the bucket tags that say who owns a prefix.
//!
//! The value of a claim is `v1 <retain|delete>[+<flags>] <resource> <stack id>`. A marker with any other value is a
//! declared one.

use super::Coverage;
use crate::cloud::{Tags, is_tag_text, short_hash};
use crate::properties::MarkerKey;

/// The overflow marker. Release 0.1 reads it as an owner of the whole bucket, and so also holds back.
pub(crate) const OVERFLOW: &str = "cr-owned:more";

const MAX_VALUE: usize = 256;

/// The value of a claimed marker.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    pub retain: bool,
    /// `e`: the request that made the owner found the destination empty. A retry of it could not tell otherwise.
    pub found_empty: bool,
    /// `s`: as the last owner, its Delete leaves nothing under the prefix.
    pub sweeps: bool,
    /// `l`: its Delete has begun. One that retains then stays only to guard its files from the rest of its stack.
    pub leaving: bool,
    /// `m`: it retains only because the resource does at the destination that it has moved to.
    pub moved: bool,
    /// A digest of the logical id, which may be longer than a whole tag value.
    pub resource: String,
    pub stack: String,
}

impl Claim {
    pub fn resource_digest(logical_id: &str) -> String {
        short_hash([logical_id], 8)
    }

    pub fn parse(value: &str) -> Option<Self> {
        let ["v1", state, resource, stack] = value.splitn(4, ' ').collect::<Vec<_>>()[..] else { return None };
        let (retention, flags) = state.split_once('+').unwrap_or((state, ""));
        Some(Self {
            retain: retention != "delete",
            found_empty: flags.contains('e'),
            sweeps: flags.contains('s'),
            leaving: flags.contains('l'),
            moved: flags.contains('m'),
            resource: resource.to_owned(),
            stack: stack.to_owned(),
        })
    }

    pub fn value(&self) -> String {
        self.value_with(Coverage::None)
    }

    /// CloudFormation's longest stack id fits. A longer one would be cut, and could not be looked up: it is left out.
    pub(crate) fn value_with(&self, coverage: Coverage) -> String {
        let flags = [(self.found_empty, 'e'), (self.sweeps, 's'), (self.leaving, 'l'), (self.moved, 'm')];
        let letters = flags.into_iter().filter_map(|(set, letter)| set.then_some(letter));
        let flags = letters.collect::<String>() + coverage.flag();
        let retention = if self.retain { "retain" } else { "delete" };
        let head = format!("v1 {retention}{}{flags} {} ", if flags.is_empty() { "" } else { "+" }, self.resource);
        let fits = is_tag_text(&self.stack, MAX_VALUE.saturating_sub(head.len()));
        head + if fits { &self.stack } else { "-" }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    /// The tag's key, as it is spelled on the bucket.
    pub tag: String,
    pub key: MarkerKey,
    /// A declared marker has no claim.
    pub claim: Option<Claim>,
}

impl Marker {
    /// Whether it stands for all the owners who found no free tag, rather than for one owner.
    pub fn is_overflow(&self) -> bool {
        self.tag == OVERFLOW
    }

    pub fn all(tags: &Tags) -> Vec<Self> {
        let read = |(tag, value): (&String, &String)| {
            Some(Self { tag: tag.clone(), key: MarkerKey::parse(tag)?, claim: Claim::parse(value) })
        };
        tags.iter().filter_map(read).collect()
    }
}
