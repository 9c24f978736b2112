//! `cdk deploy --hotswap` invokes the function itself, with placeholders where CloudFormation's values would be.

use serde_json::json;
use testbed::{Ending, FunctionConfig, Props, SITE, Service, Template, Testbed};

use crate::support::*;

fn hotswap(aws: &Testbed, props: &Props) -> Ending {
    let event = json!({
        "RequestType": "Update",
        "ResponseURL": "required-to-be-present-by-cfn",
        "PhysicalResourceId": "required-to-be-present-by-cfn",
        "StackId": "required-to-be-present-by-cfn",
        "RequestId": "required-to-be-present-by-cfn",
        "LogicalResourceId": "required-to-be-present-by-cfn",
        "ResourceProperties": props.0,
    });
    let start = aws.call_count();
    let ending = aws.function(FunctionConfig::default()).invoke(event).ending;
    for call in aws.calls_since(start) {
        assert!(call.service != Service::ResponseUrl && !call.is("PutBucketTagging"), "it called {}", call.operation);
    }
    ending
}

#[test]
fn it_deploys_without_a_claim_or_a_response() {
    let aws = Testbed::start();
    assert!(matches!(hotswap(&aws, &files(&aws, &["a"])), Ending::Returned(_)));
    assert_eq!(aws.site().keys(), ["a"]);
}

#[test]
fn it_updates_a_deployed_site_and_spares_other_owners() {
    let aws = Testbed::start();
    aws.stack("docs").deploy(files(&aws, &["guide"]).prefix("docs")).assert_success();
    let site = cdk_resource("Site", &aws.release(&[("index.html", "one")]));
    aws.stack("web").deploy(Template::from(site).marker(SITE, "aws-cdk:cr-owned:0000aaaa")).assert_success();

    assert!(matches!(hotswap(&aws, &aws.release(&[("index.html", "two")])), Ending::Returned(_)));
    assert_eq!(aws.site().keys(), ["docs/guide", "index.html"]);
    assert_eq!(aws.site().text("index.html"), "two");
}

#[test]
fn an_error_goes_to_the_caller() {
    let aws = Testbed::start();
    let Ending::Errored(error) = hotswap(&aws, &missing_zip()) else { panic!("the invocation should have failed") };
    assert!(error["errorMessage"].as_str().is_some_and(|message| message.contains("missing.zip")), "{error}");
}
