//! `SourceMarkers`. The encodings are compared with the CDK handler's in `cdk_parity`.

use serde_json::json;
use testbed::{Props, Testbed, noise, zip_of};

use crate::support::*;

const TOKEN: &str = "<<marker:0xbaba:0>>";

#[test]
fn markers_apply_only_to_their_own_source() {
    let aws = Testbed::start();
    let keys = ["a", "b", "c"].map(|name| aws.upload(zip_of(&[(name, format!("{TOKEN}, {TOKEN}"))])));
    deployed(&aws, &Props::from_keys(&keys).set("SourceMarkers", json!([{}, { TOKEN: "value" }])));
    let untouched = format!("{TOKEN}, {TOKEN}");
    assert_eq!(["a", "b", "c"].map(|key| aws.site().text(key)), [&untouched, "value, value", &untouched]);
}

#[test]
fn a_value_is_never_scanned_again() {
    let aws = Testbed::start();
    deployed(&aws, &aws.release(&[("a", "@1@ @2@ @3")]).set("SourceMarkers", json!([{ "@1@": "@2@", "@2@": "@1@" }])));
    assert_eq!(aws.site().text("a"), "@2@ @1@ @3");
}

#[test]
fn only_the_files_that_hold_a_changed_value_are_written() {
    let aws = Testbed::start();
    let props = aws.release(&[("config.json", TOKEN), ("plain.txt", "plain")]);
    let with = |value| props.clone().set("SourceMarkers", json!([{ TOKEN: value }]));
    let mut stack = deployed(&aws, &with("one"));
    assert_eq!(stack.deploy(with("two")).assert_success().written(), ["config.json"]);
    assert_eq!(aws.site().text("config.json"), "two");
    assert_untouched(&stack.deploy(touched(&with("two"))).assert_success().calls);
}

#[test]
fn markers_across_every_buffer_border_of_a_large_binary_file() {
    let aws = Testbed::start();
    // One marker straddles each multiple of 4 KiB.
    let filler = noise(4096 - TOKEN.len(), 1);
    let joined = |text: &str| [&[0; 7][..], &[&filler[..], text.as_bytes()].concat().repeat(4500)].concat();
    let value = "a value that is longer than its marker";
    let props = aws.release(&[("bundle.bin", joined(TOKEN))]).set("SourceMarkers", json!([{ TOKEN: value }]));
    let mut stack = aws.stack_with("web", &smallest_function(&aws));
    stack.deploy(&props).assert_success();
    assert_bytes(&aws.site(), "bundle.bin", &joined(value));
    assert_untouched(&stack.deploy(touched(&props)).assert_success().calls);
}

#[test]
fn a_small_file_may_grow_large_and_a_large_one_vanish() {
    let aws = Testbed::start();
    let (value, padding) = ("v".repeat(20_000), "-".repeat(1000));
    let props = aws.release(&[("grows", TOKEN.repeat(1000)), ("vanishes", padding.repeat(20_000))]);
    let props = props.set("SourceMarkers", json!([{ TOKEN: value, padding: "" }]));
    aws.stack_with("web", &smallest_function(&aws)).deploy(props).assert_success();
    assert_bytes(&aws.site(), "grows", value.repeat(1000).as_bytes());
    assert_bytes(&aws.site(), "vanishes", b"");
}
