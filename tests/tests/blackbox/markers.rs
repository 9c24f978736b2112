//! Claimed markers: their form, their timing, and the tags around them.

use std::sync::atomic::{AtomicBool, Ordering};

use testbed::{Resource, SITE, Template, Testbed};

use crate::support::*;

#[track_caller]
fn assert_claim(aws: &Testbed, start: &str) {
    let keys = marker_keys(&aws.site());
    let [key] = &keys[..] else { panic!("expected one marker, got {keys:?}") };
    let hash = key.strip_prefix(start).unwrap_or_else(|| panic!("{key} does not start with {start}"));
    assert!(hash.len() == 8 && hash.chars().all(|c| c.is_ascii_hexdigit()), "{key} does not end in 8 hex digits");
}

#[test]
fn a_claim_names_the_prefix_and_the_stack() {
    for (prefix, start) in [("", "cr-owned:"), ("docs/v1", "cr-owned:docs/v1/:"), ("a:b/", "cr-owned:a:b/:")] {
        let aws = Testbed::start();
        deployed(&aws, &files(&aws, &["a"]).prefix(prefix));
        assert_claim(&aws, start);
        assert_each(aws.site().markers().values(), |value| value.contains(":stack/web/"));
    }
}

#[test]
fn the_cdk_type_claims_in_the_cdks_spelling() {
    let aws = Testbed::start();
    aws.stack("web").deploy(cdk_resource("Site", &files(&aws, &["a"]))).assert_success();
    assert_claim(&aws, "aws-cdk:cr-owned:");
}

#[test]
fn the_claim_comes_before_the_first_upload() {
    let aws = Testbed::start();
    let gate = aws.hold(|call| call.is_write());
    let pending = aws.stack("web").create_event(&Resource::new("Site", files(&aws, &["a"]))).send();
    gate.reached();
    assert_claim(&aws, "cr-owned:");
    gate.open();
    pending.wait().assert_success();
}

#[test]
fn a_claim_that_is_lost_midway_is_written_again_by_the_next_run() {
    let aws = Testbed::start();
    let bucket = aws.site();
    aws.after_request(move |call| {
        if call.is_write() {
            bucket.edit_tags(|tags| tags.clear());
        }
    });
    let mut stack = deployed(&aws, &files(&aws, &["a"]));
    stack.deploy(touched(&files(&aws, &["a"]))).assert_success();
    assert_claim(&aws, "cr-owned:");
}

#[test]
fn a_claim_that_another_writer_overwrites_at_once_is_noticed() {
    let aws = Testbed::start();
    let (bucket, first) = (aws.site(), AtomicBool::new(true));
    aws.after_request(move |call| {
        if call.is("PutBucketTagging") && first.swap(false, Ordering::SeqCst) {
            bucket.edit_tags(|tags| *tags = [("theirs".into(), "1".into())].into());
        }
    });
    deployed(&aws, &files(&aws, &["a"]));
    assert_claim(&aws, "cr-owned:");
    assert!(aws.site().tags().contains_key("theirs"));
}

#[test]
fn every_other_tag_survives_the_whole_life() {
    let aws = Testbed::start();
    aws.site().set_tag("cost centre", "a=b +c/d");
    aws.site().set_tag("empty", "");
    aws.site().set_tag("cr-owned:other:0000aaaa", "true");
    let mut stack = aws.stack("web");
    stack.deploy(Template::new().owns_bucket(SITE)).assert_success();
    let before = aws.site().tags();

    stack.deploy(Template::from(files(&aws, &["a"]).disposable()).owns_bucket(SITE)).assert_success();
    assert_eq!(aws.site().tags().len(), before.len() + 1);
    stack.delete().assert_success();
    assert_eq!(aws.site().tags(), before);
}

#[test]
fn an_update_refreshes_whether_the_claim_retains() {
    let aws = Testbed::start();
    let props = files(&aws, &["a"]);
    let mut stack = deployed(&aws, &props);
    let retaining = aws.site().markers();
    stack.deploy(props.disposable()).assert_success();
    assert!(aws.site().markers().keys().eq(retaining.keys()));
    assert_ne!(aws.site().markers(), retaining);
    stack.delete().assert_success();
    assert_eq!(aws.site().keys(), NONE);
}

#[test]
fn a_prefix_that_no_tag_can_spell_is_protected_by_its_digest() {
    for prefix in ["deep/".repeat(40), "a&b (new)/".to_owned()] {
        let aws = Testbed::start();
        aws.stack("inner").deploy(files(&aws, &["kept"]).prefix(&prefix)).assert_success();
        assert_eq!(aws.site().markers().len(), 1);
        aws.site().put("deep/stale", "x");
        deployed(&aws, &files(&aws, &["index.html"]));
        assert_eq!(aws.site().keys(), [format!("{prefix}kept"), "index.html".into()]);
    }
}

#[test]
fn the_longest_stack_name_fits_in_a_claim() {
    let aws = Testbed::start();
    aws.stack(&"n".repeat(128)).deploy(files(&aws, &["a"])).assert_success();
    assert_claim(&aws, "cr-owned:");
}

#[test]
fn no_right_to_write_tags_is_a_warning() {
    let aws = Testbed::start();
    aws.deny("s3:PutBucketTagging");
    let stack = deployed(&aws, &with_short_timeout(files(&aws, &["a"])));
    assert_eq!(aws.site().keys(), ["a"]);
    assert_warned(&stack, "s3:PutBucketTagging");
}

#[test]
fn a_retried_create_has_the_same_id_and_one_claim() {
    let aws = Testbed::start();
    // The second delivery finds the first one's files, so only the id's stable part can be the same otherwise.
    aws.site().put("a", "found");
    let event = aws.stack("web").create_event(&Resource::new("Site", files(&aws, &["a"])));
    event.answer().assert_success();
    let responses = event.send().wait_all();
    assert_eq!(responses.len(), 2);
    assert_eq!(responses[1].assert_success().physical_id(), responses[0].physical_id());
    assert_claim(&aws, "cr-owned:");
}

#[test]
fn parallel_creates_in_one_stack_keep_each_others_files() {
    let aws = Testbed::start();
    let template = Template::new()
        .site("Site", files(&aws, &["index.html"]))
        .site("Config", files(&aws, &["config.json"]))
        .site("Docs", files(&aws, &["guide"]).prefix("docs"));
    aws.stack("web").deploy(template.in_parallel()).assert_success();
    assert_eq!(aws.site().keys(), ["config.json", "docs/guide", "index.html"]);
}

#[test]
fn a_siblings_marker_that_shows_late_is_not_taken_for_ones_own() {
    let tag = "aws-cdk:cr-owned:0000aaaa";
    for names_it in [true, false] {
        let aws = Testbed::start();
        let (stack, first) = (aws.stack("web"), files(&aws, &["first"]));
        let first = if names_it { first.set("OwnerTag", tag) } else { first };
        stack.create_event(&cdk_resource("First", &first)).answer().assert_success();
        aws.site().set_tag(tag, "true");
        stack.create_event(&cdk_resource("Second", &files(&aws, &["second"]))).answer().assert_success();
        let claims = aws.site().markers().into_values().filter(|value| value.starts_with("v1 retain"));
        assert_eq!(claims.count(), 2);
    }
}

#[test]
fn nor_is_that_of_a_sibling_whose_entry_the_ledger_has_lost() {
    let aws = Testbed::start();
    let mut stack = aws.stack("web");
    let first = cdk_resource("First", &files(&aws, &["first"]));
    stack.deploy(Template::from(first).marker(SITE, "aws-cdk:cr-owned:0000aaaa")).assert_success();
    aws.site().delete_ledger();
    stack.create_event(&cdk_resource("Second", &files(&aws, &["second"]))).answer().assert_success();
    assert_eq!(aws.site().markers().into_values().filter(|value| value.starts_with("v1 retain")).count(), 1);
}
