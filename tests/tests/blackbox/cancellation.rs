//! Work that CloudFormation no longer wants.

use std::time::Duration;

use testbed::{Event, Resource, Stack, Testbed};

use crate::support::*;

#[test]
fn a_cancelled_create_stops_before_its_next_stage_and_prunes_nothing() {
    let aws = Testbed::start();
    aws.site().put("data.csv", "x");
    let stack = aws.stack("web");
    let resource = Resource::new("Site", files(&aws, &["app.js", "index.html"]).disposable());
    stack.set_resource(&resource, None, "CREATE_IN_PROGRESS");
    let gate = aws.hold(|call| call.is_write());
    let create = stack.create_event(&resource).send();
    gate.reached();

    stack.set_status("ROLLBACK_IN_PROGRESS");
    stack.cancellation_event(&resource).answer().assert_success();
    gate.open();
    assert!(!create.wait().is_success());
    assert_eq!(aws.site().keys(), ["app.js", "data.csv"]);
}

#[test]
fn a_cancelled_update_does_not_prune_what_the_rollback_needs() {
    let aws = Testbed::start();
    let (old, new) = (files(&aws, &["old.js"]), files(&aws, &["new.js"]));
    let stack = deployed(&aws, &old);
    stack.set_status("UPDATE_IN_PROGRESS");
    let gate = aws.hold(|call| call.is_write());
    let event =
        stack.update_event(&stack.physical_id("Site"), &Resource::new("Site", old), &Resource::new("Site", new));
    let update = event.send();
    gate.reached();

    stack.set_status("UPDATE_ROLLBACK_IN_PROGRESS");
    gate.open();
    update.wait();
    assert_eq!(aws.site().keys(), ["new.js", "old.js"]);
}

#[test]
fn an_update_that_is_delivered_again_after_the_stack_went_idle_changes_nothing() {
    let aws = Testbed::start();
    let releases = ["one", "two", "three"].map(|name| files(&aws, &[name]));
    let mut stack = deployed(&aws, &releases[0]);
    let [first, second] = [0, 1].map(|index| Resource::new("Site", &releases[index]));
    let late = stack.update_event(&stack.physical_id("Site"), &first, &second);
    stack.deploy(&releases[2]).assert_success();

    let start = aws.call_count();
    late.answer();
    assert_untouched(&aws.calls_since(start));
    assert_eq!(aws.site().keys(), ["three"]);
}

#[test]
fn a_delete_that_is_delivered_again_after_the_stack_is_gone_changes_nothing() {
    let aws = Testbed::start();
    let props = files(&aws, &["a"]).disposable();
    let mut stack = deployed(&aws, &props);
    let late = stack.delete_event(&stack.physical_id("Site"), &Resource::new("Site", props));
    stack.delete().assert_success();
    aws.site().put("uploaded-since", "x");
    late.answer();
    assert_eq!(aws.site().keys(), ["uploaded-since"]);
}

/// Sends `event`, and rolls its stack back while the source is being read.
fn cancel_during_planning(aws: &Testbed, stack: &Stack, event: &Event, status: &str) {
    let (source, start) = (aws.hold(|call| call.is("GetObject")), aws.call_count());
    let pending = event.send();
    source.reached();
    while !aws.calls_since(start).iter().any(|call| call.is("DescribeStacks") && call.succeeded()) {
        std::thread::sleep(Duration::from_millis(10));
    }
    stack.set_status(status);
    source.open();
    assert!(!pending.wait().is_success());
}

#[test]
fn a_cancelled_update_leaves_the_claim_as_the_rollback_wants_it() {
    let aws = Testbed::start();
    let (old, new) = (files(&aws, &["old.js"]), files(&aws, &["new.js"]).disposable());
    let stack = deployed(&aws, &old);
    let claims = aws.site().markers();
    stack.set_status("UPDATE_IN_PROGRESS");
    let event =
        stack.update_event(&stack.physical_id("Site"), &Resource::new("Site", old), &Resource::new("Site", new));
    cancel_during_planning(&aws, &stack, &event, "UPDATE_ROLLBACK_COMPLETE");
    assert_eq!(aws.site().markers(), claims);
}

#[test]
fn a_cancelled_create_withdraws_its_claim_also_when_it_fails_for_another_reason() {
    let aws = Testbed::start();
    aws.site().put("(app)/theirs", "x");
    let stack = aws.stack("web");
    // No tag for this prefix can stop the CDK's handler, so the Create is refused after it has claimed.
    let props = files(&aws, &["a"]).prefix("(app)");
    stack.set_resource(&cdk_resource("Old", &props), Some(CDK_ID), "CREATE_COMPLETE");
    stack.set_status("UPDATE_IN_PROGRESS");
    let event = stack.create_event(&Resource::new("Site", props));
    cancel_during_planning(&aws, &stack, &event, "UPDATE_ROLLBACK_COMPLETE");
    assert_eq!(marker_keys(&aws.site()), NONE);
}
