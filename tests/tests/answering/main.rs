//! CloudFormation gets one answer, and no file is lost, whatever goes wrong. Every test runs the real binary.
//!
//! No test races the handler. Time runs out because the stand-in holds a request back, and cases that wait for a
//! deadline run side by side.

mod continuation;
mod duplicates;
mod failure_record;
mod limits;
mod logs;
mod memory;
mod outages;
#[allow(dead_code, reason = "the black-box suite uses the rest")]
#[path = "../blackbox/raw_zip.rs"]
mod raw_zip;
mod replaced_source;
mod responding;
mod retries;
mod start_up;
mod support;
mod sweep;
mod timeouts;
