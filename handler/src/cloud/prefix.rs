//! Where a deployment goes.

use std::fmt;

/// A key prefix that is empty or ends in `/`, so that it compares by whole segments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Prefix(String);

impl Prefix {
    /// Normalises what a user typed. A lone `/` is the root; any other leading `/` is part of the keys.
    pub fn new(text: &str) -> Self {
        match text {
            "" | "/" => Self::default(),
            _ if text.ends_with('/') => Self(text.to_owned()),
            _ => Self(format!("{text}/")),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// The key of the file `name` under this prefix.
    pub fn key(&self, name: &str) -> String {
        [&self.0, name].concat()
    }
}

/// Every folder that holds `key`, outermost first: the root, `a/`, `a/b/` for `a/b/c`.
pub fn folders(key: &str) -> impl Iterator<Item = &str> {
    std::iter::once("").chain(key.match_indices('/').map(|(at, _)| &key[..=at]))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    pub bucket: String,
    pub prefix: Prefix,
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}/{}", self.bucket, self.prefix.0)
    }
}
