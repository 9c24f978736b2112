//! Fixed limits on input, and the sizes that follow from the function's memory.

use crate::cloud::MIB;

pub const MAX_SOURCES: usize = 1_000;
pub const MAX_INLINE_FILES: usize = 10_000;
pub const MAX_ENTRIES: u64 = 10_000_000;
pub const MAX_RULES: usize = 500;
/// Over `Exclude`, `Include` and every rule's `Match`.
pub const MAX_PATTERNS: usize = 2_000;
pub const MAX_KEY_BYTES: usize = 1_024;
/// S3's own limit on an object.
pub const MAX_FILE_BYTES: u64 = 50_000_000_000_000;

/// What the supervisor and the child take before any work.
const FIXED: u64 = 32 * MIB;

/// The size of the function.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub megabytes: u64,
}

impl Memory {
    /// The use at which the supervisor ends the child.
    pub fn ceiling(self) -> u64 {
        self.megabytes.saturating_mul(MIB) / 10 * 9
    }

    /// The bytes that all buffers share. More than the cap gains nothing at Lambda's network speed.
    pub fn budget(self) -> u64 {
        (self.megabytes.saturating_mul(MIB) / 6).clamp(21 * MIB, 128 * MIB)
    }

    /// Files in flight. Each takes a connection, and Lambda allows 1,024 descriptors.
    pub fn concurrency(self) -> usize {
        (self.megabytes / 4).clamp(48, 192) as usize
    }

    /// Pages of a listing in flight. Each takes about a megabyte while it is parsed.
    pub(crate) fn pages(self) -> usize {
        (self.megabytes / 32).clamp(4, 24) as usize
    }

    /// What a plan, or one part of a huge file, may take. An Update holds two plans: its own and the previous one.
    pub fn spare(self) -> u64 {
        (self.ceiling().saturating_sub(FIXED + self.budget()) / 2).max(4 * MIB)
    }

    /// The smallest function, in steps of 128 MB, that has `bytes` to spare.
    pub fn needed_for(bytes: u64) -> u64 {
        let sizes = (1..=1 << 16).map(|step| Self { megabytes: step * 128 });
        sizes.take_while(|memory| memory.spare() < bytes).count() as u64 * 128 + 128
    }
}
