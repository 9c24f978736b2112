//! A link that cannot carry all files at once.

use std::sync::{Arc, OnceLock};

use testbed::{Link, Relay, Testbed, noise};

use crate::support::*;

#[test]
fn files_cross_a_slow_link_a_few_at_a_time_and_once_each() {
    const FILES: usize = 16;
    let aws = Testbed::embedded();
    let relay = Arc::new(Relay::to(aws.endpoint()).open(Link { bytes_per_second: Some(1_000_000), ..Link::default() }));
    let mut shell = Shell::new(&aws);
    shell.env.insert("AWS_ENDPOINT_URL".to_owned(), relay.endpoint.clone());
    let site: Vec<_> = (0..FILES).map(|index| (index.to_string(), noise(MIB, index as u64))).collect();
    shell.folder("dist", &site);
    let (sent_at_first, wire) = (Arc::new(OnceLock::new()), Arc::downgrade(&relay));
    let first = sent_at_first.clone();
    aws.after_request(move |call| {
        if call.is_write() {
            first.get_or_init(|| wire.upgrade().unwrap().bytes_sent());
        }
    });

    shell.run("deploy dist s3://site").ok();
    assert_eq!(aws.site().count(), FILES);
    assert!(*sent_at_first.wait() < FILES * MIB / 4, "the first file arrived after {sent_at_first:?} bytes");
    assert!(relay.bytes_sent() < FILES * MIB * 6 / 5);
}
