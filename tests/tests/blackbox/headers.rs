//! What an object carries besides its bytes.

use serde_json::json;
use testbed::Testbed;

use crate::support::*;

#[test]
fn nothing_of_ours_is_added() {
    let aws = Testbed::start();
    deployed(&aws, &files(&aws, &["index.html"]));
    assert_eq!(aws.site().keys(), ["index.html"]);
    let mut page = aws.site().object("index.html");
    page.headers.remove("x-amz-server-side-encryption");
    assert_eq!(page.headers, [("content-type".into(), "text/html".into())].into());
    assert!(page.tags.is_empty());
}

#[test]
fn metadata_names_match_in_any_letter_case() {
    let aws = Testbed::start();
    let props = files(&aws, &["a"]).set("SystemMetadata", json!({ "Cache-Control": "no-cache" }));
    deployed(&aws, &props.set("UserMetadata", json!({ "Build": 7 })));
    let object = aws.site().object("a");
    assert_eq!(["cache-control", "x-amz-meta-build"].map(|name| object.header(name)), [Some("no-cache"), Some("7")]);
}

#[test]
fn customer_provided_keys_get_a_clear_refusal() {
    let aws = Testbed::start();
    assert_refused(
        &aws,
        &files(&aws, &["a"]).set("SystemMetadata", json!({ "sse-c-copy-source": "AES256" })),
        &["SSE-C"],
    );
}

#[test]
fn values_that_no_header_can_hold_are_refused() {
    let aws = Testbed::start();
    let props = files(&aws, &["a"]);
    let two_lines = json!({ "cache-control": "no-cache\r\nx-amz-acl: public-read" });
    assert_refused(&aws, &props.clone().set("SystemMetadata", two_lines), &["SystemMetadata", "cache-control"]);
    assert_refused(
        &aws,
        &props.clone().set("UserMetadata", json!({ "two words": "1" })),
        &["UserMetadata", "two words"],
    );
    assert_refused(&aws, &props.set("UserMetadata", json!({ "long": "x".repeat(3000) })), &["metadata"]);
}
