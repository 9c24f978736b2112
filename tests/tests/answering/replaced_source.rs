//! A source that changes while it is read fails the deployment, and never gives a mix.

use bytes::Bytes;
use testbed::{Bucket, Call, FunctionConfig, Props, Response, Testbed};

use crate::support::*;

/// Two builds have the same layout, so only the pin can tell them apart before a checksum fails.
fn build(fill: u8, count: usize, size: usize) -> Bytes {
    stored(&(0..count).map(|index| (format!("{index:02}.bin"), vec![fill; size])).collect::<Vec<_>>())
}

/// Whether it reads or copies the archive past its first 6 MiB, other than for the directory.
fn reads_the_middle(call: &Call) -> bool {
    let start = call
        .header("range")
        .or(call.header("x-amz-copy-source-range"))
        .and_then(|range| range.strip_prefix("bytes=")?.split('-').next()?.parse().ok());
    start.is_some_and(|start: usize| start > 6 * MIB)
}

fn deploy_while(aws: &Testbed, props: &Props, when: fn(&Call) -> bool, change: impl FnOnce(Bucket)) -> Response {
    aws.site().put("stale", "x");
    let gate = aws.hold(when);
    let pending = create(aws, &aws.function(FunctionConfig { memory_mb: 128, ..Default::default() }), props).send();
    gate.reached();
    change(aws.assets());
    gate.open();
    pending.wait()
}

#[track_caller]
fn assert_failed_without_a_mix(aws: &Testbed, response: &Response, size: usize) {
    response.assert_failed(&["site.zip", "replaced"]);
    for key in aws.site().keys().iter().filter(|key| *key != "stale") {
        assert_bytes(&aws.site(), key, &vec![1; size]);
    }
    assert_eq!(aws.site().text("stale"), "x");
    assert_eq!(aws.site().open_uploads(), NONE);
}

#[test]
fn between_small_files_and_inside_a_large_one() {
    for (count, size, continue_on_error) in [(12, MIB, false), (12, MIB, true), (1, 12 * MIB, false)] {
        let aws = Testbed::embedded();
        aws.assets().put("site.zip", build(1, count, size));
        let props = Props::from_keys(&["site.zip"]).set("ContinueOnError", continue_on_error);
        let replace = |assets: Bucket| drop(assets.put("site.zip", build(2, count, size)));
        assert_failed_without_a_mix(&aws, &deploy_while(&aws, &props, reads_the_middle, replace), size);
    }
}

#[test]
fn a_source_that_is_removed() {
    let aws = Testbed::embedded();
    aws.assets().put("site.zip", build(1, 12, MIB));
    let remove = |assets: Bucket| assets.remove("site.zip");
    let response = deploy_while(&aws, &Props::from_keys(&["site.zip"]), reads_the_middle, remove);
    assert_failed_without_a_mix(&aws, &response, MIB);
}

#[test]
fn a_source_that_is_copied_whole() {
    let aws = Testbed::embedded();
    aws.assets().put("site.zip", vec![1; MIB]);
    let props = Props::from_keys(&["site.zip"]).set("Extract", false);
    let replace = |assets: Bucket| drop(assets.put("site.zip", vec![2; MIB]));
    assert_failed_without_a_mix(&aws, &deploy_while(&aws, &props, Call::is_write, replace), MIB);
}

#[test]
fn a_pinned_version_is_read_to_its_end() {
    let aws = Testbed::embedded();
    aws.assets().enable_versioning();
    let version = aws.assets().put("site.zip", build(1, 1, 12 * MIB)).unwrap();
    let props = Props::from_keys(&["site.zip"]).set("SourceVersionIds", [version]);
    let replace = |assets: Bucket| drop(assets.put("site.zip", build(2, 1, 12 * MIB)));
    deploy_while(&aws, &props, reads_the_middle, replace).assert_success();
    assert_bytes(&aws.site(), "00.bin", &vec![1; 12 * MIB]);
}
