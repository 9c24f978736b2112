//! The last steps of a request: invalidations, and the attributes.

use futures::future::{join_all, try_join_all};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::response::Attributes;
use super::run::Run;
use crate::cloud::{Bucket, CallResult, Fault, Invalidation};
use crate::properties::{Deployment, InvalidationSpec, Location, waits};
use crate::run::{Error, Notice, Phase, Result, lock};
use crate::sync::invalidate;

impl Run<'_> {
    /// Invalidates even if no file changed: an earlier attempt may have written them and died before this step.
    pub async fn conclude_deployment(&self, deployment: &Deployment) -> Result<Attributes> {
        let bucket = self.cx.cloud.bucket(&deployment.access);
        let starting = try_join_all(deployment.invalidations.iter().map(|spec| self.start(spec)));
        let (started, versions) = tokio::try_join!(starting, version_ids(deployment, bucket.as_ref()))?;
        self.conclude(deployment, started, versions).await
    }

    pub async fn conclude_deletion(&self, deployment: &Deployment) -> Result<Attributes> {
        let specs = if lock(&self.cursor.progress).deleted > 0 { &deployment.invalidations[..] } else { &[] };
        let mut started = Vec::new();
        for result in join_all(specs.iter().map(|spec| self.start(spec))).await {
            match result {
                Ok(invalidation) => started.push(invalidation),
                Err(error) if error.is_transient() => return Err(error.into()),
                Err(error) if error.fault() == Fault::Missing => {}
                Err(error) => self.cx.warn(format!("The deleted files may still be cached: {error}")),
            }
        }
        match self.conclude(deployment, started, Vec::new()).await {
            Err(Error::Call(error)) => {
                self.cx.warn(format!("The deleted files may still be cached: {error}"));
                Ok(lock(&self.fallback).clone().unwrap_or_default())
            }
            result => result,
        }
    }

    /// A `Custom::InvalidationWait`.
    pub async fn wait_for_others(&self) -> Result<Attributes> {
        let invalidations = waits(&self.event.resource_properties)?;
        self.cx.tell(Notice::Phase(Phase::Invalidating));
        if !invalidate::wait(self.cx.cloud.as_ref(), &invalidations, self.cx.deadline.stop_at).await? {
            self.refuse_if_past(self.stack().await?)?;
            return Err(Error::OutOfTime);
        }
        let ids: Vec<_> = invalidations.iter().map(|(_, id)| id.as_str()).collect();
        Ok(attributes([("InvalidationId", ids.join(",").into()), ("InvalidationStatus", "Completed".into())]))
    }

    async fn start<'b>(&self, spec: &'b InvalidationSpec) -> CallResult<(&'b str, Invalidation)> {
        self.cx.tell(Notice::Phase(Phase::Invalidating));
        let event = self.event;
        // A program that invokes the function itself sends the same placeholder id every time.
        let request = match event.is_direct() {
            true => fastrand::u128(..).to_string(),
            false => format!("{} {} {}", event.stack_id, event.logical_resource_id, event.request_id),
        };
        Ok((&spec.distribution, invalidate::start(self.cx.cloud.as_ref(), spec, &request).await?))
    }

    async fn conclude(
        &self,
        deployment: &Deployment,
        started: Vec<(&str, Invalidation)>,
        versions: Vec<String>,
    ) -> Result<Attributes> {
        let mut attributes = self.attributes(deployment, versions);
        let ids: Vec<_> = started.iter().map(|(_, invalidation)| invalidation.id.as_str()).collect();
        attributes.insert("InvalidationId".to_owned(), ids.join(",").into());
        let with_status = |status: &str| {
            let mut attributes = attributes.clone();
            attributes.insert("InvalidationStatus".to_owned(), status.into());
            attributes
        };
        let pending = started.iter().filter(|(_, invalidation)| !invalidation.completed);
        let pending: Vec<_> =
            pending.map(|(distribution, invalidation)| ((*distribution).to_owned(), invalidation.id.clone())).collect();
        if pending.is_empty() {
            return Ok(with_status(if started.is_empty() { "None" } else { "Completed" }));
        }
        if deployment.wait_for_invalidation {
            *lock(&self.fallback) = Some(with_status("InProgress"));
            let (began, until) = (Instant::now(), self.cx.deadline.stop_at);
            if invalidate::wait(self.cx.cloud.as_ref(), &pending, until).await? {
                return Ok(with_status("Completed"));
            }
            // A wait that got less of this invocation than the files did goes on in one of its own.
            if until - began < began - self.began {
                return Err(Error::OutOfTime);
            }
            self.cx.warn("Time ran out before CloudFront confirmed the invalidation. It goes on by itself");
        }
        Ok(with_status("InProgress"))
    }

    fn attributes(&self, deployment: &Deployment, versions: Vec<String>) -> Attributes {
        let keys = deployment.objects().filter(|_| deployment.output_object_keys).map(|object| &object.key);
        let progress = lock(&self.cursor.progress);
        let mut attributes = attributes([
            ("SourceObjectKeys", json!(keys.collect::<Vec<_>>())),
            ("Uploaded", progress.uploaded.to_string().into()),
            ("Unchanged", progress.unchanged.to_string().into()),
            ("Deleted", progress.deleted.to_string().into()),
        ]);
        attributes.extend(deployment.bucket_arn.clone().map(|arn| ("DestinationBucketArn".to_owned(), arn.into())));
        attributes
            .extend(deployment.output_version_ids.then(|| ("SourceObjectVersionIds".to_owned(), versions.into())));
        attributes
    }
}

fn attributes<const N: usize>(pairs: [(&str, Value); N]) -> Attributes {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Gives the version of each S3 source's copy. It is empty where there is no copy, or the bucket keeps no versions.
async fn version_ids(deployment: &Deployment, bucket: &dyn Bucket) -> CallResult<Vec<String>> {
    let copies = deployment.sources.iter().filter(|spec| matches!(spec.location, Location::Object(_)));
    let keys =
        copies.filter(|_| deployment.output_version_ids).map(|spec| deployment.destination.prefix.key(&spec.file_name));
    let version = |key: String| async move {
        let head = if key.is_empty() || key.ends_with('/') { None } else { bucket.head(&key).await? };
        Ok(head.and_then(|head| head.version).unwrap_or_default())
    };
    stream::iter(keys.collect::<Vec<_>>()).map(version).buffered(16).try_collect().await
}
