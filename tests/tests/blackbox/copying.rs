//! `Extract: false`.

use bytes::Bytes;
use serde_json::json;
use testbed::{ASSETS, Blob, Props, Testbed, noise};

use crate::support::*;

fn copy_of(keys: &[&str]) -> Props {
    Props::from_keys(keys).set("Extract", false)
}

#[test]
fn a_source_is_copied_on_the_server_under_its_base_name() {
    let aws = Testbed::start();
    aws.assets().put_with(
        "builds/app v1+é.zip",
        "no zip at all",
        &[("x-amz-meta-private", "1"), ("x-amz-tagging", "a=b")],
    );
    aws.site().put("www/stale", "x");
    let outcome = create(&aws, &copy_of(&["builds/app v1+é.zip"]).prefix("www")).assert_success();

    assert_eq!(aws.site().keys(), ["www/app v1+é.zip"]);
    let copy = aws.site().object("www/app v1+é.zip");
    assert_eq!(copy.text(), "no zip at all");
    assert_eq!((copy.header("content-type"), copy.header("x-amz-meta-private")), (Some("application/zip"), None));
    assert!(copy.tags.is_empty());
    assert!(outcome.calls_to("PutObject").is_empty());
}

#[test]
fn destination_file_names_name_the_copies_by_position() {
    let aws = Testbed::start();
    aws.assets().put("1f3a.bin", "first");
    aws.assets().put("9c2e.bin", "second");
    deployed(&aws, &copy_of(&["1f3a.bin", "9c2e.bin"]).set("DestinationFileNames", ["data/config.json", ""]));
    assert_eq!(aws.site().keys(), ["9c2e.bin", "data/config.json"]);
    let config = aws.site().object("data/config.json");
    assert_eq!((config.text().as_str(), config.header("content-type")), ("first", Some("application/json")));
}

#[test]
fn a_copy_is_repeated_only_if_its_bytes_or_headers_change() {
    let aws = Testbed::start();
    aws.assets().put("app.jar", "one");
    let props = copy_of(&["app.jar"]);
    let mut stack = deployed(&aws, &props);
    assert_untouched(&stack.deploy(touched(&props)).assert_success().calls);

    aws.assets().put("app.jar", "two");
    stack.deploy(&props).assert_success();
    assert_eq!(aws.site().text("app.jar"), "two");
    stack.deploy(props.set("SystemMetadata", json!({ "cache-control": "no-cache" }))).assert_success();
    assert_eq!(aws.site().object("app.jar").header("cache-control"), Some("no-cache"));
}

#[test]
fn an_empty_object_is_a_file() {
    let aws = Testbed::start();
    aws.assets().put("empty.txt", "");
    deployed(&aws, &copy_of(&["empty.txt"]));
    assert_eq!(aws.site().text("empty.txt"), "");
}

#[test]
fn version_ids_are_returned_by_position_also_for_skipped_copies() {
    let aws = Testbed::start();
    aws.site().enable_versioning();
    for key in ["b.zip", "a.zip", "excluded.zip"] {
        aws.assets().put(key, key);
    }
    let props = copy_of(&["b.zip", "excluded.zip", "a.zip"])
        .set("Exclude", ["excluded.zip"])
        .set("OutputObjectVersionIds", true);
    let mut stack = aws.stack("web");
    for props in [props.clone(), touched(&props)] {
        let outcome = stack.deploy(props).assert_success();
        let version = |key| aws.site().object(key).version.unwrap();
        assert_eq!(*outcome.response().data("SourceObjectVersionIds"), json!([version("b.zip"), "", version("a.zip")]));
    }
    assert_eq!(*stack.delete().assert_success().response().data("SourceObjectVersionIds"), json!([]));
}

#[test]
fn a_pinned_version_is_the_one_copied() {
    let aws = Testbed::start();
    aws.assets().enable_versioning();
    let version = aws.assets().put("app.jar", "pinned");
    aws.assets().put("app.jar", "newest");
    deployed(&aws, &copy_of(&["app.jar"]).set("SourceVersionIds", [version]));
    assert_eq!(aws.site().text("app.jar"), "pinned");
}

#[test]
fn a_source_over_5_gib_is_copied_in_parts() {
    let aws = Testbed::embedded();
    // Under KMS the store need not compute MD5s of all this.
    aws.assets().use_kms();
    let block = Bytes::from(noise(MIB + 1, 1));
    aws.assets().put_blob("disk.img", Blob::from_chunks(vec![block.clone(); 5200]));
    let kms = json!({ "sse": "aws:kms" });
    let outcome = create(&aws, &copy_of(&["disk.img"]).set("SystemMetadata", kms)).assert_success();

    let copy = aws.site().object("disk.img").body;
    assert_eq!(copy.len(), 5200 * block.len() as u64);
    // The store copies by reference, so each piece shows where in the block it came from.
    let mut offset = 0;
    for piece in copy.chunks() {
        assert_eq!(piece.as_ptr(), block[offset % block.len()..].as_ptr(), "the bytes at {offset} are misplaced");
        offset += piece.len();
    }
    let read: u64 = outcome.calls.iter().filter(|call| call.bucket == ASSETS).map(|call| call.response_bytes).sum();
    assert!(read < MIB as u64);
}
