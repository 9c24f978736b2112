//! The attributes in a response. The driver checks every response against CloudFormation's rules besides.

use serde_json::{Value, json};
use testbed::{Props, Testbed, zip_of};

use crate::support::*;

#[test]
fn the_attributes_of_a_plain_deployment() {
    let aws = Testbed::start();
    let props = files(&aws, &["a", "b"]).set("DestinationBucketArn", "arn:aws:s3:::site");
    let outcome = create(&aws, &props).assert_success();
    let expected = json!({
        "DestinationBucketArn": "arn:aws:s3:::site",
        "SourceObjectKeys": props.0["SourceObjectKeys"],
        "Uploaded": "2",
        "Unchanged": "0",
        "Deleted": "0",
        "InvalidationId": "",
        "InvalidationStatus": "None",
        "Warnings": "",
    });
    assert_eq!(outcome.response().body["Data"], expected);
}

#[test]
fn output_object_keys_false_gives_an_empty_list() {
    let aws = Testbed::start();
    let outcome = create(&aws, &files(&aws, &["a"]).set("OutputObjectKeys", false)).assert_success();
    assert_eq!(*outcome.response().data("SourceObjectKeys"), json!([]));
}

#[test]
fn with_60_sources_the_key_list_is_left_out_whole() {
    let aws = Testbed::start();
    let keys: Vec<String> = numbered(60).into_iter().map(|file| aws.upload(zip_of(&[file]))).collect();
    let mut stack = aws.stack("web");
    let outcome = stack.deploy(Props::from_keys(&keys)).assert_success();
    assert!(outcome.response().size <= 4096);
    assert_eq!(*outcome.response().data("SourceObjectKeys"), Value::Null);
    assert_eq!(outcome.response().counts(), (60, 0, 0));
    assert_warned(&stack, "SourceObjectKeys");

    let outcome = stack.deploy(Props::from_keys(&keys[..40])).assert_success();
    assert_eq!(*outcome.response().data("SourceObjectKeys"), json!(keys[..40]));
}

#[test]
fn a_reason_that_quotes_a_huge_input_still_fits() {
    let aws = Testbed::start();
    let outcome = create(&aws, &files(&aws, &["a"]).set(&"\"é\n".repeat(3000), 1)).assert_failed(&["é"]);
    assert!(outcome.response().size <= 4096);
}
