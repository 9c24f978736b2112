//! What a visitor can fetch in the middle of an update.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use testbed::{Bucket, Fault, Props, Template, Testbed};

use crate::support::*;

const PAGES: [&str; 3] = ["about.html", "docs/index.html", "index.html"];

/// Each page lists the assets that it loads. The pages come first in the archive, and one asset goes in parts.
fn release(aws: &Testbed, number: u32) -> Props {
    let chunks = (0..8).map(|chunk| (format!("assets/chunk-{chunk}-{number}.js"), vec![0; 100]));
    let others = [("assets/vendor.js".to_owned(), vec![0; 100]), (format!("assets/{number}.wasm"), vec![0; 9 << 20])];
    let assets: Vec<_> = chunks.chain(others).collect();
    let page = assets.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" ");
    aws.release(&[PAGES.map(|name| (name.to_owned(), page.clone().into_bytes())).to_vec(), assets].concat())
}

#[derive(Default)]
struct Visitors {
    /// The pages that were loaded during this update, and just before it.
    open_tabs: BTreeSet<String>,
    /// Assets that the page being served, or an open tab, could not get.
    missed_by_new_visits: BTreeSet<String>,
    missed_by_open_tabs: BTreeSet<String>,
    polls: usize,
}

impl Visitors {
    fn poll(&mut self, site: &Bucket) {
        let served = PAGES.map(|page| site.text(page));
        let keys = site.keys();
        let missing = |page: &String| -> Vec<String> {
            page.split(' ').filter(|asset| !keys.iter().any(|key| key == asset)).map(str::to_owned).collect()
        };
        self.missed_by_new_visits.extend(served.iter().flat_map(missing));
        self.open_tabs.extend(served);
        self.missed_by_open_tabs.extend(self.open_tabs.iter().flat_map(missing));
        self.polls += 1;
    }
}

/// Polls after every request that changes the bucket, before the handler hears of it: no state goes unseen for longer
/// than the requests in flight.
fn poll_throughout(aws: &Testbed, update: impl FnOnce()) -> Visitors {
    let visitors = Arc::new(Mutex::new(Visitors::default()));
    visitors.lock().unwrap().poll(&aws.site());
    let (site, polling) = (aws.site(), visitors.clone());
    aws.after_request(move |call| {
        if call.is_mutation() {
            polling.lock().unwrap().poll(&site);
        }
    });
    update();
    aws.clear_hooks();
    let visitors = std::mem::take(&mut *visitors.lock().unwrap());
    assert!(visitors.polls > 10 && visitors.open_tabs.len() == 2, "the update was not seen");
    assert_eq!(visitors.missed_by_new_visits, BTreeSet::new());
    visitors
}

#[test]
fn every_page_has_its_assets_and_so_has_the_page_of_the_release_before() {
    let aws = Testbed::start();
    let app = |number| release(&aws, number).set("Rules", single_page_app());
    let mut stack = deployed(&aws, &app(1));
    for number in 2..=3 {
        let visitors = poll_throughout(&aws, || drop(stack.deploy(app(number)).assert_success()));
        assert_eq!(visitors.missed_by_open_tabs, BTreeSet::new());
    }
    assert_eq!(aws.site().keys().len(), PAGES.len() + 1 + 2 * 9, "older releases must go");
}

#[test]
fn that_holds_through_a_rollback() {
    let aws = Testbed::start();
    let app = |number| release(&aws, number).set("Rules", single_page_app());
    let mut stack = deployed(&aws, &app(1));
    let reverted = Template::from(app(2)).then_a_sibling_fails();
    let visitors = poll_throughout(&aws, || drop(stack.deploy(reverted).assert_rolled_back()));
    assert_eq!(visitors.missed_by_open_tabs, BTreeSet::new());

    aws.fail_times(1, Fault::Deny, |call| call.is_write() && call.key == "index.html");
    let half_done = app(3).set("ContinueOnError", true);
    let visitors = poll_throughout(&aws, || drop(stack.deploy(half_done).assert_failed(&["index.html"])));
    assert_eq!(visitors.missed_by_open_tabs, BTreeSet::new());
}

#[test]
fn without_rules_only_open_tabs_lose_their_assets() {
    let aws = Testbed::start();
    let mut stack = deployed(&aws, &release(&aws, 1));
    let visitors = poll_throughout(&aws, || drop(stack.deploy(release(&aws, 2)).assert_success()));
    assert_eq!(visitors.missed_by_open_tabs.len(), 9);
}
