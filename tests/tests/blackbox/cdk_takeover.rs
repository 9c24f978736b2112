//! Stacks that the CDK handler has served.

use testbed::{FunctionConfig, Props, Resource, SITE, Stack, Template, Testbed};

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
