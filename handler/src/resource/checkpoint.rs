//! Where a request stands between two invocations. This is part of the continuation payload.

use serde::{Deserialize, Serialize};

use crate::owners::Coverage;
use crate::run::Progress;
use crate::sync::DeleteCount;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Checkpoint {
    /// The physical id for a success, once writing has begun.
    pub id: Option<String>,
    /// Whether the stack was rolling back when its status was first read.
    pub began_in_rollback: Option<bool>,
    /// Whether this request added the claim, rather than found it.
    pub added_claim: bool,
    /// A fingerprint of the sources, since the progress names files by their position in the plan.
    pub sources: Option<String>,
    pub ledger: Progress,
    pub step: Step,
    #[serde(skip_serializing_if = "Passes::is_default")]
    pub passes: Passes,
}

/// Where the passes over the keys stand that only some requests make, before and after their writes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Passes {
    /// A rollback has waited for the Update that it undoes to stop.
    pub(super) waited: bool,
    /// The deletes that have been counted so far.
    pub(super) counted: Option<DeleteCount>,
    /// The count has been checked. With `false`, the prune is left out.
    pub(super) may_prune: Option<bool>,
    /// What the deployment had stated of its records before this request.
    pub(super) coverage: Option<Coverage>,
    /// The number of the pass over the records, and the position in the plan that it has reached.
    pub(super) recorded: (u32, usize),
    /// Some record may lack the deployment, whatever it had stated, so every shared key is looked at.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) distrusts_records: bool,
    /// The warnings so far, for the attribute.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) warnings: Vec<String>,
}

impl Passes {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    #[default]
    Transfer,
    /// The keys up to this one have been dealt with; the empty one stands for the start.
    Delete(String),
    Invalidate,
}

impl Checkpoint {
    /// Whether work was done since `earlier`. Opening an upload is none, or a part that never arrives would be tried
    /// twice as long.
    pub fn is_past(&self, earlier: &Self) -> bool {
        let work = |checkpoint: &Self| {
            let progress = &checkpoint.ledger;
            let to_write = progress.partial.values().filter(|partial| partial.upload.is_none()).count();
            (progress.uploaded + progress.unchanged + progress.deleted + progress.failed + progress.parts, to_write)
        };
        // Noting the coverage or a warning is no work either.
        let passes = |checkpoint: &Self| Passes {
            coverage: None,
            distrusts_records: false,
            warnings: Vec::new(),
            ..checkpoint.passes.clone()
        };
        work(self) > work(earlier) || self.step != earlier.step || passes(self) != passes(earlier)
    }
}
