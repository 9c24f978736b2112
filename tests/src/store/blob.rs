//! An object's bytes, as a chain of shared buffers.

use std::ops::Range;

use bytes::Bytes;

/// Joining and slicing copy nothing, so a huge object can be made of one buffer, repeated.
#[derive(Clone, Debug, Default)]
pub struct Blob {
    chunks: Vec<Bytes>,
    len: u64,
    discarded: bool,
}

impl Blob {
    pub fn from_chunks(chunks: impl IntoIterator<Item = Bytes>) -> Self {
        let chunks: Vec<Bytes> = chunks.into_iter().collect();
        let len = chunks.iter().map(|chunk| chunk.len() as u64).sum();
        Self { chunks, len, discarded: false }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn chunks(&self) -> &[Bytes] {
        &self.chunks
    }

    /// Whether only the length is known. See `Options::discard_from`.
    pub fn is_discarded(&self) -> bool {
        self.discarded
    }

    pub fn to_bytes(&self) -> Bytes {
        assert!(!self.discarded, "the store kept only this object's digests");
        match self.chunks.as_slice() {
            [only] => only.clone(),
            chunks => chunks.concat().into(),
        }
    }

    pub(super) fn discard(&mut self) {
        self.chunks.clear();
        self.discarded = true;
    }

    pub(super) fn append(&mut self, other: &Self) {
        self.chunks.extend_from_slice(&other.chunks);
        self.len += other.len;
        if self.discarded || other.discarded {
            self.discard();
        }
    }

    pub(super) fn slice(&self, range: Range<u64>) -> Self {
        let mut offset = 0;
        Self::from_chunks(self.chunks.iter().filter_map(|chunk| {
            let start = offset;
            offset += chunk.len() as u64;
            let (from, to) = (range.start.max(start), range.end.min(offset));
            (from < to).then(|| chunk.slice((from - start) as usize..(to - start) as usize))
        }))
    }
}

impl From<Bytes> for Blob {
    fn from(bytes: Bytes) -> Self {
        Self::from_chunks([bytes])
    }
}
