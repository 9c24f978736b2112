//! The traits of release 0.1, implemented as a user of that release would.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bucket_deployer::cloud::*;
use bucket_deployer::context::{Notice, Observer};
use bucket_deployer::headers::Headers;
use bucket_deployer::standalone::Caller;
use bytes::Bytes;

use crate::checks::value;

struct Theirs;

impl Observer for Theirs {
    fn notice(&self, _: Notice<'_>) {
        value()
    }
}

#[async_trait]
impl Caller for Theirs {
    async fn account(&self) -> Option<&str> {
        value()
    }
}

#[async_trait]
impl Cloud for Theirs {
    fn bucket(&self, _: &BucketAccess) -> Arc<dyn Bucket> {
        value()
    }

    async fn open_object(&self, _: &ObjectName, _: u64) -> CallResult<Opened> {
        value()
    }

    async fn open_layer(&self, _: &str, _: u64) -> CallResult<Opened> {
        value()
    }

    async fn stack(&self, _: &str) -> CallResult<Option<Stack>> {
        value()
    }

    async fn stack_resources(&self, _: &str) -> CallResult<Vec<StackResource>> {
        value()
    }

    async fn invalidate(&self, _: &str, _: &[String], _: &str) -> CallResult<Invalidation> {
        value()
    }

    async fn invalidation(&self, _: &str, _: &str) -> CallResult<Invalidation> {
        value()
    }
}

#[async_trait]
impl Source for Theirs {
    fn name(&self) -> &str {
        value()
    }

    fn size(&self) -> u64 {
        value()
    }

    fn etag(&self) -> &str {
        value()
    }

    fn object(&self) -> Option<&ObjectName> {
        value()
    }

    async fn read(&self, _: Range<u64>) -> CallResult<Bytes> {
        value()
    }
}

#[async_trait]
impl Bucket for Theirs {
    async fn list(&self, _: &str, _: Option<&str>) -> CallResult<Page> {
        value()
    }

    async fn head(&self, _: &str) -> CallResult<Option<Head>> {
        value()
    }

    async fn object_tags(&self, _: &str) -> CallResult<Tags> {
        value()
    }

    async fn put(&self, _: &str, _: Bytes, _: Checksum, _: &Headers) -> CallResult<Written> {
        value()
    }

    async fn copy(&self, _: &str, _: &dyn Source, _: Algorithm, _: &Headers) -> CallResult<Written> {
        value()
    }

    async fn start_upload(&self, _: &str, _: Algorithm, _: &Headers) -> CallResult<Started> {
        value()
    }

    async fn put_part(&self, _: &Upload, _: u32, _: Bytes, _: Checksum) -> CallResult<Part> {
        value()
    }

    async fn copy_part(&self, _: &Upload, _: u32, _: &dyn Source, _: Range<u64>) -> CallResult<Part> {
        value()
    }

    async fn parts(&self, _: &Upload) -> CallResult<Vec<Part>> {
        value()
    }

    async fn complete_upload(&self, _: &Upload, _: &[Part], _: Option<u32>) -> CallResult<()> {
        value()
    }

    async fn abort_upload(&self, _: &str, _: &str) -> CallResult<()> {
        value()
    }

    async fn open_uploads(&self, _: &str, _: u64) -> CallResult<Vec<String>> {
        value()
    }

    async fn delete(&self, _: &[String]) -> CallResult<Vec<(String, CallError)>> {
        value()
    }

    async fn tags(&self) -> CallResult<Tags> {
        value()
    }

    async fn replace_tags(&self, _: &Tags) -> CallResult<()> {
        value()
    }

    async fn change_tag(&self, _: &str, _: &str, _: Option<&str>) -> CallResult<()> {
        value()
    }
}
