//! `Exclude` and `Include`. Their patterns are compared with the AWS CLI's in `cdk_parity`.

use testbed::Testbed;

use crate::support::*;

#[test]
fn an_excluded_key_is_neither_written_nor_pruned() {
    let aws = Testbed::start();
    aws.site().put("www/config.json", "live");
    aws.site().put("www/deep/old.map", "x");
    let props = files(&aws, &["app.js", "config.json", "js/app.map"]).prefix("www");
    deployed(&aws, &props.set("Exclude", ["*.map", "config.json"]));
    assert_eq!(aws.site().keys(), ["www/app.js", "www/config.json", "www/deep/old.map"]);
    assert_eq!(aws.site().text("www/config.json"), "live");
}

#[test]
fn an_include_reaches_into_an_excluded_folder() {
    let aws = Testbed::start();
    for key in ["uploads/photo.jpg", "uploads/stale.html"] {
        aws.site().put(key, "x");
    }
    let props = files(&aws, &["uploads/index.html", "uploads/sample.jpg"]);
    deployed(&aws, &props.set("Exclude", ["uploads/*"]).set("Include", ["*.html"]));
    assert_eq!(aws.site().keys(), ["uploads/index.html", "uploads/photo.jpg"]);
}

#[test]
fn glob_characters_in_the_prefix_are_plain_text() {
    let aws = Testbed::start();
    aws.site().put("[v1]/keep.log", "x");
    deployed(&aws, &files(&aws, &["a"]).prefix("[v1]").set("Exclude", ["*.log"]));
    assert_eq!(aws.site().keys(), ["[v1]/a", "[v1]/keep.log"]);
}
