//! S3 Control, which changes one bucket tag at a time.

use aws_config::Region;
use aws_sdk_s3control::Client;
use aws_sdk_s3control::config::Builder;
use aws_sdk_s3control::types::Tag;

use super::Aws;
use super::call::{Call, RetryPolicy};
use super::failure::Failure;
use crate::cloud::{Arn, BucketAccess, CallResult, Fault};

/// Sets the tag `key` of a bucket in `region`, or removes it.
pub async fn change_tag(
    aws: &Aws,
    (bucket, region): (&BucketAccess, &str),
    caller: &str,
    key: &str,
    value: Option<&str>,
) -> CallResult<()> {
    let action =
        if value.is_some() { ("TagResource", "s3:TagResource") } else { ("UntagResource", "s3:UntagResource") };
    let call = Call::new(action, format!("s3://{}", bucket.name), aws.endpoint_name("S3 Control", region));
    let Some(caller) = Arn::parse(caller).filter(|_| is_available(aws)) else {
        return Err(call.error(Failure::new(Fault::Unsupported, "Unavailable", "S3 Control is not used here")));
    };
    let client = Client::from_conf(Builder::from(aws.config()).region(Region::new(region.to_owned())).build());
    let account = bucket.expected_owner.as_deref().unwrap_or(caller.account);
    let arn = format!("arn:{}:s3:::{}", caller.partition, bucket.name);
    let attempt = || async {
        match value {
            Some(value) => {
                let tag = Tag::builder().key(key).value(value).build()?;
                client.tag_resource().account_id(account).resource_arn(&arn).tags(tag).send().await?;
            }
            None => drop(client.untag_resource().account_id(account).resource_arn(&arn).tag_keys(key).send().await?),
        }
        Ok(())
    };
    aws.0.calls.run(call.on(&*bucket.name).with(RetryPolicy::Brief).returning_denials(), None, attempt).await
}

/// Whoever points S3 elsewhere does not mean for tags to go to AWS, and the general endpoint setting cannot serve S3
/// Control, which puts the account id before the host name.
fn is_available(aws: &Aws) -> bool {
    let own = aws.service_endpoint("S3 Control").filter(|own| Some(own.as_str()) != aws.config().endpoint_url());
    own.is_some() || aws.custom_endpoint("S3").is_none()
}

#[cfg(test)]
mod tests;
