//! `KeepPrevious`.

use serde_json::json;
use testbed::{Props, Template, Testbed};

use crate::support::*;

fn release(aws: &Testbed, number: u32) -> Props {
    files(aws, &[&format!("assets/{number}.js"), &format!("{number}.html")]).set("Rules", single_page_app())
}

#[test]
fn matching_files_stay_for_one_release_and_no_longer() {
    let aws = Testbed::start();
    aws.site().put("assets/stray.js", "x");
    let mut stack = deployed(&aws, &release(&aws, 1).disposable());
    assert_eq!(aws.site().keys(), ["1.html", "assets/1.js"]);
    for number in 2..=4 {
        stack.deploy(release(&aws, number).disposable()).assert_success();
        let expected = [format!("{number}.html"), format!("assets/{}.js", number - 1), format!("assets/{number}.js")];
        assert_eq!(aws.site().keys(), expected);
    }
    stack.delete().assert_success();
    assert_eq!(aws.site().keys(), NONE);
}

#[test]
fn a_rollback_keeps_the_assets_of_the_release_that_was_briefly_live() {
    let aws = Testbed::start();
    let mut stack = deployed(&aws, &release(&aws, 1));
    stack.deploy(Template::from(release(&aws, 2)).then_a_sibling_fails()).assert_rolled_back();
    assert_eq!(aws.site().keys(), ["1.html", "assets/1.js", "assets/2.js"]);
}

#[test]
fn a_later_rule_can_take_it_back() {
    let aws = Testbed::start();
    let rules = json!([{ "Match": "*", "KeepPrevious": true }, { "Match": "*.map", "KeepPrevious": false }]);
    let mut stack = deployed(&aws, &files(&aws, &["1.js", "1.js.map"]));
    stack.deploy(files(&aws, &["2.js", "2.js.map"]).set("Rules", rules)).assert_success();
    assert_eq!(aws.site().keys(), ["1.js", "2.js", "2.js.map"]);
}

#[test]
fn every_matching_file_stays_when_the_previous_source_is_gone() {
    let aws = Testbed::start();
    let mut stack = deployed(&aws, &release(&aws, 1));
    aws.assets().keys().iter().for_each(|key| aws.assets().remove(key));
    stack.deploy(release(&aws, 2)).assert_success();
    assert_eq!(aws.site().keys(), ["2.html", "assets/1.js", "assets/2.js"]);
}

#[test]
fn under_the_default_prune_they_go_one_update_later() {
    let aws = Testbed::start();
    let mut stack = deployed(&aws, &release(&aws, 1).unset("Prune"));
    stack.deploy(release(&aws, 2).unset("Prune")).assert_success();
    assert_eq!(aws.site().keys(), ["2.html", "assets/1.js", "assets/2.js"]);
    stack.deploy(release(&aws, 3).unset("Prune")).assert_success();
    assert_eq!(aws.site().keys(), ["3.html", "assets/2.js", "assets/3.js"]);
    assert_eq!(warnings(&stack), NONE);
}

#[test]
fn it_spares_a_rewritten_file_where_neither_the_ledger_nor_the_stack_knows_the_previous_release() {
    let aws = Testbed::start();
    let release = |name| files(&aws, &[name]).set("Rules", json!([{ "Match": "*.js", "KeepPrevious": true }]));
    let mut stack = deployed(&aws, &release("1.js"));
    aws.site().delete_ledger();
    aws.deny("cloudformation:DescribeStacks");
    aws.site().put("1.js", "mended by hand");
    stack.deploy(release("2.js")).assert_success();
    assert_eq!(aws.site().keys(), ["1.js", "2.js"]);
}
