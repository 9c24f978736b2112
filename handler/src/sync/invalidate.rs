//! CloudFront invalidations: made together, and awaited together.

use std::time::Duration;

use futures::future::try_join_all;
use tokio::time::{Instant, sleep, timeout_at};

use crate::cloud::{CallResult, Cloud, Invalidation, short_hash};
use crate::properties::{Deployment, InvalidationSpec};
use crate::run::{Context, Notice, Phase};

const FIRST_POLL: Duration = Duration::from_millis(250);
const SLOWEST_POLL: Duration = Duration::from_secs(10);

/// Makes a deployment's invalidations for work that no event stands behind, and waits for them if it says so.
pub async fn all(cx: &Context, deployment: &Deployment) -> CallResult<Vec<Invalidation>> {
    let (cloud, specs) = (cx.cloud.as_ref(), &deployment.invalidations);
    if !specs.is_empty() {
        cx.tell(Notice::Phase(Phase::Invalidating));
    }
    let request = fastrand::u128(..).to_string();
    let started = try_join_all(specs.iter().map(|spec| start(cloud, spec, &request))).await?;
    let ids: Vec<_> =
        specs.iter().zip(&started).map(|(spec, made)| (spec.distribution.clone(), made.id.clone())).collect();
    let waited = deployment.wait_for_invalidation && wait(cloud, &ids, cx.deadline.stop_at).await?;
    Ok(started.into_iter().map(|made| Invalidation { completed: made.completed || waited, ..made }).collect())
}

/// The same `request` and paths give the same invalidation, so a retried event makes no second one.
pub async fn start(cloud: &dyn Cloud, spec: &InvalidationSpec, request: &str) -> CallResult<Invalidation> {
    let fields = [request, &spec.distribution].into_iter().chain(spec.paths.iter().map(String::as_str));
    let reference = format!("bucket-deployer-{}", short_hash(fields, 40));
    cloud.invalidate(&spec.distribution, &spec.paths, &reference).await
}

/// Whether every invalidation, given by its distribution and id, completed before `until`.
pub async fn wait(cloud: &dyn Cloud, invalidations: &[(String, String)], until: Instant) -> CallResult<bool> {
    let all = try_join_all(invalidations.iter().map(|(distribution, id)| completion(cloud, distribution, id)));
    timeout_at(until, all).await.map_or(Ok(false), |result| result.map(|_| true))
}

async fn completion(cloud: &dyn Cloud, distribution: &str, id: &str) -> CallResult<()> {
    let mut pause = FIRST_POLL;
    loop {
        match cloud.invalidation(distribution, id).await {
            Ok(invalidation) if invalidation.completed => return Ok(()),
            Err(error) if !error.is_transient() => return Err(error),
            _ => sleep(pause).await,
        }
        pause = (pause * 3 / 2).min(SLOWEST_POLL);
    }
}
