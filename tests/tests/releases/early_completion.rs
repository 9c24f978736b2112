//! Dependents start before CloudFront is done, and `Custom::InvalidationWait` holds the stack.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::{Call, Completion, Props, Resource, Service, Stack, Testbed};

use crate::support::*;

fn behind_two_distributions(aws: &Testbed) -> Props {
    ["E1", "E2"].iter().for_each(|id| aws.cloudfront().set_distribution(id, Completion::Never));
    let more = json!([{ "DistributionId": "E2", "Paths": ["/index.html"] }]);
    files(aws, &["index.html"]).set("DistributionId", "E1").set("Invalidations", more)
}

fn wait_for(distributions: &str, invalidations: &Value) -> Resource {
    let properties = json!({ "DistributionId": distributions, "InvalidationId": invalidations });
    Resource::new("Wait", properties).of_type("Custom::InvalidationWait")
}

/// Deploys without waiting, and returns the resource that waits.
fn completed_early(aws: &Testbed) -> (Stack, Resource) {
    let (stack, props) = (aws.stack("web"), behind_two_distributions(aws));
    let site = Resource::new("Site", props.set("WaitForDistributionInvalidation", false));
    let wait = wait_for("E1,E2", stack.create_event(&site).answer().assert_success().data("InvalidationId"));
    (stack, wait)
}

fn is_poll_of(call: &Call, distribution: &str) -> bool {
    call.is("GetInvalidation") && call.key == distribution
}

#[test]
fn the_deployment_returns_at_once_with_all_its_attributes() {
    let aws = Testbed::start();
    let props = behind_two_distributions(&aws).set("WaitForDistributionInvalidation", false);
    let response = create(&aws, &props.clone().set("DestinationBucketArn", "arn:aws:s3:::site"));
    assert_eq!(response.assert_success().counts(), (1, 0, 0));
    assert_eq!(*response.data("SourceObjectKeys"), props.0["SourceObjectKeys"]);
    assert_eq!(response.data("DestinationBucketArn"), "arn:aws:s3:::site");
    assert_eq!(response.data("InvalidationStatus"), "InProgress");
    assert_eq!(response.data("InvalidationId").as_str().unwrap().split(',').count(), 2);
    assert!(!aws.calls().iter().any(|call| call.is("GetInvalidation")));
}

#[test]
fn the_wait_holds_until_every_cache_is_clear() {
    let aws = Testbed::start();
    let (stack, wait) = completed_early(&aws);
    aws.cloudfront().set_distribution("E1", Completion::AfterPolls(0));
    aws.cloudfront().set_distribution("E2", Completion::AfterPolls(2));
    let start = aws.call_count();
    assert_eq!(stack.create_event(&wait).answer().assert_success().data("InvalidationStatus"), "Completed");
    let calls = aws.calls_since(start);
    assert_eq!(["E1", "E2"].map(|id| calls.iter().filter(|call| is_poll_of(call, id)).count()), [1, 3]);
    assert!(calls.iter().all(|call| call.service != Service::S3 && !call.is("CreateInvalidation")));
}

#[test]
fn a_late_failure_fails_the_wait() {
    let aws = Testbed::start();
    let (stack, wait) = completed_early(&aws);
    let gate = aws.hold(|call| is_poll_of(call, "E2"));
    let pending = stack.create_event(&wait).send();
    gate.reached();
    aws.cloudfront().remove_distribution("E2");
    gate.open();
    let response = pending.wait();
    response.assert_failed(&["E2", "NoSuchDistribution"]);
    stack.delete_event(response.physical_id(), &wait).answer().assert_success();
}

#[test]
fn a_wait_that_outlasts_its_service_timeout_fails() {
    let aws = Testbed::start();
    let (stack, mut wait) = completed_early(&aws);
    wait.properties["ServiceTimeout"] = 10.into();
    stack.create_event(&wait).answer().assert_failed(&["timed out", "ServiceTimeout"]);
}

#[test]
fn a_new_invalidation_updates_the_wait_in_place() {
    let aws = Testbed::start();
    aws.cloudfront().set_distribution("E1", Completion::AfterPolls(1));
    let (mut site, mut waiter) = (aws.stack("web"), aws.stack("waiter"));
    for (name, event) in [("1", "Create Wait"), ("2", "Update Wait")] {
        let props = files(&aws, &[name]).set("DistributionId", "E1").set("WaitForDistributionInvalidation", false);
        let id = site.deploy(props).assert_success().response().data("InvalidationId").clone();
        assert_eq!(waiter.deploy(wait_for("E1", &id)).assert_success().events(), [event]);
    }
    assert_eq!(aws.cloudfront().invalidations().iter().map(|made| made.polls).collect::<Vec<_>>(), [2, 2]);
    waiter.delete().assert_success();
}

#[test]
fn ids_that_do_not_pair_up_are_refused() {
    let aws = Testbed::start();
    aws.stack("web").deploy(wait_for("E1,E2", &json!("I1"))).assert_failed(&["InvalidationId", "2 distributions"]);
}

#[test]
fn several_distributions_are_awaited_together() {
    let aws = Testbed::start();
    let event = aws.stack("web").create_event(&Resource::new("Site", behind_two_distributions(&aws)));
    let gates = ["E1", "E2"].map(|id| aws.hold(move |call| is_poll_of(call, id)));
    let pending = event.send();
    gates.iter().for_each(|gate| drop(gate.reached()));
    ["E1", "E2"].iter().for_each(|id| aws.cloudfront().set_distribution(id, Completion::AfterPolls(0)));
    drop(gates);
    assert_eq!(pending.wait().assert_success().data("InvalidationStatus"), "Completed");
}

#[test]
fn polling_backs_off() {
    let aws = Testbed::start();
    aws.cloudfront().set_distribution("E1", Completion::AfterPolls(6));
    create(&aws, &files(&aws, &["a"]).set("DistributionId", "E1")).assert_success();
    let polls: Vec<_> = aws.calls().iter().filter(|call| is_poll_of(call, "E1")).map(|call| call.arrived).collect();
    // Only a lower bound holds on a slow machine.
    assert!(polls[6] - polls[5] > Duration::from_millis(1_500));
}
