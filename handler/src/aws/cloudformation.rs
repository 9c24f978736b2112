//! Reads stacks and their resources, which tell what the markers alone cannot.

use aws_config::Region;
use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::config::Builder;

use super::Aws;
use super::call::{Call, RetryPolicy};
use super::failure::Failure;
use crate::cloud::{Arn, CallResult, Stack, StackResource};
use crate::run::lock;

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
