//! The memory of the two processes: how much they use, from `/proc` since Lambda shows no cgroup, and how it is kept.

use crate::cloud::{MIB, PART};
use crate::run::Memory;

/// The environment in which glibc keeps the worker's freed buffers for the next ones. A fresh page costs a virtual
/// machine more than the bytes in it. A small function cannot spare what that leaves in gaps.
pub fn allocator_settings(memory: Memory) -> Vec<(&'static str, String)> {
    let mut settings = vec![("MALLOC_ARENA_MAX", 1)];
    if memory.megabytes >= 512 {
        settings.extend([("MALLOC_MMAP_THRESHOLD_", PART + MIB), ("MALLOC_TRIM_THRESHOLD_", memory.budget())]);
    }
    settings.into_iter().map(|(name, value)| (name, value.to_string())).collect()
}

/// The worker's resident memory, and the supervisor's private memory. The pages of the binary are counted once.
pub fn in_use(worker: u32) -> Option<u64> {
    Some(bytes(&worker.to_string(), "VmRSS:")? + bytes("self", "RssAnon:").unwrap_or_default())
}

/// `status` counts in KiB. `statm` would need the size of a page, which a sandbox may refuse to tell.
fn bytes(process: &str, field: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? * 1_024)
}

/// Makes the kernel kill this process first when memory runs out, where it allows that.
pub fn volunteer_for_oom_kill() {
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
}
