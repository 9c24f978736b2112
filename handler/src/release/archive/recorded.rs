//! The digests that `bucket-deployer package` records in a zip's directory, so that an unchanged file is never read.
//!
//! The extra field has the id `0x4442` ("BD") and 53 bytes: the version 1, the entry's CRC-32 (little-endian), an MD5
//! and a SHA-256. For a file that is uploaded in parts, each digest is that of the parts' digests, as S3 keeps it.

use crate::cloud::{Layout, Md5Hasher, Sha256Hasher};

const VERSION: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recorded {
    pub md5: [u8; 16],
    pub sha256: [u8; 32],
}

impl Recorded {
    pub const FIELD_ID: u16 = 0x4442;
    pub const FIELD_LEN: usize = 53;

    /// The data of the extra field, for an entry with this CRC-32.
    pub fn field(&self, crc32: u32) -> Vec<u8> {
        [&[VERSION][..], &crc32.to_le_bytes(), &self.md5, &self.sha256].concat()
    }

    /// Finds the digests among an entry's extra fields. A tool that edits a zip may keep a field that it does not
    /// know, so one that was made for another CRC-32 is ignored.
    pub fn find(extra: &[u8], crc32: u32) -> Option<Self> {
        let digests =
            extra_field(extra, Self::FIELD_ID)?.strip_prefix(&[VERSION])?.strip_prefix(&crc32.to_le_bytes())?;
        let (&md5, sha256) = digests.split_first_chunk()?;
        Some(Self { md5, sha256: sha256.try_into().ok()? })
    }
}

/// The data of the first field with this id.
pub(super) fn extra_field(mut extra: &[u8], id: u16) -> Option<&[u8]> {
    loop {
        let (&[id_low, id_high, length_low, length_high], rest) = extra.split_first_chunk()?;
        let (data, rest) = rest.split_at_checked(u16::from_le_bytes([length_low, length_high]).into())?;
        if u16::from_le_bytes([id_low, id_high]) == id {
            return Some(data);
        }
        extra = rest;
    }
}

/// Computes the digests of a file whose size is known.
pub struct Recorder(Md5Hasher, Sha256Hasher);

impl Recorder {
    pub fn new(size: u64) -> Self {
        let layout = Layout::of_upload(size);
        Self(Md5Hasher::new(layout), Sha256Hasher::new(layout))
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
        self.1.update(bytes);
    }

    pub fn finish(self) -> Recorded {
        Recorded { md5: self.0.finish().into(), sha256: self.1.finish().into() }
    }
}
