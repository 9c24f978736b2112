//! Looks at, and signals, the processes of a sandbox.

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

/// Does nothing if the process has ended.
pub fn signal(pid: u32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid as i32) {
        let _ = kill_process(pid, signal);
    }
}

/// The live processes that descend from `root`, parents first.
pub fn descendants(root: u32) -> Vec<u32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
    let parents: Vec<(u32, u32)> = pids.filter_map(|pid| Some((pid, live_parent(pid)?))).collect();
    let mut family = vec![root];
    let mut next = 0;
    while let Some(&parent) = family.get(next) {
        family.extend(parents.iter().filter(|(_, of)| *of == parent).map(|(pid, _)| pid));
        next += 1;
    }
    family.split_off(1)
}

fn live_parent(pid: u32) -> Option<u32> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z")?;
    fields.next()?.parse().ok()
}

/// The proportional set size of a process and its descendants, in bytes.
pub fn tree_pss(root: u32) -> u64 {
    let pss = |pid: u32| {
        let rollup = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
        rollup.lines().find_map(|line| line.strip_prefix("Pss:"))?.split_whitespace().next()?.parse::<u64>().ok()
    };
    descendants(root).into_iter().chain([root]).filter_map(pss).sum::<u64>() * 1024
}

/// Kills a process that leads its own group, with all that it started.
pub(super) fn kill_tree(root: u32) {
    let family = descendants(root);
    if let Some(group) = Pid::from_raw(root as i32) {
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
    }
    family.into_iter().for_each(|pid| signal(pid, Signal::KILL));
}
