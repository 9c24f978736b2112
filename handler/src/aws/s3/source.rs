//! An object as a source, pinned to the ETag that it had when it was opened.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_s3::Client;
use aws_sdk_s3::operation::get_object::builders::GetObjectFluentBuilder;
use aws_sdk_s3::primitives::ByteStream;
use bytes::Bytes;

use super::{Place, Role};
use crate::aws::call::Call;
use crate::aws::failure::Failure;
use crate::aws::{Aws, progress};
use crate::cloud::{CallResult, Fault, ObjectName, Opened, Source};

struct Object {
    place: Place,
    object: ObjectName,
    name: String,
    pin: Pin,
}

/// What the first reply has told of the object.
#[derive(Default)]
struct Pin {
    etag: String,
    size: u64,
    modified: Option<i64>,
}

pub async fn open(aws: &Aws, object: &ObjectName, tail: u64) -> CallResult<Opened> {
    let place = Place { aws: aws.clone(), bucket: object.bucket.clone(), role: Role::Source };
    let unpinned = Object { place, object: object.clone(), name: object.to_string(), pin: Pin::default() };
    let (pin, tail) = match tail {
        0 => (unpinned.head().await?, Bytes::new()),
        _ => match unpinned.tail(tail).await {
            // An empty object has no last bytes.
            Err(error) if error.code() == "InvalidRange" => Default::default(),
            result => result?,
        },
    };
    Ok(Opened { source: Arc::new(Object { pin, ..unpinned }), tail })
}

impl Object {
    fn call(&self, operation: &'static str) -> Call {
        let permission = if self.object.version.is_some() { "s3:GetObjectVersion" } else { "s3:GetObject" };
        // A policy may name each source, and an Update then brings a new right with the new source.
        self.place.call((operation, permission), &self.object.key).on(&*self.name)
    }

    fn get(&self, client: &Client, range: String) -> GetObjectFluentBuilder {
        let ObjectName { bucket, key, version } = &self.object;
        client.get_object().bucket(bucket).key(key).set_version_id(version.clone()).range(range)
    }

    async fn head(&self) -> CallResult<Pin> {
        let ObjectName { bucket, key, version } = &self.object;
        let attempt = |client: Client| async move {
            let reply = client.head_object().bucket(bucket).key(key).set_version_id(version.clone()).send().await?;
            let (size, modified) =
                (reply.content_length.unwrap_or_default().unsigned_abs(), reply.last_modified.map(|time| time.secs()));
            Ok(Pin { etag: reply.e_tag.unwrap_or_default(), size, modified })
        };
        self.place.run(self.call("HeadObject"), attempt).await
    }

    async fn tail(&self, most: u64) -> CallResult<(Pin, Bytes)> {
        let attempt = |client: Client| async move {
            let reply = self.get(&client, format!("bytes=-{most}")).send().await?;
            let total = reply.content_range.as_deref().and_then(|range| range.rsplit_once('/')?.1.parse().ok());
            let size: u64 = total.unwrap_or(reply.content_length.unwrap_or_default().unsigned_abs());
            let pin = Pin {
                etag: reply.e_tag.unwrap_or_default(),
                size,
                modified: reply.last_modified.map(|time| time.secs()),
            };
            Ok((pin, collect(reply.body, size.min(most)).await?))
        };
        self.place.run(self.call("GetObject").moving(most), attempt).await
    }
}

#[async_trait]
impl Source for Object {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> u64 {
        self.pin.size
    }

    fn etag(&self) -> &str {
        &self.pin.etag
    }

    fn object(&self) -> Option<&ObjectName> {
        Some(&self.object)
    }

    fn modified(&self) -> Option<i64> {
        self.pin.modified
    }

    async fn read(&self, range: Range<u64>) -> CallResult<Bytes> {
        let Range { start, end } = range;
        let attempt = |client: Client| async move {
            let reply = self.get(&client, format!("bytes={start}-{}", end - 1)).if_match(&self.pin.etag).send().await;
            let reply = reply.map_err(Failure::from).map_err(|failure| match failure.code.as_str() {
                "NoSuchKey" | "NoSuchVersion" | "InvalidRange" => Failure { fault: Fault::Changed, ..failure },
                _ => failure,
            })?;
            // Some stores ignore If-Match.
            if reply.e_tag.as_ref().is_some_and(|etag| *etag != self.pin.etag) {
                return Err(Failure::new(Fault::Changed, "PreconditionFailed", "the object has another ETag"));
            }
            collect(reply.body, end - start).await
        };
        self.place.run(self.call("GetObject").moving(end - start), attempt).await
    }
}

async fn collect(mut body: ByteStream, length: u64) -> Result<Bytes, Failure> {
    let mut bytes = Vec::with_capacity(length as usize);
    while let Some(chunk) = body.try_next().await.map_err(|error| Failure::broken(&error))? {
        if (bytes.len() + chunk.len()) as u64 > length {
            return Err(Failure::new(
                Fault::Unsupported,
                "RangeIgnored",
                "the store sent more than the range asked for",
            ));
        }
        progress::received();
        bytes.extend_from_slice(&chunk);
    }
    if (bytes.len() as u64) < length {
        return Err(Failure::new(Fault::Transient, "IncompleteBody", "the body ended early"));
    }
    Ok(bytes.into())
}
