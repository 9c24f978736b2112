//! Finds the objects that have changed since the previous release wrote them, without a look at each.

use super::Remote;
use crate::cloud::Details;
use crate::release::{HeaderProof, Plan};

/// Corrects what is believed of the objects' headers by what their listing shows.
pub(crate) struct Drift<'a> {
    plan: &'a Plan,
    proofs: Vec<HeaderProof>,
}

impl<'a> Drift<'a> {
    pub fn new(plan: &'a Plan, proofs: Vec<HeaderProof>) -> Self {
        Self { plan, proofs }
    }

    pub fn note(&mut self, at: usize, details: &Details) {
        // A lifecycle rule has made the file unreadable.
        if details.archived_in.is_some_and(|class| self.plan.headers(at).storage_class.as_deref() != Some(class)) {
            self.proofs[at] = HeaderProof::Changed;
        }
    }

    pub fn proofs(self, remote: &[Remote]) -> Vec<HeaderProof> {
        let Self { plan, mut proofs } = self;
        for (at, proof) in proofs.iter_mut().enumerate() {
            // An object that the listing did not reach is looked at anyway. An ACL would not show there.
            if remote[at] == Remote::Unknown && *proof == HeaderProof::KnownEqual && plan.headers(at).acl.is_none() {
                *proof = HeaderProof::NeedsHead;
            }
        }
        proofs
    }
}
