//! The real engine against an in-memory bucket and a simulated CloudFormation, on a paused clock.
//!
//! `MODEL_HISTORIES` sets the number of histories and `MODEL_SEED` the first seed. A failure prints its history.

mod cloud;
mod history;
mod lambda;
mod liveness;
mod safety;
mod spec;
mod stack;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

use tokio::runtime::Builder;
use tokio::task::LocalSet;

/// Returns how often each promise was checked.
fn explore(seeds: impl IntoIterator<Item = u64>) -> BTreeMap<&'static str, u64> {
    let (mut checks, mut failures, mut shortest) = (BTreeMap::new(), Vec::new(), None::<String>);
    for seed in seeds {
        fastrand::seed(seed);
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let state = LocalSet::new().block_on(&runtime, history::run(seed));
        state.checks.iter().for_each(|(promise, count)| *checks.entry(*promise).or_default() += count);
        if let Some(violation) = state.violation {
            failures.push(format!("MODEL_SEED={seed} {violation}"));
            let story = format!("{}\nMODEL_SEED={seed} {violation}", state.log.join("\n"));
            shortest = shortest.filter(|other| other.len() < story.len()).or(Some(story));
        }
    }
    if let Some(story) = shortest {
        panic!("{} histories failed:\n{}\n\nThe shortest:\n{story}", failures.len(), failures.join("\n"));
    }
    checks
}

fn seeds() -> Range<u64> {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let first = number("MODEL_SEED", 0);
    first..first + number("MODEL_HISTORIES", 300)
}

#[test]
fn random_histories_keep_every_promise() {
    let checks = explore(seeds());
    println!("{checks:#?}");
    if seeds().count() >= 300 {
        assert_eq!(checks.len(), 15, "a promise was never put to the test");
    }
}
