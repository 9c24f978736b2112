//! What a stack's status means for a request.

use super::PhysicalId;
use crate::cloud::StackResource;
use crate::event::RequestType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackPhase {
    /// No operation is running.
    Idle,
    /// Creating or updating.
    Forward,
    Cleanup,
    UpdateRollback,
    UpdateRollbackCleanup,
    CreateRollback,
    Deleting,
}

impl StackPhase {
    pub fn of(status: &str) -> Self {
        match status {
            "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS" => Self::Cleanup,
            "UPDATE_ROLLBACK_IN_PROGRESS" | "IMPORT_ROLLBACK_IN_PROGRESS" => Self::UpdateRollback,
            "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS" => Self::UpdateRollbackCleanup,
            "ROLLBACK_IN_PROGRESS" => Self::CreateRollback,
            "DELETE_IN_PROGRESS" => Self::Deleting,
            _ if status.ends_with("_COMPLETE") || status.ends_with("_FAILED") => Self::Idle,
            _ => Self::Forward,
        }
    }

    pub fn is_rollback(self) -> bool {
        matches!(self, Self::UpdateRollback | Self::UpdateRollbackCleanup | Self::CreateRollback)
    }

    /// Whether every resource of the stack is on its way out.
    pub fn is_teardown(self) -> bool {
        matches!(self, Self::CreateRollback | Self::Deleting)
    }
}

/// Whether CloudFormation no longer waits for a request: it was cancelled, or this is a late copy of it.
pub fn is_cancelled(request: RequestType, began_in_rollback: bool, now: StackPhase) -> bool {
    match request {
        RequestType::Create => now != StackPhase::Forward,
        RequestType::Update => now != if began_in_rollback { StackPhase::UpdateRollback } else { StackPhase::Forward },
        RequestType::Delete => now == StackPhase::Idle || now.is_rollback() != began_in_rollback,
    }
}

/// The stack that sent the event.
#[derive(Clone, Debug)]
pub struct OwnStack {
    pub status: String,
    pub updated: Option<i64>,
    /// A nested stack is simply being deleted while its root rolls back.
    pub root_rolls_back: bool,
    /// `None` if they cannot be read.
    pub resources: Option<Vec<StackResource>>,
}

impl OwnStack {
    pub fn phase(&self) -> StackPhase {
        StackPhase::of(&self.status)
    }

    pub fn rolls_back(&self) -> bool {
        self.phase().is_rollback() || self.root_rolls_back
    }

    /// Whether the user is deleting the stack, as opposed to a rollback undoing it.
    pub fn goes_whole(&self) -> bool {
        self.phase() == StackPhase::Deleting && !self.rolls_back()
    }

    /// The resource whose physical id has this claim hash.
    pub fn holder(&self, hash: &str) -> Option<&StackResource> {
        self.resources.iter().flatten().find(|resource| resource.has_hash(hash))
    }
}

impl StackResource {
    pub fn id(&self) -> Option<PhysicalId> {
        self.physical_id.as_deref().filter(|id| !id.is_empty()).map(PhysicalId::parse)
    }

    pub fn has_hash(&self, hash: &str) -> bool {
        self.id().is_some_and(|id| id.hash() == hash)
    }

    pub fn is_deleted(&self) -> bool {
        self.status == "DELETE_COMPLETE"
    }
}
