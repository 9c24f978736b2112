//! Writes the records of a zip. The `zip` crate cannot flush between an entry's parts, nor put tables before its directory.

use std::io::{self, Seek, SeekFrom, Write};

use bucket_deployer::{PartRecord, Recorded};

/// A field that holds this value has its real one in a zip64 record.
const IN_ZIP64: u64 = u32::MAX as u64;

/// Leaves room below 4 GiB for data that deflate makes larger.
const ZIP64_FROM: u64 = 0xF000_0000;

const ZIP64_FIELD: u16 = 1;
const UTF8_NAME: u16 = 1 << 11;
/// This is 1 January 1980, the earliest date that a zip can hold.
const DATE: u16 = 0x21;
const UNIX: u16 = 3 << 8;
const REGULAR_FILE: u32 = 0o100_644 << 16;

/// What is known of an entry once its data is written.
pub struct Content {
    pub crc32: u32,
    pub digests: Recorded,
    /// This is empty for a file of one part.
    pub parts: Vec<PartRecord>,
}

struct Entry {
    name: String,
    is_deflated: bool,
    offset: u64,
    size: u64,
    compressed: u64,
    content: Content,
}

pub struct ZipWriter<W> {
    out: W,
    entries: Vec<Entry>,
}

/// Appends the little-endian bytes of each number.
macro_rules! put {
    ($bytes:ident, $($number:expr),+) => { $($bytes.extend($number.to_le_bytes());)+ };
}

impl<W: Write + Seek> ZipWriter<W> {
    pub fn new(out: W) -> Self {
        Self { out, entries: Vec::new() }
    }

    /// Adds an entry whose data `write` writes. Its local header is filled in afterwards.
    pub fn add<E: From<io::Error>>(
        &mut self,
        (name, size, is_deflated): (&str, u64, bool),
        write: impl FnOnce(&mut W) -> Result<Content, E>,
    ) -> Result<(), E> {
        let content = Content { crc32: 0, digests: Recorded { md5: [0; 16], sha256: [0; 32] }, parts: Vec::new() };
        let offset = self.out.stream_position()?;
        let mut entry = Entry { name: name.to_owned(), is_deflated, offset, size, compressed: 0, content };
        self.out.write_all(&entry.local_header())?;
        let start = self.out.stream_position()?;
        entry.content = write(&mut self.out)?;
        let end = self.out.stream_position()?;
        entry.compressed = end - start;
        self.out.seek(SeekFrom::Start(offset))?;
        self.out.write_all(&entry.local_header())?;
        self.out.seek(SeekFrom::Start(end))?;
        self.entries.push(entry);
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        let mut tables = Vec::new();
        for entry in &self.entries {
            tables.push(if entry.content.parts.is_empty() { None } else { Some(self.out.stream_position()?) });
            entry.content.parts.iter().try_for_each(|part| self.out.write_all(&part.row()))?;
        }
        let start = self.out.stream_position()?;
        for (entry, table) in self.entries.iter().zip(tables) {
            self.out.write_all(&entry.central_header(table.map(|table| start - table)))?;
        }
        let (end, count) = (self.out.stream_position()?, self.entries.len() as u64);
        let mut bytes = Vec::new();
        if end >= IN_ZIP64 || count >= u64::from(u16::MAX) {
            put!(bytes, 0x0606_4b50_u32, 44_u64, UNIX | 45, 45_u16, 0_u64, count, count, end - start, start);
            put!(bytes, 0x0706_4b50_u32, 0_u32, end, 1_u32);
        }
        let count = count.min(u64::from(u16::MAX)) as u16;
        put!(bytes, 0x0605_4b50_u32, 0_u32, count, count, narrow(end - start), narrow(start), 0_u16);
        self.out.write_all(&bytes)?;
        self.out.flush()
    }
}

impl Entry {
    fn local_header(&self) -> Vec<u8> {
        let mut extra = Vec::new();
        let is_wide = self.size >= ZIP64_FROM;
        if is_wide {
            put!(extra, ZIP64_FIELD, 16_u16, self.size, self.compressed);
        }
        // Info-ZIP's unzip decodes a UTF-8 name only in a header that has an extra field, and outside a UTF-8 locale it
        // then reports that an entry's two names differ.
        if !self.name.is_ascii() {
            extra.extend(self.digest_field());
        }
        [&0x0403_4b50_u32.to_le_bytes(), &self.shared_fields(is_wide, &extra)[..], self.name.as_bytes(), &extra]
            .concat()
    }

    /// `table` says how far before the directory the entry's part table begins.
    fn central_header(&self, table: Option<u64>) -> Vec<u8> {
        let (mut bytes, mut extra) = (Vec::new(), Vec::new());
        let is_wide = self.size >= ZIP64_FROM || self.offset >= IN_ZIP64;
        if is_wide {
            put!(extra, ZIP64_FIELD, 24_u16, self.size, self.compressed, self.offset);
        }
        extra.extend(self.digest_field());
        extra.extend(table.into_iter().flat_map(|distance| field(PartRecord::FIELD_ID, PartRecord::field(distance))));
        put!(bytes, 0x0201_4b50_u32, UNIX | 45);
        bytes.extend(self.shared_fields(is_wide, &extra));
        put!(bytes, 0_u16, 0_u16, 0_u16, REGULAR_FILE, narrow(if is_wide { IN_ZIP64 } else { self.offset }));
        [&bytes, self.name.as_bytes(), &extra].concat()
    }

    /// The fields from the version that is needed up to the length of `extra`, which both headers have.
    fn shared_fields(&self, is_wide: bool, extra: &[u8]) -> Vec<u8> {
        let (mut bytes, version) = (Vec::new(), if is_wide { 45_u16 } else { 20 });
        let (flags, method) =
            (if self.name.is_ascii() { 0 } else { UTF8_NAME }, if self.is_deflated { 8_u16 } else { 0 });
        let [compressed, size] = [self.compressed, self.size].map(|it| narrow(if is_wide { IN_ZIP64 } else { it }));
        put!(bytes, version, flags, method, 0_u16, DATE, self.content.crc32, compressed, size);
        put!(bytes, self.name.len() as u16, extra.len() as u16);
        bytes
    }

    fn digest_field(&self) -> Vec<u8> {
        field(Recorded::FIELD_ID, self.content.digests.field(self.content.crc32))
    }
}

fn field(id: u16, data: Vec<u8>) -> Vec<u8> {
    [&id.to_le_bytes(), &(data.len() as u16).to_le_bytes(), &data[..]].concat()
}

fn narrow(number: u64) -> u32 {
    number.min(IN_ZIP64) as u32
}
