//! Everything that a write says about an object besides its bytes.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Headers {
    pub cache_control: Option<String>,
    pub content_type: Option<String>,
    pub content_encoding: Option<String>,
    pub content_disposition: Option<String>,
    pub content_language: Option<String>,
    /// The time is in seconds since the epoch.
    pub expires: Option<i64>,
    pub storage_class: Option<String>,
    pub redirect: Option<String>,
    pub encryption: Option<String>,
    pub kms_key: Option<String>,
    pub acl: Option<String>,
    pub metadata: BTreeMap<String, String>,
    pub tags: BTreeMap<String, String>,
}

impl Headers {
    /// Lays `later` over these, field by field, and key by key within metadata and tags.
    pub fn overlay(&mut self, later: &Self) {
        for (own, later) in [
            (&mut self.cache_control, &later.cache_control),
            (&mut self.content_type, &later.content_type),
            (&mut self.content_encoding, &later.content_encoding),
            (&mut self.content_disposition, &later.content_disposition),
            (&mut self.content_language, &later.content_language),
            (&mut self.storage_class, &later.storage_class),
            (&mut self.redirect, &later.redirect),
        ] {
            if later.is_some() {
                own.clone_from(later);
            }
        }
        self.metadata.extend(later.metadata.clone());
        self.tags.extend(later.tags.clone());
    }

    pub fn asks_for_kms(&self) -> bool {
        self.encryption.as_deref().is_some_and(is_kms)
    }

    /// Whether the two differ in a way that a look at the object could miss: an ACL does not show, and encryption
    /// that is no longer asked for looks like the bucket's default.
    pub fn differs_unseen(&self, other: &Self) -> bool {
        (&self.acl, &self.encryption, &self.kms_key) != (&other.acl, &other.encryption, &other.kms_key)
            || self.tags.is_empty() != other.tags.is_empty()
    }

    /// Whether an object that shows `found` is proven to have these headers.
    pub fn shown_by(&self, found: &Self) -> bool {
        let untyped = matches!(found.content_type.as_deref(), Some("binary/octet-stream" | "application/octet-stream"));
        let same_key = |wanted: &String| {
            found.kms_key.as_ref().is_some_and(|arn| arn == wanted || arn.ends_with(&format!(":key/{wanted}")))
        };
        self.acl.is_none()
            && self.cache_control == found.cache_control
            && (self.content_type == found.content_type || (self.content_type.is_none() && untyped))
            && self.content_encoding == found.content_encoding
            && self.content_disposition == found.content_disposition
            && self.content_language == found.content_language
            && self.expires == found.expires
            && self.class() == found.class()
            && self.redirect == found.redirect
            && (self.encryption.is_none() || self.encryption == found.encryption)
            && self.kms_key.as_ref().is_none_or(same_key)
            && self.metadata == found.metadata
            && self.tags == found.tags
    }

    /// Whether an object that shows `found` is proven not to have been written with these headers. An ACL does not
    /// show, a key may have been named by an alias, a lifecycle rule may have changed the class, and a scanner may have
    /// added tags of its own.
    pub(crate) fn contradicted_by(&self, found: &Self) -> bool {
        let storage_class = if found.class() == "STANDARD" { &self.storage_class } else { &found.storage_class };
        let found_tags = found.tags.iter().filter(|(tag, _)| self.tags.contains_key(*tag));
        let found =
            Self { tags: found_tags.map(|(tag, value)| (tag.clone(), value.clone())).collect(), ..found.clone() };
        !Self { acl: None, kms_key: None, storage_class: storage_class.clone(), ..self.clone() }.shown_by(&found)
    }

    fn class(&self) -> &str {
        self.storage_class.as_deref().unwrap_or("STANDARD")
    }
}

/// Whether an `x-amz-server-side-encryption` value is one under which ETags are no MD5.
pub fn is_kms(encryption: &str) -> bool {
    encryption.starts_with("aws:kms")
}
