//! Releases that break no visitor: rules, order, going on after an error, early completion and adoption.
//!
//! With `TESTBED_S3=minio`, tests that call `Testbed::start` use MinIO as the store.

mod adoption;
mod continue_on_error;
mod early_completion;
mod keep_for;
mod keep_previous;
mod rules;
mod stages;
mod support;
mod visitors;
