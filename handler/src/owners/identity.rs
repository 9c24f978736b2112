//! Who is asking.

use super::{Claim, Marker, PhysicalId};
use crate::cloud::{CallResult, Destination, Tags, short_hash};
use crate::ledger::{Entry, Index, Resource};

/// CloudFormation sets this on a bucket that a stack has made.
pub const STACK_TAG: &str = "aws:cloudformation:stack-id";

#[derive(Clone, Debug)]
pub struct Identity {
    /// The hash in its claim, and the key of its entry in the ledger.
    pub hash: String,
    pub destination: Destination,
    /// The command line, and a program that invokes the function, have none.
    pub resource: Option<Resource>,
    /// The key of its declared marker, if that is on the bucket.
    pub declared: Option<String>,
    /// The hash of a resource in whose name it works, though the ledger has no entry for that.
    pub stands_for: Option<String>,
}

impl Identity {
    pub fn of_resource(resource: Resource, id: &PhysicalId, destination: Destination) -> Self {
        Self { hash: id.hash(), destination, resource: Some(resource), declared: None, stands_for: None }
    }

    /// All deployments to one prefix that have no resource behind them share an entry.
    pub fn without_resource(destination: Destination) -> Self {
        let hash = format!("cli-{}", short_hash([destination.prefix.as_str()], 12));
        Self { hash, destination, resource: None, declared: None, stands_for: None }
    }

    pub fn has_no_resource(hash: &str) -> bool {
        hash.starts_with("cli-")
    }

    /// Finds its declared marker: the one that `OwnerTag` names, or if it `infers`, the only one that can be its own.
    pub fn with_declared(self, infers: bool, owner_tag: Option<&str>, tags: &CallResult<Tags>, index: &Index) -> Self {
        let Ok(tags) = tags else { return self };
        let is_here = |marker: &Marker| marker.key.scope.is(&self.destination.prefix) && !marker.is_overflow();
        let declared = Marker::all(tags).into_iter().filter(|marker| marker.claim.is_none() && is_here(marker));
        let mut tags_here: Vec<_> = declared.map(|marker| marker.tag).collect();
        let known = index.owners.get(&self.hash).and_then(|entry| entry.marker.as_deref());
        match owner_tag.or(known.filter(|known| tags_here.iter().any(|tag| tag == known))) {
            Some(own) => tags_here.retain(|tag| tag == own),
            None => {
                let is_near = tags.get(STACK_TAG).is_none_or(|stack| stack == self.stack());
                // A sibling that has not found its marker may be the one whose marker shows.
                let may_have = |it: &Entry, tag: &String| match &it.marker {
                    Some(marker) => marker == tag,
                    None => self.is_sibling(it) && !it.departed,
                };
                let is_taken = |tag: &String| index.owners.values().any(|it| may_have(it, tag));
                tags_here.retain(|tag| infers && (self.resource.is_none() || (is_near && !is_taken(tag))));
            }
        }
        Self { declared: tags_here.pop().filter(|_| tags_here.is_empty()), ..self }
    }

    /// Whether `entry` is of another resource of the stack, at the same prefix.
    fn is_sibling(&self, entry: &Entry) -> bool {
        entry.is_of_stack(self.stack())
            && !self.is_resource_of(entry)
            && entry.prefix == self.destination.prefix.as_str()
    }

    /// Whether `entry` is of the same resource, under whichever physical id.
    pub fn is_resource_of(&self, entry: &Entry) -> bool {
        self.resource.is_some() && entry.resource == self.resource
    }

    /// The same for a claim.
    pub fn made(&self, claim: &Claim) -> bool {
        let made =
            |own: &Resource| claim.stack == own.stack && claim.resource == Claim::resource_digest(&own.logical_id);
        self.resource.as_ref().is_some_and(made)
    }

    pub fn own_claim(&self, markers: &[Marker]) -> Option<Marker> {
        let hash = self.stands_for.as_ref().unwrap_or(&self.hash);
        markers.iter().find(|it| it.is_claim_of(hash) && it.key.scope.is(&self.destination.prefix)).cloned()
    }

    pub fn stack(&self) -> &str {
        self.resource.as_ref().map_or("", |resource| &resource.stack)
    }
}
