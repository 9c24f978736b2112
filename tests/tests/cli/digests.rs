//! What the handler makes of the digests in a packaged zip.

use sha2::{Digest, Sha256};
use testbed::{ASSETS, Outcome, Props, Testbed, noise};

use crate::support::*;

/// The properties that deploy the folder `site`, and the size of its zip.
fn packaged(shell: &Shell) -> (Props, u64) {
    let result = shell.json("package site --upload s3://assets");
    (Props::from_keys(&[result["key"].as_str().unwrap()]), result["size"].as_u64().unwrap())
}

fn bytes_read(outcome: &Outcome) -> u64 {
    outcome.calls_to("GetObject").iter().filter(|call| call.bucket == ASSETS).map(|call| call.response_bytes).sum()
}

#[test]
fn after_one_edit_the_handler_reads_under_two_percent() {
    let aws = Testbed::embedded();
    let shell = Shell::new(&aws);
    let bytes = noise(11_100_000, 1);
    for index in 0..1_000 {
        shell.write(&format!("site/images/{index:04}.jpg"), &bytes[index * 10_000..][..100_000]);
    }
    for index in 0..3 {
        shell.write(&format!("site/videos/{index}.mp4"), &bytes[index..][..11_000_000]);
    }
    let mut stack = aws.stack("web");
    stack.deploy(packaged(&shell).0).assert_success();

    shell.write("site/images/0500.jpg", noise(100_000, 2));
    let (props, size) = packaged(&shell);
    let update = stack.deploy(props).assert_success();
    let read = bytes_read(&update);
    println!("read {read} of {size} bytes: {:.2}%", read as f64 * 100.0 / size as f64);
    assert_eq!(update.written(), ["images/0500.jpg"]);
    assert!(aws.site().object("images/0500.jpg").body.to_bytes() == shell.read("site/images/0500.jpg"));
    assert!(size > 133_000_000 && read > 100_000 && read < size / 50);
}

#[test]
fn the_digests_serve_under_kms_too() {
    let aws = Testbed::embedded();
    aws.site().use_kms();
    let shell = Shell::new(&aws);
    shell.folder("site", &[("large", noise(9 * MIB, 1)), ("small", noise(3 * MIB, 2)), ("z", noise(10, 3))]);
    let mut stack = aws.stack("web");
    stack.deploy(packaged(&shell).0).assert_success();

    shell.write("site/z", noise(10, 4));
    let update = stack.deploy(packaged(&shell).0).assert_success();
    assert_eq!(update.written(), ["z"]);
    assert!(bytes_read(&update) < MIB as u64);
}

#[test]
fn a_digest_that_disagrees_with_the_bytes_fails_the_deployment() {
    for size in [100, 9 * MIB] {
        let aws = Testbed::start();
        let shell = Shell::new(&aws);
        let bytes = noise(size, 1);
        shell.write("site/file.bin", &bytes);
        shell.run("package site --output site.zip").ok();

        let parts: Vec<u8> = bytes.chunks(8 * MIB).flat_map(|part| Sha256::digest(part).to_vec()).collect();
        let recorded = if size < 8 * MIB { parts } else { Sha256::digest(parts).to_vec() };
        let mut zip = shell.read("site.zip");
        let at = zip.windows(32).rposition(|window| window == recorded).expect("the zip records the digest");
        zip[at] ^= 1;
        shell.write("site.zip", &zip);

        shell.run("deploy site.zip s3://site").exits(1, &["file.bin", "digest"]);
        aws.stack("web").deploy(Props::from_keys(&[aws.upload(zip)])).assert_failed(&["file.bin", "digest"]);
        assert_eq!(aws.site().keys(), NONE);
        assert_eq!(aws.site().open_uploads(), NONE);
    }
}
