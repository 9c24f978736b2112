//! `KeepFor`.

use serde_json::json;
use testbed::{Ending, FunctionConfig, Props, Stack, Template, Testbed};

use crate::support::*;

const DAY: u64 = 86_400;

fn with_files(aws: &Testbed, names: &[&str]) -> Props {
    files(aws, names).set("Rules", json!([{ "Match": "assets/*", "KeepFor": "7d" }]))
}

fn release(aws: &Testbed, number: u32) -> Props {
    with_files(aws, &[&format!("assets/{number}.js"), &format!("{number}.html")])
}

fn hotswap(aws: &Testbed, props: &Props) {
    let event = json!({ "RequestType": "Update", "ResponseURL": "none", "ResourceProperties": props.0 });
    assert!(matches!(aws.function(FunctionConfig::default()).invoke(event).ending, Ending::Returned(_)));
}

#[test]
fn a_file_stays_for_its_time_after_the_release_that_dropped_it() {
    for prune in ["true", "Deployed"] {
        let aws = Testbed::start();
        let release = |number| release(&aws, number).set("Prune", prune).disposable();
        let mut stack = deployed(&aws, &release(1));
        stack.deploy(release(2)).assert_success();

        aws.site().let_pass(7 * DAY - 600);
        stack.deploy(release(2).set("Files", json!({ "config.json": "{}" }))).assert_success();
        stack.deploy(release(3)).assert_success();
        assert_eq!(aws.site().keys(), ["3.html", "assets/1.js", "assets/2.js", "assets/3.js"]);

        aws.site().let_pass(602);
        stack.deploy(release(4)).assert_success();
        assert_eq!(aws.site().keys(), ["4.html", "assets/2.js", "assets/3.js", "assets/4.js"]);
        assert_eq!(warnings(&stack), NONE);

        aws.site().put("assets/upload.js", "not ours");
        stack.delete().assert_success();
        assert_eq!(aws.site().keys(), &["assets/upload.js"][..usize::from(prune == "Deployed")]);
    }
}

#[test]
fn a_file_that_comes_back_is_not_written_and_gets_its_full_time_again() {
    let aws = Testbed::start();
    let tagged = |number| {
        let rules = json!([{ "Match": "assets/*", "KeepFor": "7d", "Tags": { "team": "web" } }]);
        release(&aws, number).set("Rules", rules)
    };
    let mut stack = deployed(&aws, &tagged(1));
    stack.deploy(tagged(2)).assert_success();
    aws.site().let_pass(30 * DAY);
    assert_eq!(stack.deploy(tagged(1)).assert_success().written(), ["1.html"]);
    stack.deploy(tagged(3)).assert_success();
    assert_eq!(aws.site().keys(), ["3.html", "assets/1.js", "assets/2.js", "assets/3.js"]);
}

#[test]
fn failed_releases_and_their_rollbacks_shorten_no_period() {
    let aws = Testbed::start();
    let mut stack = deployed(&aws, &release(&aws, 1));
    stack.deploy(release(&aws, 2)).assert_success();
    stack.deploy(Template::from(release(&aws, 3)).then_a_sibling_fails()).assert_rolled_back();
    assert_eq!(aws.site().keys(), ["2.html", "assets/1.js", "assets/2.js", "assets/3.js"]);
}

#[test]
fn it_means_the_same_under_hotswap() {
    let aws = Testbed::start();
    for number in [1, 2, 1] {
        hotswap(&aws, &release(&aws, number));
    }
    aws.site().let_pass(8 * DAY);
    hotswap(&aws, &release(&aws, 3));
    assert_eq!(aws.site().keys(), ["3.html", "assets/1.js", "assets/3.js"]);
}

#[test]
fn an_update_ends_the_period_that_a_hotswap_started_for_one_of_its_files() {
    let aws = Testbed::start();
    let resource = |props: Props| {
        let site = testbed::Resource::new("Site", props).of_type("Custom::CDKBucketDeployment");
        Template::from(site).marker("site", "aws-cdk:cr-owned:0000aaaa")
    };
    let mut stack = aws.stack("web");
    stack.deploy(resource(release(&aws, 1))).assert_success();
    hotswap(&aws, &release(&aws, 2));
    aws.site().put("assets/stray.js", "x");
    stack.deploy(resource(release(&aws, 1).set("ServiceTimeout", 600))).assert_success();
    aws.site().let_pass(8 * DAY);
    stack.deploy(resource(release(&aws, 3))).assert_success();
    assert_eq!(aws.site().keys(), ["3.html", "assets/1.js", "assets/3.js"]);
}

#[test]
fn beside_another_owner_each_keeps_its_own_files_for_its_own_time() {
    let aws = Testbed::start();
    let (mut web, mut other) = (aws.stack("web"), aws.stack("other"));
    web.deploy(with_files(&aws, &["assets/1.js", "assets/vendor.js"])).assert_success();
    other.deploy(files(&aws, &["assets/other.js", "assets/vendor.js"])).assert_success();
    web.deploy(with_files(&aws, &["assets/2.js"])).assert_success();
    other.deploy(files(&aws, &["assets/other.js"])).assert_success();
    assert_eq!(aws.site().keys(), ["assets/1.js", "assets/2.js", "assets/other.js", "assets/vendor.js"]);

    aws.site().let_pass(8 * DAY);
    web.deploy(with_files(&aws, &["assets/3.js"])).assert_success();
    assert_eq!(aws.site().keys(), ["assets/2.js", "assets/3.js", "assets/other.js"]);
}

#[test]
fn where_the_time_cannot_be_recorded_the_file_stays_with_a_warning() {
    for action in ["s3:PutObject", "s3:GetObject"] {
        let aws = Testbed::start().at_speed(10);
        let mut stack = deployed(&aws, &release(&aws, 1));
        aws.deny_on_ledger(action);
        let outcome = stack.deploy(release(&aws, 2)).assert_success();
        assert_eq!(aws.site().keys(), ["2.html", "assets/1.js", "assets/2.js"]);
        let warnings = outcome.response().data("Warnings").to_string();
        assert!(warnings.contains("KeepFor cannot be recorded") && warnings.contains(action), "{warnings}");
    }
}

#[test]
fn it_replaces_keep_previous_and_a_later_rule_can_take_it_back() {
    let aws = Testbed::start();
    let rules = json!([{ "Match": "*.js*", "KeepFor": "1 Hour" }, { "Match": "*.js", "KeepPrevious": true }, { "Match": "*.map", "KeepFor": "0s" }]);
    let release = |n: u32| files(&aws, &[&format!("{n}.js"), &format!("{n}.js.map")]).set("Rules", &rules);
    let mut stack = deployed(&aws, &release(1));
    stack.deploy(release(2)).assert_success();
    stack.deploy(release(3)).assert_success();
    assert_eq!(aws.site().keys(), ["1.js", "2.js", "3.js", "3.js.map"]);
}

#[test]
fn a_text_that_is_no_duration_is_refused() {
    let aws = Testbed::start();
    for text in ["7", "1.5h", "-1d", "P7D", "1M", "1h30m", "99999999999999999999d", "9999w"] {
        let props = files(&aws, &["a"]).set("Rules", json!([{ "Match": "*", "KeepFor": text }]));
        create(&aws, &props).assert_failed(&["Rules[0].KeepFor", text]);
    }
}

#[test]
fn max_deletes_counts_what_the_release_drops_and_not_what_falls_due() {
    let aws = Testbed::start();
    let release = |names| with_files(&aws, names).set("MaxDeletes", 1);
    let mut stack = deployed(&aws, &release(&["assets/1", "assets/a", "assets/b"]));
    stack.deploy(release(&["assets/2", "assets/a", "assets/b"])).assert_success();
    stack.deploy(release(&["assets/3", "assets/a", "assets/b"])).assert_success();
    stack.deploy(release(&["assets/wrong"])).assert_failed(&["MaxDeletes"]);
    aws.site().let_pass(8 * DAY);
    stack.deploy(release(&["assets/4", "assets/a", "assets/b"])).assert_success();
    assert_eq!(aws.site().keys(), ["assets/3", "assets/4", "assets/a", "assets/b"]);
}

/// Another stack ships `app/assets/1.js` too, and drops it after `steps`. The site has dropped it by then.
fn assert_held_against_a_neighbour(steps: impl Fn(&Testbed, &mut Stack, &dyn Fn(u32) -> Props)) {
    let aws = Testbed::start();
    let mut neighbour = aws.stack("neighbour");
    neighbour.deploy(files(&aws, &["assets/1.js", "theirs"]).prefix("app")).assert_success();
    steps(&aws, &mut aws.stack("web"), &|number| release(&aws, number).prefix("app"));
    neighbour.deploy(files(&aws, &["theirs"]).prefix("app")).assert_success();
    assert_eq!(aws.site().text("app/assets/1.js"), "assets/1.js");
}

#[test]
fn a_period_outlasts_a_move_that_is_rolled_back() {
    assert_held_against_a_neighbour(|_, stack, release| {
        stack.deploy(release(1)).assert_success();
        stack.deploy(release(2)).assert_success();
        let template = Template::from(release(2).prefix("")).then_a_sibling_fails().rollback_updates_replaced();
        stack.deploy(template).assert_rolled_back();
    });
}

#[test]
fn a_period_outlasts_a_failed_release_that_would_not_have_pruned_the_file() {
    for (name, value) in [("Prune", "false"), ("Exclude", "assets/1.js")] {
        assert_held_against_a_neighbour(|_, stack, release| {
            stack.deploy(release(1)).assert_success();
            stack.deploy(release(2)).assert_success();
            stack.deploy(Template::from(release(2).set(name, value)).then_a_sibling_fails()).assert_rolled_back();
        });
    }
}

#[test]
fn a_period_begins_though_a_new_marker_keeps_the_file_anyway() {
    assert_held_against_a_neighbour(|aws, stack, release| {
        stack.deploy(release(1)).assert_success();
        let bucket = aws.site();
        aws.after_request(move |call| {
            if call.is_write() {
                bucket.set_tag("cr-owned:0000aaaa", "true");
            }
        });
        stack.deploy(release(2)).assert_success();
        aws.clear_hooks();
        aws.site().edit_tags(|tags| drop(tags.remove("cr-owned:0000aaaa")));
    });
}

#[test]
fn a_rollback_begins_a_period_for_a_file_that_the_failed_release_found_there() {
    assert_held_against_a_neighbour(|_, stack, release| {
        stack.deploy(release(2)).assert_success();
        stack.deploy(Template::from(release(1)).then_a_sibling_fails()).assert_rolled_back();
    });
}
