//! Writes a zip whose bytes depend on the files' names and contents alone, with their digests in its directory.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};

use bucket_deployer::{Recorded, Recorder};
use flate2::write::DeflateEncoder;
use zip::write::FullFileOptions;
use zip::{CompressionMethod, DateTime, System, ZipWriter};

use crate::failure::{Failure, Result};
use crate::folder::Member;

/// Deflate's output can depend on how its input is cut, so every piece but a file's last has this size.
const PIECE: usize = 64 * 1024;

/// Leaves room below 4 GiB for data that deflate makes larger.
const ZIP64_FROM: u64 = 0xF000_0000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    /// A zip that never leaves the machine gains nothing from compression.
    None,
    WhereItHelps,
}

/// `target` names `out` in messages.
pub fn pack(members: &[Member], compression: Compression, out: &File, target: &str) -> Result<()> {
    let unwritable = |cause: &dyn Display| Failure::failed(format!("Cannot write {target}: {cause}"));
    let mut zip = ZipWriter::new(BufWriter::new(out));
    for member in members {
        let mut input = Input::open(member)?;
        // The writer takes an entry's extra field before its data, so each file is read twice.
        let mut recorder = Recorder::new(input.size);
        let mut deflate = None;
        let crc32 = input.read(|piece| {
            deflate.get_or_insert_with(|| compression == Compression::WhereItHelps && may_shrink(piece));
            recorder.update(piece);
            Ok(())
        })?;
        let mut options = FullFileOptions::default()
            .compression_method(if deflate == Some(true) {
                CompressionMethod::Deflated
            } else {
                CompressionMethod::Stored
            })
            .last_modified_time(DateTime::default())
            .system(System::Unix)
            .unix_permissions(0o644)
            .large_file(input.size >= ZIP64_FROM);
        // Info-ZIP's unzip decodes a UTF-8 name only in a header that has an extra field, and outside a UTF-8 locale
        // it then reports that an entry's two names differ.
        let directory_only = member.name.is_ascii();
        options
            .add_extra_field(Recorded::FIELD_ID, recorder.finish().field(crc32), directory_only)
            .and_then(|()| zip.start_file(&member.name, options))
            .map_err(|error| unwritable(&error))?;
        if input.read(|piece| zip.write_all(piece).map_err(|error| unwritable(&error)))? != crc32 {
            return Err(input.changed());
        }
    }
    zip.finish().map_err(|error| unwritable(&error))?.flush().map_err(|error| unwritable(&error))
}

/// Judges a file by its first piece, so that images and videos are not deflated for nothing.
fn may_shrink(first: &[u8]) -> bool {
    if first.len() < PIECE {
        return true;
    }
    let mut trial = DeflateEncoder::new(Vec::new(), flate2::Compression::new(2));
    trial.write_all(first).and_then(|()| trial.finish()).is_ok_and(|packed| packed.len() < PIECE / 100 * 98)
}

struct Input<'a> {
    member: &'a Member,
    file: File,
    size: u64,
}

impl<'a> Input<'a> {
    fn open(member: &'a Member) -> Result<Self> {
        let opened = File::open(&member.path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (size, file) = opened.map_err(|error| Failure::unreadable(&member.path, error))?;
        Ok(Self { member, file, size })
    }

    /// Passes the whole file to `take`, and returns its CRC-32.
    fn read(&mut self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<u32> {
        let unreadable = |error| Failure::unreadable(&self.member.path, error);
        self.file.rewind().map_err(unreadable)?;
        let (mut piece, mut crc32, mut seen) = (Vec::with_capacity(PIECE), crc32fast::Hasher::new(), 0);
        while seen <= self.size && (&self.file).take(PIECE as u64).read_to_end(&mut piece).map_err(unreadable)? > 0 {
            seen += piece.len() as u64;
            crc32.update(&piece);
            take(&piece)?;
            piece.clear();
        }
        if seen == self.size { Ok(crc32.finalize()) } else { Err(self.changed()) }
    }

    fn changed(&self) -> Failure {
        Failure::unreadable(&self.member.path, "it changed while it was being read. Let the build finish first")
    }
}
