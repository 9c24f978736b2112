//! The real engine against an in-memory bucket and a simulated CloudFormation, on a paused clock.
//!
//! `MODEL_HISTORIES` sets the number of histories and `MODEL_SEED` the first seed. Odd seeds are rough, and one
//! in four has workers. A failure prints its history.

mod allowance;
mod cloud;
mod history;
mod lambda;
mod live_files;
mod liveness;
mod rough;
mod safety;
mod spec;
mod stack;
mod workers;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

use tokio::runtime::Builder;
use tokio::task::LocalSet;

use crate::allowance::Allowance;

/// Returns how often each promise was checked, and prints how many histories needed each allowance.
fn explore(seeds: impl IntoIterator<Item = u64>) -> BTreeMap<&'static str, u64> {
    let mut allowed: BTreeMap<_, _> = Allowance::ALL.into_iter().map(|allowance| (allowance, [0, 0])).collect();
    let (mut checks, mut failures, mut shortest) = (BTreeMap::new(), Vec::new(), None::<String>);
    for seed in seeds {
        fastrand::seed(seed);
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let state = LocalSet::new().block_on(&runtime, history::run(seed));
        state.checks.iter().for_each(|(promise, count)| *checks.entry(*promise).or_default() += count);
        for (allowance, counts) in &mut allowed {
            let promises = || state.allowed.iter().filter(|(own, _)| own == allowance).map(|(_, promise)| promise);
            counts[0] += u64::from(promises().any(|promise| live_files::PROMISES.contains(promise)));
            counts[1] += u64::from(promises().next().is_some());
        }
        if let Some(violation) = state.violation {
            failures.push(format!("MODEL_SEED={seed} {violation}"));
            let story = format!("{}\nMODEL_SEED={seed} {violation}", state.log.join("\n"));
            shortest = shortest.filter(|other| other.len() < story.len()).or(Some(story));
        }
    }
    for (allowance, [lost, all]) in allowed {
        println!("{allowance:?}: needed by {all} histories, {lost} of which lost a live file");
    }
    if let Some(story) = shortest {
        panic!("{} histories failed:\n{}\n\nThe shortest:\n{story}", failures.len(), failures.join("\n"));
    }
    checks
}

fn seeds() -> Range<u64> {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let first = number("MODEL_SEED", 0);
    first..first + number("MODEL_HISTORIES", 500)
}

#[test]
fn random_histories_keep_every_promise() {
    let checks = explore(seeds());
    println!("{checks:#?}");
    if seeds().count() >= 500 {
        assert_eq!(checks.len(), 21, "a promise was never put to the test");
    }
}

#[test]
fn the_manual_states_each_allowance_and_no_other() {
    let (_, limits) = include_str!("../../../docs/ownership.md").split_once("\n## Limits\n").unwrap();
    let stated: Vec<_> = limits.lines().filter_map(|row| Some(row.strip_prefix("| `")?.split_once('`')?.0)).collect();
    assert_eq!(stated, Allowance::ALL.map(|allowance| format!("{allowance:?}")));
}
