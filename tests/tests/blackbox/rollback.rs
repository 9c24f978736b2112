//! Failures, and the events by which CloudFormation undoes them.

use testbed::{Fault, Props, Template, Testbed};

use crate::support::*;

#[test]
fn a_failed_create_leaves_what_the_bucket_held() {
    let aws = Testbed::start();
    aws.site().put("data.csv", "1,2,3");
    let outcome = create(&aws, &missing_zip().disposable()).assert_failed(&["assets", "missing.zip", "NoSuchKey"]);
    assert_eq!(outcome.events(), ["Create Site", "Delete Site"]);
    assert_eq!(aws.site().keys(), ["data.csv"]);
    assert_eq!(marker_keys(&aws.site()), NONE);
}

#[test]
fn a_create_that_fails_halfway_is_cleaned_up_only_if_it_found_the_destination_empty() {
    for (found, expected) in [(None, &[][..]), (Some("data.csv"), &["a.js", "data.csv"][..])] {
        let aws = Testbed::start();
        if let Some(key) = found {
            aws.site().put(key, "x");
        }
        aws.fail(Fault::Deny, |call| call.is_write() && call.key == "index.html");
        let outcome = create(&aws, &files(&aws, &["a.js", "index.html"]).disposable());
        let outcome = outcome.assert_failed(&["index.html", "AccessDenied", "s3:PutObject"]);
        assert_eq!(outcome.written(), ["a.js"]);
        assert_eq!(aws.site().keys(), expected);
        assert_eq!(marker_keys(&aws.site()), NONE);
    }
}

#[test]
fn a_create_that_a_sibling_rolls_back_is_cleaned_up_only_if_it_found_the_destination_empty() {
    let aws = Testbed::start();
    aws.site().put("used/a", "the last stack's");
    let at = |prefix| files(&aws, &["a"]).prefix(prefix).disposable();
    let template = Template::new().site("Used", at("used")).site("Fresh", at("fresh")).then_a_sibling_fails();
    aws.stack("web").deploy(template).assert_rolled_back();
    assert_eq!(aws.site().keys(), ["used/a"]);
}

#[test]
fn a_resource_added_by_an_update_that_rolls_back_leaves_what_it_found() {
    let aws = Testbed::start();
    aws.site().put("data.csv", "x");
    let mut stack = aws.stack("web");
    stack.deploy(Template::new()).assert_success();
    let props = files(&aws, &["a"]).set("Prune", false).disposable();
    stack.deploy(Template::from(props.set("DeleteScope", "Prefix")).then_a_sibling_fails()).assert_rolled_back();
    assert_eq!(aws.site().keys(), ["a", "data.csv"]);
}

#[test]
fn a_rolled_back_update_restores_exactly_the_old_site() {
    let aws = Testbed::start();
    let mut stack = deployed(&aws, &aws.release(&[("index.html", "one"), ("old.js", "old"), ("same.css", "same")]));
    let before = aws.site().files();
    let next = aws.release(&[("index.html", "two"), ("new.js", "new"), ("same.css", "same")]);
    let outcome = stack.deploy(Template::from(next).then_a_sibling_fails()).assert_rolled_back();
    assert_eq!(outcome.events(), ["Update Site", "Update Site"]);
    assert_eq!(aws.site().files(), before);
}

#[test]
fn a_failed_update_echoes_its_id_and_leaves_the_site() {
    let aws = Testbed::start();
    let mut stack = deployed(&aws, &files(&aws, &["a"]).disposable());
    let outcome = stack.deploy(missing_zip().disposable()).assert_failed(&["missing.zip"]);
    assert_eq!(outcome.response().physical_id(), stack.physical_id("Site"));
    assert_eq!(outcome.status, "UPDATE_ROLLBACK_COMPLETE");
    assert_eq!(aws.site().keys(), ["a"]);
}

#[test]
fn the_rollback_of_an_update_with_invalid_properties_succeeds() {
    let aws = Testbed::start();
    let props = files(&aws, &["a"]);
    let outcome = deployed(&aws, &props).deploy(props.set("Prune", "perhaps")).assert_failed(&["Prune"]);
    assert_eq!(outcome.status, "UPDATE_ROLLBACK_COMPLETE");
    assert_eq!(aws.site().keys(), ["a"]);
}

#[test]
fn a_rollback_restores_headers_that_the_failed_update_had_changed() {
    let aws = Testbed::start();
    let cached = |props: Props, value: &str| props.set("SystemMetadata", serde_json::json!({ "cache-control": value }));
    let mut stack = deployed(&aws, &cached(files(&aws, &["a.js"]), "max-age=1"));
    aws.fail(Fault::Deny, |call| call.is_write() && call.key == "index.html");
    stack.deploy(cached(files(&aws, &["a.js", "index.html"]), "max-age=2")).assert_failed(&["index.html"]);
    assert_eq!(aws.site().object("a.js").header("cache-control"), Some("max-age=1"));
}

#[test]
fn a_rollback_removes_an_added_file_that_no_listing_had_reached_and_leaves_one_that_was_there() {
    let aws = Testbed::start();
    aws.site().seed((0..1_001).map(|number| format!("uploads/{number}")));
    aws.site().put("was-there", "x");
    let release = |names| files(&aws, names).set("Prune", "Deployed").set("Rewrite", "Always");
    let mut stack = deployed(&aws, &release(&["index.html"]));
    let failing = Template::from(release(&["index.html", "was-free", "was-there"])).then_a_sibling_fails();
    stack.deploy(failing).assert_rolled_back();
    assert_eq!(["was-free", "was-there"].map(|key| aws.site().get(key).is_some()), [false, true]);
}
