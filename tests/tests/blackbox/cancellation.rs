//! Work that CloudFormation no longer wants.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use testbed::{Resource, Testbed};

use crate::support::*;

#[test]
fn a_cancelled_create_stops_before_its_next_stage_and_leaves_nothing_of_ours() {
    let aws = Testbed::start().at_speed(2);
    aws.site().put("data.csv", "x");
    let stack = aws.stack("web");
    let resource = Resource::new("Site", files(&aws, &["app.js", "index.html"]).disposable());
    stack.set_resource(&resource, None, "CREATE_IN_PROGRESS");
    let gate = aws.hold(|call| call.is_write());
    let create = stack.create_event(&resource).send();
    gate.reached();

    stack.set_status("ROLLBACK_IN_PROGRESS");
    stack.cancellation_event(&resource).answer().assert_success();
    assert!(!create.wait().is_success());
    assert!(aws.calls().iter().all(|call| call.key != "index.html" && !call.is_delete()));
    assert_eq!(aws.site().keys(), ["data.csv"]);
    assert_eq!((aws.site().ledger_keys(), marker_keys(&aws.site())), (vec![], vec![]));
}

#[test]
fn a_cancelled_update_changes_nothing_during_its_rollback_or_a_later_update() {
    let aws = Testbed::start().at_speed(10);
    let live = Resource::new("Site", files(&aws, &["live.js"]));
    let [rejected, fixed] =
        ["rejected.js", "fixed.js"].map(|name| Resource::new("Site", files(&aws, &[name]).disposable()));
    let mut stack = aws.stack("web");
    stack.deploy(live.clone()).assert_success();
    let (id, claims) = (stack.physical_id("Site"), aws.site().markers());
    // Only the ledger can tell the order.
    aws.deny("cloudformation:DescribeStacks");
    let cancelled = stack.update_event(&id, &live, &rejected);

    for (old, new, name) in [(&rejected, &live, "live.js"), (&live, &fixed, "fixed.js")] {
        let listing = aws.hold(|call| call.is("ListObjectsV2"));
        let later = stack.update_event(&id, old, new).send();
        listing.reached();
        cancelled.send().wait_all().last().unwrap().assert_failed(&["cancelled"]);
        assert_eq!(aws.site().markers(), claims);
        listing.open();
        later.wait().assert_success();
        assert_eq!(aws.site().keys(), [name]);
    }
    assert!(aws.calls().iter().all(|call| call.key != "rejected.js"));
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

#[test]
fn a_cancelled_move_that_goes_on_after_the_stack_is_gone_leaves_nothing_of_ours() {
    let aws = Testbed::start();
    let [old, new] =
        ["old", "new"].map(|prefix| Resource::new("Site", files(&aws, &["a"]).prefix(prefix).disposable()));
    let mut stack = aws.stack("web");
    stack.deploy(old.clone()).assert_success();
    let is_first = AtomicBool::new(true);
    let lease = aws.hold(move |call| call.is_on_index("PutObject") && is_first.swap(false, Ordering::SeqCst));
    let cancelled = stack.update_event(&stack.physical_id("Site"), &old, &new).send();
    lease.reached();
    stack.delete().assert_success();
    // A request reads its stack again once it has been held up for a second.
    std::thread::sleep(Duration::from_secs(1));
    lease.open();
    cancelled.wait().assert_failed(&["cancelled"]);
    assert_eq!((aws.site().keys(), aws.site().ledger_keys(), marker_keys(&aws.site())), Default::default());
}

#[test]
fn a_copy_of_a_delete_changes_nothing_though_the_ledger_that_showed_it_to_be_one_goes() {
    let aws = Testbed::start();
    fill_tags(&aws.site());
    let resource = Resource::new("Site", files(&aws, &["a"]).prefix("app").disposable());
    aws.stack("other").deploy(files(&aws, &["b"]).prefix("other")).assert_success();
    let mut stack = aws.stack("web");
    stack.deploy(resource.clone()).assert_success();
    aws.site().edit_tags(|tags| tags.clear());
    stack.set_status("DELETE_IN_PROGRESS");
    stack.set_resource(&resource, Some(&stack.physical_id("Site")), "DELETE_IN_PROGRESS");
    let delete = stack.delete_event(&stack.physical_id("Site"), &resource);
    delete.answer().assert_success();

    aws.site().put("app/uploaded-since", "x");
    let lease = aws.hold(|call| call.is_on_index("PutObject"));
    let copy = delete.send();
    lease.reached();
    aws.site().delete_ledger();
    lease.open();
    copy.wait_all();
    assert_eq!(aws.site().keys(), ["app/uploaded-since", "other/b"]);
}
