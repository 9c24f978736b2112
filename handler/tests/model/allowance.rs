//! The only cases in which a history may break a promise. Each has one sentence under "Limits" in docs/ownership.md.
//!
//! They are told from what happened in the world, never from what the handler made of it.

use crate::spec::Handler;
use crate::world::{Request, Sight, State, TagApi};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Allowance {
    /// The right to read the stack is denied, so a request cannot learn that it is cancelled or is a rollback.
    StackDenied,
    /// The right to write bucket tags is denied, so an owner has no marker.
    TagsDenied,
    /// `PutBucketTagging` takes no condition, so one writer has undone what another wrote.
    TagsOverwritten,
    /// A tag was freed in a bucket that had been too full even for the overflow marker.
    NoRoomForOverflow,
    /// An update took a declared marker off the bucket, and then rolled back.
    MarkerRolledBack,
    /// Every reply that could have warned of a change was stale.
    StaleReplies,
    /// A late copy of an Update ran at the same time as the rollback's own, and the stack looks the same to both.
    LookalikeUpdate,
    /// The CDK's own handler has deployed or deleted the key, and it neither records nor reads records.
    OtherHandler,
}

impl Allowance {
    pub const ALL: [Self; 8] = [
        Self::StackDenied,
        Self::TagsDenied,
        Self::TagsOverwritten,
        Self::NoRoomForOverflow,
        Self::MarkerRolledBack,
        Self::StaleReplies,
        Self::LookalikeUpdate,
        Self::OtherHandler,
    ];
}

/// Why `request` may act although nobody waits for it.
pub fn for_unwanted_work(state: &State, request: &Request) -> Option<Allowance> {
    request.unwanted?;
    let by_sight = (state.sight == Sight::None).then_some(Allowance::StackDenied);
    by_sight.or(request.looks_like_rollback.then_some(Allowance::LookalikeUpdate))
}

/// Why `request` may harm a key of the tenant at `victim`, which may be its own.
pub fn for_harm(state: &State, request: &Request, victim: usize) -> Option<Allowance> {
    let (actor, tenant) = (&state.tenants[request.tenant], &state.tenants[victim]);
    // Cancelled work has the last word if its rollback never learnt that it was one.
    let rollback_was_misled = state.requests.iter().any(|other| {
        other.event.logical_resource_id == actor.logical_id && other.in_rollback && other.saw_only_stale_status
    });
    let is_misled = request.unwanted.is_some() && rollback_was_misled;
    let has_no_marker = tenant.spec.declared_tag(&tenant.logical_id).is_none();
    let could_see_resource = actor.stack == tenant.stack
        && state.sight != Sight::None
        && tenant.spec.handler == Handler::Ours
        && state.can_claim();
    let is_unseen = [
        (tenant.spec.handler != Handler::Ours && tenant.served.is_none() && has_no_marker, Allowance::OtherHandler),
        (state.tag_api == TagApi::ReadOnly && has_no_marker && actor.seems_marked(), Allowance::TagsDenied),
        (tenant.was_undeclared && !could_see_resource, Allowance::MarkerRolledBack),
        (has_no_marker && state.overflow_lost, Allowance::NoRoomForOverflow),
    ];
    let unseen = is_unseen.into_iter().find_map(|(applies, allowance)| applies.then_some(allowance));
    let never_saw_it = request.missed_marker_of.contains(&victim) && !request.saw_marker_of.contains(&victim);
    for_unwanted_work(state, request)
        .or(is_misled.then_some(Allowance::StaleReplies))
        .or(unseen.or(tenant.marker_gap).filter(|_| victim != request.tenant))
        .or(never_saw_it.then_some(Allowance::StaleReplies))
}
