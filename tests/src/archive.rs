//! Ordinary zips and file contents for tests.

use std::io::{Cursor, Write};

use bytes::Bytes;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// A deflated zip of these names and contents. The same input gives the same bytes.
pub fn zip_of(files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Bytes {
    zip_with(
        SimpleFileOptions::default().compression_method(CompressionMethod::Deflated).compression_level(Some(1)),
        files,
    )
}

pub fn zip_with(options: SimpleFileOptions, files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Bytes {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        zip.start_file(name.as_ref(), options.last_modified_time(zip::DateTime::default())).expect("a new name");
        zip.write_all(content.as_ref()).expect("writing to memory");
    }
    zip.finish().expect("writing to memory").into_inner().into()
}

/// Bytes that do not compress. The same seed gives the same bytes.
pub fn noise(len: usize, seed: u64) -> Vec<u8> {
    // One random block, longer than deflate's window, and a stamp on each copy: quick in an unoptimised build.
    let mut random = fastrand::Rng::with_seed(seed);
    let mut block = vec![0; len.min(256 * 1024 + 1)];
    random.fill(&mut block);
    let mut bytes = Vec::with_capacity(len);
    while bytes.len() < len {
        bytes.extend_from_slice(&block[..block.len().min(len - bytes.len())]);
        let stamp = block.len().min(16);
        random.fill(&mut block[..stamp]);
    }
    bytes
}
