//! Every public item of release 0.1, module by module. Nothing may be taken out of this file.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::fmt::Display;
use std::hash::Hash;
use std::ops::Index;
use std::ops::IndexMut;
use std::ops::Range;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::Mutex;
use std::time::Duration;

use bucket_deployer::*;
use bytes::Bytes;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

async fn archive() {
    use archive::*;
    names! {
        archive::Recorder;
    }
    constants! {
        Recorded::FIELD_ID: u16;
        Recorded::FIELD_LEN: usize;
    }
    fields! {
        Directory { entries: plan::Entries, symlinks: u64, first_symlink: Option<String> }
        Recorded { md5: [u8; 16], sha256: [u8; 32] }
        Extent { offset: u64, compressed: u64, size: u64, crc32: u32, header_room: u32, packing: Packing }
    }
    variants! {
        DecodeError {
            Corrupt { 0: std::io::Error }, Longer { 0: u64 }, Shorter { found: u64, declared: u64 },
            Crc32 { found: u32, declared: u32 }, Digest,
        }
        Packing { Bare, Stored, Deflated, Other }
    }
    implements! {
        DecodeError: Send, Sync, Debug, std::error::Error, Display, From<std::io::Error>;
        Directory: Send, Sync;
        Recorded: Send, Sync, Clone, Copy, Debug, PartialEq, Eq;
        Recorder: Send, Sync;
        Packing: Send, Sync, Clone, Copy, Debug, PartialEq, Eq;
        Extent: Send, Sync, Clone, Copy, Debug;
    }
    calls! {
        archive::data_start(&Extent, &mut &[u8]) => Result<u64, DecodeError>;
        archive::decode(
            &Extent, Option<Recorded>, Option<(u64, u32)>, &mut dyn std::io::BufRead, &mut dyn std::io::Write
        ) => Result<u32, DecodeError>;
        archive::decode_in_memory(&Extent, Option<Recorded>, Bytes) => Result<(Bytes, u32), DecodeError>;
        archive::read_directory(cloud::Opened, u16, plan::Entries, limits::Memory).await => error::Result<Directory>;
        archive::clean_name(&str) => Result<Option<String>, &'static str>;
        Recorded::field(&Recorded, u32) => Vec<u8>;
        Recorded::find(&[u8], u32) => Option<Recorded>;
        Recorder::new(u64) => Recorder;
        Recorder::update(&mut Recorder, &[u8]) => ();
        Recorder::finish(Recorder) => Recorded;
        Extent::bare(u64) => Extent;
        Extent::range(&Extent) => Range<u64>;
        Extent::span(&Extent) => u64;
        Extent::declared_crc32(&Extent) => Option<u32>;
    }
}

#[cfg(feature = "aws")]
async fn aws() {
    use aws::*;
    names! {
        aws::Trust;
        aws::Aws;
    }
    fields! {
        Settings { profile: Option<String>, region: Option<String>, endpoint_url: Option<String>, patience: Duration }
    }
    implements! {
        Trust: Send, Sync, Clone, Default;
        Settings: Send, Sync, Clone, Debug, Default;
        Aws: Send, Sync, Clone, cloud::Cloud;
    }
    calls! {
        Trust::from_environment() => error::Result<Trust>;
        Trust::client_for(&Trust, &str) => error::Result<reqwest::Client>;
        Aws::invoke(&Aws, &str, &[u8]).await => cloud::CallResult<()>;
        Aws::load(Settings).await => error::Result<Aws>;
        Aws::config(&Aws) => &aws_types::SdkConfig;
        Aws::waiting_on(&Aws) => Option<String>;
    }
}

fn cloud() {
    use cloud::*;
    names! {
        cloud::CallError;
        cloud::CallResult;
        cloud::Cloud;
        cloud::Source;
        cloud::Tags;
        cloud::Bucket;
    }
    fields! {
        BucketAccess { name: String, expected_owner: Option<String>, sign_content: bool }
        ObjectName { bucket: String, key: String, version: Option<String> }
        Opened { source: Arc<dyn Source>, tail: Bytes }
        InMemory { name: String, etag: String, bytes: Bytes }
        Stack { status: String, root: Option<String>, updated: Option<i64> }
        StackResource {
            logical_id: String, physical_id: Option<String>, resource_type: String, status: String,
            updated: Option<i64>,
        }
        Invalidation { id: String, completed: bool }
        Page { objects: Vec<Listed>, truncated: bool }
        Listed { key: String, size: u64, etag: Option<digest::Etag> }
        Head {
            size: u64, etag: Option<digest::Etag>, opaque: bool, crc32: Option<u32>,
            sha256: Option<digest::Stored<32>>, version: Option<String>, headers: headers::Headers, has_tags: bool,
        }
        Written { opaque: bool }
        Started { id: String, opaque: bool, retried: bool }
        Upload { key: String, id: String, algorithm: Algorithm }
        Part { number: u32, etag: String, checksum: Option<Checksum> }
    }
    variants! {
        Fault { Denied, Missing, NoBucket, Changed, Unsupported, Throttled, Transient, Unreachable, Refused }
        Algorithm { Crc32, Sha256 }
        Checksum { Crc32 { 0: u32 }, Sha256 { 0: [u8; 32] } }
    }
    implements! {
        CallError: Send, Sync, Clone, Debug, std::error::Error, Display;
        Fault: Send, Sync, Clone, Copy, Debug, PartialEq, Eq;
        BucketAccess: Send, Sync, Clone, Debug, Default, Serialize, serde::de::DeserializeOwned;
        ObjectName: Send, Sync, Clone, Debug, PartialEq, Eq, Display;
        Opened: Send, Sync;
        InMemory: Send, Sync, Source;
        Stack: Send, Sync, Clone, Debug;
        StackResource: Send, Sync, Clone, Debug;
        Invalidation: Send, Sync, Clone, Debug;
        Page: Send, Sync, Clone, Debug, Default;
        Listed: Send, Sync, Clone, Debug;
        Head: Send, Sync, Clone, Debug, Default;
        Algorithm: Send, Sync, Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::de::DeserializeOwned;
        Checksum: Send, Sync, Clone, Copy, Debug, PartialEq, Eq;
        Written: Send, Sync, Clone, Copy, Debug;
        Started: Send, Sync, Clone, Debug;
        Upload: Send, Sync, Clone, Debug, PartialEq, Eq, Serialize, serde::de::DeserializeOwned;
        Part: Send, Sync, Clone, Debug;
    }
    calls! {
        CallError::new((&'static str, &'static str), &str, Fault, &str, &str) => CallError;
        CallError::about(&CallError, String) => CallError;
        CallError::fault(&CallError) => Fault;
        CallError::code(&CallError) => &str;
        CallError::message(&CallError) => &str;
        CallError::is_transient(&CallError) => bool;
        StackResource::id(&StackResource) => Option<ownership::PhysicalId>;
        StackResource::has_hash(&StackResource, &str) => bool;
        StackResource::is_deleted(&StackResource) => bool;
        cloud::is_directory_bucket(&str) => bool;
        Listed::is_folder(&Listed) => bool;
        Algorithm::checksum(Algorithm, &[u8], u32) => Checksum;
    }
}

fn content_type() {
    calls! {
        content_type::guess(&str) => Option<&'static str>;
    }
}

fn context() {
    use context::*;
    names! {
        context::Observer;
    }
    fields! {
        Context {
            cloud: Arc<dyn cloud::Cloud>, memory: limits::Memory, deadline: Deadline, observer: Arc<dyn Observer>,
        }
        Deadline { stop_at: tokio::time::Instant, drop_at: tokio::time::Instant }
    }
    variants! {
        Notice {
            Phase { 0: Phase }, FailureId { 0: &str }, Planned { files: u64, bytes: u64, done: u64 },
            File { key: &str, size: u64, outcome: &transfer::Outcome }, Bytes { 0: u64 }, Deleted { key: &str },
            Spared { key: &str, why: &ownership::Spared }, Upload { 0: transfer::UploadEvent }, Warning { 0: &str },
        }
        Phase { Starting, Planning, Stage { 0: i32 }, Deleting, Invalidating }
    }
    implements! {
        Context: Send, Sync, Clone;
        Deadline: Send, Sync, Clone, Copy, Debug;
        Notice<'static>: Send, Sync, Clone, Debug;
        Phase: Send, Sync, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, serde::de::DeserializeOwned,
        Display;
    }
    calls! {
        Context::tell(&Context, Notice<'_>) => ();
        Context::warn(&Context, &str) => ();
        Deadline::none() => Deadline;
        Deadline::check(&Deadline) => error::Result<()>;
        context::lock(&Mutex<u8>) => _;
    }
}

fn digest() {
    use digest::*;
    names! {
        digest::Etag;
        digest::Hasher;
        digest::Md5Hasher;
        digest::Sha256Hasher;
    }
    constants! {
        MIB: u64;
        PART: u64;
        COPY_PART: u64;
        MAX_PARTS: u64;
    }
    fields! {
        Stored<16> { digest: [u8; 16], parts: u16 }
    }
    variants! {
        Layout { Whole, Parts { 0: u64 } }
    }
    implements! {
        Layout: Send, Sync, Clone, Copy, Debug, PartialEq, Eq;
        Stored<16>: Send, Sync, Clone, Copy, Debug, PartialEq, Eq;
        Hasher<sha2::Sha256>: Send, Sync, std::io::Write;
    }
    calls! {
        digest::part_size(u64, u64) => u64;
        Layout::of_upload(u64) => Layout;
        Stored::parse(&str, fn(&str) -> Option<Vec<u8>>) => Option<Stored<16>>;
        digest::parse_etag(&str) => Option<Etag>;
        Hasher::new(Layout) => Hasher<sha2::Sha256>;
        Hasher::update(&mut Hasher<sha2::Sha256>, &[u8]) => ();
        Hasher::finish(Hasher<sha2::Sha256>) => _;
        digest::short_hash(Vec<String>, usize) => String;
    }
}

fn error() {
    use error::*;
    names! {
        error::Result;
    }
    variants! {
        Error {
            Property { path: String, problem: String }, Archive { name: String, problem: String },
            Entry { archive: String, entry: String, problem: String }, Empty,
            TooLarge { what: String, have: u64, need: u64 }, SourceChanged { 0: String },
            Occupied { destination: String, examples: String },
            Unprotected { destination: String, resource: String, cause: String }, Cancelled { 0: String },
            Files { succeeded: u64, failed: u64, skipped: u64, first: Vec<String>, transient: bool },
            Call { 0: cloud::CallError }, OutOfTime, Setup { 0: String }, Internal { 0: String },
        }
    }
    implements! {
        Error: Send, Sync, Clone, Debug, std::error::Error, Display, From<cloud::CallError>,
        From<tokio::task::JoinError>;
    }
    calls! {
        Error::property(&str, &str) => Error;
        Error::entry(&str, &str, &str) => Error;
        Error::is_transient(&Error) => bool;
    }
}

fn event() {
    use event::*;
    constants! {
        CDK_TYPE: &str;
        PLAIN_TYPE: &str;
        WAIT_TYPE: &str;
    }
    fields! {
        Event {
            request_type: RequestType, request_id: String, stack_id: String, logical_resource_id: String,
            resource_type: String, physical_resource_id: Option<String>, resource_properties: Value,
            old_resource_properties: Value,
        }
        Arn<'_> { partition: &str, region: &str, account: &str }
    }
    variants! {
        RequestType { Create, Update, Delete }
    }
    implements! {
        RequestType: Send, Sync, Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::de::DeserializeOwned;
        Event: Send, Sync, Clone, Serialize, serde::de::DeserializeOwned;
        Arn<'static>: Send, Sync, Clone, Copy, Debug, PartialEq, Eq;
    }
    calls! {
        Event::is_direct(&Event) => bool;
        Event::is_cdk_type(&Event) => bool;
        Arn::parse(&str) => Option<Arn<'_>>;
    }
}

fn filter() {
    use filter::*;
    fields! {
        Filter { exclude: Vec<pattern::Pattern>, include: Vec<pattern::Pattern> }
    }
    implements! {
        Filter: Send, Sync, Clone, Debug, Default, PartialEq, Eq;
    }
    calls! {
        Filter::includes(&Filter, &str) => bool;
        Filter::excluded_start(&Filter, &str) => Option<&str>;
        filter::is_absolute(&pattern::Pattern) => bool;
    }
}

fn headers() {
    use headers::*;
    fields! {
        Headers {
            cache_control: Option<String>, content_type: Option<String>, content_encoding: Option<String>,
            content_disposition: Option<String>, content_language: Option<String>, expires: Option<i64>,
            storage_class: Option<String>, redirect: Option<String>, encryption: Option<String>,
            kms_key: Option<String>, acl: Option<String>, metadata: BTreeMap<String, String>,
            tags: BTreeMap<String, String>,
        }
    }
    implements! {
        Headers: Send, Sync, Clone, Debug, Default, PartialEq, Eq;
    }
    calls! {
        Headers::overlay(&mut Headers, &Headers) => ();
        Headers::asks_for_kms(&Headers) => bool;
        Headers::differs_unseen(&Headers, &Headers) => bool;
        Headers::shown_by(&Headers, &Headers) => bool;
        headers::is_kms(&str) => bool;
    }
}

#[cfg(feature = "aws")]
fn lambda() {
    calls! {
        lambda::main() => ExitCode;
    }
}

async fn lifecycle() {
    use lifecycle::*;
    fields! {
        Cursor {
            id: Option<String>, began_in_rollback: Option<bool>, added_claim: bool, sources: Option<String>,
            ledger: transfer::Ledger, step: Step,
        }
    }
    variants! {
        Step { Transfer, Delete { 0: String }, Invalidate }
        Ending {
            Answered { 0: response::Answer },
            Paused { cursor: Option<Box<Cursor>>, failure_id: String, fallback: Option<response::Answer> },
        }
    }
    implements! {
        Cursor: Send, Sync, Clone, Debug, Default, PartialEq, Eq, Serialize, serde::de::DeserializeOwned;
        Step: Send, Sync, Clone, Debug, Default, PartialEq, Eq, Serialize, serde::de::DeserializeOwned;
        Ending: Send, Sync, Clone, Debug, Serialize, serde::de::DeserializeOwned;
    }
    calls! {
        Cursor::is_past(&Cursor, &Cursor) => bool;
        lifecycle::handle(&context::Context, &event::Event, Cursor).await => Ending;
        lifecycle::failure_id(&event::Event, &Cursor) => String;
    }
}

fn limits() {
    use limits::*;
    constants! {
        MAX_SOURCES: usize;
        MAX_INLINE_FILES: usize;
        MAX_ENTRIES: u64;
        MAX_RULES: usize;
        MAX_PATTERNS: usize;
        MAX_KEY_BYTES: usize;
        MAX_FILE_BYTES: u64;
    }
    fields! {
        Memory { megabytes: u64 }
    }
    implements! {
        Memory: Send, Sync, Clone, Copy, Debug;
    }
    calls! {
        Memory::ceiling(Memory) => u64;
        Memory::budget(Memory) => u64;
        Memory::concurrency(Memory) => usize;
        Memory::spare(Memory) => u64;
        Memory::needed_for(u64) => u64;
    }
}

async fn ownership() {
    use ownership::*;
    fields! {
        Claimant<'_> { bucket: &dyn cloud::Bucket, me: &Identity }
        Sparing<'_> { prefix: &prefix::Prefix, owners: &[Owner], leaving: Option<&prefix::Prefix> }
        OwnId { request: String, bucket: String, scope: Scope, found_empty: bool, claimed: bool, failed: bool }
        Claim {
            retain: bool, found_empty: bool, sweeps: bool, leaving: bool, moved: bool, resource: String, stack: String,
        }
        Marker { tag: String, key: MarkerKey, claim: Option<Claim> }
        MarkerKey { scope: Scope, hash: String, cdk_spelling: bool }
        Identity {
            request: event::RequestType, stack: String, logical_id: String, resource_type: String, cdk_type: bool,
            direct: bool, hash: String, destination: prefix::Destination, owner_tag: Option<String>,
        }
        Owner { name: String, scope: Scope, same_stack: bool, standing: Standing }
        Owners { own_claim: Option<Marker>, own_declared: Option<Marker>, others: Vec<Owner> }
        OwnStack {
            status: String, updated: Option<i64>, root_rolls_back: bool, resources: Option<Vec<cloud::StackResource>>,
        }
        TagChange { set: Option<(String, String)>, remove: Vec<String> }
        Witness { tags: error::Result<cloud::Tags, cloud::CallError>, stack: Option<OwnStack>, dead: BTreeSet<String> }
    }
    variants! {
        Staked { Claimed { 0: MarkerKey }, Refused { 0: String } }
        Deletion { Retained, Kept { 0: String }, Contested { 0: String }, Named, Included, Everything }
        Pruning { Nothing, Stale, Previous { check_bytes: bool, because: Option<String> } }
        Spared { Owned { 0: String }, BeingLeft, KeepPrevious, Rewritten, Doubt { 0: String } }
        PhysicalId { Own { 0: OwnId }, Cdk { 0: String }, Foreign { 0: String } }
        Scope { Literal { 0: prefix::Prefix }, Digest { 0: String } }
        Standing {
            Declared, Claimed { retain: bool, sweeps: bool, departing: bool }, Guard, Departed, Unmarked, Untold,
        }
        StackPhase { Idle, Forward, Cleanup, UpdateRollback, UpdateRollbackCleanup, CreateRollback, Deleting }
        Liveness { Alive, Gone, Unknown }
    }
    implements! {
        Claimant<'static>: Send, Sync, Clone, Copy;
        Staked: Send, Sync, Clone, Debug, PartialEq, Eq;
        Deletion: Send, Sync, Clone, Debug, PartialEq, Eq;
        Pruning: Send, Sync, Clone, Debug, PartialEq, Eq;
        Spared: Send, Sync, Clone, Debug, PartialEq, Eq, Display;
        Sparing<'static>: Send, Sync, Clone, Copy;
        OwnId: Send, Sync, Clone, Debug, PartialEq, Eq, Display;
        PhysicalId: Send, Sync, Clone, Debug, PartialEq, Eq, Display;
        Claim: Send, Sync, Clone, Debug, Default, PartialEq, Eq;
        Marker: Send, Sync, Clone, Debug, PartialEq, Eq;
        MarkerKey: Send, Sync, Clone, Debug, PartialEq, Eq, Display;
        Scope: Send, Sync, Clone, Debug, PartialEq, Eq, Display;
        Identity: Send, Sync, Clone, Debug;
        Owner: Send, Sync, Clone, Debug;
        Owners: Send, Sync, Clone, Debug, Default;
        Standing: Send, Sync, Clone, Copy, Debug, PartialEq, Eq;
        OwnStack: Send, Sync, Clone, Debug;
        StackPhase: Send, Sync, Clone, Copy, Debug, PartialEq, Eq;
        TagChange: Send, Sync, Clone, Debug, Default;
        Liveness: Send, Sync, Clone, Copy, Debug, PartialEq, Eq;
        Witness: Send, Sync, Clone, Debug;
    }
    calls! {
        Claimant::stake(&Claimant<'_>, &Witness, &Claim, bool).await => error::Result<Staked>;
        Claimant::amend(&Claimant<'_>, &Marker, fn(&mut Claim)).await => error::Result<Option<String>>;
        Claimant::remove(&Claimant<'_>, Vec<String>).await => error::Result<Option<String>>;
        Claimant::release(&Claimant<'_>, &Witness, bool).await => error::Result<Option<String>>;
        Sparing::spares(&Sparing<'_>, &str) => Option<Spared>;
        ownership::may_delete(&request::Deployment, &PhysicalId, &Identity, &Witness, &Owners) => Deletion;
        ownership::may_prune(&request::Deployment, &Witness, &Owners) => Pruning;
        ownership::spared_owners(&Deletion, &Witness, &Identity) => Vec<Owner>;
        OwnId::new(&event::Event, &prefix::Destination) => OwnId;
        OwnId::is_at(&OwnId, &prefix::Destination) => bool;
        PhysicalId::parse(&str) => PhysicalId;
        PhysicalId::own(&PhysicalId) => Option<&OwnId>;
        PhysicalId::hash(&PhysicalId) => String;
        Claim::resource_digest(&str) => String;
        Claim::parse(&str) => Option<Claim>;
        Claim::value(&Claim) => String;
        Marker::all(&cloud::Tags) => Vec<Marker>;
        MarkerKey::new(&prefix::Prefix, String, bool) => MarkerKey;
        MarkerKey::parse(&str) => Option<MarkerKey>;
        MarkerKey::stops_cdk_handler(&MarkerKey) => bool;
        Scope::new(&prefix::Prefix, usize) => Scope;
        Scope::parse(&str) => Scope;
        Scope::is(&Scope, &prefix::Prefix) => bool;
        Scope::is_folder(&Scope, &str) => bool;
        Scope::holds(&Scope, &str) => bool;
        Scope::may_overlap(&Scope, &prefix::Prefix) => bool;
        ownership::is_tag_text(&str, usize) => bool;
        Identity::new(&event::Event, &PhysicalId, prefix::Destination, Option<String>) => Identity;
        Identity::made(&Identity, &Claim) => bool;
        Owners::of(&Witness, &Identity) => Owners;
        OwnStack::phase(&OwnStack) => StackPhase;
        OwnStack::rolls_back(&OwnStack) => bool;
        OwnStack::goes_whole(&OwnStack) => bool;
        OwnStack::holder(&OwnStack, &str) => Option<&cloud::StackResource>;
        StackPhase::of(&str) => StackPhase;
        StackPhase::is_rollback(StackPhase) => bool;
        StackPhase::is_teardown(StackPhase) => bool;
        ownership::is_cancelled(event::RequestType, bool, StackPhase) => bool;
        TagChange::is_empty(&TagChange) => bool;
        ownership::change_tags(&dyn cloud::Bucket, &str, &TagChange).await => cloud::CallResult<()>;
        Witness::read(&dyn cloud::Cloud, &dyn cloud::Bucket, &Identity).await => error::Result<Witness>;
        Witness::markers(&Witness) => Vec<Marker>;
        ownership::liveness(&dyn cloud::Cloud, &Marker, Option<&str>).await => Liveness;
    }
}

fn pattern() {
    use pattern::*;
    names! {
        pattern::Pattern;
    }
    implements! {
        Pattern: Send, Sync, Clone, Debug, PartialEq, Eq;
    }
    calls! {
        Pattern::new(&str) => Pattern;
        Pattern::as_str(&Pattern) => &str;
        Pattern::matches(&Pattern, &str) => bool;
        Pattern::matches_all_from(&Pattern, &str) => bool;
        Pattern::may_match_from(&Pattern, &str) => bool;
    }
}

async fn plan() {
    use plan::*;
    names! {
        plan::Entries;
    }
    fields! {
        Entry { extent: archive::Extent, source: u16 }
        Profile { headers: headers::Headers, stage: i32, substitution: Option<Arc<substitute::Substitution>> }
        Plan {
            prefix: prefix::Prefix, sources: Vec<Arc<dyn cloud::Source>>, entries: Entries, has_files: bool,
            warnings: Vec<String>,
        }
    }
    variants! {
        HeaderProof { Vouched, Look, Changed }
        Previous { None, Unknown { 0: String }, Dropped { 0: Arc<Plan> } }
    }
    implements! {
        Entries: Send, Sync, Default, Index<usize>, IndexMut<usize>;
        Entry: Send, Sync, Clone, Copy, Debug;
        HeaderProof: Send, Sync, Clone, Copy, Debug, PartialEq, Eq;
        Previous: Send, Sync, Clone;
        Profile: Send, Sync;
        Plan: Send, Sync;
    }
    calls! {
        Entries::len(&Entries) => usize;
        Entries::is_empty(&Entries) => bool;
        Entries::name(&Entries, usize) => &str;
        Entries::recorded(&Entries, usize) => Option<archive::Recorded>;
        Entries::find(&Entries, &str) => error::Result<usize, usize>;
        Plan::header_proofs(&Plan, &rules::Rules, Option<&Plan>) => Vec<HeaderProof>;
        Plan::narrowed(Plan, fn(&str) -> bool) => Plan;
        Plan::is_copy(&Plan, usize) => bool;
        Plan::part_size(&Plan, usize) => u64;
        Plan::read(&context::Context, &request::Deployment).await => error::Result<Plan>;
        Plan::key(&Plan, usize) => String;
        Plan::source(&Plan, usize) => &Arc<dyn cloud::Source>;
        Plan::profile(&Plan, usize) => &Profile;
        Plan::final_size(&Plan, usize) => Option<u64>;
        Plan::fingerprint(&Plan) => String;
        Plan::fault(&Plan, usize, &str) => error::Error;
    }
}

fn prefix() {
    use prefix::*;
    names! {
        prefix::Prefix;
    }
    fields! {
        Destination { bucket: String, prefix: Prefix }
    }
    implements! {
        Prefix: Send, Sync, Clone, Debug, Default, PartialEq, Eq, Hash;
        Destination: Send, Sync, Clone, Debug, PartialEq, Eq, Display;
    }
    calls! {
        Prefix::new(&str) => Prefix;
        Prefix::as_str(&Prefix) => &str;
        Prefix::is_root(&Prefix) => bool;
        Prefix::key(&Prefix, &str) => String;
        prefix::folders(&str) => _;
    }
}

fn request() {
    use request::*;
    fields! {
        Deployment {
            sources: Vec<SourceSpec>, files: BTreeMap<String, String>, destination: prefix::Destination,
            access: cloud::BucketAccess, filter: filter::Filter, rules: rules::Rules, prune: Prune, retain: bool,
            delete_scope: DeleteScope, owner_tag: Option<String>, allow_empty: bool, on_existing: Option<OnExisting>,
            rewrite: Rewrite, continue_on_error: bool, invalidations: Vec<InvalidationSpec>,
            wait_for_invalidation: bool, bucket_arn: Option<String>, output_object_keys: bool,
            output_version_ids: bool,
        }
        SourceSpec { location: Location, extract: bool, file_name: String, markers: BTreeMap<String, String> }
        InvalidationSpec { distribution: String, paths: Vec<String> }
    }
    variants! {
        Reading { Strict, Lenient }
        Location { Object { 0: cloud::ObjectName }, Layer { 0: String }, Open { 0: Arc<dyn cloud::Source> } }
        Prune { All, Off, Deployed }
        DeleteScope { Own, Prefix }
        OnExisting { Adopt, Fail }
        Rewrite { Changed, Always }
    }
    implements! {
        Reading: Send, Sync, Clone, Copy, Debug, PartialEq, Eq;
        Deployment: Send, Sync, Clone;
        SourceSpec: Send, Sync, Clone;
        Location: Send, Sync, Clone;
        InvalidationSpec: Send, Sync, Clone, Debug, PartialEq, Eq;
        Prune: Send, Sync, Clone, Copy, Debug, PartialEq, Eq, serde::de::DeserializeOwned, JsonSchema;
        DeleteScope: Send, Sync, Clone, Copy, Debug, PartialEq, Eq, serde::de::DeserializeOwned, JsonSchema;
        OnExisting: Send, Sync, Clone, Copy, Debug, PartialEq, Eq, serde::de::DeserializeOwned, JsonSchema;
        Rewrite: Send, Sync, Clone, Copy, Debug, PartialEq, Eq, serde::de::DeserializeOwned, JsonSchema;
    }
    calls! {
        request::schema() => Value;
        request::bucket_of(&Value) => Option<cloud::BucketAccess>;
        request::destination_of(&Value) => Option<prefix::Destination>;
        request::service_timeout(&Value) => Duration;
        request::waits(&Value) => error::Result<Vec<(String, String)>>;
        Deployment::parse(&Value, Reading) => error::Result<Deployment>;
        Deployment::may_be_overwritten_by(&Deployment, &Deployment) => bool;
        Deployment::objects(&Deployment) => _;
        Deployment::sweeps_prefix(&Deployment) => bool;
    }
}

fn response() {
    use response::*;
    names! {
        response::Attributes;
    }
    fields! {
        Answer { id: String, result: Result<Attributes, String> }
    }
    implements! {
        Answer: Send, Sync, Clone, Debug, Serialize, serde::de::DeserializeOwned;
    }
    calls! {
        Answer::body(&Answer, &event::Event) => (String, Vec<&'static str>);
    }
}

fn rules() {
    use rules::*;
    fields! {
        Rule {
            patterns: Vec<pattern::Pattern>, headers: headers::Headers, substitute: BTreeMap<String, String>,
            stage: Option<i32>, keep_previous: Option<bool>,
        }
        Rules { base: headers::Headers, list: Vec<Rule> }
        Class { matched: Vec<usize> }
    }
    implements! {
        Rule: Send, Sync, Clone, Default, PartialEq, Eq;
        Rules: Send, Sync, Clone, Default, PartialEq, Eq;
        Class: Send, Sync, Clone, PartialEq, Eq, Hash;
    }
    calls! {
        Rules::classify(&Rules, &str) => Class;
        Rules::headers(&Rules, &Class) => headers::Headers;
        Rules::stage(&Rules, &Class) => i32;
        Rules::substitutions(&Rules, &Class) => _;
        Rules::keeps_previous(&Rules, &str) => bool;
        Rules::any_keeps_previous(&Rules) => bool;
    }
}

async fn standalone() {
    use standalone::*;
    names! {
        standalone::Caller;
    }
    fields! {
        Standalone<'_> { cx: &context::Context, deployment: &request::Deployment, caller: &dyn Caller, dry_run: bool }
    }
    implements! {
        Standalone<'static>: Send, Sync;
    }
    calls! {
        standalone::markers(&context::Context, &cloud::Tags, &dyn Caller).await
            => Vec<(ownership::Marker, ownership::Liveness)>;
        Standalone::plan(&Standalone<'_>).await => error::Result<plan::Plan>;
        Standalone::owners(&Standalone<'_>, &plan::Plan).await => cloud::CallResult<Vec<ownership::Marker>>;
        Standalone::run(&Standalone<'_>, plan::Plan).await => error::Result<Vec<(String, cloud::Invalidation)>>;
    }
}

fn substitute() {
    use substitute::*;
    names! {
        substitute::Substitution;
        substitute::Substituting;
    }
    implements! {
        Substitution: Send, Sync;
        Substituting<'static, Vec<u8>>: Send, Sync, std::io::Write;
    }
    calls! {
        Substitution::new(&BTreeMap<String, String>) => Result<Option<Substitution>, aho_corasick::BuildError>;
        Substitution::bound(&Substitution, u64) => u64;
        Substitution::length(&Substitution, &[u8]) => u64;
        Substitution::apply(&Substitution, &[u8], &mut Vec<u8>) => ();
        Substitution::writer(&Substitution, Vec<u8>) => _;
        Substituting::finish(Substituting<'_, Vec<u8>>) => _;
    }
}

async fn survey() {
    use survey::*;
    fields! {
        Area<'_> { destination: &prefix::Destination, filter: &filter::Filter, foreign: _ }
        Stale { keys: Vec<String>, more_after: Option<String> }
        Survey { remote: Vec<Remote>, stale: Stale }
    }
    variants! {
        Remote { Absent, Unknown, OtherSize, Listed { 0: Option<digest::Etag> } }
    }
    implements! {
        Remote: Send, Sync, Clone, Copy, Debug, PartialEq, Eq;
        Area<'static>: Send, Sync, Clone, Copy;
        Stale: Send, Sync, Default;
        Survey: Send, Sync;
    }
    calls! {
        Area::name(&Area<'_>, &str) => &str;
        Area::after(&Area<'_>, &cloud::Page) => Option<String>;
        survey::is_empty(&cloud::Page) => bool;
        survey::survey(&dyn cloud::Bucket, Area<'_>, &plan::Plan, cloud::Page, bool).await => error::Result<Survey>;
        survey::present(&dyn cloud::Bucket, Area<'_>, &plan::Plan, limits::Memory).await
            => error::Result<(Vec<Remote>, Vec<String>)>;
        survey::next_stale(&dyn cloud::Bucket, Area<'_>, String, fn(&cloud::Listed) -> bool).await
            => error::Result<Stale>;
    }
}

async fn transfer() {
    use transfer::*;
    names! {
        transfer::OpenUploads;
        transfer::Transfer;
    }
    fields! {
        Ledger {
            done: Vec<(u32, u32)>, uploaded: u64, unchanged: u64, deleted: u64, failed: u64, failures: Vec<String>,
            transient: bool, partial: BTreeMap<u32, Partial>, parts: u64,
        }
        Partial { upload: Option<cloud::Upload>, parts: u32, crc32: u32 }
        Facts<'_> {
            always: bool, remote: survey::Remote, head: Option<Box<cloud::Head>>, proof: plan::HeaderProof,
            headers: &headers::Headers, large: bool, size: Option<u64>, crc32: Option<u32>,
            md5: Option<(digest::Layout, [u8; 16])>, sha256: Option<(digest::Layout, [u8; 32])>,
            source_etag: Option<digest::Etag>, part_sizes: [u64; 2],
        }
        Options { dry_run: bool, rewrite_always: bool, continue_on_error: bool }
        Work { plan: Arc<plan::Plan>, remote: Vec<survey::Remote>, proofs: Vec<plan::HeaderProof> }
    }
    variants! {
        Change { New, Bytes, Headers, Unproven, Always }
        Verdict { Keep, Write { 0: Change }, NeedHead, NeedMd5 { 0: digest::Layout }, NeedSha256 { 0: digest::Layout } }
        UploadEvent { Opening { key: String }, Opened { key: String, id: String, alone: bool }, Closed { id: String } }
        Outcome { Unchanged, Written { 0: Change }, Failed { 0: error::Error } }
    }
    implements! {
        Ledger: Send, Sync, Clone, Debug, Default, PartialEq, Eq, Serialize, serde::de::DeserializeOwned;
        Partial: Send, Sync, Clone, Debug, Default, PartialEq, Eq, Serialize, serde::de::DeserializeOwned;
        Change: Send, Sync, Clone, Copy, Debug, PartialEq, Eq;
        Facts<'static>: Send, Sync, Clone, Debug;
        Verdict: Send, Sync, Clone, Copy, Debug, PartialEq, Eq;
        OpenUploads: Send, Sync;
        UploadEvent: Send, Sync, Clone, Debug, Serialize, serde::de::DeserializeOwned;
        Outcome: Send, Sync, Clone, Debug;
        Options: Send, Sync, Clone, Copy, Debug, Default;
        Work: Send, Sync;
        Transfer: Send, Sync;
    }
    calls! {
        Ledger::is_done(&Ledger, u32) => bool;
        Ledger::settle(&mut Ledger, u32) => ();
        Ledger::fail(&mut Ledger, &error::Error) => ();
        Ledger::summary(&Ledger, u64, u64) => error::Error;
        Ledger::open_uploads(&Ledger) => _;
        Facts::verdict(&Facts<'_>) => Verdict;
        OpenUploads::new(&[cloud::Upload]) => OpenUploads;
        OpenUploads::record(&mut OpenUploads, UploadEvent) => ();
        OpenUploads::is_empty(&OpenUploads) => bool;
        OpenUploads::abort(&mut OpenUploads, &dyn cloud::Bucket, &[&cloud::Upload]).await => Vec<cloud::CallError>;
        Transfer::new(context::Context, Arc<dyn cloud::Bucket>, Work, Options, Arc<Mutex<Ledger>>) => Transfer;
        Transfer::run(Transfer, fn() -> std::future::Ready<error::Result<()>>).await => error::Result<()>;
    }
}
