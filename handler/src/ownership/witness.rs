//! Reads the two witnesses of ownership: the bucket's tags, and CloudFormation.

use std::collections::BTreeSet;

use futures::future::join_all;

use super::owners::is_gone_from_own_stack;
use super::{Identity, Marker, OwnStack, StackPhase};
use crate::cloud::{Bucket, CallError, Cloud, Tags};
use crate::error::Result;
use crate::event::Arn;

#[derive(Clone, Debug)]
pub struct Witness {
    /// An error here is lasting: tags are denied or unsupported, or the bucket is gone.
    pub tags: Result<Tags, CallError>,
    /// `None` where CloudFormation cannot be read, or does not know the stack.
    pub stack: Option<OwnStack>,
    /// The tags of claims whose stack or resource is proven gone.
    pub dead: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Gone,
    Unknown,
}

impl Witness {
    pub async fn read(cloud: &dyn Cloud, bucket: &dyn Bucket, me: &Identity) -> Result<Self> {
        let (tags, mut stack) = tokio::join!(bucket.tags(), OwnStack::read(cloud, &me.stack));
        if let Some(error) = tags.as_ref().err().filter(|error| error.is_transient()) {
            return Err(error.clone().into());
        }
        let markers = tags.as_ref().map(Marker::all).unwrap_or_default();
        let others = markers.iter().filter(|marker| marker.key.hash != me.hash);
        let (own, foreign): (Vec<_>, Vec<_>) = others
            .filter_map(|marker| Some((marker, marker.claim.as_ref()?)))
            .partition(|(_, claim)| claim.stack == me.stack);

        let gone = |stack: &Option<OwnStack>| -> BTreeSet<String> {
            let is_gone =
                |marker: &&Marker| stack.as_ref().is_some_and(|stack| is_gone_from_own_stack(marker, stack, me));
            own.iter().map(|(marker, _)| *marker).filter(is_gone).map(|marker| marker.tag.clone()).collect()
        };
        let mut dead = gone(&stack);
        if !dead.is_empty() {
            // The stack was read alongside the tags, so perhaps before a new resource began and wrote its claim.
            stack = OwnStack::read(cloud, &me.stack).await.or(stack.map(|old| OwnStack { resources: None, ..old }));
            dead = gone(&stack);
        }
        if stack.is_some() {
            let account = Arn::parse(&me.stack).map(|arn| arn.account);
            let answers = join_all(foreign.iter().map(|(marker, _)| liveness(cloud, marker, account))).await;
            let gone = foreign.iter().zip(answers).filter(|(_, answer)| *answer == Liveness::Gone);
            dead.extend(gone.map(|((marker, _), _)| marker.tag.clone()));
        }
        Ok(Self { tags, stack, dead })
    }

    pub fn markers(&self) -> Vec<Marker> {
        self.tags.as_ref().map(Marker::all).unwrap_or_default()
    }
}

impl OwnStack {
    async fn read(cloud: &dyn Cloud, id: &str) -> Option<Self> {
        Arn::parse(id)?;
        let (stack, resources) = tokio::join!(cloud.stack(id), cloud.stack_resources(id));
        let stack = stack.ok()??;
        let root = match stack.root.as_deref().filter(|_| StackPhase::of(&stack.status) == StackPhase::Deleting) {
            Some(root) => cloud.stack(root).await.ok().flatten(),
            None => None,
        };
        let root_rolls_back = root.is_some_and(|root| StackPhase::of(&root.status).is_rollback());
        Some(Self { status: stack.status, updated: stack.updated, root_rolls_back, resources: resources.ok() })
    }
}

/// Whether the resource behind a claim still exists, as seen from outside its stack. `account` is the caller's: to any
/// other, a stack looks as if it did not exist.
pub async fn liveness(cloud: &dyn Cloud, marker: &Marker, account: Option<&str>) -> Liveness {
    let Some(claim) = &marker.claim else { return Liveness::Unknown };
    let Some(arn) = Arn::parse(&claim.stack) else { return Liveness::Unknown };
    if account.is_some_and(|account| account != arn.account) {
        return Liveness::Unknown;
    }
    let status = match cloud.stack(&claim.stack).await {
        Ok(Some(stack)) => stack.status,
        Ok(None) if account.is_some() => return Liveness::Gone,
        _ => return Liveness::Unknown,
    };
    if status == "DELETE_COMPLETE" {
        return Liveness::Gone;
    }
    // During an operation, or after one that failed, a stack may hold ids that it does not list.
    if !status.ends_with("_COMPLETE") {
        return Liveness::Alive;
    }
    let Ok(resources) = cloud.stack_resources(&claim.stack).await else { return Liveness::Unknown };
    if resources.iter().any(|resource| resource.has_hash(&marker.key.hash) && !resource.is_deleted()) {
        return Liveness::Alive;
    }
    match cloud.stack(&claim.stack).await {
        Ok(Some(again)) if again.status == status => Liveness::Gone,
        _ => Liveness::Unknown,
    }
}
