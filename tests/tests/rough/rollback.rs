//! Operations that CloudFormation takes back. Where a loss needs trouble at one short moment, there are more seeds.

use testbed::{Resource, Template};

use crate::support::*;

#[test]
fn a_create_that_adopted_files() {
    on_rough_days(60..70, |aws| {
        for (key, text) in FIRST {
            aws.site().put(key, *text);
        }
        aws.stack("web").deploy(Template::from(release(aws, FIRST)).then_a_sibling_fails()).assert_rolled_back();
        assert_site(aws, "", FIRST);
    });
}

#[test]
fn an_update() {
    on_rough_days(70..73, |aws| {
        let mut stack = aws.stack("web");
        stack.deploy(release(aws, FIRST)).assert_success();
        stack.deploy(Template::from(release(aws, SECOND)).then_a_sibling_fails()).assert_rolled_back();
        assert_site(aws, "", FIRST);
        assert_never_deleted(aws, &["index.html", "logo.svg"]);
    });
}

#[test]
fn a_rename() {
    on_rough_days(80..83, |aws| {
        let mut stack = aws.stack("web");
        stack.deploy(release(aws, FIRST)).assert_success();
        stack.deploy(Template::new().site("Renamed", release(aws, FIRST)).then_a_sibling_fails()).assert_rolled_back();
        assert_site(aws, "", FIRST);
    });
}

#[test]
fn a_cancelled_update_that_ends_after_its_rollback() {
    on_rough_days(90..100, |aws| {
        let mut stack = aws.stack("web");
        let [old, new] = [FIRST, SECOND].map(|files| Resource::new("Site", release(aws, files)));
        stack.deploy(old.clone()).assert_success();
        let id = stack.physical_id("Site");
        let show = |stack_status, row_status| {
            stack.set_status(stack_status);
            stack.set_resource(&old, Some(&id), row_status);
        };

        show("UPDATE_IN_PROGRESS", "UPDATE_IN_PROGRESS");
        let gate = aws.hold(|call| call.is_write() && call.key == "new.js");
        let cancelled = stack.update_event(&id, &old, &new).send();
        gate.reached();

        show("UPDATE_ROLLBACK_IN_PROGRESS", "UPDATE_IN_PROGRESS");
        stack.update_event(&id, &new, &old).answer().assert_success();
        show("UPDATE_ROLLBACK_COMPLETE", "UPDATE_COMPLETE");
        gate.open();
        // CloudFormation no longer reads this answer, so either status will do.
        cancelled.wait();

        // Nobody can call back the write that was under way.
        aws.site().remove("new.js");
        assert_site(aws, "", FIRST);
        assert_never_deleted(aws, &["index.html", "logo.svg", "old.js"]);
    });
}
