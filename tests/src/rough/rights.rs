//! The rights of a new role, which reach each service some seconds after the stack's first Create has begun.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Instant;

use fastrand::Rng;
use serde_json::Value;

use super::some_millis;
use crate::cloudformation::Inbox;
use crate::front::{Call, Service};

const DELAY_MILLIS: Range<u64> = 500..5_000;

pub(super) struct LateRights {
    dice: Rng,
    stacks: HashSet<String>,
    /// The request id of a first Create, a service, and when that service learns of the rights.
    awaited: Vec<(String, Service, Instant)>,
    deletes: Vec<String>,
}

impl LateRights {
    pub fn new(dice: Rng) -> Self {
        Self { dice, stacks: HashSet::new(), awaited: Vec::new(), deletes: Vec::new() }
    }

    pub fn event_sent(&mut self, request_id: &str, event: &Value) {
        let is_first = self.stacks.insert(event["StackId"].to_string());
        if event["RequestType"] == "Delete" {
            self.deletes.push(request_id.to_owned());
        } else if event["RequestType"] == "Create" && is_first {
            for service in [Service::S3, Service::CloudFormation, Service::CloudFront, Service::Lambda] {
                let arrival = Instant::now() + some_millis(&mut self.dice, DELAY_MILLIS);
                self.awaited.push((request_id.to_owned(), service, arrival));
            }
        }
    }

    /// A request does not say which event it serves. So that no Delete is denied, nothing is while one is unanswered.
    pub fn denies(&mut self, call: &Call, inbox: &Inbox) -> bool {
        self.deletes.retain(|id| !inbox.is_answered(id));
        self.awaited.retain(|(id, _, arrival)| call.arrived < *arrival && !inbox.is_answered(id));
        self.deletes.is_empty() && self.awaited.iter().any(|(_, service, _)| *service == call.service)
    }
}
