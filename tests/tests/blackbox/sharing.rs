//! Owners whose prefixes overlap: no event deletes a key that another's release names.

use testbed::{Fault, Props, Resource, SITE, Stack, Template, Testbed};

use crate::support::*;

fn stack_of(aws: &Testbed, name: &str, props: Props) -> Stack {
    let mut stack = aws.stack(name);
    stack.deploy(props).assert_success();
    stack
}

#[test]
fn a_key_that_a_second_deployment_takes_over_stays_until_that_one_drops_it() {
    let aws = Testbed::start();
    let mut site = stack_of(&aws, "site", files(&aws, &["img/a.png", "index.html", "old.js"]));
    let mut images = stack_of(&aws, "images", files(&aws, &["img/a.png"]));
    site.deploy(files(&aws, &["index.html"])).assert_success();
    assert_eq!(aws.site().keys(), ["img/a.png", "index.html"]);
    images.deploy(files(&aws, &["img/b.png"])).assert_success();
    assert_eq!(aws.site().keys(), ["img/b.png", "index.html"]);
}

#[test]
fn a_key_can_move_between_two_resources_in_one_parallel_update() {
    let aws = Testbed::start();
    let template = |site, images| {
        Template::new().site("Site", files(&aws, site)).site("Images", files(&aws, images)).in_parallel()
    };
    let mut stack = aws.stack("web");
    stack.deploy(template(&["a.png", "index.html"], &["b.png"])).assert_success();
    stack.deploy(template(&["index.html"], &["a.png", "b.png"])).assert_success();
    assert_eq!(aws.site().keys(), ["a.png", "b.png", "index.html"]);
}

#[test]
fn a_key_that_is_deleted_just_as_it_is_adopted_is_written_again() {
    let aws = Testbed::start();
    let mut site = stack_of(&aws, "site", files(&aws, &["a.png", "index.html"]));
    let deleting = aws.hold(|call| call.is_delete());
    let (next, images) = (files(&aws, &["index.html"]), files(&aws, &["a.png"]));
    std::thread::scope(|scope| {
        scope.spawn(|| site.deploy(next).assert_success());
        deleting.reached();
        let recording = aws.hold(|call| call.is("PutBucketTagging") && claim_flags(call).contains("a "));
        scope.spawn(|| stack_of(&aws, "images", images));
        recording.reached();
        deleting.open();
    });
    assert_eq!(aws.site().keys(), ["a.png", "index.html"]);
}

/// The flags of the claims that a PutBucketTagging writes, each followed by a space.
fn claim_flags(call: &testbed::Call) -> String {
    let body = String::from_utf8_lossy(&call.body);
    body.split("v1 retain+").skip(1).filter_map(|rest| rest.split_inclusive(' ').next()).collect()
}

#[test]
fn a_file_that_two_deployments_ship_goes_only_with_the_second_to_drop_it() {
    for first_to_drop in [0, 1] {
        let aws = Testbed::start();
        let mut stacks = ["a", "b"].map(|name| (name, stack_of(&aws, name, files(&aws, &[name, "vendor.js"]))));
        stacks.rotate_left(first_to_drop);
        for ((name, stack), expected) in stacks.iter_mut().zip([&["a", "b", "vendor.js"][..], &["a", "b"]]) {
            stack.deploy(files(&aws, &[name])).assert_success();
            assert_eq!(aws.site().keys(), expected, "after {name} has dropped it");
        }
    }
}

#[test]
fn a_deployment_below_the_root_leaves_the_roots_files_whichever_came_first() {
    for root_first in [true, false] {
        let aws = Testbed::start();
        let root = || stack_of(&aws, "root", files(&aws, &["assets/logo.svg", "assets/shared.css", "index.html"]));
        let assets = |names| files(&aws, names).prefix("assets").disposable();
        root_first.then(root);
        let mut below = stack_of(&aws, "assets", assets(&["old.js", "shared.css"]));
        (!root_first).then(root);
        below.deploy(assets(&["new.js", "shared.css"])).assert_success();
        assert_eq!(aws.site().keys(), ["assets/logo.svg", "assets/new.js", "assets/shared.css", "index.html"]);
        below.delete().assert_success();
        assert_eq!(aws.site().keys(), ["assets/logo.svg", "assets/shared.css", "index.html"]);
        assert!(aws.site().object_tags("index.html").is_empty());
    }
}

#[test]
fn a_site_with_a_declared_marker_still_prunes_after_a_config_has_joined_it() {
    const MARKERS: [&str; 2] = ["cr-owned:0000aaaa", "cr-owned:0000bbbb"];
    let aws = Testbed::start();
    let site = |names| Template::from(files(&aws, names).set("OwnerTag", MARKERS[0])).marker(SITE, MARKERS[0]);
    let config = files(&aws, &["config.json"]).set("OwnerTag", MARKERS[1]);
    let both = |names| site(names).site("Config", &config).marker(SITE, MARKERS[1]);
    let mut stack = aws.stack("web");
    stack.deploy(site(&["config.json", "old.js"])).assert_success();
    stack.deploy(both(&["config.json", "old.js"])).assert_success();
    stack.deploy(both(&["new.js"])).assert_success();
    assert_eq!(aws.site().keys(), ["config.json", "new.js"]);
}

#[test]
fn a_deployment_that_is_alone_or_only_renamed_adds_nothing_to_its_objects() {
    let aws = Testbed::start();
    stack_of(&aws, "docs", files(&aws, &["guide"]).prefix("docs"));
    let site = |name| Template::new().site(name, files(&aws, &["a", "b"]).prefix("www"));
    let mut stack = aws.stack("web");
    stack.deploy(site("Old")).assert_success();
    assert_untouched(&stack.deploy(site("New")).assert_success().calls);
    assert_eq!(aws.site().tagged_keys(), NONE);
}

#[test]
fn a_record_leaves_the_tags_of_a_rule_and_causes_no_rewrite() {
    let aws = Testbed::start();
    let rules = serde_json::json!([{ "Match": "*", "Tags": { "team": "web" } }]);
    let props = files(&aws, &["shared"]).set("Rules", rules);
    aws.site().put("stray", "x");
    stack_of(&aws, "first", props.clone().set("Prune", false));
    assert_eq!(aws.stack("second").deploy(&props).assert_success().written(), NONE);
    assert_eq!(aws.stack("third").deploy(&props).assert_success().written(), NONE);
    assert_eq!(aws.site().object_tags("shared").into_keys().collect::<Vec<_>>(), ["cr-owners", "team"]);
}

#[test]
fn without_the_right_to_tag_objects_shared_files_are_kept_with_a_warning() {
    for right in ["s3:GetObjectTagging", "s3:PutObjectTagging"] {
        let aws = Testbed::start();
        aws.deny(right);
        let function = quick_function(&aws);
        let (mut first, mut second) = (aws.stack_with("first", &function), aws.stack_with("second", &function));
        first.deploy(files(&aws, &["a", "vendor.js"])).assert_success();
        second.deploy(files(&aws, &["b", "vendor.js"])).assert_success();
        assert_warned(&second, right);
        first.deploy(files(&aws, &["a"])).assert_success();
        assert_eq!(aws.site().keys(), ["a", "b", "vendor.js"]);
        assert_warned(&first, "Files of this deployment are kept, such as \"vendor.js\"");
    }
}

#[test]
fn a_key_that_is_rewritten_between_the_listing_and_the_delete_is_kept() {
    let aws = Testbed::embedded();
    let mut stack = deployed(&aws, &files(&aws, &["old", "rewritten"]));
    let bucket = aws.site();
    aws.on_request(move |call| call.is_delete().then(|| bucket.put("rewritten", "by someone else")).and(None));
    let outcome = stack.deploy(files(&aws, &["new"])).assert_success();
    assert_eq!(aws.site().keys(), ["new", "rewritten"]);
    assert_eq!(outcome.response().counts(), (1, 0, 1));
}

/// Leaves the bucket as release 0.1 would have: the same files and claims, but no records and no flag about them.
fn as_0_1_left_it(aws: &Testbed) {
    for (key, bytes) in aws.site().files() {
        aws.site().put(&key, bytes);
    }
    aws.site().edit_tags(|tags| {
        for value in tags.values_mut() {
            let [version, state, rest] = value.splitn(3, ' ').collect::<Vec<_>>()[..] else { continue };
            *value = format!("{version} {} {rest}", state.trim_end_matches(['a', 'o']));
        }
        if tags.remove("cr-owned:more").is_some() {
            tags.insert("the-fiftieth".into(), "x".into());
        }
    });
}

#[test]
fn owners_that_release_0_1_left_lose_nothing_and_prune_again_once_both_have_deployed() {
    let aws = Testbed::start();
    let mut site = stack_of(&aws, "site", files(&aws, &["about.html", "index.html", "vendor.js"]));
    let mut config = stack_of(&aws, "config", files(&aws, &["config.json", "vendor.js"]));
    as_0_1_left_it(&aws);
    site.deploy(files(&aws, &["about.html", "index.html"])).assert_success();
    assert_eq!(aws.site().keys(), ["about.html", "config.json", "index.html", "vendor.js"]);
    assert_warned(&site, "no record rules out");

    config.deploy(touched(&files(&aws, &["config.json", "vendor.js"]))).assert_success();
    site.deploy(files(&aws, &["index.html"])).assert_success();
    assert_eq!(aws.site().keys(), ["config.json", "index.html", "vendor.js"]);
}

/// A root site, and previews under it for which only three tags are left.
fn crowded(aws: &Testbed) -> (Stack, Vec<Stack>) {
    aws.site().edit_tags(|tags| tags.extend((0..46).map(|index| (format!("filler-{index}"), "x".to_owned()))));
    let root = deployed(aws, &files(aws, &["index.html", "old.js"]));
    let preview = |number| {
        stack_of(aws, &format!("pr-{number}"), files(aws, &["index.html"]).prefix(&format!("pr-{number}")).disposable())
    };
    (root, (1..=4).map(preview).collect())
}

#[test]
fn previews_without_a_marker_stay_safe_after_other_tags_are_freed_and_clean_up_after_themselves() {
    let aws = Testbed::start();
    let (mut root, mut previews) = crowded(&aws);
    assert_eq!(aws.site().tags()["cr-owned:more"], "recorded");
    previews.drain(..2).for_each(|mut marked| drop(marked.delete().assert_success()));
    aws.site().edit_tags(|tags| tags.retain(|key, _| !key.starts_with("filler")));

    root.deploy(files(&aws, &["index.html", "new.js"])).assert_success();
    assert_eq!(aws.site().keys(), ["index.html", "new.js", "pr-3/index.html", "pr-4/index.html"]);
    previews.iter_mut().for_each(|unmarked| drop(unmarked.delete().assert_success()));
    assert_eq!(aws.site().keys(), ["index.html", "new.js"]);
}

#[test]
fn so_do_the_previews_for_which_release_0_1_found_no_tag() {
    let aws = Testbed::start();
    let (mut root, mut previews) = crowded(&aws);
    as_0_1_left_it(&aws);
    previews[0].delete().assert_success();
    assert_eq!(aws.site().tags()["cr-owned:more"], "unrecorded");
    aws.site().edit_tags(|tags| tags.retain(|key, _| !key.starts_with("filler")));
    root.deploy(files(&aws, &["index.html", "new.js"])).assert_success();
    assert!((2..=4).all(|number| aws.site().get(&format!("pr-{number}/index.html")).is_some()));
}

#[test]
fn a_record_that_cannot_be_read_for_now_fails_the_update_and_keeps_the_file() {
    let aws = Testbed::start();
    let mut site = aws.stack_with("site", &quick_function(&aws));
    stack_of(&aws, "config", files(&aws, &["config.json"]));
    site.deploy(files(&aws, &["index.html", "old.js"])).assert_success();
    let old = Resource::new("Site", files(&aws, &["index.html", "old.js"]));
    site.set_status("UPDATE_IN_PROGRESS");
    aws.fail(Fault::ServerError, |call| call.is("GetObjectTagging") && call.key == "old.js");
    let update =
        site.update_event(&site.physical_id("Site"), &old, &Resource::new("Site", files(&aws, &["index.html"])));
    update.answer().assert_failed(&["GetObjectTagging"]);
    assert_eq!(aws.site().keys(), ["config.json", "index.html", "old.js"]);
}

#[test]
#[ignore = "it takes minutes; docs/testing.md says how to run it"]
fn five_hundred_previews_live_under_one_root_and_each_cleans_up_after_itself() {
    let aws = Testbed::start();
    let (mut root, function) =
        (deployed(&aws, &files(&aws, &["index.html", "old.js"])), aws.function(Default::default()));
    let preview = |number| {
        let mut stack = aws.stack_with(&format!("pr-{number}"), &function);
        stack.deploy(files(&aws, &["index.html"]).prefix(&format!("pr-{number}")).disposable()).assert_success();
        stack
    };
    let mut previews: Vec<_> = (1..=500).map(preview).collect();
    root.deploy(files(&aws, &["index.html", "new.js"])).assert_success();
    assert_eq!(aws.site().count(), 502);
    for left in (0..500).rev() {
        previews.swap_remove(left / 2).delete().assert_success();
        assert_eq!(aws.site().count(), 2 + left);
    }
    assert_eq!(aws.site().keys(), ["index.html", "new.js"]);
}
