//! What these tests share.

use std::process::Command;
use std::time::Duration;

use bytes::Bytes;
use testbed::{FunctionConfig, Outcome, Props, Stack, Testbed, noise, paths, zip_with};
use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

pub const MIB: usize = 1 << 20;
pub const NONE: [&str; 0] = [];

/// Bytes that deflate well, and that differ in every part.
pub fn text(length: usize, seed: u64) -> Vec<u8> {
    let blocks = (0..length.div_ceil(MIB) as u64).map(|block| noise(1_024, seed << 32 | block).repeat(1_024));
    blocks.collect::<Vec<_>>().concat()[..length].to_vec()
}

/// The zip that `bucket-deployer package` makes of `files`.
pub fn package(files: &[(&str, &[u8])]) -> Bytes {
    let folder = tempfile::tempdir().unwrap();
    let (site, zip) = (folder.path().join("site"), folder.path().join("site.zip"));
    std::fs::create_dir(&site).unwrap();
    files.iter().for_each(|(name, content)| std::fs::write(site.join(name), content).unwrap());
    let output = Command::new(paths::cli_binary()).arg("package").arg(site).arg("--output").arg(&zip).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    std::fs::read(zip).unwrap().into()
}

pub fn stored(files: &[(&str, &[u8])]) -> Bytes {
    zip_with(SimpleFileOptions::default().compression_method(CompressionMethod::Stored), files)
}

pub fn from_zip(aws: &Testbed, zip: impl Into<Bytes>) -> Props {
    Props::from_keys(&[aws.upload(zip)])
}

pub fn with_timeout(seconds: u64) -> FunctionConfig {
    FunctionConfig { timeout: Duration::from_secs(seconds), ..FunctionConfig::default() }
}

/// The bytes of the bodies that S3 has taken from the functions, or given them.
pub fn bytes_moved(outcome: &Outcome) -> usize {
    let calls = outcome.calls.iter().filter(|call| !call.bucket.is_empty());
    calls.map(|call| (call.request_bytes + call.response_bytes) as usize).sum()
}

/// The numbers of the parts that `operation` was asked for, sorted.
pub fn part_numbers(outcome: &Outcome, operation: &str) -> Vec<u32> {
    let mut numbers: Vec<_> =
        outcome.calls_to(operation).iter().map(|it| it.query["partNumber"].parse().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}

#[track_caller]
pub fn assert_site(aws: &Testbed, files: &[(&str, &[u8])]) {
    let mut names: Vec<_> = files.iter().map(|(name, _)| *name).collect();
    names.sort_unstable();
    assert_eq!(aws.site().keys(), names);
    for (name, content) in files {
        assert!(aws.site().object(name).body.to_bytes() == content, "{name} differs");
    }
    assert_eq!(aws.site().open_uploads(), NONE);
}

/// Deploys the same release under properties that differ, which must write nothing.
#[track_caller]
pub fn assert_skipped(stack: &mut Stack, props: &Props) -> Outcome {
    let outcome = stack.deploy(props.clone().set("ServiceTimeout", 3_000)).assert_success();
    assert_eq!((outcome.written(), outcome.calls_to("CreateMultipartUpload").len()), (vec![], 0));
    outcome
}
