//! Physical ids: `bucket-deployer:1:<request>:<bucket>/<prefix>:<flags>`.
//!
//! Everything before the flags is the stable part, which a retry of the request computes again. The three flags are
//! `e` (the destination was found empty), `c` (a claim was written) and `f` (the request failed), each `-` when unset.

use std::fmt;

use crate::cloud::{Destination, Event, short_hash};
use crate::properties::Scope;

const START: &str = "bucket-deployer:1:";
const CDK_START: &str = "aws.cdk.s3deployment.";

/// A longer prefix is written as a digest, which keeps an id within CloudFormation's 1 KB.
const PREFIX_ROOM: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnId {
    /// A digest of the stack, the logical id and the request that made the id.
    pub request: String,
    pub bucket: String,
    pub scope: Scope,
    pub found_empty: bool,
    pub claimed: bool,
    pub failed: bool,
}

impl OwnId {
    pub fn new(event: &Event, destination: &Destination) -> Self {
        Self {
            request: short_hash([&event.stack_id, &event.logical_resource_id, &event.request_id], 24),
            bucket: destination.bucket.clone(),
            scope: Scope::new(&destination.prefix, PREFIX_ROOM),
            found_empty: false,
            claimed: false,
            failed: false,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let (request, rest) = text.strip_prefix(START)?.split_once(':')?;
        let (place, flags) = rest.rsplit_once(':')?;
        let (bucket, scope) = place.split_once('/')?;
        let id = Self {
            request: request.to_owned(),
            bucket: bucket.to_owned(),
            scope: Scope::parse(scope),
            found_empty: flags.contains('e'),
            claimed: flags.contains('c'),
            failed: flags.contains('f'),
        };
        (id.to_string() == text).then_some(id)
    }

    pub fn is_at(&self, destination: &Destination) -> bool {
        self.bucket == destination.bucket && self.scope.is(&destination.prefix)
    }

    fn stable(&self) -> String {
        format!("{START}{}:{}/{}", self.request, self.bucket, self.scope)
    }
}

impl fmt::Display for OwnId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flag = |set, letter| if set { letter } else { '-' };
        write!(
            f,
            "{}:{}{}{}",
            self.stable(),
            flag(self.found_empty, 'e'),
            flag(self.claimed, 'c'),
            flag(self.failed, 'f')
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PhysicalId {
    Own(OwnId),
    /// Issued by the CDK's handler.
    Cdk(String),
    /// Issued by neither, such as the one that CloudFormation makes up for a cancelled Create.
    Foreign(String),
}

impl PhysicalId {
    pub fn parse(text: &str) -> Self {
        match OwnId::parse(text) {
            Some(id) => Self::Own(id),
            None if text.starts_with(CDK_START) => Self::Cdk(text.to_owned()),
            None => Self::Foreign(text.to_owned()),
        }
    }

    pub fn own(&self) -> Option<&OwnId> {
        if let Self::Own(id) = self { Some(id) } else { None }
    }

    /// The hash in this owner's claim.
    pub fn hash(&self) -> String {
        match self {
            Self::Own(id) => short_hash([id.stable()], 8),
            Self::Cdk(text) | Self::Foreign(text) => short_hash([text], 8),
        }
    }
}

impl fmt::Display for PhysicalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own(id) => id.fmt(f),
            Self::Cdk(text) | Self::Foreign(text) => f.write_str(text),
        }
    }
}
