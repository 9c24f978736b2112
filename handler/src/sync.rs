//! Makes a bucket match a release: list, write what differs, prune, and invalidate. It knows nothing of stacks or owners.

mod guard;
pub(crate) mod invalidate;
mod listing;
mod prune;
mod transfer;

pub(crate) use self::guard::DeleteGuard;
pub use self::listing::{Area, Remote, is_empty};
pub(crate) use self::listing::{Candidates, Depth, first_strays, just_before, list_destination};
pub use self::prune::DeleteCount;
pub(crate) use self::prune::{Judge, PruneLoop, SOURCE};
pub use self::transfer::{Facts, OpenUploads, Options, Transfer, Verdict, Work};
pub(crate) use self::transfer::{Tagger, done_files, unchanged_keys};
