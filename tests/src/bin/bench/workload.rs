//! The sites that are deployed. All are generated from fixed seeds.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use bytes::Bytes;
use testbed::{Bucket, paths, zip_with};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

pub const MIB: usize = 1 << 20;

#[derive(Clone)]
pub struct Site {
    pub name: String,
    pub files: Vec<(String, Bytes)>,
}

/// Words that deflate to about 40%.
fn text(length: usize) -> Bytes {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<String> =
        (0..2_000).map(|_| (0..random.usize(2..10)).map(|_| random.lowercase()).collect()).collect();
    let mut text = String::with_capacity(length + 16);
    while text.len() < length {
        let common = random.usize(1..=words.len());
        text.push_str(&words[random.usize(..common)]);
        text.push(if random.u8(..12) == 0 { '\n' } else { ' ' });
    }
    Bytes::from(text).slice(..length)
}

fn noise(length: usize, seed: u64) -> Bytes {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes.into()
}

impl Site {
    /// Text files of `sizes` bytes, a fifth of them pages.
    pub fn of_texts(count: usize, sizes: std::ops::RangeInclusive<usize>) -> Self {
        let (corpus, mut random) = (text(4 * MIB), fastrand::Rng::with_seed(2));
        let file = |at: usize| {
            let (size, kind) = (random.usize(sizes.clone()), ["html", "js", "css", "json", "txt"][at % 5]);
            let start = random.usize(..corpus.len() - size);
            (format!("section-{:04}/document-{at:07}.{kind}", at / 100), corpus.slice(start..start + size))
        };
        Self { name: format!("texts-{count}"), files: (0..count).map(file).collect() }
    }

    pub fn small() -> Self {
        Self::of_texts(2_500, 500..=6_000)
    }

    /// 161 files and 133 MB, half of them incompressible.
    pub fn mixed() -> Self {
        let corpus = text(8 * MIB);
        let file = |at: usize| {
            // Sizes rise evenly from 62 KB to 1.6 MB, and are shuffled.
            let size = 62_000 + at * 37 % 160 * 9_675;
            match at % 2 {
                0 => (format!("assets/chunk-{at:03}.js"), corpus.slice(at * 40_000..at * 40_000 + size)),
                _ => (format!("media/photo-{at:03}.jpg"), noise(size, at as u64)),
            }
        };
        let page = ("index.html".to_owned(), corpus.slice(..4_000));
        Self { name: "mixed".to_owned(), files: (0..160).map(file).chain([page]).collect() }
    }

    /// One file of 512 MiB, in which text and noise alternate.
    pub fn large() -> Self {
        let corpus = text(4 * MIB);
        let blocks: Vec<Bytes> = (0..64).flat_map(|at| [corpus.clone(), noise(4 * MIB, at)]).collect();
        Self { name: "large".to_owned(), files: vec![("disk.img".to_owned(), blocks.concat().into())] }
    }

    /// One file of 512 MiB that does not compress.
    pub fn film() -> Self {
        Self { name: "film".to_owned(), files: vec![("film.mp4".to_owned(), noise(512 * MIB, 4))] }
    }

    /// The same site with one byte changed in the middle of its middle file.
    pub fn edited(&self) -> Self {
        let mut files = self.files.clone();
        let content = &mut files[self.files.len() / 2].1;
        let mut bytes = content.to_vec();
        bytes[content.len() / 2] ^= 1;
        *content = bytes.into();
        Self { name: format!("{}-edited", self.name), files }
    }

    /// Deflated at the default level, as the CDK zips an asset.
    pub fn zip(&self) -> Result<Bytes> {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Deflated);
        cached(&format!("{}.zip", self.name), |path| Ok(std::fs::write(path, zip_with(options, &self.files))?))
    }

    pub fn stored(&self) -> Bytes {
        zip_with(SimpleFileOptions::default().compression_method(CompressionMethod::Stored), &self.files)
    }

    /// Zipped by `bucket-deployer package`.
    pub fn packaged(&self) -> Result<Bytes> {
        cached(&format!("{}-packaged.zip", self.name), |path| {
            let mut package = Command::new(paths::cli_binary());
            let output = package.arg("package").arg(self.folder()?).arg("--output").arg(path).output()?;
            ensure!(output.status.success(), "packaging failed: {}", String::from_utf8_lossy(&output.stderr));
            Ok(())
        })
    }

    /// The files, unzipped.
    pub fn folder(&self) -> Result<PathBuf> {
        made(&self.name, |folder| {
            for (name, content) in &self.files {
                let path = folder.join(name);
                std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
                std::fs::write(path, content)?;
            }
            Ok(())
        })
    }

    pub fn check(&self, bucket: &Bucket) -> Result<()> {
        ensure!(
            bucket.count() == self.files.len(),
            "the bucket holds {} keys, not {}",
            bucket.count(),
            self.files.len()
        );
        for (name, content) in &self.files {
            ensure!(bucket.object(name).body.to_bytes() == content, "{name} differs");
        }
        Ok(())
    }
}

/// A zip of one file, `huge.bin`, that is too large to hold: `mebibytes` times the same block. Also its CRC-32.
pub fn huge(mebibytes: usize) -> Result<(Bytes, u32)> {
    let zip = cached(&format!("huge-{mebibytes}.zip"), |path| {
        let block = [&text(16_384).repeat(63)[..], &noise(16_384, 3)].concat();
        let mut zip = ZipWriter::new(std::fs::File::create(path)?);
        zip.start_file("huge.bin", SimpleFileOptions::default().compression_level(Some(2)).large_file(true))?;
        (0..mebibytes).try_for_each(|_| zip.write_all(&block))?;
        Ok(zip.finish().map(drop)?)
    })?;
    let crc32 = zip::ZipArchive::new(Cursor::new(&zip))?.by_index(0)?.crc32();
    Ok((zip, crc32))
}

/// Where inputs are kept between runs, and the results are written.
pub fn scratch() -> PathBuf {
    paths::profile_dir().with_file_name("bench")
}

fn cached(name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<Bytes> {
    Ok(std::fs::read(made(name, make)?)?.into())
}

fn made(name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let (path, unfinished) = (scratch().join(name), scratch().join(format!("unfinished-{name}")));
    if !path.exists() {
        std::fs::create_dir_all(scratch())?;
        make(&unfinished)?;
        std::fs::rename(unfinished, &path)?;
    }
    Ok(path)
}
