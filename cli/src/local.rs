//! A local file as a source of the engine.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use async_trait::async_trait;
use bucket_deployer::cloud::{CallError, CallResult, Fault, Source};
use bucket_deployer::lock;
use bytes::Bytes;

use crate::failure::{Failure, Result};

/// A file's size and the time of its last change.
type Stamp = (u64, Option<SystemTime>);

pub struct LocalFile {
    name: String,
    file: Arc<Mutex<File>>,
    stamp: Stamp,
    etag: String,
}

impl LocalFile {
    pub fn source(name: String, file: File) -> Result<Arc<dyn Source>> {
        let stamp = stamp(&file).map_err(|error| Failure::unreadable(name.as_ref(), error))?;
        Ok(Arc::new(Self { name, file: Arc::new(Mutex::new(file)), stamp, etag: format!("{stamp:?}") }))
    }
}

/// A file that has no name, and so goes with the process however that ends.
pub fn scratch_file() -> Result<File> {
    tempfile::tempfile().map_err(|error| Failure::failed(format!("Cannot create {}: {error}", scratch_name())))
}

pub fn scratch_name() -> String {
    format!("a temporary zip in {} (TMPDIR moves it)", std::env::temp_dir().display())
}

fn stamp(file: &File) -> io::Result<Stamp> {
    file.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()))
}

#[async_trait]
impl Source for LocalFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> u64 {
        self.stamp.0
    }

    fn etag(&self) -> &str {
        &self.etag
    }

    async fn read(&self, range: Range<u64>) -> CallResult<Bytes> {
        let file = self.file.clone();
        let read = move || {
            let (mut file, mut bytes) = (lock(&file), vec![0; (range.end - range.start) as usize]);
            let read = file.seek(SeekFrom::Start(range.start)).and_then(|_| file.read_exact(&mut bytes));
            Ok((stamp(&file)?, read.map(|()| bytes)))
        };
        let fail = |fault, code, cause: String| CallError::new(("Read", ""), &self.name, fault, code, cause);
        match tokio::task::spawn_blocking(read).await.unwrap_or_else(|error| Err(io::Error::other(error))) {
            Ok((stamp, _)) if stamp != self.stamp => Err(fail(Fault::Changed, "FileChanged", String::new())),
            Ok((_, Ok(bytes))) => Ok(bytes.into()),
            Ok((_, Err(error))) | Err(error) => Err(fail(Fault::Refused, "IoError", error.to_string())),
        }
    }
}
