//! Reads stacks and their resources, which tell what the markers alone cannot, and their events, which hold their history.

use aws_config::Region;
use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::config::Builder;

use super::Aws;
use super::call::{Call, RetryPolicy};
use super::failure::Failure;
use crate::cloud::{Arn, CallResult, Stack, StackResource};
use crate::run::lock;

#[derive(Clone)]
#[non_exhaustive]
pub struct StackEvent {
    pub stack_id: String,
    /// The resource as the event shows it. For an event of the stack itself, the physical id is the stack's.
    pub resource: StackResource,
    pub reason: Option<String>,
    /// The resolved properties are JSON text, which may be cut short. They may hold secrets.
    pub properties: Option<String>,
}

impl Aws {
    /// The events of a stack that `wanted` takes, newest first.
    pub async fn stack_events(&self, stack: &str, wanted: impl Fn(&StackEvent) -> bool) -> CallResult<Vec<StackEvent>> {
        let action = ("DescribeStackEvents", "cloudformation:DescribeStackEvents");
        let (mut events, mut token) = (Vec::new(), None::<String>);
        loop {
            let page = call(self, action, stack, |client| {
                let request = client.describe_stack_events().stack_name(stack).set_next_token(token.clone());
                async { Ok(request.send().await?) }
            });
            let page = page.await?;
            let read = page.stack_events.into_iter().flatten().map(|event| StackEvent {
                stack_id: event.stack_id.unwrap_or_default(),
                resource: StackResource {
                    logical_id: event.logical_resource_id.unwrap_or_default(),
                    physical_id: event.physical_resource_id,
                    resource_type: event.resource_type.unwrap_or_default(),
                    status: event.resource_status.map(|status| status.to_string()).unwrap_or_default(),
                    updated: event.timestamp.map(|time| time.secs()),
                },
                reason: event.resource_status_reason,
                properties: event.resource_properties,
            });
            events.extend(read.filter(&wanted));
            token = page.next_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(events);
            }
        }
    }
}

pub async fn stack(aws: &Aws, id: &str) -> CallResult<Option<Stack>> {
    let action = ("DescribeStacks", "cloudformation:DescribeStacks");
    let reply =
        call(aws, action, id, |client| async move { Ok(client.describe_stacks().stack_name(id).send().await?) });
    match reply.await {
        // The same code stands for other faults too.
        Err(error) if error.code() == "ValidationError" && error.message().contains("does not exist") => Ok(None),
        reply => Ok(reply?.stacks().first().map(|stack| Stack {
            status: stack.stack_status().map(ToString::to_string).unwrap_or_default(),
            root: stack.root_id.clone(),
            updated: stack.last_updated_time.map(|time| time.secs()),
        })),
    }
}

pub async fn resources(aws: &Aws, id: &str) -> CallResult<Vec<StackResource>> {
    let action = ("ListStackResources", "cloudformation:ListStackResources");
    let (mut resources, mut token) = (Vec::new(), None::<String>);
    loop {
        let page = call(aws, action, id, |client| {
            let request = client.list_stack_resources().stack_name(id).set_next_token(token.clone());
            async { Ok(request.send().await?) }
        });
        let page = page.await?;
        resources.extend(page.stack_resource_summaries.into_iter().flatten().map(|resource| StackResource {
            logical_id: resource.logical_resource_id.unwrap_or_default(),
            physical_id: resource.physical_resource_id,
            resource_type: resource.resource_type.unwrap_or_default(),
            status: resource.resource_status.map(|status| status.to_string()).unwrap_or_default(),
            updated: resource.last_updated_timestamp.map(|time| time.secs()),
        }));
        token = page.next_token.filter(|token| !token.is_empty());
        if token.is_none() {
            return Ok(resources);
        }
    }
}

/// A stack is read in its own region.
async fn call<T, F>(
    aws: &Aws,
    action: (&'static str, &'static str),
    id: &str,
    attempt: impl Fn(Client) -> F,
) -> CallResult<T>
where
    F: Future<Output = Result<T, Failure>>,
{
    let region = Arn::parse(id).map_or(aws.region(), |arn| arn.region);
    // A role that may read its own stack has got its policy, so the denial of another stack is final.
    let call = Call::new(action, id, aws.endpoint_name("CloudFormation", region)).on("any stack");
    let new = || Client::from_conf(Builder::from(aws.config()).region(Region::new(region.to_owned())).build());
    let client = lock(&aws.0.cloudformation).entry(region.to_owned()).or_insert_with(new).clone();
    aws.0.calls.run(call.with(RetryPolicy::Optional), None, || attempt(client.clone())).await
}
