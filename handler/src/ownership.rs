//! Who owns which part of a bucket, and so what may be deleted.
//!
//! | Files | Job |
//! |---|---|
//! | `id`, `marker`, `record`, `status` | The stored formats, and CloudFormation's statuses |
//! | `monitor`, `other_stacks`, `witness`, `timing` | Read the evidence |
//! | `stack`, `owners`, `decide`, `sharing` | Pure decisions, which return their reason |
//! | `claim`, `capacity`, `tags`, `recorder` | Write claims and records |

mod capacity;
mod claim;
mod decide;
mod id;
mod marker;
mod monitor;
mod other_stacks;
mod owners;
mod record;
mod recorder;
mod sharing;
mod stack;
mod status;
mod tags;
mod timing;
mod witness;

pub use self::capacity::change_markers;
pub(crate) use self::capacity::{HiddenOwners, OVERFLOW, has_room_for_claim};
pub use self::claim::{Claimant, Staked};
pub use self::decide::{Deletion, Pruning, Spared, Sparing, may_delete, may_prune, spared_owners};
pub(crate) use self::decide::{KeyRules, Reach, Treatment};
pub use self::id::{OwnId, PhysicalId};
pub use self::marker::{Claim, Marker, MarkerKey, Scope, is_tag_text};
pub(crate) use self::monitor::StackMonitor;
pub(crate) use self::other_stacks::OtherStacks;
pub use self::other_stacks::{Liveness, liveness};
pub use self::owners::{Identity, Owner, Owners, Standing};
pub(crate) use self::record::{Coverage, Record};
pub(crate) use self::recorder::{Checked, KeyRecorder, ObjectTags};
pub(crate) use self::sharing::{Held, Neighbour, Neighbours, SharedKey};
pub use self::stack::{OwnStack, is_cancelled};
pub use self::status::StackPhase;
pub(crate) use self::status::{ResourceState, StackEnd};
pub use self::tags::{TagChange, change_tags};
pub(crate) use self::timing::Timing;
pub(crate) use self::witness::Evidence;
pub use self::witness::Witness;
