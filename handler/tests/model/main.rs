//! The real engine against an in-memory bucket and a simulated CloudFormation, on a paused clock.
//!
//! `MODEL_HISTORIES` sets the number of histories and `MODEL_SEED` the first seed. Odd seeds are rough, and one
//! in four has workers. A failure prints its history.

mod allowance;
mod cli;
mod cloud;
mod history;
mod lambda;
mod live_files;
mod liveness;
mod rolled_back;
mod rough;
mod safety;
mod spec;
mod stack;
mod store;
mod workers;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tokio::runtime::Builder;
use tokio::task::LocalSet;

use crate::allowance::Allowance;
use crate::world::State;

const PROMISES: usize = 27;

fn history(seed: u64, is_told: bool) -> State {
    fastrand::seed(seed);
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let run = AssertUnwindSafe(|| LocalSet::new().block_on(&runtime, history::run(seed, is_told)));
    catch_unwind(run).unwrap_or_else(|_| panic!("MODEL_SEED={seed} has panicked"))
}

fn seeds() -> Range<u64> {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let first = number("MODEL_SEED", 0);
    first..first + number("MODEL_HISTORIES", 500)
}

#[test]
fn random_histories_keep_every_promise() {
    let mut allowed: BTreeMap<_, _> = Allowance::ALL.into_iter().map(|allowance| (allowance, [0, 0])).collect();
    let (mut checks, mut failures) = (BTreeMap::<_, u64>::new(), Vec::new());
    for seed in seeds() {
        let state = history(seed, false);
        state.checks.iter().for_each(|(promise, count)| *checks.entry(*promise).or_default() += count);
        for (allowance, counts) in &mut allowed {
            let promises = || state.allowed.iter().filter(|(own, _)| own == allowance).map(|(_, promise)| promise);
            counts[0] += u64::from(promises().next().is_some());
            counts[1] += u64::from(promises().any(|promise| live_files::PROMISES.contains(promise)));
        }
        if let Some(violation) = state.violation {
            println!("MODEL_SEED={seed} {violation}");
            failures.push((state.requests.len(), seed));
        }
    }
    println!("{checks:#?}");
    for (allowance, [all, lost]) in &allowed {
        println!("{allowance:?}: needed by {all} histories, {lost} of which lost a live file");
    }
    if let Some(&(_, seed)) = failures.iter().min() {
        let State { log, violation, .. } = history(seed, true);
        panic!(
            "{} histories failed. The shortest:\n{}\nMODEL_SEED={seed} {violation:?}",
            failures.len(),
            log.join("\n")
        );
    }
    let histories = seeds().count() as u64;
    if histories >= 500 {
        // A delete within a grace period comes about once in a thousand histories.
        let is_rare = histories < 10_000 && !checks.contains_key("KeepFor keeps a file for its time");
        assert_eq!(checks.len() + usize::from(is_rare), PROMISES, "a promise was never put to the test");
        for (allowance, [all, _]) in allowed {
            assert!(all * 1_000 <= allowance.ceiling() * histories, "{allowance:?} is needed too often");
        }
    }
}

#[test]
fn the_manual_states_each_allowance_and_no_other() {
    let (_, limits) = include_str!("../../../docs/ownership.md").split_once("\n## Limits\n").unwrap();
    let stated: Vec<_> = limits.lines().filter_map(|row| Some(row.strip_prefix("| `")?.split_once('`')?.0)).collect();
    assert_eq!(stated, Allowance::ALL.map(|allowance| format!("{allowance:?}")));
}
