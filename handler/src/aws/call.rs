//! Describes a call to AWS: what it asks for, which right it needs, and how it may be retried.

use std::sync::Arc;

use super::failure::Failure;
use crate::cloud::{CallError, Fault};

/// An IAM action, and what it is done to.
pub type Right = (&'static str, Arc<str>);

/// A service and its endpoint. One endpoint may serve several, and not all of them need reply.
pub type Route = (&'static str, Arc<str>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RetryPolicy {
    Full,
    /// The work can do without this service if there is no route to it.
    Optional,
    /// The same, and the caller has another way to try if errors last.
    Brief,
    Once,
}

#[derive(Clone)]
pub struct Call {
    /// The operation, and the IAM action that it needs.
    pub action: (&'static str, &'static str),
    pub target: Arc<str>,
    /// Calls with the same action and resource need the same right.
    pub resource: Arc<str>,
    pub endpoint: Arc<str>,
    /// The bytes that are sent or received, or that the service moves before it replies.
    pub bytes: u64,
    pub is_upload: bool,
    pub policy: RetryPolicy,
    pub waits_for_rights: bool,
}

impl Call {
    pub fn new(action: (&'static str, &'static str), target: impl Into<Arc<str>>, endpoint: Arc<str>) -> Self {
        let (target, policy) = (target.into(), RetryPolicy::Full);
        let resource = target.clone();
        Self { action, target, resource, endpoint, bytes: 0, is_upload: false, policy, waits_for_rights: true }
    }

    pub fn on(self, resource: impl Into<Arc<str>>) -> Self {
        Self { resource: resource.into(), ..self }
    }

    pub fn moving(self, bytes: u64) -> Self {
        Self { bytes, ..self }
    }

    pub fn uploading(self, bytes: u64) -> Self {
        Self { bytes, is_upload: true, ..self }
    }

    pub fn with(self, policy: RetryPolicy) -> Self {
        Self { policy, ..self }
    }

    /// A denial is returned at once, because the caller has something else to try.
    pub fn returning_denials(self) -> Self {
        Self { waits_for_rights: false, ..self }
    }

    pub fn right(&self) -> Right {
        (self.action.1, self.resource.clone())
    }

    pub fn route(&self) -> Route {
        (self.action.1.split(':').next().unwrap_or_default(), self.endpoint.clone())
    }

    pub fn is_optional(&self) -> bool {
        matches!(self.policy, RetryPolicy::Optional | RetryPolicy::Brief)
    }

    pub fn error(&self, failure: Failure) -> CallError {
        let message = match failure.fault {
            Fault::Unreachable => format!("{}: {}", self.endpoint, failure.message),
            _ => failure.message,
        };
        CallError::new(self.action, &*self.target, failure.fault, failure.code, message)
    }
}
