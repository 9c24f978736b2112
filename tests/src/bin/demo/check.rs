//! What the bucket must hold, taken from the archives and not from the handler.

use std::collections::BTreeMap;
use std::io::Cursor;

use anyhow::{Result, bail, ensure};
use testbed::Bucket;
use zip::ZipArchive;

/// The size and CRC-32 of each key.
#[derive(Clone, Default)]
pub struct Expected(BTreeMap<String, (u64, u32)>);

impl Expected {
    pub fn add_file(&mut self, key: &str, content: &[u8]) {
        self.0.insert(key.to_owned(), summary(content));
    }

    pub fn add_archive(&mut self, prefix: &str, archive: &[u8]) -> Result<()> {
        let mut zip = ZipArchive::new(Cursor::new(archive))?;
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index)?;
            let name = entry.name()?;
            let segments: Vec<&str> = name.split(['/', '\\']).filter(|part| !["", "."].contains(part)).collect();
            if !segments.is_empty() && !name.ends_with(['/', '\\']) {
                self.0.insert(format!("{prefix}{}", segments.join("/")), (entry.size(), entry.crc32()));
            }
        }
        Ok(())
    }

    /// Fails unless the bucket holds these files and no others.
    pub fn check(&self, bucket: &Bucket) -> Result<()> {
        for (key, expected) in &self.0 {
            let Some(object) = bucket.get(key) else { bail!("{key:?} is lost") };
            ensure!(summary(&object.body.to_bytes()) == *expected, "{key:?} has the wrong content");
        }
        if let Some(key) = bucket.keys().iter().find(|key| !self.0.contains_key(*key)) {
            bail!("{key:?} should be gone");
        }
        println!("   checked {:>6}  intact, and there is no other file", self.0.len());
        Ok(())
    }
}

fn summary(content: &[u8]) -> (u64, u32) {
    (content.len() as u64, crc32fast::hash(content))
}
