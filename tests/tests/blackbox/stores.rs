//! Stores that differ from S3 in how they take a large file.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use testbed::{Blob, Fault, Props, Testbed, noise};

use crate::support::*;

#[test]
fn a_store_that_refuses_the_checksum_of_the_whole_is_offered_that_of_the_parts() {
    let aws = Testbed::embedded();
    aws.fail(Fault::Error(400, "BadDigest"), |call| {
        call.header("x-amz-checksum-type") == Some("FULL_OBJECT") && call.is_write()
    });
    let content = noise(9 * MIB, 1);
    // This store has checked the whole object, so its verdict stands.
    let outcome = create(&aws, &with_short_timeout(aws.release(&[("big.bin", &content)])));
    let outcome = outcome.assert_failed(&["big.bin", "BadDigest"]);
    assert_eq!((aws.site().keys().len(), aws.site().open_uploads().len()), (0, 0));

    let of_parts: Vec<u8> = content.chunks(8 * MIB).flat_map(|part| crc32fast::hash(part).to_be_bytes()).collect();
    let composite = format!("{}-2", BASE64_STANDARD.encode(crc32fast::hash(&of_parts).to_be_bytes()));
    assert_eq!(outcome.calls_to("CompleteMultipartUpload")[1].header("x-amz-checksum-crc32"), Some(&*composite));
}

#[test]
fn where_parts_cannot_be_copied_they_are_sent_with_checksums() {
    let aws = Testbed::start();
    let block = Bytes::from(noise(MIB + 1, 1));
    if aws.is_minio() {
        aws.assets().put("disk.img", block.repeat(257));
    } else {
        aws.assets().put_blob("disk.img", Blob::from_chunks(vec![block.clone(); 257]));
        aws.fail(Fault::Error(400, "InvalidArgument"), |call| call.is("UploadPartCopy"));
    }
    let props = Props::from_keys(&["disk.img"]).set("Extract", false);
    let mut stack = aws.stack_with("web", &smallest_function(&aws));
    let outcome = stack.deploy(&props).assert_success();

    assert_bytes(&aws.site(), "disk.img", &block.repeat(257));
    let parts = outcome.calls_to("UploadPart");
    assert_eq!(parts.len(), 33);
    assert!(parts.iter().all(|part| part.headers.keys().any(|name| name.starts_with("x-amz-checksum-"))));
    assert_eq!(aws.site().open_uploads(), NONE);
    assert_untouched(&stack.deploy(touched(&props)).assert_success().calls);
}

#[test]
fn a_copy_takes_no_annotations_which_would_need_further_rights() {
    let aws = Testbed::start();
    aws.assets().put("app.jar", "x");
    let outcome = create(&aws, &Props::from_keys(&["app.jar"]).set("Extract", false)).assert_success();
    assert_eq!(outcome.calls_to("CopyObject")[0].header("x-amz-object-annotation-directive"), Some("EXCLUDE"));
}
