//! CloudFront invalidation paths.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::scalars::{List, Text};
use crate::cloud::Prefix;
use crate::run::{Error, Result};

/// CloudFront wants non-ASCII and RFC 1738's unsafe characters encoded, and nothing else. A `%` that the user typed is
/// taken to start an escape.
const IN_PATH: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');
const IN_PREFIX: &AsciiSet = &IN_PATH.add(b'%').add(b'?');

pub fn validate(property: &str, paths: List<Text>, prefix: &Prefix) -> Result<Vec<String>> {
    if paths.0.is_empty() {
        // CloudFront cannot name a `~`, so the wildcard starts there.
        let start = prefix.as_str().split('~').next().unwrap_or_default();
        return Ok(vec![format!("/{}*", utf8_percent_encode(start.strip_prefix('/').unwrap_or(start), IN_PREFIX))]);
    }
    let check = |(at, Text(path)): (usize, Text)| match path.chars().next() {
        Some('/') => Ok(utf8_percent_encode(&path, IN_PATH).to_string()),
        Some('#') if !path.contains(char::is_control) => Ok(path),
        _ => Err(Error::property(format!("{property}[{at}]"), format!("{path:?} does not start with /"))),
    };
    paths.0.into_iter().enumerate().map(check).collect()
}
