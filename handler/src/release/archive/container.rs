//! Tells a zip with a stub in front from a zip that is only a member of some other file.
//!
//! A zip is found from the end of its file, so such a member looks like the whole. Deploying it would prune the site.

use std::io::{Read, Seek, SeekFrom};

use zip::read::{ArchiveOffset, Config};
use zip::result::ZipResult;
use zip::unstable::read::ZipIterable;

use super::window::Window;

/// Where a format's signature lies, the signature, and what to call the file.
const FORMATS: [(usize, &[u8], &str); 14] = [
    (257, b"ustar", "a tar file"),
    (0, b"PK\x03\x04", "a zip that is cut short, or several zips in a row,"),
    (0, b"!<arch>\n", "an ar file"),
    (0, b"07070", "a cpio file"),
    (0, b"\xc7\x71", "a cpio file"),
    (0, b"\x1f\x8b\x08", "a gzip file"),
    (0, b"\xfd7zXZ\0", "an xz file"),
    (0, b"\x28\xb5\x2f\xfd", "a Zstandard file"),
    (0, b"\x04\x22\x4d\x18", "an LZ4 file"),
    (0, b"7z\xbc\xaf\x27\x1c", "a 7z file"),
    (0, b"Rar!\x1a\x07", "a RAR file"),
    (0, b"MSCF\0\0\0\0", "a cabinet file"),
    (0, b"xar!", "a xar file"),
    (0, b"\xed\xab\xee\xdb", "an RPM file"),
];
const HEAD_BYTES: u64 = 512;

const END_SIGNATURE: &[u8] = b"PK\x05\x06";
/// The end record without its comment, whose length is the last field.
const END_RECORD: usize = 22;
/// More than the end records with the longest comment take.
const MAX_END_BYTES: u64 = 128 * 1024;

/// Where the parts of a zip lie in its file.
pub struct Placement {
    /// The first local header begins here, or the directory if there is none.
    pub start: u64,
    pub directory: std::ops::Range<u64>,
}

/// What the file is, if the zip is only a part of it. A zip that begins its file costs no read.
pub fn container_of(window: &mut Window, zip: &Placement) -> ZipResult<Option<&'static str>> {
    if zip.start == 0 || offsets_count_the_stub(window, zip) {
        return Ok(None);
    }
    let head = read_at(window, 0, zip.start.min(HEAD_BYTES))?;
    let known = FORMATS.iter().find(|(at, signature, _)| head.get(*at..).is_some_and(|it| it.starts_with(signature)));
    if let Some((_, _, format)) = known {
        return Ok(Some(format));
    }
    // A stub lies only in front, while a container goes on after its member. So does a signed Windows program.
    let goes_on =
        !head.starts_with(b"MZ") && !ends_with_its_record(&read_at(window, zip.directory.end, MAX_END_BYTES)?);
    Ok(goes_on.then_some("a file of another format"))
}

/// Offsets that count from the start of the file were written for this very file, as by `zip -A`.
fn offsets_count_the_stub(window: &mut Window, zip: &Placement) -> bool {
    let directory_start = |window| -> ZipResult<u64> {
        let mut archive =
            ZipIterable::<&mut Window>::try_new(window, Config { archive_offset: ArchiveOffset::Known(0) })?;
        Ok(archive.files()?.reader_mut().stream_position()?)
    };
    // An empty directory is found wherever it is said to be, which proves nothing.
    !zip.directory.is_empty() && directory_start(window).is_ok_and(|start| start == zip.directory.start)
}

/// Whether the bytes after a directory stop where the comment of its end record does.
fn ends_with_its_record(rest: &[u8]) -> bool {
    rest.windows(END_RECORD).enumerate().any(|(at, record)| match record {
        [.., low, high] if record.starts_with(END_SIGNATURE) => {
            at + END_RECORD + usize::from(u16::from_le_bytes([*low, *high])) == rest.len()
        }
        _ => false,
    })
}

fn read_at(window: &mut Window, start: u64, at_most: u64) -> ZipResult<Vec<u8>> {
    window.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    window.take(at_most).read_to_end(&mut bytes)?;
    Ok(bytes)
}
