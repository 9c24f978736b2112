//! A long listing is asked for in several places at once.

use testbed::Testbed;

use crate::support::*;

/// The release has the keys that `named` takes, and the bucket at first those that `present` takes.
fn deploy_over(named: fn(usize) -> bool, present: fn(usize) -> bool) {
    let aws = Testbed::embedded();
    let keys = |wanted: fn(usize) -> bool| (0..6_000).filter(move |at| wanted(*at)).map(|at| format!("{at:04}"));
    let site: Vec<_> = keys(named).map(|key| (key, "")).collect();
    keys(present).for_each(|key| drop(aws.site().put(&key, "")));
    let outcome = aws.stack("web").deploy(aws.release(&site)).assert_success();
    assert_eq!(aws.site().keys(), Vec::from_iter(keys(named)));
    let missing = keys(named).filter(|key| !present(key.parse().unwrap()));
    assert_eq!(outcome.written(), Vec::from_iter(missing));
}

#[test]
fn no_key_is_missed_where_the_bucket_has_more_than_the_plan() {
    deploy_over(|at| at % 3 == 0 || at > 5_500, |at| at % 999 != 0);
}

#[test]
fn no_key_is_missed_where_it_has_fewer() {
    deploy_over(|at| at < 3_300 && at % 500 != 7, |at| at < 3_400 && !(1_900..2_100).contains(&at));
}

#[test]
fn later_pages_are_asked_for_before_an_earlier_one_has_come() {
    let aws = Testbed::embedded();
    let site: Vec<_> = (0..3_100).map(|at| (format!("{at:04}"), "")).collect();
    site.iter().for_each(|(key, _)| drop(aws.site().put(key, "")));
    let starts_in = |thousand| {
        move |call: &testbed::Call| call.query.get("start-after").is_some_and(|key| key.starts_with(thousand))
    };
    let (second, last) = (aws.hold(starts_in('0')), aws.hold(starts_in('2')));
    std::thread::scope(|scope| {
        let deploying = scope.spawn(|| aws.stack("web").deploy(aws.release(&site)).assert_success());
        last.reached();
        drop((second, last));
        assert_eq!(deploying.join().unwrap().written(), NONE);
    });
}
