//! The answer to a request, and the body that carries it to CloudFormation.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::cloud::Event;

const MAX_BODY: usize = 4_096;

/// The attributes whose length has no bound, in the order in which they give way.
const LISTS: [&str; 2] = ["SourceObjectKeys", "SourceObjectVersionIds"];

pub type Attributes = Map<String, Value>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub id: String,
    /// The attributes, or the reason of a failure.
    pub result: Result<Attributes, String>,
}

impl Answer {
    /// A body within CloudFormation's limit, and the attributes that had to be left out of it. An attribute is never
    /// cut short; a reason is.
    pub fn body(&self, event: &Event) -> (String, Vec<&'static str>) {
        let mut body = json!({
            "Status": if self.result.is_ok() { "SUCCESS" } else { "FAILED" },
            "PhysicalResourceId": self.id,
            "StackId": event.stack_id,
            "RequestId": event.request_id,
            "LogicalResourceId": event.logical_resource_id,
        });
        let fits = |body: &Value| body.to_string().len() <= MAX_BODY;
        let mut left_out = Vec::new();
        match &self.result {
            Ok(attributes) => {
                let mut attributes = attributes.clone();
                for list in LISTS {
                    body["Data"] = attributes.clone().into();
                    if !fits(&body) && attributes.remove(list).is_some() {
                        left_out.push(list);
                    }
                }
                body["Data"] = attributes.into();
                if !fits(&body) {
                    let reason = "The attributes do not fit in CloudFormation's 4,096 bytes. Use fewer Invalidations";
                    return Self { id: self.id.clone(), result: Err(reason.to_owned()) }.body(event);
                }
            }
            Err(reason) => {
                let mut shown = &reason[..reason.floor_char_boundary(MAX_BODY)];
                body["Reason"] = shown.into();
                while !fits(&body) && !shown.is_empty() {
                    shown = &shown[..shown.floor_char_boundary(shown.len().saturating_sub(64))];
                    body["Reason"] = format!("{shown}…").into();
                }
            }
        }
        (body.to_string(), left_out)
    }
}
