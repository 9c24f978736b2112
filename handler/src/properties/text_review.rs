//! Texts that are legal and almost never meant. They deploy as they are typed, with a warning.

use super::Rules;
use crate::cloud::Prefix;

const METADATA: &str = "x-amz-meta-";
const HEADERS: [&str; 6] =
    ["cache-control", "content-disposition", "content-encoding", "content-language", "content-type", "expires"];

pub(super) fn prefix(prefix: &Prefix) -> Option<String> {
    let text = prefix.as_str();
    let path = match text.trim_start().split_once("://").or(text.split_once(":s3:::")) {
        Some((_, place)) => place.split_once('/').map_or("", |(_, path)| path),
        None => text,
    };
    let segments = path.split(['/', '\\']).map(|segment| segment.trim().trim_matches(['"', '\'']));
    let meant = segments.filter(|segment| !["", ".", "..", "*", "**"].contains(segment)).collect::<Vec<_>>().join("/");
    let advice = match Prefix::new(&meant) {
        _ if text.contains("${") => "A variable in it was not replaced".to_owned(),
        meant if meant == *prefix => return None,
        meant if meant.is_root() => "For the root of the bucket, leave it out".to_owned(),
        _ => format!("You may mean {meant:?}"),
    };
    Some(format!("DestinationBucketKeyPrefix is taken letter for letter, so every key starts with {text:?}. {advice}"))
}

pub(super) fn metadata(rules: &Rules) -> Vec<String> {
    let ruled = rules.list.iter().enumerate().map(|(at, rule)| (format!("Rules[{at}].Metadata"), &rule.headers));
    let mut warnings = Vec::new();
    for (path, headers) in std::iter::once(("UserMetadata".to_owned(), &rules.base)).chain(ruled) {
        for key in headers.metadata.keys() {
            let advice = match key.strip_prefix(METADATA) {
                Some(rest) => format!("S3 adds that prefix itself: write {rest:?}"),
                None if HEADERS.contains(&key.as_str()) => {
                    "The header itself is set by SystemMetadata or a rule".to_owned()
                }
                None => continue,
            };
            warnings.push(format!("{path}.{key} becomes the header {METADATA}{key}. {advice}"));
        }
    }
    warnings
}

/// Why CloudFront will not clear what `path` seems to name.
pub(super) fn invalidation_path(path: &str) -> Option<&'static str> {
    if path.starts_with('#') {
        return None;
    }
    Some(if [",/", ", /", " /", ";/"].iter().any(|joint| path.contains(joint)) || path.ends_with(',') {
        "is one path to CloudFront. Give each path as an item of a list"
    } else if path != path.trim_end() || path.contains(char::is_control) {
        "holds white space, which CloudFront takes for a part of the path"
    } else if path.strip_suffix('*').unwrap_or(path).contains('*') {
        "has a * before its end, where CloudFront takes it for a letter. End a path with *, or name each file"
    } else if path.contains('{') && path.contains(',') {
        "has braces, which CloudFront does not expand. Give each path as an item of a list"
    } else if path.contains('~') || path.to_ascii_lowercase().contains("%7e") {
        "has a ~, which CloudFront cannot invalidate. End the path with * before it"
    } else if path.starts_with("//") || path.starts_with("/./") || path.contains("://") {
        "is no path as a visitor requests it. Write one such as /index.html"
    } else {
        return None;
    })
}
