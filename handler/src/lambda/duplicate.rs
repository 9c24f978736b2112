//! Keeps a second chain of invocations from giving a second answer.
//!
//! When the reply to a self-invoke is lost, nothing tells whether Lambda has queued it. It is sent again, since no answer
//! is worse than two, but marked. The marked chain stays behind, and ends in silence once the stack shows an answer.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::cloud::{Cloud, Event, RequestType};

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Whether CloudFormation stops waiting for `event`, which began at `started_at`, before `until`. A stack that cannot be
/// read counts as still waiting.
pub async fn is_over_by(cloud: &dyn Cloud, event: &Event, started_at: u64, until: Instant) -> bool {
    // One reply may show an earlier status, and a wrong silence would leave the stack hanging.
    let mut seen_before = false;
    loop {
        match is_over(cloud, event, started_at).await {
            Some(true) if seen_before => return true,
            Some(over) if over || Instant::now() < until => seen_before = over,
            _ => return false,
        }
        sleep(LOOK_EVERY).await;
    }
}

async fn is_over(cloud: &dyn Cloud, event: &Event, started_at: u64) -> Option<bool> {
    let is_settled = |status: &str| status.ends_with("_COMPLETE") || status.ends_with("_FAILED");
    if event.request_type == RequestType::Delete {
        // In a cleanup the stack lists the new resource, and nothing of the one that is being deleted.
        return Some(is_settled(&cloud.stack(&event.stack_id).await.ok()??.status));
    }
    let resources = cloud.stack_resources(&event.stack_id).await.ok()?;
    Some(resources.iter().any(|resource| {
        resource.logical_id == event.logical_resource_id
            && is_settled(&resource.status)
            && resource.updated.is_some_and(|updated| updated > (started_at / 1_000) as i64)
    }))
}
