//! What an event may delete. Each answer carries its reason.

use super::list::retains;
use super::{HiddenOwners, Identity, OwnStack, Owner, OwnerKind, Owners, OwnershipSnapshot, PhysicalId};
use crate::cloud::{Prefix, folders};
use crate::properties::{DeleteScope, Deployment, Prune};
use crate::run::Spared;

/// What a Create or an Update may prune.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pruning {
    Nothing,
    /// Keys that the filters include and no source names.
    Stale,
    /// Keys that the previous release wrote and this one does not name.
    Previous {
        /// They may go only while they hold that release's bytes.
        check_bytes: bool,
        /// Why no more than that, where more was asked for.
        because: Option<String>,
    },
}

pub fn may_prune(deployment: &Deployment, snapshot: &OwnershipSnapshot, owners: &Owners) -> Pruning {
    let shared = match &snapshot.tags {
        Err(error) => Some(format!("the bucket's markers cannot be read: {error}")),
        Ok(_) => at(owners, &deployment.destination.prefix).next().map(|owner| match owner.standing {
            OwnerKind::DestinationUnknown => format!("{} may deploy to the same prefix", owner.name),
            _ => format!("{} owns the same prefix", owner.name),
        }),
    };
    // In a rollback the previous release is the one that failed, and may never have written a key that it names.
    let check_bytes = shared.is_some() || snapshot.stack.as_ref().is_none_or(|stack| stack.rolls_back());
    match deployment.prune {
        Prune::Off => Pruning::Nothing,
        Prune::All if shared.is_none() => Pruning::Stale,
        Prune::All => Pruning::Previous { check_bytes, because: shared },
        Prune::Deployed => Pruning::Previous { check_bytes, because: None },
    }
}

/// What a Delete may remove.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Deletion {
    /// Nothing, as the user asked.
    Retained,
    /// Nothing, for this reason.
    Kept(String),
    /// Nothing, because of owners that do not retain and may be leaving at this very moment.
    Contested(String),
    /// Keys that the sources name.
    Named,
    /// Keys that the filters include.
    Included,
    Everything,
}

pub fn may_delete(
    deployment: &Deployment,
    id: &PhysicalId,
    me: &Identity,
    snapshot: &OwnershipSnapshot,
    owners: &Owners,
) -> Deletion {
    let claim = owners.own_claim.as_ref().and_then(|marker| marker.claim.as_ref());
    if deployment.retain || claim.is_some_and(|claim| retains(claim, &me.hash, snapshot.stack.as_ref())) {
        return Deletion::Retained;
    }
    if let Some(doubt) = doubt(id, me, snapshot, claim.is_some()) {
        return Deletion::Kept(doubt);
    }
    let prefix = &deployment.destination.prefix;
    // In an overlap with an owner that stays, each deployment may delete only the keys that it has recorded.
    let has_overlap = snapshot.tags.as_ref().is_ok_and(|tags| HiddenOwners::of(tags).is_some())
        || owners.others.iter().any(|owner| !goes_too(owner, snapshot) && owner.scope.may_overlap(prefix));
    let blocks = |owner: &&Owner| match owner.standing {
        OwnerKind::Departed => false,
        // Leave our files to it only if it will take them all, or the order of Deletes would matter.
        OwnerKind::Claimed { sweeps, .. } if goes_too(owner, snapshot) => {
            sweeps && !has_overlap && owner.scope.is(prefix) && deployment.delete_scope != DeleteScope::Prefix
        }
        _ => owner.scope.is(prefix) || (owner.same_stack && owner.scope.holds(prefix.as_str())),
    };
    let (passing, lasting): (Vec<_>, Vec<_>) = (owners.others.iter().filter(blocks))
        .partition(|owner| matches!(owner.standing, OwnerKind::Claimed { retain: false, departing: true, .. }));
    let reason = |owner: &Owner| format!("{} still owns them", owner.name);
    match (lasting.first(), passing.first()) {
        (Some(owner), _) => Deletion::Kept(reason(owner)),
        (None, Some(owner)) => Deletion::Contested(reason(owner)),
        _ if deployment.delete_scope == DeleteScope::Prefix => Deletion::Everything,
        _ if deployment.prune == Prune::All => Deletion::Included,
        _ => Deletion::Named,
    }
}

/// Whether `owner` gives up its files in the same stack deletion.
pub(super) fn goes_too(owner: &Owner, snapshot: &OwnershipSnapshot) -> bool {
    snapshot.stack.as_ref().is_some_and(OwnStack::goes_whole)
        && owner.same_stack
        && matches!(owner.standing, OwnerKind::Claimed { retain: false, .. } | OwnerKind::Departed)
}

/// The owners whose deeper prefixes a Delete spares. `DeleteScope: Prefix` empties those of owners that go with the
/// stack, as it would if it came last.
pub fn spared_owners(deletion: &Deletion, snapshot: &OwnershipSnapshot, me: &Identity) -> Vec<Owner> {
    let mut owners = Owners::of(snapshot, me).others;
    owners.retain(|owner| *deletion != Deletion::Everything || !goes_too(owner, snapshot));
    owners
}

/// A reason to delete nothing, whoever else owns the prefix.
fn doubt(id: &PhysicalId, me: &Identity, snapshot: &OwnershipSnapshot, has_claim: bool) -> Option<String> {
    let own = id.own();
    let undoing = is_undoing(id, snapshot);
    let released = own.is_some_and(|id| id.claimed && !id.failed) && !has_claim;
    let has_moved = snapshot.stack.as_ref().is_some_and(|stack| !undoing && stack.holder(&me.hash).is_none());
    let reason = if let Err(error) = &snapshot.tags {
        return Some(format!("the bucket's markers cannot be read: {error}"));
    } else if me.direct {
        "the request comes from no stack"
    } else if matches!(id, PhysicalId::Foreign(_)) {
        "the physical id was not issued by this handler or the CDK's"
    } else if own.is_some_and(|id| !id.is_at(&me.destination)) {
        "the physical id was issued for another destination"
    } else if undoing && !own.is_some_and(|id| id.found_empty) {
        "this undoes a deployment that did not find the destination empty"
    } else if snapshot.stack.is_none() && !own.is_some_and(|id| id.found_empty) {
        "the stack cannot be read, so this may be the rollback of a deployment that did not find the destination empty"
    } else if released && snapshot.stack.is_none() {
        "its claim is gone already and the stack cannot be read, so this may be a late copy of the Delete"
    } else if released && has_moved {
        // As for the second try of a Delete whose first one released the claim.
        "its claim is gone already, and only that could tell whether the resource retains since its move"
    } else if released && snapshot.stack.as_ref().is_some_and(cdk_id_has_left) {
        "its claim is gone already, so a deployment with an id of the CDK's may have left without guarding its files"
    } else if has_moved && !has_claim && successor_retains(me, snapshot) {
        "the resource retains at the destination that it has moved to"
    } else {
        return None;
    };
    Some(reason.to_owned())
}

/// Whether a Delete undoes the request that made `id`.
pub(super) fn is_undoing(id: &PhysicalId, snapshot: &OwnershipSnapshot) -> bool {
    snapshot.stack.as_ref().is_some_and(OwnStack::rolls_back) || id.own().is_some_and(|id| id.failed)
}

fn cdk_id_has_left(stack: &OwnStack) -> bool {
    let mut leaving = stack.rows().filter(|resource| resource.state().is_removed());
    stack.phase().is_teardown() && leaving.any(|resource| matches!(resource.id(), Some(PhysicalId::Cdk(_))))
}

fn successor_retains(me: &Identity, snapshot: &OwnershipSnapshot) -> bool {
    let is_listed = |hash: &str| snapshot.stack.as_ref().is_some_and(|stack| stack.holder(hash).is_some());
    let mut markers = snapshot.markers().into_iter().filter(|marker| is_listed(&marker.key.hash));
    markers.any(|marker| marker.claim.is_some_and(|claim| claim.retain && me.made(&claim)))
}

fn at<'a>(owners: &'a Owners, prefix: &'a Prefix) -> impl Iterator<Item = &'a Owner> {
    owners.others.iter().filter(move |owner| owner.scope.is(prefix))
}

/// The keys under a prefix that are always spared.
#[derive(Clone, Copy)]
pub struct Sparing<'a> {
    pub prefix: &'a Prefix,
    pub owners: &'a [Owner],
    /// The prefix in the same bucket that an Update is leaving.
    pub leaving: Option<&'a Prefix>,
}

impl Sparing<'_> {
    pub fn spares(&self, key: &str) -> Option<Spared> {
        if self.leaving.is_some_and(|left| key.starts_with(left.as_str())) {
            return Some(Spared::BeingLeft);
        }
        let mut deeper = folders(key).filter(|folder| folder.len() > self.prefix.as_str().len());
        let owner = deeper.find_map(|folder| self.owners.iter().find(|owner| owner.scope.is_folder(folder)));
        owner.map(|owner| Spared::Owned(owner.name.clone()))
    }
}
