//! S3's checksums and ETags.

use base64::prelude::*;
use http::HeaderMap;
use s3s::crypto::{Checksum as Hasher, Crc32, Crc32c, Crc64Nvme, Md5, Sha1, Sha256};
use s3s::{S3Result, s3_error};

use super::Blob;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Crc32,
    Crc32c,
    Crc64Nvme,
    Sha1,
    Sha256,
}

impl Algorithm {
    const ALL: [Self; 5] = [Self::Crc32, Self::Crc32c, Self::Crc64Nvme, Self::Sha1, Self::Sha256];

    pub fn name(self) -> &'static str {
        match self {
            Self::Crc32 => "CRC32",
            Self::Crc32c => "CRC32C",
            Self::Crc64Nvme => "CRC64NVME",
            Self::Sha1 => "SHA1",
            Self::Sha256 => "SHA256",
        }
    }

    pub(super) fn header(self) -> &'static str {
        match self {
            Self::Crc32 => "x-amz-checksum-crc32",
            Self::Crc32c => "x-amz-checksum-crc32c",
            Self::Crc64Nvme => "x-amz-checksum-crc64nvme",
            Self::Sha1 => "x-amz-checksum-sha1",
            Self::Sha256 => "x-amz-checksum-sha256",
        }
    }

    pub(super) fn named(name: &str) -> S3Result<Self> {
        let known = Self::ALL.into_iter().find(|algorithm| algorithm.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| s3_error!(InvalidRequest, "Unknown checksum algorithm {name}"))
    }

    pub(super) fn of(self, blob: &Blob) -> Checksum {
        let digest = super::memo::digest(self.name(), blob, || match self {
            Self::Crc32 => digest::<Crc32>(blob),
            Self::Crc32c => digest::<Crc32c>(blob),
            Self::Crc64Nvme => digest::<Crc64Nvme>(blob),
            Self::Sha1 => digest::<Sha1>(blob),
            Self::Sha256 => digest::<Sha256>(blob),
        });
        Checksum { algorithm: self, digest, parts: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksum {
    pub algorithm: Algorithm,
    pub digest: Vec<u8>,
    /// Set for a composite checksum, which is a digest of this many parts' digests.
    pub parts: Option<usize>,
}

impl Checksum {
    /// The value as S3 shows it.
    pub fn text(&self) -> String {
        let digest = BASE64_STANDARD.encode(&self.digest);
        match self.parts {
            Some(parts) => format!("{digest}-{parts}"),
            None => digest,
        }
    }

    pub(super) fn kind(&self) -> &'static str {
        if self.parts.is_some() { "COMPOSITE" } else { "FULL_OBJECT" }
    }

    /// The value for the reply field that belongs to `algorithm`.
    pub(super) fn text_if(&self, algorithm: Algorithm) -> Option<String> {
        (self.algorithm == algorithm).then(|| self.text())
    }
}

/// The checksum that a request's headers state.
pub(super) fn stated(headers: &HeaderMap) -> S3Result<Option<(Algorithm, String)>> {
    let mut found = Algorithm::ALL.into_iter().filter_map(|algorithm| {
        headers.get(algorithm.header()).map(|value| (algorithm, String::from_utf8_lossy(value.as_bytes()).into_owned()))
    });
    match (found.next(), found.next()) {
        (first, None) => Ok(first),
        _ => Err(s3_error!(InvalidRequest, "Expecting a single x-amz-checksum- header")),
    }
}

/// Checks a body against every digest that came with it, and returns the checksum if there was one.
pub(super) fn verify(headers: &HeaderMap, body: &Blob, md5: &[u8]) -> S3Result<Option<Checksum>> {
    if headers.get("content-md5").is_some_and(|stated| *stated != BASE64_STANDARD.encode(md5)) {
        return Err(s3_error!(BadDigest, "The Content-MD5 does not match the body"));
    }
    let Some((algorithm, value)) = stated(headers)? else {
        if headers.contains_key("x-amz-sdk-checksum-algorithm") {
            return Err(s3_error!(InvalidRequest, "A checksum algorithm is named, but no checksum was sent"));
        }
        return Ok(None);
    };
    let actual = algorithm.of(body);
    if actual.text() != value {
        return Err(s3_error!(BadDigest, "The {} does not match the body", algorithm.name()));
    }
    Ok(Some(actual))
}

pub(super) fn md5(blob: &Blob) -> Vec<u8> {
    digest::<Md5>(blob)
}

/// The MD5, or under KMS a value that looks like one and says nothing about the bytes.
pub(super) fn etag(md5: &[u8], opaque: bool) -> String {
    if opaque { format!("{:032x}", fastrand::u128(..)) } else { hex::encode(md5) }
}

fn digest<H: Hasher>(blob: &Blob) -> Vec<u8> {
    let mut hasher = H::new();
    for chunk in blob.chunks() {
        hasher.update(chunk);
    }
    hasher.finalize().as_ref().to_vec()
}
