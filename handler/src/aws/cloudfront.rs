//! CloudFront invalidations.

use aws_sdk_cloudfront::Client;
use aws_sdk_cloudfront::types::{self, InvalidationBatch, Paths};

use super::Aws;
use super::call::Call;
use super::failure::Failure;
use crate::cloud::{CallResult, Fault, Invalidation};

pub async fn create(aws: &Aws, distribution: &str, paths: &[String], reference: &str) -> CallResult<Invalidation> {
    let call = call(aws, ("CreateInvalidation", "cloudfront:CreateInvalidation"), distribution);
    let attempt = || async {
        let paths = Paths::builder().quantity(paths.len() as i32).set_items(Some(paths.to_vec())).build()?;
        let batch = InvalidationBatch::builder().paths(paths).caller_reference(reference).build()?;
        let request = client(aws).create_invalidation().distribution_id(distribution).invalidation_batch(batch);
        read(request.send().await?.invalidation)
    };
    aws.0.calls.run(call, None, attempt).await
}

pub async fn get(aws: &Aws, distribution: &str, id: &str) -> CallResult<Invalidation> {
    let call =
        call(aws, ("GetInvalidation", "cloudfront:GetInvalidation"), &format!("{distribution}, invalidation {id},"));
    let attempt = || async {
        read(client(aws).get_invalidation().distribution_id(distribution).id(id).send().await?.invalidation)
    };
    aws.0.calls.run(call, None, attempt).await
}

fn client(aws: &Aws) -> &Client {
    aws.0.cloudfront.get_or_init(|| Client::new(aws.config()))
}

fn call(aws: &Aws, action: (&'static str, &'static str), distribution: &str) -> Call {
    let endpoint = aws.custom_endpoint("CloudFront").unwrap_or_else(|| "CloudFront's endpoint".to_owned());
    Call::new(action, format!("distribution {distribution}"), endpoint.into())
}

fn read(invalidation: Option<types::Invalidation>) -> Result<Invalidation, Failure> {
    let invalidation = invalidation.ok_or_else(|| Failure::new(Fault::Transient, "EmptyReply", ""))?;
    Ok(Invalidation { completed: invalidation.status == "Completed", id: invalidation.id })
}
