//! Stacks that the CDK handler has served.

use testbed::{Event, FunctionConfig, Props, Resource, SITE, Stack, Template, Testbed};

use crate::support::*;

const DECLARED: &str = "aws-cdk:cr-owned:www:0000aaaa";

fn site(aws: &Testbed) -> Props {
    files(aws, &["a"]).prefix("www").disposable()
}

/// A stack in an update, with a resource that has the CDK handler's id, and its file.
fn inherited(aws: &Testbed) -> Stack {
    aws.site().put("www/a", "a");
    let stack = aws.stack("web");
    stack.set_resource(&cdk_resource("Old", &site(aws)), Some(CDK_ID), "CREATE_COMPLETE");
    stack.set_status("UPDATE_IN_PROGRESS");
    stack
}

#[test]
fn the_real_cdk_handler_leaves_our_files_when_it_departs() {
    let aws = Testbed::start();
    let mut stack = aws.stack("web");
    stack
        .deploy(cdk_resource("Old", &site(&aws)).served_by(&aws.function(FunctionConfig::cdk_handler())))
        .assert_success();
    let outcome = stack.deploy(Template::new().site("New", site(&aws))).assert_success();
    assert_eq!(outcome.events(), ["Create New", "Delete Old"]);
    assert_eq!(aws.site().keys(), ["www/a"]);

    stack.delete().assert_success();
    assert_eq!(aws.site().keys(), NONE);
    assert_eq!(marker_keys(&aws.site()), NONE);
}

#[test]
fn a_create_that_cannot_guard_against_the_departing_handler_fails_before_writing() {
    let aws = Testbed::start();
    fill_tags(&aws.site());
    let stack = inherited(&aws);
    let props = files(&aws, &["b"]).prefix("www");
    stack.create_event(&Resource::new("New", &props)).answer().assert_failed(&["CDK", "OnExisting"]);
    assert_untouched(&aws.calls());

    stack.create_event(&Resource::new("New", props.set("OnExisting", "Adopt"))).answer().assert_success();
    assert_eq!(aws.site().text("www/b"), "b");
}

#[test]
fn an_update_echoes_the_cdk_handlers_id() {
    let aws = Testbed::start();
    let next = cdk_resource("Old", &files(&aws, &["b"]).prefix("www"));
    let response = inherited(&aws).update_event(CDK_ID, &cdk_resource("Old", &site(&aws)), &next).answer();
    assert_eq!(response.assert_success().physical_id(), CDK_ID);
    assert_eq!(aws.site().keys(), ["www/b"]);
}

#[test]
fn a_delete_with_the_cdk_handlers_id_obeys_the_declared_marker() {
    for (declared, expected) in [(true, &["www/a"][..]), (false, &[])] {
        let aws = Testbed::start();
        if declared {
            aws.site().set_tag(DECLARED, "true");
        }
        let (stack, old) = (inherited(&aws), cdk_resource("Old", &site(&aws)));
        stack.set_status("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS");
        stack.set_resource(&old, Some(CDK_ID), "DELETE_IN_PROGRESS");
        stack.delete_event(CDK_ID, &old).answer().assert_success();
        assert_eq!(aws.site().keys(), expected);
    }
}

#[test]
fn the_only_declared_marker_at_its_prefix_is_the_cdk_types_own() {
    let aws = Testbed::start();
    aws.site().put("www/stale", "x");
    let template = Template::from(cdk_resource("Site", &site(&aws))).marker(SITE, DECLARED).owns_bucket(SITE);
    aws.stack("web").deploy(template).assert_success();
    assert_eq!(aws.site().keys(), ["www/a"]);
    assert_eq!(marker_keys(&aws.site()), [DECLARED]);
}

#[test]
fn unless_the_bucket_belongs_to_another_stack() {
    let aws = Testbed::start();
    aws.site().put("www/theirs", "x");
    aws.stack("other").deploy(Template::new().marker(SITE, DECLARED).owns_bucket(SITE)).assert_success();
    aws.stack("web").deploy(cdk_resource("Site", &site(&aws))).assert_success();
    assert_eq!(aws.site().keys(), ["www/a", "www/theirs"]);
    assert_eq!(aws.site().markers().len(), 2);
}

/// Moves the resource that has the CDK's id from `www` to `new`, as far as the Update, and returns that event.
fn move_inherited(aws: &Testbed, stack: &Stack, moved: Props) -> Event {
    let (old, new) = (cdk_resource("Site", &site(aws)), cdk_resource("Site", &moved.prefix("new")));
    aws.site().put("www/old", "x");
    stack.set_status("UPDATE_IN_PROGRESS");
    stack.set_resource(&old, Some(CDK_ID), "UPDATE_IN_PROGRESS");
    let update = stack.update_event(CDK_ID, &old, &new);
    stack.set_resource(&new, Some(update.answer().assert_success().physical_id()), "UPDATE_COMPLETE");
    update
}

#[test]
fn a_move_that_turns_retention_on_keeps_what_the_cdk_handler_wrote() {
    let aws = Testbed::start();
    let stack = aws.stack("web");
    move_inherited(&aws, &stack, files(&aws, &["a"]));
    stack.set_status("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS");
    stack.delete_event(CDK_ID, &cdk_resource("Site", &site(&aws))).answer().assert_success();
    assert_eq!(aws.site().keys(), ["new/a", "www/old"]);
}

#[test]
fn a_late_copy_of_a_move_is_not_taken_for_its_rollback() {
    let aws = Testbed::start();
    let stack = aws.stack("web");
    let update = move_inherited(&aws, &stack, files(&aws, &["a"]));
    let claims = aws.site().markers();
    stack.set_status("UPDATE_ROLLBACK_IN_PROGRESS");
    let answers = update.send().wait_all();
    assert_eq!(answers[1].physical_id(), answers[0].physical_id());
    assert_eq!(aws.site().markers(), claims);
}

#[test]
fn a_create_spares_the_place_that_the_cdk_handlers_id_is_moving_from() {
    let aws = Testbed::start();
    let stack = aws.stack("web");
    move_inherited(&aws, &stack, files(&aws, &["a"]));
    // Its claim at the new place is written, and CloudFormation has not heard the answer yet.
    stack.set_resource(&cdk_resource("Site", &site(&aws)), Some(CDK_ID), "UPDATE_IN_PROGRESS");
    stack.create_event(&Resource::new("Newcomer", files(&aws, &["b"]).prefix("www"))).answer().assert_success();
    assert_eq!(aws.site().keys(), ["new/a", "www/b", "www/old"]);
}

#[test]
fn a_move_gets_a_new_id_though_a_stale_reply_shows_a_rollback() {
    let aws = Testbed::start();
    let (old, new) = (cdk_resource("Site", &site(&aws)), cdk_resource("Site", &site(&aws).prefix("new")));
    let stack = aws.stack("web");
    stack.set_status("UPDATE_ROLLBACK_IN_PROGRESS");
    assert_ne!(stack.update_event(CDK_ID, &old, &new).answer().assert_success().physical_id(), CDK_ID);
}

/// The Delete of a disposable resource with the CDK's id, over a file that was there before it.
fn delete_over_a_file(aws: &Testbed, stack: &Stack) -> Event {
    let resource = cdk_resource("Theirs", &files(aws, &["a"]).prefix("www").disposable());
    aws.site().put("www/a", "a");
    stack.set_resource(&resource, Some(CDK_ID), "DELETE_IN_PROGRESS");
    stack.delete_event(CDK_ID, &resource)
}

#[test]
fn a_late_copy_of_a_rollbacks_delete_takes_nothing_though_a_reply_shows_a_cleanup() {
    let aws = Testbed::start();
    let stack = deployed(&aws, &files(&aws, &["b"]).prefix("other"));
    stack.set_status("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS");
    let delete = delete_over_a_file(&aws, &stack);
    delete.answer().assert_success();
    stack.show_status("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS");
    delete.send().wait_all();
    assert_eq!(aws.site().keys(), ["other/b", "www/a"]);
}

#[test]
fn a_rollbacks_delete_takes_nothing_though_its_first_reply_shows_an_earlier_updates_cleanup() {
    let aws = Testbed::start();
    let stack = aws.stack("web");
    stack.set_status("UPDATE_IN_PROGRESS");
    stack.set_status("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS");
    let lease = aws.hold(|call| call.is_on_index("PutObject"));
    let delete = delete_over_a_file(&aws, &stack).without_date().send();
    lease.reached();
    stack.set_status("UPDATE_IN_PROGRESS");
    stack.set_status("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS");
    lease.open();
    delete.wait().assert_success();
    assert_eq!(aws.site().keys(), ["www/a"]);
}

#[test]
fn a_stacks_deletion_spares_retained_files_though_a_stale_list_shows_no_resource() {
    let aws = Testbed::start();
    let keeper = Resource::new("Site", files(&aws, &["kept"]).prefix("www"));
    let mut stack = aws.stack("web");
    stack.deploy(keeper.clone()).assert_success();
    let id = stack.physical_id("Site");
    stack.set_status("DELETE_IN_PROGRESS");
    stack.unlist_resource("Site");
    stack.delete_event(&id, &keeper).answer().assert_success();
    stack.set_resource(&keeper, Some(&id), "DELETE_COMPLETE");
    delete_over_a_file(&aws, &stack).answer().assert_success();
    assert_eq!(aws.site().keys(), ["www/kept"]);
}

#[test]
fn a_create_whose_marker_does_not_show_yet_does_not_take_that_of_the_cdks_resource() {
    let aws = Testbed::start();
    let mut neighbour = aws.stack("neighbour");
    neighbour.deploy(files(&aws, &["mine", "shared"]).prefix("www")).assert_success();
    aws.site().set_tag("aws-cdk:cr-owned:www:0000aaaa", "true");
    let new = cdk_resource("New", &files(&aws, &["new"]).prefix("www"));
    inherited(&aws).create_event(&new).answer().assert_success();
    neighbour.deploy(files(&aws, &["mine"]).prefix("www")).assert_success();
    assert_eq!(aws.site().text("www/shared"), "shared");
}

#[test]
fn a_stacks_deletion_spares_retained_files_though_a_stale_list_is_from_before_a_move() {
    let aws = Testbed::start();
    let [old, new] = ["old", "www"].map(|prefix| Resource::new("Site", files(&aws, &["kept"]).prefix(prefix)));
    let mut stack = aws.stack("web");
    stack.deploy(old.clone()).assert_success();
    let first = stack.physical_id("Site");
    stack.set_status("UPDATE_IN_PROGRESS");
    let second = stack.update_event(&first, &old, &new).answer().assert_success().physical_id().to_owned();
    stack.set_status("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS");
    stack.delete_event(&first, &old).answer().assert_success();
    stack.set_status("DELETE_IN_PROGRESS");
    stack.delete_event(&second, &new).answer().assert_success();
    stack.set_resource(&new, Some(&second), "DELETE_COMPLETE");
    delete_over_a_file(&aws, &stack).answer().assert_success();
    assert_eq!(aws.site().keys(), ["old/kept", "www/kept"]);
}
