//! The resource that is asking.

use super::{Claim, PhysicalId};
use crate::cloud::{CDK_TYPE, Destination, Event, PLAIN_TYPE, RequestType, StackResource};

#[derive(Clone, Debug)]
pub struct Identity {
    pub request: RequestType,
    pub stack: String,
    pub logical_id: String,
    pub resource_type: String,
    pub cdk_type: bool,
    pub direct: bool,
    /// This is the claim hash of its physical id.
    pub hash: String,
    pub destination: Destination,
    pub owner_tag: Option<String>,
}

impl Identity {
    pub fn new(event: &Event, id: &PhysicalId, destination: Destination, owner_tag: Option<String>) -> Self {
        Self {
            request: event.request_type,
            stack: event.stack_id.clone(),
            logical_id: event.logical_resource_id.clone(),
            resource_type: event.resource_type.clone(),
            cdk_type: event.is_cdk_type(),
            direct: event.is_direct(),
            hash: id.hash(),
            destination,
            owner_tag,
        }
    }

    /// Whether `resource` is of a type that deploys files.
    pub(crate) fn is_deployment(&self, resource: &StackResource) -> bool {
        [CDK_TYPE, PLAIN_TYPE, &self.resource_type].contains(&resource.resource_type.as_str())
    }

    /// Whether `claim` was written for this logical id, under whichever physical id.
    pub fn made(&self, claim: &Claim) -> bool {
        claim.stack == self.stack && claim.resource == Claim::resource_digest(&self.logical_id)
    }
}
