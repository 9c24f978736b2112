//! Public items of release 0.1 that the crate itself no longer uses.

use futures::{StreamExt, TryStreamExt, stream};

use crate::cloud::{Bucket, Listed, Page};
use crate::error::{Error, Result};
use crate::limits::Memory;
use crate::plan::Plan;
use crate::survey::{Area, Depth, Remote, list_destination};

#[derive(Default)]
pub struct Stale {
    pub keys: Vec<String>,
    pub more_after: Option<String>,
}

pub struct Survey {
    pub remote: Vec<Remote>,
    pub stale: Stale,
}

pub async fn survey(bucket: &dyn Bucket, area: Area<'_>, plan: &Plan, page: Page, sweep: bool) -> Result<Survey> {
    let (remote, stale) =
        list_destination(bucket, area, plan, page, Depth { find_stale: sweep, ..Depth::default() }).await?;
    let keys = stale.objects.into_iter().map(|object| object.key).collect();
    Ok(Survey { remote, stale: Stale { keys, more_after: stale.more_after } })
}

pub async fn present(
    bucket: &dyn Bucket,
    area: Area<'_>,
    plan: &Plan,
    memory: Memory,
) -> Result<(Vec<Remote>, Vec<String>)> {
    let first = bucket.list(area.destination.prefix.as_str(), None).await?;
    let remote = survey(bucket, area, plan, first, false).await?.remote;
    let exists = |(at, remote): (usize, Remote)| async move {
        let key = plan.key(at);
        let exists = remote != Remote::Absent && (remote != Remote::Unknown || bucket.head(&key).await?.is_some());
        Ok::<_, Error>(exists.then_some(key))
    };
    let keys = stream::iter(remote.clone().into_iter().enumerate()).map(exists).buffered(memory.concurrency());
    let keys = keys.try_filter_map(|key| async { Ok(key) }).try_collect().await?;
    Ok((remote, keys))
}

pub async fn next_stale(
    bucket: &dyn Bucket,
    area: Area<'_>,
    after: String,
    wanted: impl Fn(&Listed) -> bool,
) -> Result<Stale> {
    let page =
        bucket.list(area.destination.prefix.as_str(), Some(after.as_str()).filter(|key| !key.is_empty())).await?;
    let more_after = area.after(&page);
    let objects =
        page.objects.into_iter().filter(|object| area.filter.includes(area.name(&object.key)) && wanted(object));
    Ok(Stale { keys: objects.map(|object| object.key).collect(), more_after })
}
