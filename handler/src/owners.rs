//! Who owns which part of a bucket, and so what may be deleted.
//!
//! | Files | Job |
//! |---|---|
//! | `id`, `marker`, `status`, `identity` | The stored formats, CloudFormation's statuses, and who is asking |
//! | `stack` | What a reply of CloudFormation's proves, however old it may be |
//! | `neighbours`, `decide` | Pure decisions, which return their reason |
//! | `tags` | Writes markers |

mod decide;
mod id;
mod identity;
mod marker;
mod neighbours;
mod stack;
mod status;
mod tags;

pub use self::decide::{Departure, Verdict};
pub use self::id::{OwnId, PhysicalId};
pub use self::identity::{Identity, STACK_TAG};
pub use self::marker::{COVERAGE_TAG, Claim, LEDGER_TAG, Marker, OVERFLOW, coverage_tag, is_full};
pub use self::neighbours::{Neighbour, Neighbours};
pub use self::stack::{Liveness, OwnStack, Tenant, is_rollback};
pub use self::status::{ResourceState, StackPhase};
pub use self::tags::{TagChange, change_tags};
