//! Whether a Delete may remove its files at all. Which of them then go is decided key by key.

use super::{Claim, Identity, OwnStack, PhysicalId, StackPhase};
use crate::ledger::Entry;
use crate::properties::Deployment;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The user has asked for them to stay.
    Retained,
    /// They stay for this reason.
    Kept(String),
    Remove,
}

/// What is known of a resource that is being deleted.
pub struct Departure<'a> {
    pub deployment: &'a Deployment,
    pub id: &'a PhysicalId,
    pub me: &'a Identity,
    pub entry: Option<&'a Entry>,
    pub claim: Option<&'a Claim>,
    pub stack: Option<&'a OwnStack>,
    /// The ledger or the stack shows that the id has been given up before.
    pub has_left: bool,
    /// They show that this very Delete has been answered.
    pub is_repeated: bool,
}

impl Departure<'_> {
    pub fn retains(&self) -> bool {
        // A move that was rolled back leaves no trace but this: the stack is deleted with the old id still in it.
        let has_stayed =
            self.stack.is_some_and(|it| it.phase() == StackPhase::Deleting && it.holder(&self.me.hash).is_some());
        let (retains, since_move) = match (self.entry, self.claim) {
            (Some(entry), _) => (entry.retains && !entry.retains_since_move, entry.retains_since_move),
            (None, Some(claim)) => (claim.retain && !claim.moved, claim.moved),
            (None, None) => (false, false),
        };
        self.deployment.retain || retains || (since_move && !has_stayed)
    }

    /// Whether the resource lives on under another id.
    pub fn is_replaced(&self) -> bool {
        let row = self.me.resource.as_ref().and_then(|resource| self.stack?.row(&resource.logical_id));
        row.and_then(|row| row.id()).is_some_and(|id| id.hash() != self.me.hash)
    }

    /// Whether the verdict depends on whether the Delete is part of a rollback.
    pub fn asks_if_undoing(&self) -> bool {
        !self.retains() && self.verdict(Some(true)) != self.verdict(Some(false))
    }

    pub fn verdict(&self, is_undoing: Option<bool>) -> Verdict {
        if self.retains() {
            return Verdict::Retained;
        }
        let own = self.id.own();
        let has_failed = own.is_some_and(|id| id.failed);
        let is_undoing = if self.entry.is_some_and(|entry| entry.accepted) { Some(false) } else { is_undoing };
        let found_empty = own.is_some_and(|id| id.found_empty);
        let has_left = self.has_left
            || (self.entry.is_none()
                && self.claim.is_none()
                && (own.is_some_and(|id| id.claimed) || self.is_replaced()));
        let reason = if matches!(self.id, PhysicalId::Foreign(_)) {
            "the physical id was not issued by this handler or the CDK's"
        } else if own.is_some_and(|id| !id.is_at(&self.me.destination))
            || self.entry.is_some_and(|entry| entry.prefix != self.me.destination.prefix.as_str())
        {
            "the physical id was issued for another destination"
        } else if self.is_repeated {
            "the resource has been deleted already"
        } else if !found_empty && (has_failed || is_undoing == Some(true)) {
            "this undoes a deployment that did not find the destination empty"
        } else if !found_empty && is_undoing.is_none() {
            "the stack does not show whether this is the rollback of a deployment that did not find the destination empty"
        } else if has_left && !has_failed && is_undoing != Some(true) {
            "neither a claim nor the ledger shows the resource any more, so it may have retained them in an earlier Delete"
        } else {
            return Verdict::Remove;
        };
        Verdict::Kept(reason.to_owned())
    }
}
