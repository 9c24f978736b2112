//! A Create over files that are already there.

use serde_json::json;
use testbed::{Fault, Props, Template, Testbed};

use crate::support::*;

fn site(aws: &Testbed) -> Props {
    files(aws, &["assets/1.js", "index.html"]).set("Rules", single_page_app())
}

#[test]
fn the_files_of_a_retained_deployment_are_adopted_without_a_write() {
    let aws = Testbed::start();
    deployed(&aws, &site(&aws)).delete().assert_success();
    let mut stack = aws.stack("web");
    let outcome = stack.deploy(site(&aws).disposable()).assert_success();
    assert_eq!(outcome.response().counts(), (0, 2, 0));
    assert_eq!(outcome.written(), NONE);
    stack.delete().assert_success();
    assert_eq!(aws.site().keys(), NONE);
}

#[test]
fn the_leftovers_of_a_reverted_create_are_completed() {
    let aws = Testbed::start();
    aws.fail_times(1, Fault::Deny, |call| call.is_write() && call.key == "index.html");
    aws.stack("web").deploy(site(&aws)).assert_failed(&["index.html"]);
    assert_eq!(aws.stack("web").deploy(site(&aws)).assert_success().written(), ["index.html"]);
    assert_eq!(aws.site().markers().len(), 1);
}

#[test]
fn a_file_is_adopted_only_with_the_right_bytes_headers_and_tags() {
    let aws = Testbed::start();
    let right = [("content-type", "text/plain"), ("cache-control", "no-cache"), ("x-amz-tagging", "team=web")];
    aws.site().put_with("right.txt", "right.txt", &right);
    aws.site().put_with("bytes.txt", "BYTES.TXT", &right);
    aws.site().put_with("header.txt", "header.txt", &[right[0], right[2]]);
    aws.site().put_with("tags.txt", "tags.txt", &right[..2]);
    let rules = json!([{ "Match": "*", "CacheControl": "no-cache", "Tags": { "team": "web" } }]);
    let props = files(&aws, &["bytes.txt", "header.txt", "right.txt", "tags.txt"]).set("Rules", rules);
    assert_eq!(aws.stack("web").deploy(props).assert_success().written(), ["bytes.txt", "header.txt", "tags.txt"]);
}

#[test]
fn a_rollback_leaves_adopted_files() {
    let aws = Testbed::start();
    deployed(&aws, &site(&aws)).delete().assert_success();
    aws.stack("web").deploy(Template::from(site(&aws).disposable()).then_a_sibling_fails()).assert_rolled_back();
    assert_eq!(aws.site().keys(), ["assets/1.js", "index.html"]);
}

#[test]
fn fail_refuses_files_without_an_owner_and_names_a_few() {
    let aws = Testbed::start();
    (1..=9).for_each(|index| drop(aws.site().put(&format!("app/report-{index}.csv"), "x")));
    let outcome = aws.stack("web").deploy(site(&aws).prefix("app").disposable().set("OnExisting", "Fail"));
    let outcome = outcome.assert_failed(&["site/app/", "report-1.csv", "report-2.csv", "OnExisting: Adopt"]);
    assert!(!outcome.response().reason().contains("report-9.csv"));
    assert!(!outcome.calls.iter().any(|call| call.is_mutation()));
}

#[test]
fn fail_minds_neither_neighbours_nor_other_owners_nor_later_files() {
    let aws = Testbed::start();
    aws.site().put("app2/data.csv", "x");
    let _docs = deployed(&aws, &files(&aws, &["guide.txt"]).prefix("app/docs"));
    let strict = |name| files(&aws, &[name]).prefix("app").set("OnExisting", "Fail").set("Prune", false);
    let mut stack = deployed(&aws, &strict("1"));
    aws.site().put("app/upload.png", "x");
    stack.deploy(strict("2")).assert_success();
    assert_eq!(aws.site().keys(), ["app/1", "app/2", "app/docs/guide.txt", "app/upload.png", "app2/data.csv"]);
}

#[test]
fn fail_refuses_a_move_onto_such_files() {
    let aws = Testbed::start();
    aws.site().put("taken/data.csv", "x");
    let props = files(&aws, &["a"]).disposable().set("OnExisting", "Fail");
    deployed(&aws, &props.clone().prefix("free")).deploy(props.prefix("taken")).assert_failed(&["data.csv"]);
    assert_eq!(aws.site().keys(), ["free/a", "taken/data.csv"]);
}
