//! Files that go by multipart upload.

use serde_json::json;
use testbed::{Fault, FunctionConfig, Options, Props, Testbed, noise, zip_with};
use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

use crate::support::*;

#[test]
fn sizes_around_the_part_borders_arrive_whole_in_the_smallest_function() {
    let aws = Testbed::start();
    let site = [5 * MIB, 8 * MIB - 1, 8 * MIB, 8 * MIB + 1, 16 * MIB, 16 * MIB + 1]
        .map(|size| (format!("{size}.bin"), noise(size, size as u64)));
    let archive = zip_with(SimpleFileOptions::default().compression_method(CompressionMethod::Stored), &site);
    let mut stack = aws.stack_with("web", &smallest_function(&aws));
    let props = Props::from_keys(&[aws.upload(archive)]);
    let outcome = stack.deploy(&props).assert_success();
    assert!(!outcome.calls_to("CompleteMultipartUpload").is_empty());
    for (key, content) in &site {
        assert_bytes(&aws.site(), key, content);
    }
    assert_eq!(aws.site().open_uploads(), NONE);
    assert_untouched(&stack.deploy(touched(&props)).assert_success().calls);
}

#[test]
fn a_multipart_file_gets_its_headers() {
    let aws = Testbed::start();
    let props = aws.release(&[("film.mp4", vec![1; 20 * MIB])]).set("UserMetadata", json!({ "cut": "final" }));
    deployed(&aws, &props.set("SystemMetadata", json!({ "cache-control": "immutable" })));
    let film = aws.site().object("film.mp4");
    assert!(film.etag.contains('-'));
    let headers = ["content-type", "cache-control", "x-amz-meta-cut"].map(|name| film.header(name));
    assert_eq!(headers, [Some("video/mp4"), Some("immutable"), Some("final")]);
}

#[test]
fn a_failed_part_aborts_the_upload_and_leaves_the_old_file() {
    let aws = Testbed::start();
    aws.site().put("big.bin", "old");
    aws.fail(Fault::Deny, |call| call.is("UploadPart") && call.query["partNumber"] == "2");
    create(&aws, &aws.release(&[("big.bin", vec![1; 20 * MIB])])).assert_failed(&["big.bin", "AccessDenied"]);
    assert_eq!(aws.site().text("big.bin"), "old");
    assert_eq!(aws.site().open_uploads(), NONE);
}

#[test]
fn a_file_and_an_archive_larger_than_the_function_pass_through_it() {
    let aws = Testbed::with(Options { discard_from: Some(MIB as u64), ..Options::default() });
    let content = noise(200 * MIB, 1);
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    aws.assets().put("big.zip", zip_with(stored, &[("big.bin", &content)]));
    let function = aws.function(FunctionConfig { memory_mb: 128, measure_memory: true, ..FunctionConfig::default() });
    aws.stack_with("web", &function).deploy(Props::from_keys(&["big.zip"])).assert_success();

    let object = aws.site().object("big.bin");
    assert_eq!(object.body.len(), content.len() as u64);
    assert_eq!(object.checksum.unwrap().digest, crc32fast::hash(&content).to_be_bytes());
    let peak = function.invocations()[0].peak_pss as usize;
    assert!((MIB..128 * MIB).contains(&peak), "the peak was {} MiB", peak / MIB);
}
