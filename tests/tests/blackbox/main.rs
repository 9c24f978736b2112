//! The handler as CloudFormation and a bucket see it: every test runs the real binary.
//!
//! With `TESTBED_S3=minio`, tests that call `Testbed::start` use MinIO as the store.

mod archive_kinds;
mod archive_refusals;
mod cancellation;
mod cdk_differences;
mod cdk_parity;
mod cdk_takeover;
mod copying;
mod deleting;
mod demo;
mod dialects;
mod drift;
mod filters;
mod guards;
mod headers;
mod histories;
mod hotswap;
mod invalidation;
mod keys;
mod large_files;
mod long_passes;
mod lost_source;
mod markers;
mod moves;
mod odd_files;
mod properties;
mod pruning;
mod raw_zip;
mod regions;
mod replacement;
mod requests;
mod responses;
mod rollback;
mod shared_histories;
mod sharing;
mod skipping;
mod sources;
mod stack_evidence;
mod stand_in;
mod stores;
mod substitution;
mod support;
mod typed_texts;
mod unsteady_stack;
mod warnings;
