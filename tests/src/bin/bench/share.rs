//! Holds a process tree to a share of one core, as Lambda does: it may run until it has used its quota, and then waits.

use std::time::{Duration, Instant};

use testbed::process::{Signal, signal};

use crate::meter::{alongside, tree, tree_cpu};

const LOOK_EVERY: Duration = Duration::from_millis(10);

/// An idle tree saves up no more CPU seconds than this. The kernel counts them in steps of 10 ms.
const MOST_SAVED: f64 = 0.02;

/// Runs `work` while the trees under `roots` get `share` of a core.
pub fn limited<T>(share: f64, roots: impl Fn() -> Vec<u32> + Sync, work: impl FnOnce() -> T) -> T {
    let (mut credit, mut used, mut looked) = (MOST_SAVED, 0.0, Instant::now());
    let step = || {
        std::thread::sleep(LOOK_EVERY);
        let now: f64 = roots().into_iter().map(tree_cpu).sum::<f64>().max(used);
        let earned = std::mem::replace(&mut looked, Instant::now()).elapsed().as_secs_f64() * share;
        credit = (credit + earned - (now - std::mem::replace(&mut used, now))).min(MOST_SAVED);
        if credit < 0.0 {
            let pids: Vec<u32> = roots().into_iter().flat_map(tree).collect();
            pids.iter().for_each(|pid| signal(*pid, Signal::STOP));
            std::thread::sleep(Duration::from_secs_f64(-credit / share));
            pids.iter().for_each(|pid| signal(*pid, Signal::CONT));
        }
    };
    if share < 1.0 { alongside(step, work) } else { work() }
}
