//! Measures a process tree through `/proc`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const SAMPLE_EVERY: Duration = Duration::from_millis(10);

/// Sampling takes the store's core and locks the sampled process's memory, so it gets one part in this many of the time.
const SHARE: u32 = 20;

#[derive(Clone, Copy, Default)]
pub struct Peaks {
    pub pss_bytes: u64,
    /// Of any one process, since that is how Lambda's limit applies.
    pub descriptors: usize,
}

/// Runs `work` while the trees under `roots` are sampled.
pub fn sampling<T>(roots: impl Fn() -> Vec<u32> + Sync, work: impl FnOnce() -> T) -> (T, Peaks) {
    let mut peaks = Peaks::default();
    let sample = || {
        let began = Instant::now();
        let pids: Vec<u32> = roots().into_iter().flat_map(tree).collect();
        peaks.pss_bytes = peaks.pss_bytes.max(pids.iter().filter_map(|&pid| pss(pid)).sum());
        let open = pids.iter().filter_map(|pid| Some(std::fs::read_dir(format!("/proc/{pid}/fd")).ok()?.count()));
        peaks.descriptors = open.fold(peaks.descriptors, usize::max);
        std::thread::sleep(SAMPLE_EVERY.max(began.elapsed() * SHARE).min(SAMPLE_EVERY * 10));
    };
    (alongside(sample, work), peaks)
}

/// Repeats `step` on another thread for as long as `work` runs.
pub fn alongside<T>(mut step: impl FnMut() + Send, work: impl FnOnce() -> T) -> T {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                step();
            }
        });
        let _stop = Stop(&done);
        work()
    })
}

/// Ends the other thread even if the work panics.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// The CPU seconds of a tree: its live processes, and those that they have waited for.
pub fn tree_cpu(root: u32) -> f64 {
    tree(root).into_iter().filter_map(cpu).map(|(own, reaped)| own + reaped).sum()
}

/// The CPU seconds of this process, which is the store, and of the children that it has waited for.
pub fn own_cpu() -> (f64, f64) {
    cpu(std::process::id()).unwrap_or_default()
}

fn cpu(pid: u32) -> Option<(f64, f64)> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(4);
    let seconds: Vec<f64> = fields
        .filter_map(|ticks| Some(ticks.parse::<f64>().ok()? / rustix::param::clock_ticks_per_second() as f64))
        .collect();
    Some((seconds.first()? + seconds.get(1)?, seconds.get(2)? + seconds.get(3)?))
}

fn pss(pid: u32) -> Option<u64> {
    let rollup = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
    Some(
        rollup.lines().find_map(|line| line.strip_prefix("Pss:"))?.split_whitespace().next()?.parse::<u64>().ok()?
            * 1024,
    )
}

/// Follows each thread's list of children, which costs the store's core far less than a scan of all processes.
pub fn tree(root: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{root}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    children.split_whitespace().filter_map(|pid| pid.parse().ok()).flat_map(tree).chain([root]).collect()
}
