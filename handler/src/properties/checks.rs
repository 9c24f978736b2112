//! Checks that several properties share.

use crate::run::{Error, Result};

pub(super) fn at_most(path: &str, what: &str, count: usize, limit: usize) -> Result<()> {
    if count > limit {
        return Err(Error::property(path, format!("too many {what}: {count}, and the limit is {limit}")));
    }
    Ok(())
}

pub(super) fn bucket_name(path: &str, name: String) -> Result<String> {
    if let Some((_, rest)) = name.trim_start_matches("s3://").split_once('/').filter(|(_, rest)| !rest.is_empty()) {
        let home = if path.starts_with("Source") { "SourceObjectKeys" } else { "DestinationBucketKeyPrefix" };
        return Err(Error::property(
            path,
            format!("{name:?} is no bucket name. Give the name alone, and {rest:?} as {home}"),
        ));
    }
    if name.is_empty() || name.len() > 255 || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        return Err(Error::property(
            path,
            format!("{name:?} is no bucket name. Give the name alone, not a URL or ARN"),
        ));
    }
    Ok(name)
}
