//! The key of a marker: `cr-owned:<prefix>:<hash>`, or `cr-owned:<hash>` at the root. It may start with `aws-cdk:`.
//!
//! A template types one as `OwnerTag`, and the handler makes one for each claim.

use std::fmt;

use crate::cloud::{Prefix, folders, is_tag_text, short_hash};

const NAME: &str = "cr-owned";
const CDK: &str = "aws-cdk:";
const DIGEST: &str = "sha256=";
const DIGEST_DIGITS: usize = 32;
const MAX_KEY: usize = 128;

/// A prefix, or the digest of one that does not fit in a tag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Literal(Prefix),
    Digest(String),
}

/// The whole bucket.
impl Default for Scope {
    fn default() -> Self {
        Self::Literal(Prefix::default())
    }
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
