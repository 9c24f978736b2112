//! Markers: the bucket tags that say who owns a prefix.
//!
//! A key is `cr-owned:<prefix>:<hash>`, or `cr-owned:<hash>` at the root, and may start with `aws-cdk:`. The value of a
//! claim is `v1 <retain|delete>[+<flags>] <resource> <stack id>`. A marker with any other value is a declared one.

use std::fmt;

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use super::{Coverage, OVERFLOW};
use crate::cloud::Tags;
use crate::digest::short_hash;
use crate::prefix::{Prefix, folders};

const NAME: &str = "cr-owned";
const CDK: &str = "aws-cdk:";
const DIGEST: &str = "sha256=";
const DIGEST_DIGITS: usize = 32;
const MAX_KEY: usize = 128;
const MAX_VALUE: usize = 256;

/// Whether S3 takes `text` as a tag's key or value of at most `limit` characters.
pub fn is_tag_text(text: &str, limit: usize) -> bool {
    use GeneralCategoryGroup::{Letter, Number, Separator};
    let allowed = |c: char| matches!(c.general_category_group(), Letter | Number | Separator) || "_.:/=+-@".contains(c);
    text.encode_utf16().count() <= limit && text.chars().all(allowed)
}

/// A prefix, or the digest of one that does not fit in a tag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Literal(Prefix),
    Digest(String),
}

impl Scope {
    /// `room` is the number of characters that the prefix may take.
    pub fn new(prefix: &Prefix, room: usize) -> Self {
        if is_tag_text(prefix.as_str(), room) {
            Self::Literal(prefix.clone())
        } else {
            Self::Digest(digest(prefix.as_str()))
        }
    }

    pub fn parse(text: &str) -> Self {
        let is_digest = |hex: &&str| hex.len() == DIGEST_DIGITS && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
        match text.strip_prefix(DIGEST).filter(is_digest) {
            Some(hex) => Self::Digest(hex.to_ascii_lowercase()),
            None => Self::Literal(Prefix::new(text)),
        }
    }

    pub fn is(&self, prefix: &Prefix) -> bool {
        self.is_folder(prefix.as_str())
    }

    /// `folder` is empty or ends in `/`.
    pub fn is_folder(&self, folder: &str) -> bool {
        match self {
            Self::Literal(own) => own.as_str() == folder,
            Self::Digest(own) => *own == digest(folder),
        }
    }

    /// Whether `key`, or a prefix, lies at or under this one.
    pub fn holds(&self, key: &str) -> bool {
        folders(key).any(|folder| self.is_folder(folder))
    }

    /// Whether this may be `prefix`, or above or below it. Of a digest it cannot be told that it is not below.
    pub fn may_overlap(&self, prefix: &Prefix) -> bool {
        match self {
            Self::Literal(own) => own.as_str().starts_with(prefix.as_str()) || self.holds(prefix.as_str()),
            Self::Digest(_) => true,
        }
    }
}

fn digest(prefix: &str) -> String {
    short_hash([prefix], DIGEST_DIGITS)
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(prefix) => f.write_str(prefix.as_str()),
            Self::Digest(hex) => write!(f, "{DIGEST}{hex}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MarkerKey {
    pub scope: Scope,
    pub hash: String,
    pub cdk_spelling: bool,
}

impl MarkerKey {
    pub fn new(prefix: &Prefix, hash: String, cdk_spelling: bool) -> Self {
        let taken = if cdk_spelling { CDK.len() } else { 0 } + NAME.len() + 2 + hash.len();
        Self { scope: Scope::new(prefix, MAX_KEY.saturating_sub(taken)), hash, cdk_spelling }
    }

    pub fn parse(key: &str) -> Option<Self> {
        let rest = key.strip_prefix(CDK).unwrap_or(key).strip_prefix(NAME)?.strip_prefix(':')?;
        let (scope, hash) = rest.rsplit_once(':').unwrap_or(("", rest));
        Some(Self { scope: Scope::parse(scope), hash: hash.to_owned(), cdk_spelling: key.starts_with(CDK) })
    }

    /// Whether the CDK's handler takes this for a tag of the same prefix.
    pub fn stops_cdk_handler(&self) -> bool {
        self.cdk_spelling && matches!(self.scope, Scope::Literal(_))
    }
}

impl fmt::Display for MarkerKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{NAME}:", if self.cdk_spelling { CDK } else { "" })?;
        if !self.scope.is_folder("") {
            write!(f, "{}:", self.scope)?;
        }
        f.write_str(&self.hash)
    }
}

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
        let (fate, flags) = state.split_once('+').unwrap_or((state, ""));
        Some(Self {
            retain: fate != "delete",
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
        let fate = if self.retain { "retain" } else { "delete" };
        let head = format!("v1 {fate}{}{flags} {} ", if flags.is_empty() { "" } else { "+" }, self.resource);
        let fits = is_tag_text(&self.stack, MAX_VALUE.saturating_sub(head.len()));
        head + if fits { &self.stack } else { "-" }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    /// The tag's key, as it is spelled on the bucket.
    pub tag: String,
    pub key: MarkerKey,
    /// `None` for a declared marker.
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
