//! ListObjectsV2.

use std::ops::Bound;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use s3s::dto::{self, *};
use s3s::{S3Result, s3_error};

use super::{Object, Store};

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'*').remove(b' ');

/// A key as a listing shows it. With `encoding-type=url` S3 writes a space as `+`.
pub(super) fn shown(text: &str, encoding: Option<&EncodingType>) -> String {
    match encoding {
        Some(_) => utf8_percent_encode(text, ESCAPED).to_string().replace(' ', "+"),
        None => text.to_owned(),
    }
}

impl Store {
    pub(super) fn list(&self, input: ListObjectsV2Input) -> S3Result<ListObjectsV2Output> {
        let show = |text: &str| shown(text, input.encoding_type.as_ref());
        let prefix = input.prefix.as_deref().unwrap_or_default();
        let delimiter = input.delimiter.as_deref().filter(|delimiter| !delimiter.is_empty());
        let limit = input.max_keys.unwrap_or(1000).clamp(0, 1000);
        let mut after = match &input.continuation_token {
            Some(token) => (hex::decode(token).ok())
                .and_then(|key| String::from_utf8(key).ok())
                .ok_or_else(|| s3_error!(InvalidArgument, "The continuation token is incorrect"))?,
            None => input.start_after.clone().unwrap_or_default(),
        };

        let (mut contents, mut folders) = (Vec::new(), Vec::new());
        let truncated = self.with_bucket(&input.bucket, |bucket| {
            loop {
                let start = if after.as_str() < prefix { Bound::Included(prefix) } else { Bound::Excluded(&*after) };
                let next = bucket.objects.range::<str, _>((start, Bound::Unbounded)).next();
                let Some((key, object)) = next.filter(|(key, _)| key.starts_with(prefix)) else { return Ok(false) };
                if contents.len() + folders.len() == limit as usize {
                    return Ok(limit > 0);
                }
                let folder_end =
                    delimiter.and_then(|mark| Some(prefix.len() + key[prefix.len()..].find(mark)? + mark.len()));
                if let Some(end) = folder_end {
                    folders.push(CommonPrefix { prefix: Some(show(&key[..end])) });
                    after = format!("{}{}", &key[..end], char::MAX);
                } else {
                    contents.push(entry(show(key), object));
                    after.clone_from(key);
                }
            }
        })?;

        Ok(ListObjectsV2Output {
            name: Some(input.bucket.clone()),
            prefix: Some(show(prefix)),
            delimiter: delimiter.map(show),
            start_after: input.start_after.as_deref().map(show),
            max_keys: Some(limit),
            key_count: Some((contents.len() + folders.len()) as i32),
            is_truncated: Some(truncated),
            next_continuation_token: truncated.then(|| hex::encode(after)),
            contents: Some(contents),
            common_prefixes: Some(folders),
            continuation_token: input.continuation_token,
            encoding_type: input.encoding_type,
            ..Default::default()
        })
    }
}

fn entry(key: String, object: &Object) -> dto::Object {
    let checksum = object.checksum.as_ref();
    dto::Object {
        key: Some(key),
        size: Some(object.body.len() as i64),
        e_tag: Some(ETag::Strong(object.etag.clone())),
        last_modified: Some(object.modified.into()),
        storage_class: Some(object.storage_class().to_owned().into()),
        checksum_algorithm: checksum.map(|checksum| vec![ChecksumAlgorithm::from_static(checksum.algorithm.name())]),
        checksum_type: checksum.map(|checksum| ChecksumType::from_static(checksum.kind())),
        ..Default::default()
    }
}
