//! `Rules`, and the table of content types.

use serde_json::json;
use testbed::{Tags, Testbed};

use crate::support::*;

fn header(aws: &Testbed, key: &str, name: &str) -> String {
    aws.site().object(key).header(name).unwrap_or("absent").to_owned()
}

#[test]
fn one_deployment_caches_pages_and_assets_differently_and_still_prunes() {
    let aws = Testbed::start();
    aws.site().put("web/stale.html", "x");
    deployed(&aws, &files(&aws, &["assets/a/1.js", "index.html"]).prefix("web").set("Rules", single_page_app()));
    assert_eq!(aws.site().keys(), ["web/assets/a/1.js", "web/index.html"]);
    assert_eq!(header(&aws, "web/index.html", "cache-control"), "no-cache");
    assert_eq!(header(&aws, "web/assets/a/1.js", "cache-control"), IMMUTABLE);
}

#[test]
fn each_field_reaches_the_matching_file_and_can_be_changed_and_removed() {
    for (field, name, values) in [
        ("CacheControl", "cache-control", ["no-store", "max-age=1"]),
        ("ContentType", "content-type", ["text/x-one", "text/x-two"]),
        ("ContentEncoding", "content-encoding", ["br", "gzip"]),
        ("ContentDisposition", "content-disposition", ["attachment; filename=\"a b.txt\"", "inline"]),
        ("ContentLanguage", "content-language", ["de", "fr"]),
        ("WebsiteRedirectLocation", "x-amz-website-redirect-location", ["/one", "/two"]),
        ("StorageClass", "x-amz-storage-class", ["STANDARD_IA", "ONEZONE_IA"]),
    ] {
        // MinIO knows neither of these classes, and keeps no redirect.
        let aws = if name.starts_with("x-amz") { Testbed::embedded() } else { Testbed::start() };
        let (release, mut stack) = (files(&aws, &["a.txt", "b.txt"]), aws.stack("web"));
        for (round, value) in values.into_iter().enumerate() {
            let outcome = stack.deploy(release.clone().set("Rules", json!([{ "Match": "a.*", field: value }])));
            assert_eq!(outcome.assert_success().written(), ["a.txt", "b.txt"][..2 - round], "{field}");
            assert_eq!(header(&aws, "a.txt", name), value);
            assert_ne!(header(&aws, "b.txt", name), value);
        }
        assert_eq!(stack.deploy(release).assert_success().written(), ["a.txt"], "{field}");
        assert_eq!(header(&aws, "a.txt", name), header(&aws, "b.txt", name));
    }
}

#[test]
fn metadata_and_tags_are_written_changed_and_removed() {
    let aws = Testbed::start();
    let (release, mut stack) = (files(&aws, &["a", "b", "c"]), aws.stack("web"));
    for (value, written) in [("one", &["a", "b", "c"][..]), ("two = 1+1/@", &["a", "b"])] {
        let rules =
            json!([{ "Match": "a", "Metadata": { "build": value } }, { "Match": "b", "Tags": { "my build": value } }]);
        assert_eq!(stack.deploy(release.clone().set("Rules", rules)).assert_success().written(), written);
        assert_eq!(header(&aws, "a", "x-amz-meta-build"), value);
        assert_eq!(aws.site().object("b").tags, Tags::from([("my build".into(), value.into())]));
    }
    assert_eq!(stack.deploy(release).assert_success().written(), ["a", "b"]);
    assert_eq!(header(&aws, "a", "x-amz-meta-build"), "absent");
    assert_eq!(aws.site().object("b").tags, Tags::new());
}

#[test]
fn later_rules_win_field_by_field_over_earlier_ones_and_the_deployment() {
    let aws = Testbed::start();
    let rules = json!([
        { "Match": "*.js", "CacheControl": "first", "ContentDisposition": "inline", "Metadata": { "b": "first" } },
        { "Match": ["none", "app.*"], "CacheControl": "second", "Metadata": { "c": "second" } },
    ]);
    let props = files(&aws, &["app.js"]).set("Rules", rules).set("UserMetadata", json!({ "a": "base", "b": "base" }));
    deployed(&aws, &props.set("SystemMetadata", json!({ "cache-control": "base", "content-language": "en" })));
    let names =
        ["cache-control", "content-disposition", "content-language", "x-amz-meta-a", "x-amz-meta-b", "x-amz-meta-c"];
    assert_eq!(names.map(|name| header(&aws, "app.js", name)), ["second", "inline", "en", "base", "first", "second"]);
}

#[test]
fn a_compressed_file_has_its_encoding_and_the_type_of_what_is_inside() {
    let aws = Testbed::start();
    let rules = json!([{ "Match": "*.br", "ContentEncoding": "br" }, { "Match": "*.gz", "ContentEncoding": "gzip" }]);
    deployed(&aws, &files(&aws, &["app.js.br", "app.css.gz"]).set("Rules", rules));
    let headers = |key| ["content-encoding", "content-type"].map(|name| header(&aws, key, name));
    assert_eq!(headers("app.js.br"), ["br", "text/javascript"]);
    assert_eq!(headers("app.css.gz"), ["gzip", "text/css"]);
}

#[test]
fn the_types_of_the_modern_web_are_right() {
    let aws = Testbed::start();
    let types = [
        ("a.mjs", "text/javascript"),
        ("a.wasm", "application/wasm"),
        ("a.woff2", "font/woff2"),
        ("a.js.map", "application/json"),
        ("A.AVIF", "image/avif"),
        ("a.webmanifest", "application/manifest+json"),
    ];
    deployed(&aws, &aws.release(&types));
    for (key, expected) in types {
        assert_eq!(header(&aws, key, "content-type"), expected);
    }
}

#[test]
fn a_new_substitution_value_rewrites_only_the_files_that_hold_the_text() {
    let aws = Testbed::start();
    let release = aws.release(&[("app.js", "fetch('__API__/v1')"), ("vendor.js", "none"), ("notes.txt", "__API__")]);
    let with = |url| release.clone().set("Rules", json!([{ "Match": "*.js", "Substitute": { "__API__": url } }]));
    let mut stack = deployed(&aws, &with("https://one.example"));
    assert_eq!(aws.site().text("app.js"), "fetch('https://one.example/v1')");
    assert_eq!(stack.deploy(with("https://two.example")).assert_success().written(), ["app.js"]);
    assert_eq!(aws.site().text("app.js"), "fetch('https://two.example/v1')");
    assert_eq!(aws.site().text("notes.txt"), "__API__");
}

#[test]
fn a_change_of_order_alone_rewrites_nothing() {
    let aws = Testbed::start();
    let release = files(&aws, &["a.js", "index.html"]);
    let reordered = release.clone().set("Rules", json!([{ "Match": "*.js", "Stage": 5, "KeepPrevious": true }]));
    assert_eq!(deployed(&aws, &release).deploy(reordered).assert_success().written(), NONE);
}

#[test]
fn a_rule_that_matches_nothing_warns() {
    let aws = Testbed::start();
    let rules = json!([{ "Match": "*.js", "CacheControl": "no-cache" }, { "Match": "asets/*", "Stage": 2 }]);
    let stack = deployed(&aws, &files(&aws, &["assets/a.js"]).set("Rules", rules));
    let [warning] = &warnings(&stack)[..] else { panic!("expected one warning") };
    assert!(warning.contains("Rules[1]") && warning.contains("asets/*"), "{warning}");
}

#[test]
fn a_bad_rule_fails_before_any_write_and_is_named() {
    let aws = Testbed::start();
    for (rule, word) in [
        (json!({ "Match": "*", "CacheControll": "x" }), "CacheControl"),
        (json!({ "CacheControl": "x" }), "Match"),
        (json!({ "Match": "*", "Stage": "last" }), "Stage"),
        (json!({ "Match": "*", "CacheControl": "x\r\nx-amz-acl: public-read" }), "CacheControl"),
    ] {
        let rules = json!([{ "Match": "*", "Stage": 0 }, rule]);
        create(&aws, &files(&aws, &["a"]).set("Rules", rules)).assert_failed(&["Rules[1]", word]);
    }
    assert!(!aws.calls().iter().any(|call| call.is_mutation()));
}
