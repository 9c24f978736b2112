//! The site that the demo deploys.

use std::fs::File;
use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result};
use bytes::Bytes;
use testbed::zip_of;
use walkdir::WalkDir;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

pub fn sample() -> Bytes {
    zip_of(&[
        ("index.html", "<!doctype html><link rel=stylesheet href=assets/site.css><h1>Hello</h1>"),
        ("about/index.html", "<!doctype html><script src=../assets/app.js></script><h1>About</h1>"),
        ("assets/app.js", "console.log('hello')"),
        ("assets/site.css", "h1 { color: teal }"),
        ("robots.txt", "User-agent: *"),
    ])
}

/// A file as it is, or a zip of a folder.
pub fn load(path: &Path) -> Result<Bytes> {
    if !path.is_dir() {
        return Ok(std::fs::read(path)?.into());
    }
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        if !entry.file_type().is_file() {
            continue;
        }
        let name = entry.path().strip_prefix(path)?;
        let name = name.to_str().with_context(|| format!("the name {name:?} is not UTF-8, as S3 keys must be"))?;
        let mut file = File::open(entry.path()).with_context(|| format!("cannot open {name}"))?;
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .compression_level(Some(1))
            .large_file(file.metadata()?.len() > u64::from(u32::MAX / 2));
        zip.start_file(name, options)?;
        std::io::copy(&mut file, &mut zip)?;
    }
    Ok(zip.finish()?.into_inner().into())
}

/// The front page if there is one, and otherwise the first file.
pub fn key_to_edit(keys: &[String], prefix: &str) -> Option<String> {
    let front_page = keys.iter().find(|key| key.strip_prefix(prefix) == Some("index.html"));
    front_page.or_else(|| keys.iter().find(|key| key.starts_with(prefix))).cloned()
}
