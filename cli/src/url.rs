//! `s3://bucket/key`, read as the AWS CLI reads it: the key is literal, not percent-encoded.

use std::str::FromStr;

const SCHEME: &str = "s3://";

#[derive(Clone, Debug)]
pub struct S3Url {
    pub bucket: String,
    pub key: String,
}

pub fn is_s3_url(text: &str) -> bool {
    text.get(..SCHEME.len()).is_some_and(|start| start.eq_ignore_ascii_case(SCHEME))
}

impl FromStr for S3Url {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if !is_s3_url(text) {
            return Err("expected a URL that starts with s3://");
        }
        let rest = &text[SCHEME.len()..];
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty() || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
            return Err("expected a bucket's name, of letters, digits, dots and hyphens");
        }
        Ok(Self { bucket: bucket.to_owned(), key: key.to_owned() })
    }
}

/// Takes a name, or a URL without a key.
pub fn bucket_name(text: &str) -> Result<String, &'static str> {
    let url: S3Url = if is_s3_url(text) { text.parse() } else { format!("{SCHEME}{text}").parse() }?;
    if url.key.is_empty() { Ok(url.bucket) } else { Err("markers belong to a whole bucket, so leave the prefix out") }
}
