//! The stack that sent the event, and what its state means for a request.

use super::{PhysicalId, ResourceState, StackPhase};
use crate::cloud::{RequestType, StackResource};

/// The stack that sent the event.
#[derive(Clone, Debug)]
pub struct OwnStack {
    pub status: String,
    pub updated: Option<i64>,
    /// A nested stack is simply being deleted while its root rolls back. This is also set where the root cannot be read.
    pub root_rolls_back: bool,
    /// This is `None` if the resources cannot be read.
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
        self.rows().find(|resource| resource.has_hash(hash))
    }

    /// Whether the running update has deployed a resource with an id of the CDK's.
    pub(crate) fn has_just_run_cdk_handler(&self) -> bool {
        let is_recent = |row: &StackResource| row.updated.zip(self.updated).is_some_and(|(row, update)| row >= update);
        self.rows().any(|row| matches!(row.id(), Some(PhysicalId::Cdk(_))) && is_recent(row))
    }

    pub(crate) fn row(&self, logical_id: &str) -> Option<&StackResource> {
        self.rows().find(|resource| resource.logical_id == logical_id)
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = &StackResource> + Clone {
        self.resources.iter().flatten()
    }
}

/// Whether the stack's phase alone says that CloudFormation no longer waits for a request: it was cancelled, or this
/// is a late copy of it.
pub fn is_cancelled(request: RequestType, began_in_rollback: bool, now: StackPhase) -> bool {
    match request {
        RequestType::Create => now != StackPhase::Forward,
        RequestType::Update => now != if began_in_rollback { StackPhase::UpdateRollback } else { StackPhase::Forward },
        RequestType::Delete => now == StackPhase::Idle || now.is_rollback() != began_in_rollback,
    }
}

/// What a request knows about itself when it reads its stack.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RequestState<'a> {
    pub kind: RequestType,
    pub logical_id: &'a str,
    /// What earlier readings have shown, if there were any.
    pub in_rollback: Option<bool>,
    /// When this invocation began, in seconds since the epoch. It is given only once a reading has been doubted or the
    /// first has come late, so that clocks decide nothing in the ordinary case.
    pub began: Option<i64>,
}

/// Whether CloudFormation waits for the request, going by one reading of its stack.
pub(crate) fn is_awaited(request: RequestState<'_>, stack: &OwnStack) -> bool {
    let phase = stack.phase();
    if is_cancelled(request.kind, request.in_rollback.unwrap_or(phase.is_rollback()), phase) {
        return false;
    }
    // An operation or an Update that began after this request was sent is waiting for another one.
    let is_later = |time: Option<i64>| time.zip(request.began).is_some_and(|(time, began)| time > began);
    match phase {
        StackPhase::Forward => !is_later(stack.updated),
        StackPhase::UpdateRollback if request.kind == RequestType::Update => stack
            .row(request.logical_id)
            .is_none_or(|row| row.state() == ResourceState::Updating && !is_later(row.updated)),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_awaited_only_in_its_own_phase() {
        use RequestType::{Create, Delete, Update};
        const ROLLBACK: &str = "UPDATE_ROLLBACK_IN_PROGRESS";
        // The stack's update began at 10, and the resource's status changed at 20.
        for (kind, in_rollback, began, status, row, expected) in [
            (Create, None, None, "CREATE_IN_PROGRESS", "CREATE_IN_PROGRESS", true),
            (Create, None, None, "ROLLBACK_IN_PROGRESS", "CREATE_IN_PROGRESS", false),
            (Update, None, None, "UPDATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", true),
            (Update, None, None, "UPDATE_COMPLETE", "UPDATE_COMPLETE", false),
            (Update, None, Some(10), "UPDATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", true),
            (Update, None, Some(9), "UPDATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", false),
            (Update, Some(false), None, ROLLBACK, "UPDATE_IN_PROGRESS", false),
            (Update, None, None, ROLLBACK, "UPDATE_IN_PROGRESS", true),
            (Update, None, None, ROLLBACK, "UPDATE_FAILED", false),
            (Update, Some(true), None, ROLLBACK, "UPDATE_COMPLETE", false),
            (Update, None, Some(20), ROLLBACK, "UPDATE_IN_PROGRESS", true),
            (Update, None, Some(19), ROLLBACK, "UPDATE_IN_PROGRESS", false),
            (Update, Some(true), None, "UPDATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", false),
            (Delete, None, None, "DELETE_IN_PROGRESS", "DELETE_IN_PROGRESS", true),
            (Delete, None, None, "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", "UPDATE_COMPLETE", true),
            (Delete, Some(true), None, "DELETE_IN_PROGRESS", "DELETE_IN_PROGRESS", false),
            (Delete, None, None, "DELETE_FAILED", "DELETE_FAILED", false),
        ] {
            let resource = StackResource {
                logical_id: "Site".into(),
                physical_id: None,
                resource_type: String::new(),
                status: row.into(),
                updated: Some(20),
            };
            let stack = OwnStack {
                status: status.into(),
                updated: Some(10),
                root_rolls_back: false,
                resources: Some(vec![resource]),
            };
            let request = RequestState { kind, logical_id: "Site", in_rollback, began };
            assert_eq!(is_awaited(request, &stack), expected, "{request:?} at {status}, {row}");
        }
    }
}
