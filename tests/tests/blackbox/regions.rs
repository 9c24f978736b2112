//! Buckets in other regions than the function's.

use testbed::{Props, Testbed};

use crate::support::*;

#[test]
fn source_and_destination_may_each_be_elsewhere() {
    for (source, destination) in [("eu-west-1", "us-east-1"), ("us-east-1", "ap-south-1"), ("eu-west-1", "ap-south-1")]
    {
        let aws = Testbed::start();
        aws.assets().set_region(source);
        aws.site().set_region(destination);
        let mut stack = deployed(&aws, &files(&aws, &["old"]).disposable());
        assert_eq!(aws.site().markers().len(), 1);

        let outcome = stack.deploy(aws.release(&numbered(50)).disposable()).assert_success();
        assert_eq!(outcome.response().counts(), (50, 0, 1));
        assert!(outcome.calls.iter().filter(|call| call.status == Some(301)).count() < 10, "a region is learnt once");
        stack.delete().assert_success();
        assert_eq!(aws.site().keys(), NONE);
    }
}

#[test]
fn a_copy_crosses_regions() {
    let aws = Testbed::start();
    aws.assets().set_region("eu-west-1");
    aws.site().set_region("ap-south-1");
    aws.assets().put("app.jar", "jar");
    deployed(&aws, &Props::from_keys(&["app.jar"]).set("Extract", false));
    assert_eq!(aws.site().text("app.jar"), "jar");
}
