#![doc = include_str!("../README.md")]
#![doc = concat!("```no_run\n", include_str!("../examples/deploy.rs"), "```")]

// Each layer imports only from those above it in this list.
pub mod cloud;

mod run;

mod properties;

mod release;

mod sync;

mod ledger;

mod owners;

mod publish;

#[doc(hidden)]
pub mod site;

mod resource;

pub mod standalone;

#[cfg(feature = "aws")]
pub mod aws;

#[cfg(feature = "aws")]
#[doc(hidden)]
pub mod lambda;

pub use self::properties::{Deployment, Strictness};
pub use self::resource::handle;
pub use self::run::{Context, Deadline, Memory, Notice, Observer, Outcome};

// The promised items take or return these, so a program must be able to name them. Their insides may change.
pub use self::{
    release::Plan,
    resource::{Answer, Checkpoint, Ending},
    run::{Change, Error, Phase, Result, Spared, UploadEvent},
};

// Only this project's command line needs these.
#[doc(hidden)]
pub use self::{
    ledger::{Kind, Record},
    owners::Liveness,
    properties::{
        Filter, Location, MarkerKey, MaxDeletes, OnExisting, Prune, Recipe, Rewrite, Scope, Sensitive, SourceSpec,
        destination_of, private_key_refusal, schema,
    },
    publish::{History, Purpose},
    release::{Difference, PartRecord, Recorded, Recorder, Review},
    run::lock,
    standalone::AsOwner,
    sync::{DeleteCount, OpenUploads},
};

/// Only this project's tests and fuzz targets need these.
#[doc(hidden)]
pub mod internals {
    pub use crate::owners::{Claim, Marker, OwnId, PhysicalId};
    pub use crate::properties::{Pattern, clean_name, destination_of, service_timeout, waits};
    pub use crate::release::{Entries, Substitution, decode, decode_in_memory, read_directory};
    pub use crate::resource::{failure_id, work_on};
    pub use crate::run::Progress;
    pub use crate::sync::{Facts, HeaderProof, Remote, Verdict};
}
