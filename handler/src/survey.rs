//! Lists the destination, no further than the work needs.

use futures::{StreamExt, TryStreamExt, stream};

use crate::cloud::{Bucket, Listed, Page, is_directory_bucket};
use crate::digest::Etag;
use crate::error::{Error, Result};
use crate::filter::Filter;
use crate::limits::Memory;
use crate::plan::Plan;
use crate::prefix::{Destination, folders};

/// A page that tells about fewer planned files than this is slower than asking for each, since those requests overlap.
const WORTH_A_PAGE: usize = 32;

/// The most bytes of stale keys that are held at once.
const HELD_KEYS: usize = 2 << 20;

/// What the destination has under a planned key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remote {
    Absent,
    /// The listing did not pass there.
    Unknown,
    OtherSize,
    Listed(Option<Etag>),
}

/// The part of a prefix that a walk is about.
#[derive(Clone, Copy)]
pub struct Area<'a> {
    pub destination: &'a Destination,
    pub filter: &'a Filter,
    /// Whether a folder, given as a whole key prefix, is someone else's.
    pub foreign: &'a (dyn Fn(&str) -> bool + Sync),
}

impl Area<'_> {
    pub fn name<'k>(&self, key: &'k str) -> &'k str {
        key.strip_prefix(self.destination.prefix.as_str()).unwrap_or(key)
    }

    /// Where the next page starts: past all of an excluded or foreign folder that this one ends in. `None` at the end.
    pub fn after(&self, page: &Page) -> Option<String> {
        let last = &page.objects.last().filter(|_| page.truncated)?.key;
        let prefix = &self.destination.prefix;
        let excluded = self.filter.excluded_start(self.name(last)).map(|start| prefix.key(start));
        let foreign = folders(last).find(|folder| folder.len() > prefix.as_str().len() && (self.foreign)(folder));
        match excluded.as_deref().into_iter().chain(foreign).min() {
            Some(start) if start == prefix.as_str() => None,
            Some(start) => Some(format!("{start}{}", char::MAX).max(last.clone())),
            None => Some(last.clone()),
        }
    }
}

/// Keys that no source names, as far as they have been listed.
#[derive(Default)]
pub struct Stale {
    pub keys: Vec<String>,
    /// The listing is to go on after this key; the empty one stands for the start.
    pub more_after: Option<String>,
}

pub struct Survey {
    /// By position in the plan.
    pub remote: Vec<Remote>,
    pub stale: Stale,
}

/// Whether the first page of a prefix shows that it holds no file.
pub fn is_empty(first: &Page) -> bool {
    !first.truncated && first.objects.iter().all(Listed::is_folder)
}

/// Compares the listing that begins with `page` with the plan. Without `sweep`, no stale key is looked for.
pub async fn survey(
    bucket: &dyn Bucket,
    area: Area<'_>,
    plan: &Plan,
    mut page: Page,
    mut sweep: bool,
) -> Result<Survey> {
    let entries = &plan.entries;
    let mut remote = vec![Remote::Unknown; entries.len()];
    let mut stale = Stale { keys: Vec::new(), more_after: (!sweep).then(String::new) };
    let (mut held, mut from) = (0, 0);
    // The position of the first entry that sorts after `key`.
    let past = |key: &str| entries.find(area.name(key)).map_or_else(|at| at, |at| at + 1);
    let ordered = !is_directory_bucket(&area.destination.bucket);
    for number in 0.. {
        let to = match page.objects.last() {
            _ if !page.truncated => entries.len(),
            Some(last) if ordered => past(&last.key).max(from),
            _ => from,
        };
        remote[from..to].fill(Remote::Absent);
        let mut after = area.after(&page).filter(|_| ordered);
        for object in page.objects {
            match entries.find(area.name(&object.key)) {
                Ok(at) if plan.final_size(at).is_some_and(|size| size != object.size) => remote[at] = Remote::OtherSize,
                Ok(at) => remote[at] = Remote::Listed(object.etag),
                Err(_) if sweep && !object.is_folder() && area.filter.includes(area.name(&object.key)) => {
                    held += object.key.len() + size_of::<String>();
                    stale.keys.push(object.key);
                }
                Err(_) => {}
            }
        }
        if sweep && held > HELD_KEYS {
            (sweep, stale.more_after) = (false, after.clone());
        }
        if !sweep {
            if to == entries.len() || (number > 0 && to - from < WORTH_A_PAGE) || entries.len() - to < 3 {
                break;
            }
            let mut just_before = plan.key(to);
            just_before.pop();
            after = after.map(|after| after.max(just_before));
        }
        let Some(after) = after else { break };
        from = past(&after).max(to);
        page = bucket.list(area.destination.prefix.as_str(), Some(&after)).await?;
    }
    Ok(Survey { remote, stale })
}

/// Surveys `plan`, and returns with that those of its keys that exist.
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

/// The next keys after `after` that `wanted` takes: a few pages' worth, so that the caller can act and save its place.
pub async fn next_stale(
    bucket: &dyn Bucket,
    area: Area<'_>,
    after: String,
    wanted: impl Fn(&Listed) -> bool,
) -> Result<Stale> {
    let mut stale = Stale { keys: Vec::new(), more_after: Some(after) };
    for _ in 0..5 {
        let Some(after) = &stale.more_after else { break };
        let page =
            bucket.list(area.destination.prefix.as_str(), Some(after.as_str()).filter(|key| !key.is_empty())).await?;
        stale.more_after = area.after(&page);
        let objects = page.objects.into_iter();
        let objects = objects.filter(|object| area.filter.includes(area.name(&object.key)) && wanted(object));
        stale.keys.extend(objects.map(|object| object.key));
    }
    Ok(stale)
}
