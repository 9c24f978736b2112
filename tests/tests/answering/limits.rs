//! Input at a limit deploys. Past it, the refusal comes before any work.

use bytes::Bytes;
use serde_json::{Map, Value, json};
use testbed::{ASSETS, Blob, Completion, FunctionConfig, Props, Testbed};

use crate::raw_zip::{Entry, build};
use crate::support::*;

fn assert_limit(limit: usize, property: &str, with: impl Fn(Props, usize) -> Props) {
    let aws = Testbed::embedded();
    aws.cloudfront().set_distribution("E1", Completion::AfterPolls(0));
    let (function, release) = (function(&aws), files(&aws, &["0"]));
    let refusal = create(&aws, &function, &with(release.clone(), limit + 1)).answer();
    refusal.assert_failed(&[property, &limit.to_string(), &(limit + 1).to_string()]);
    assert_eq!(aws.call_count(), count(&aws, "PutResponse"));
    create(&aws, &function, &with(release, limit)).answer().assert_success();
    assert_eq!(aws.site().keys(), ["0"]);
}

#[test]
fn sources() {
    assert_limit(1_000, "SourceObjectKeys", |props, count| {
        let key = props.0["SourceObjectKeys"][0].as_str().unwrap().to_owned();
        props.sources(&vec![key; count])
    });
}

#[test]
fn inline_files() {
    assert_limit(10_000, "Files", |props, count| {
        let files: Map<_, _> = (0..count).map(|index| (index.to_string(), Value::from("x"))).collect();
        props.set("Files", files).set("Exclude", "*").set("Include", "0")
    });
}

#[test]
fn rules() {
    assert_limit(500, "Rules", |props, count| props.set("Rules", vec![json!({ "Match": "*", "Stage": 1 }); count]));
}

#[test]
fn patterns_count_over_filters_and_rules() {
    assert_limit(2_000, "patterns", |props, count| {
        let rule = json!({ "Match": vec!["*"; count - 1_000], "Stage": 1 });
        props.set("Exclude", vec!["*.map"; 500]).set("Include", vec!["*.js"; 500]).set("Rules", [rule])
    });
}

#[test]
fn the_length_of_a_pattern() {
    assert_limit(1_024, "Exclude", |props, length| props.set("Exclude", "x".repeat(length)));
}

#[test]
fn invalidations() {
    assert_limit(50, "Invalidations", |props, count| {
        let entry = |index| json!({ "DistributionId": "E1", "Paths": [format!("/{index}")] });
        props.set("Invalidations", (0..count).map(entry).collect::<Vec<_>>())
    });
}

/// A zip64 archive whose directory holds one header `thousands` thousand times, in a few kilobytes of the test's memory.
fn huge_directory(thousands: usize) -> Blob {
    let one = build(&[Entry::stored("a", "")]);
    let (data, header) = (&one[..31], &one[31..one.len() - 22]);
    let (count, start) = (thousands as u64 * 1_000, data.len() as u64);
    let size = count * header.len() as u64;
    let end = [
        &b"PK\x06\x06"[..],
        &44_u64.to_le_bytes(),
        &[45, 0, 45, 0, 0, 0, 0, 0, 0, 0, 0, 0],
        &[count, count, size, start].map(u64::to_le_bytes).concat(),
        b"PK\x06\x07\0\0\0\0",
        &(start + size).to_le_bytes(),
        b"\x01\0\0\0PK\x05\x06\0\0\0\0",
        &[0xff; 12],
        &[0, 0],
    ];
    let headers = vec![Bytes::from(header.repeat(1_000)); thousands];
    Blob::from_chunks([vec![data.to_vec().into()], headers, vec![end.concat().into()]].concat())
}

#[test]
fn too_many_entries_are_refused_without_reading_them() {
    for (thousands, memory_mb, words) in
        [(10_001, 10_240, ["too many entries", "10000000"]), (1_000, 128, ["128 MB", "at least"])]
    {
        let aws = Testbed::embedded();
        aws.assets().put_blob("huge.zip", huge_directory(thousands));
        let function = aws.function(FunctionConfig { memory_mb, ..FunctionConfig::default() });
        let response = create(&aws, &function, &Props::from_keys(&["huge.zip"])).answer();
        response.assert_failed(&["huge.zip"]).assert_failed(&words);
        let read: u64 = aws.calls().iter().filter(|call| call.bucket == ASSETS).map(|call| call.response_bytes).sum();
        assert!(read < 8 * MIB as u64, "{read} bytes were read");
        assert!(!aws.calls().iter().any(|call| call.is_mutation()));
    }
}

#[test]
fn the_memory_that_a_refusal_names_is_enough() {
    let aws = Testbed::embedded();
    let folder = "f".repeat(1_000);
    let mut entries: Vec<_> = (0..36_000).map(|index| Entry::stored(format!("{folder}/{index}"), "")).collect();
    entries.push(Entry::stored("a", "a"));
    aws.assets().put("long-names.zip", build(&entries));
    let props = Props::from_keys(&["long-names.zip"]).set("Exclude", "f*");
    let deploy = |memory_mb| create(&aws, &aws.function(FunctionConfig { memory_mb, ..Default::default() }), &props);

    let refusal = deploy(128).answer();
    refusal.assert_failed(&["long-names.zip", "too large", "128 MB"]);
    deploy(number_after(refusal.reason(), "at least")).answer().assert_success();
    assert_eq!(aws.site().keys(), ["a"]);
}
