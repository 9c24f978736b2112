//! Part tables, by which each part of a large packaged file can be read, checked and sent on its own.
//!
//! The extra field `0x4443` of the entry's central header holds the version 1, and how far before the directory the
//! table begins. The table has one row for each part. All numbers are little-endian.

use std::ops::Range;

use md5::{Digest, Md5};
use sha2::Sha256;

use super::recorded::extra_field;
use super::{Extent, Packing, Recorded};
use crate::cloud::{PART, part_size};

const VERSION: u8 = 1;

/// One row of a part table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartRecord {
    /// Where the part ends within the entry's compressed data.
    pub end: u64,
    pub crc32: u32,
    pub digests: Recorded,
}

impl PartRecord {
    pub const FIELD_ID: u16 = 0x4443;
    const LEN: usize = 60;

    pub fn new(end: u64, crc32: u32, digests: Recorded) -> Self {
        Self { end, crc32, digests }
    }

    /// The data of the extra field, for a table that begins `distance` bytes before the directory.
    pub fn field(distance: u64) -> Vec<u8> {
        [&[VERSION][..], &distance.to_le_bytes()].concat()
    }

    pub fn row(&self) -> Vec<u8> {
        [&self.end.to_le_bytes()[..], &self.crc32.to_le_bytes(), &self.digests.md5, &self.digests.sha256].concat()
    }

    /// The digests that S3 keeps for an object of these parts.
    pub fn digests_of(parts: &[Self]) -> Recorded {
        let md5 = parts.iter().fold(Md5::new(), |hasher, part| hasher.chain_update(part.digests.md5));
        let sha256 = parts.iter().fold(Sha256::new(), |hasher, part| hasher.chain_update(part.digests.sha256));
        Recorded { md5: md5.finalize().into(), sha256: sha256.finalize().into() }
    }

    fn parse(row: &[u8]) -> Option<Self> {
        let (&end, rest) = row.split_first_chunk()?;
        let (&crc32, rest) = rest.split_first_chunk()?;
        let (&md5, sha256) = rest.split_first_chunk()?;
        let digests = Recorded { md5, sha256: sha256.try_into().ok()? };
        Some(Self { end: u64::from_le_bytes(end), crc32: u32::from_le_bytes(crc32), digests })
    }
}

/// Where an entry's table begins, if its extra fields name one that fits between its data and the directory.
pub(super) fn table_start(extra: &[u8], extent: &Extent, directory_start: u64) -> Option<u64> {
    let distance = extra_field(extra, PartRecord::FIELD_ID)?.strip_prefix(&[VERSION])?.try_into().ok()?;
    let start = directory_start.checked_sub(u64::from_le_bytes(distance))?;
    let is_splittable = extent.size > PART && matches!(extent.packing, Packing::Stored | Packing::Deflated);
    (is_splittable && start > extent.offset && table_range(start, extent).end <= directory_start).then_some(start)
}

pub(crate) fn table_range(start: u64, extent: &Extent) -> Range<u64> {
    start..start + extent.size.div_ceil(part_size(extent.size, PART)) * PartRecord::LEN as u64
}

/// A tool that edits a zip may keep the field and move or drop the table. So one is believed only if its rows add up to
/// what the directory says of the entry.
pub(crate) fn parse_table(bytes: &[u8], extent: &Extent, recorded: Recorded) -> Option<Vec<PartRecord>> {
    let rows: Vec<_> = bytes.chunks(PartRecord::LEN).map(PartRecord::parse).collect::<Option<_>>()?;
    let (part, mut start, mut crc32) = (part_size(extent.size, PART), 0, crc32fast::Hasher::new());
    for (index, row) in rows.iter().enumerate() {
        let (size, packed) = (part.min(extent.size.checked_sub(index as u64 * part)?), row.end.checked_sub(start)?);
        // Deflate makes no data much larger, and the part has to fit in memory.
        let fits = if extent.packing == Packing::Stored { size..=size } else { 1..=size + size / 8 + 1_024 };
        fits.contains(&packed).then_some(())?;
        crc32.combine(&crc32fast::Hasher::new_with_initial_len(row.crc32, size));
        start = row.end;
    }
    let adds_up = start == extent.compressed && crc32.finalize() == extent.crc32;
    (adds_up && PartRecord::digests_of(&rows) == recorded).then_some(rows)
}
