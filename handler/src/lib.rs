#![doc = include_str!("../README.md")]
#![doc = concat!("```no_run\n", include_str!("../examples/deploy.rs"), "```")]

// Each layer imports only from those above it in this list.
pub mod cloud;

mod run;

mod properties;

mod release;

mod sync;

mod owners;

mod resource;

pub mod standalone;

#[cfg(feature = "aws")]
pub mod aws;

#[cfg(feature = "aws")]
#[doc(hidden)]
pub mod lambda;

mod compat;

#[doc(hidden)]
pub use self::compat::*;
pub use self::owners::{Claim, Liveness, Marker, TagChange, change_markers};
pub use self::properties::{
    Deployment, Filter, Guards, Location, MarkerKey, MaxDeletes, OnExisting, Prune, Scope, SourceSpec, Strictness,
    schema,
};
pub use self::release::{Difference, PartRecord, Plan, Recorded, Recorder};
pub use self::resource::{Answer, AsOwner, Checkpoint, Ending, Passes, Purpose, failure_id, handle, work_on};
pub use self::run::{
    Change, Context, Deadline, Error, Memory, Notice, Observer, Outcome, Phase, Result, Spared, UploadEvent, lock,
};
pub use self::sync::{DeleteCount, OpenUploads};
