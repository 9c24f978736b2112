//! A CloudFormation custom resource that unzips assets from S3 into a bucket.
//!
//! [`lifecycle::handle`] does the work of one event, and [`standalone`] that of the command line. Both reach the
//! outside world through the traits in [`cloud`]. The feature `aws` adds their implementation and the Lambda's
//! processes.

pub mod archive;
#[cfg(feature = "aws")]
pub mod aws;
pub mod cloud;
mod compat;
pub mod content_type;
pub mod context;
pub mod digest;
pub mod error;
pub mod event;
pub mod filter;
mod guard;
pub mod headers;
mod invalidate;
#[cfg(feature = "aws")]
pub mod lambda;
pub mod lifecycle;
pub mod limits;
pub mod ownership;
pub mod pattern;
pub mod plan;
pub mod prefix;
pub mod prune;
pub mod request;
pub mod response;
pub mod rules;
pub mod standalone;
pub mod substitute;
pub mod survey;
pub mod transfer;
