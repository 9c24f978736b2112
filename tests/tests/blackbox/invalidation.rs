//! CloudFront.

use serde_json::json;
use testbed::{Completion, Fault, Props, Resource, Testbed};

use crate::support::*;

fn behind_cloudfront(aws: &Testbed, completion: Completion) -> Props {
    aws.cloudfront().set_distribution("E1", completion);
    files(aws, &["index.html"]).set("DistributionId", "E1")
}

#[test]
fn it_comes_after_the_prune_and_is_awaited() {
    let aws = Testbed::start();
    aws.site().put("stale", "x");
    let outcome = create(&aws, &behind_cloudfront(&aws, Completion::AfterPolls(1))).assert_success();
    let [invalidation] = &aws.cloudfront().invalidations()[..] else { panic!("expected one invalidation") };
    assert_eq!((&invalidation.paths[..], invalidation.polls), (&["/*".to_owned()][..], 2));
    assert_eq!(*outcome.response().data("InvalidationId"), invalidation.id);
    assert_eq!(outcome.response().data("InvalidationStatus"), "Completed");

    let last_change = outcome.calls.iter().rfind(|call| call.is_write() || call.is_delete()).unwrap();
    assert!(last_change.is_delete() && last_change.index < outcome.calls_to("CreateInvalidation")[0].index);
}

#[test]
fn the_string_false_means_no_wait() {
    let aws = Testbed::start();
    let props = behind_cloudfront(&aws, Completion::Never).set("WaitForDistributionInvalidation", "false");
    let outcome = create(&aws, &props).assert_success();
    assert_eq!(aws.cloudfront().invalidations()[0].polls, 0);
    assert_eq!(outcome.response().data("InvalidationStatus"), "InProgress");
}

#[test]
fn the_default_path_is_the_prefix_and_given_paths_are_sent_as_they_are() {
    for (prefix, paths, expected) in [
        ("docs/v1", None, &["/docs/v1/*"][..]),
        ("a é/", None, &["/a%20%C3%A9/*"]),
        ("docs", Some(["/index.html", "/a%20b&c/*"]), &["/index.html", "/a%20b&c/*"]),
    ] {
        let aws = Testbed::start();
        let props = behind_cloudfront(&aws, Completion::AfterPolls(0)).prefix(prefix);
        deployed(&aws, &paths.into_iter().fold(props, |props, paths| props.set("DistributionPaths", paths)));
        assert_eq!(aws.cloudfront().invalidations()[0].paths, expected);
    }
}

#[test]
fn several_distributions_give_their_ids_in_order() {
    let aws = Testbed::start();
    aws.cloudfront().set_distribution("E2", Completion::AfterPolls(0));
    let more = json!([{ "DistributionId": "E2", "Paths": ["/two/*"] }]);
    let outcome =
        create(&aws, &behind_cloudfront(&aws, Completion::AfterPolls(0)).set("Invalidations", more)).assert_success();
    let mut made = aws.cloudfront().invalidations();
    made.sort_by(|a, b| a.distribution.cmp(&b.distribution));
    assert_eq!(made[1].paths, ["/two/*"]);
    assert_eq!(*outcome.response().data("InvalidationId"), format!("{},{}", made[0].id, made[1].id));
}

#[test]
fn an_event_that_is_delivered_twice_invalidates_once() {
    let aws = Testbed::start();
    let event =
        aws.stack("web").create_event(&Resource::new("Site", behind_cloudfront(&aws, Completion::AfterPolls(0))));
    event.answer().assert_success();
    event.send().wait_all()[1].assert_success();
    assert_eq!(aws.cloudfront().invalidations().len(), 1);
}

#[test]
fn too_many_invalidations_in_progress_is_tried_again() {
    let aws = Testbed::start();
    aws.fail_times(1, Fault::Error(400, "TooManyInvalidationsInProgress"), |call| call.is("CreateInvalidation"));
    deployed(&aws, &behind_cloudfront(&aws, Completion::AfterPolls(0)));
    assert_eq!(aws.cloudfront().invalidations().len(), 1);
}

#[test]
fn a_missing_distribution_or_right_fails_a_create() {
    let aws = Testbed::start();
    let props = with_short_timeout(files(&aws, &["a"]).set("DistributionId", "E1"));
    create(&aws, &props).assert_failed(&["E1", "NoSuchDistribution"]);
    aws.deny("cloudfront:CreateInvalidation");
    create(&aws, &props).assert_failed(&["E1", "cloudfront:CreateInvalidation"]);
}

#[test]
fn a_delete_invalidates_only_if_it_removed_something() {
    for (retain, expected) in [(true, 1), (false, 2)] {
        let aws = Testbed::start();
        let props = behind_cloudfront(&aws, Completion::AfterPolls(0)).set("RetainOnDelete", retain);
        deployed(&aws, &props).delete().assert_success();
        assert_eq!(aws.cloudfront().invalidations().len(), expected);
    }
}
