//! The memory of the two processes: how much they use, from `/proc` since Lambda shows no cgroup, and how it is kept.

use crate::digest::{MIB, PART};
use crate::limits::Memory;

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
    let (resident, _) = pages(&worker.to_string())?;
    let (own, own_shared) = pages("self")?;
    Some((resident + own.saturating_sub(own_shared)) * rustix::param::page_size() as u64)
}

/// Resident pages, and how many of them a file backs.
fn pages(process: &str) -> Option<(u64, u64)> {
    let statm = std::fs::read_to_string(format!("/proc/{process}/statm")).ok()?;
    let mut fields = statm.split(' ').skip(1).map(str::parse);
    Some((fields.next()?.ok()?, fields.next()?.ok()?))
}

/// Makes the kernel kill this process first when memory runs out, where it allows that.
pub fn volunteer_for_oom_kill() {
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
}
