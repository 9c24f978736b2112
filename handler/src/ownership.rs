//! Who owns which part of a bucket, and so what may be deleted.
//!
//! `witness` reads the bucket's tags and CloudFormation, `owners` makes a list of owners from what they say, and
//! `decide` turns that list into what an event may delete. `claim` and `tags` write.

mod claim;
mod decide;
mod id;
mod marker;
mod owners;
mod stack;
mod tags;
mod witness;

pub use self::claim::{Claimant, Staked};
pub use self::decide::{Deletion, Pruning, Spared, Sparing, may_delete, may_prune, spared_owners};
pub use self::id::{OwnId, PhysicalId};
pub use self::marker::{Claim, Marker, MarkerKey, Scope, is_tag_text};
pub use self::owners::{Identity, Owner, Owners, Standing};
pub use self::stack::{OwnStack, StackPhase, is_cancelled};
pub use self::tags::{TagChange, change_tags};
pub use self::witness::{Liveness, Witness, liveness};
