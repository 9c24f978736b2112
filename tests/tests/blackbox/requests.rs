//! How much a deployment asks of S3, and what each request carries.

use std::collections::HashSet;

use testbed::{ACCOUNT, ASSETS, Fault, Options, Props, SITE, Testbed, noise};

use crate::support::*;

#[test]
fn two_files_without_pruning_take_a_handful_of_requests_in_a_bucket_of_a_million_keys() {
    let aws = Testbed::embedded();
    aws.site().seed((0..1_000_000).map(|index| format!("m/{index:07}")));
    let release = |text| aws.release(&[("a.txt", text), ("z.txt", text)]).set("Prune", false).disposable();
    let mut stack = aws.stack("web");
    for outcome in [stack.deploy(release("one")), stack.deploy(release("two")), stack.delete()] {
        let outcome = outcome.assert_success();
        assert!(outcome.calls_to("ListObjectsV2").len() <= 4);
        assert!(
            outcome.calls.len() <= 25,
            "{:?}",
            outcome.calls.iter().map(|call| &call.operation).collect::<Vec<_>>()
        );
    }
    assert_eq!(aws.site().count(), 1_000_000);
}

#[test]
fn an_excluded_folder_is_stepped_over() {
    let aws = Testbed::embedded();
    aws.site().seed((0..50_000).map(|index| format!("uploads/{index:05}")).chain(["a-stale".into(), "z-stale".into()]));
    let outcome = create(&aws, &files(&aws, &["index.html", "z.js"]).set("Exclude", ["uploads/*"])).assert_success();
    assert_eq!(outcome.response().counts(), (2, 0, 2));
    assert!(outcome.calls_to("ListObjectsV2").len() <= 6, "{} listings", outcome.calls_to("ListObjectsV2").len());
}

#[test]
fn listings_stay_under_the_prefix() {
    let aws = Testbed::start();
    let mut stack = deployed(&aws, &files(&aws, &["a"]).prefix("www").disposable());
    stack.delete().assert_success();
    let listings: Vec<_> = aws.calls().into_iter().filter(|call| call.is("ListObjectsV2")).collect();
    assert!(!listings.is_empty() && listings.iter().all(|call| call.query["prefix"].starts_with("www/")));
}

#[test]
fn many_small_files_are_read_in_a_few_pinned_ranges_and_compared_by_the_listing() {
    let aws = Testbed::start();
    let mut site: Vec<_> = (0..1100).map(|index| (format!("{index}.bin"), noise(1000, index))).collect();
    let mut stack = aws.stack("web");
    let created = stack.deploy(aws.release(&site)).assert_success();
    let reads: Vec<_> = created.calls.iter().filter(|call| call.bucket == ASSETS).collect();
    assert!((2..=12).contains(&reads.len()), "{} reads", reads.len());
    assert!(reads.iter().all(|call| call.header("range").is_some()));
    assert!(reads[1..].iter().all(|call| call.header("if-match").is_some() || call.query.contains_key("versionId")));

    site[1099].1[0] ^= 1;
    let updated = stack.deploy(aws.release(&site)).assert_success();
    assert_eq!(updated.response().counts(), (1, 1099, 0));
    assert!(updated.calls.len() < 40, "{} requests", updated.calls.len());
}

#[test]
fn files_are_uploaded_concurrently() {
    let aws = Testbed::start();
    let gate = aws.hold(|call| call.is_write());
    let event = aws.stack("web").create_event(&testbed::Resource::new("Site", aws.release(&numbered(20))));
    let pending = event.send();
    gate.reached();
    let in_flight = || aws.calls().iter().filter(|call| call.is_write()).count();
    for _ in 0..6000 {
        if in_flight() >= 10 {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert!(in_flight() >= 10);
    gate.open();
    pending.wait().assert_success();
}

#[test]
fn the_first_failure_stops_new_work() {
    let aws = Testbed::start();
    aws.fail(Fault::Deny, |call| call.is_write());
    let outcome =
        aws.stack_with("web", &smallest_function(&aws)).deploy(with_short_timeout(aws.release(&numbered(2000))));
    let outcome = outcome.assert_failed(&["s3:PutObject"]);
    let tried = outcome.calls_to("PutObject").iter().map(|call| &call.key).collect::<HashSet<_>>().len();
    assert!(tried < 100, "{tried} files were tried");
}

fn small_and_large(aws: &Testbed) -> Props {
    aws.release(&[("empty", Vec::new()), ("large", vec![7; 20 * MIB]), ("small", vec![7])])
}

#[test]
fn every_upload_carries_a_checksum_and_is_signed_only_on_request() {
    for sign in [false, true] {
        let aws = Testbed::start();
        let outcome = create(&aws, &small_and_large(&aws).set("SignContent", sign)).assert_success();
        let uploads = [outcome.calls_to("PutObject"), outcome.calls_to("UploadPart")];
        assert!(uploads.iter().all(|calls| calls.len() >= 2));
        for call in uploads.concat() {
            assert!(call.header("x-amz-checksum-crc32").or(call.header("x-amz-checksum-sha256")).is_some());
            assert_eq!(call.header("x-amz-content-sha256").is_some_and(|value| value.len() == 64), sign);
        }
    }
}

#[test]
fn the_expected_owner_goes_with_every_request_to_the_destination_and_no_other() {
    let aws = Testbed::start();
    let props = small_and_large(&aws).set("ExpectedBucketOwner", ACCOUNT).disposable();
    aws.site().put("small", vec![7]);
    let mut stack = deployed(&aws, &props);
    stack.deploy(props.set("Extract", false)).assert_success();
    stack.delete().assert_success();
    assert_eq!(aws.site().keys(), NONE);
    for call in aws.calls() {
        assert_eq!(call.header("x-amz-expected-bucket-owner"), (call.bucket == SITE).then_some(ACCOUNT), "{call:?}");
    }
}

#[test]
fn a_bucket_of_another_owner_is_refused() {
    let aws = Testbed::start();
    create(&aws, &with_short_timeout(files(&aws, &["a"])).set("ExpectedBucketOwner", "999999999999"))
        .assert_failed(&["site", "AccessDenied"]);
    assert_eq!(aws.site().keys(), NONE);
}

#[test]
fn tls_follows_aws_ca_bundle_for_the_sdk_layers_and_the_response() {
    let aws = Testbed::with(Options { tls: true, ..Options::default() });
    // Without the second variable, only AWS_CA_BUNDLE can make the authority known.
    let env = vec![("SSL_CERT_FILE".to_owned(), "/dev/null".to_owned())];
    let function = aws.function(testbed::FunctionConfig { env, ..Default::default() });
    let layer = aws.publish_layer(testbed::zip_of(&[("b", "b")]));
    aws.stack_with("web", &function).deploy(files(&aws, &["a"]).set("SourceLayers", [layer])).assert_success();
    assert_eq!(aws.site().keys(), ["a", "b"]);
}
