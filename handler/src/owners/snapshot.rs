//! What the bucket's tags and CloudFormation said at one moment.

use std::collections::BTreeSet;

use super::{Claim, Coverage, Identity, Marker, OwnStack, PhysicalId, StackPhase};
use crate::cloud::{CallError, RequestType, StackResource, Tags};

pub(super) const STACK_TAG: &str = "aws:cloudformation:stack-id";

#[derive(Clone, Debug)]
pub struct OwnershipSnapshot {
    /// An error here is lasting: tags are denied or unsupported, or the bucket is gone.
    pub tags: Result<Tags, CallError>,
    /// This is `None` where CloudFormation is not to be had, or does not know the stack.
    pub stack: Option<OwnStack>,
    /// The tags of claims whose stack or resource is proven gone.
    pub dead: BTreeSet<String>,
}

impl OwnershipSnapshot {
    /// The markers of single owners.
    pub fn markers(&self) -> Vec<Marker> {
        let mut markers = self.tags.as_ref().map(Marker::all).unwrap_or_default();
        markers.retain(|marker| !marker.is_overflow());
        markers
    }

    /// Whether the bucket is a resource of `stack`.
    pub(crate) fn is_bucket_of(&self, stack: &str) -> bool {
        self.tags.as_ref().is_ok_and(|tags| tags.get(STACK_TAG).is_some_and(|own| own == stack))
    }

    /// The coverage that the claim `marker` states.
    pub(crate) fn coverage(&self, marker: &Marker) -> Coverage {
        let value = self.tags.as_ref().ok().and_then(|tags| tags.get(&marker.tag));
        value.map_or(Coverage::None, |value| Coverage::of_claim(value))
    }

    pub(super) fn gone_from_own_stack(&self, me: &Identity) -> Vec<Marker> {
        let mut markers = self.markers();
        markers.retain(|marker| {
            marker.key.hash != me.hash
                && marker.claim.as_ref().is_some_and(|claim| claim.stack == me.stack)
                && self.stack.as_ref().is_some_and(|stack| is_gone_from_own_stack(marker, stack, me))
        });
        markers
    }

    pub(super) fn claims_of_other_stacks(&self, me: &Identity) -> Vec<Marker> {
        // Without the caller's own stack to go by, "no such stack" may only mean that this is the wrong place to ask.
        let mut markers = if self.stack.is_some() { self.markers() } else { Vec::new() };
        markers.retain(|marker| marker.claim.as_ref().is_some_and(|claim| claim.stack != me.stack));
        markers
    }
}

/// Whether a claim that names the event's own stack is proven to have no resource behind it.
///
/// That stack is in the middle of an operation. It lists one physical id for each resource, while a replacement has two.
fn is_gone_from_own_stack(marker: &Marker, stack: &OwnStack, me: &Identity) -> bool {
    let (Some(claim), Some(resources)) = (&marker.claim, &stack.resources) else { return false };
    let holder = stack.holder(&marker.key.hash);
    // A guard may still show as the claim that it was, if the tags are stale.
    let may_be_guard = claim.leaving || (holder.is_some() && stack.phase().is_teardown());
    if may_be_guard && claim.retain && me.request == RequestType::Delete {
        return false;
    }
    if let Some(holder) = holder {
        return holder.is_deleted();
    }
    let phase = stack.phase();
    // A list that does not show the asking resource at work may lag, and miss a resource that has just been created.
    let is_asking = |resource: &StackResource| resource.logical_id == me.logical_id && resource.state().is_busy();
    if matches!(phase, StackPhase::Forward | StackPhase::UpdateRollback) && !resources.iter().any(is_asking) {
        return false;
    }
    let listed = resources.iter().find(|resource| Claim::resource_digest(&resource.logical_id) == claim.resource);
    // CloudFormation makes up an id for a Create whose answer it did not wait for.
    let cancelled = phase == StackPhase::UpdateRollbackCleanup
        && listed.is_some_and(|resource| resource.state().is_removed())
        && matches!(listed.and_then(StackResource::id), Some(PhysicalId::Foreign(_)));
    let superseded = me.made(claim) && me.request != RequestType::Delete && phase == StackPhase::Forward;
    listed.is_none() || phase.is_teardown() || cancelled || superseded
}
