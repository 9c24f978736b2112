//! The physical id of an answer. It needs nothing but the event and its checkpoint, so that any process can give one.

use super::checkpoint::Checkpoint;
use crate::cloud::{Destination, Event, Prefix, RequestType};
use crate::owners::{Claim, OwnId, PhysicalId};
use crate::properties::destination_of;

pub fn failure_id(event: &Event, checkpoint: &Checkpoint) -> String {
    if let Some(id) = given_id(event) {
        return id.to_owned();
    }
    match checkpoint.id.as_deref().map(PhysicalId::parse) {
        Some(PhysicalId::Own(id)) => OwnId { failed: true, ..id },
        _ => OwnId { failed: true, ..fresh_id(event) },
    }
    .to_string()
}

pub fn success_id(event: &Event, checkpoint: &Checkpoint) -> String {
    checkpoint.id.as_deref().or(given_id(event)).map_or_else(|| fresh_id(event).to_string(), str::to_owned)
}

pub fn given_id(event: &Event) -> Option<&str> {
    event.physical_resource_id.as_deref().filter(|id| !id.is_empty() && event.request_type != RequestType::Create)
}

pub fn fresh_id(event: &Event) -> OwnId {
    let nowhere = || Destination { bucket: String::new(), prefix: Prefix::default() };
    OwnId::new(event, &destination_of(&event.resource_properties).unwrap_or_else(nowhere))
}

/// A claim of the event's resource, without any flag.
pub fn claim_of(event: &Event) -> Claim {
    let resource = Claim::resource_digest(&event.logical_resource_id);
    Claim { resource, stack: event.stack_id.clone(), ..Claim::default() }
}
