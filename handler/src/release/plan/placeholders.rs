//! Looks for the texts that substitutions are to replace, before any write.

use std::collections::BTreeSet;

use bytes::Bytes;
use tokio::time::Instant;

use super::Plan;
use crate::cloud::{MIB, PART};
use crate::release::{Packing, decode_in_memory};
use crate::run::{Context, Result};

/// The search gives up after this many bytes, since the files are read again to be written.
const MOST_BYTES: u64 = 64 * MIB;

/// One read serves the files that begin within this many bytes.
const NEAR: u64 = MIB;

impl Plan {
    /// Warns of texts that occur in no file, and of a compressed twin that substitution cannot reach. The search ends
    /// once every text is found.
    pub(crate) async fn placeholder_warnings(&self, cx: &Context) -> Result<Vec<String>> {
        let mut files: Vec<usize> = (0..self.entries.len()).filter(|&at| self.growth(at).is_some()).collect();
        files.sort_unstable_by_key(|&at| (self.entries[at].source, self.entries[at].extent.offset));
        let (mut found, mut missed) = (BTreeSet::new(), BTreeSet::new());
        let (mut twin_warning, mut window, mut bytes_read) = (None, Window::default(), 0);
        let until = Instant::now() + (cx.deadline.stop_at - Instant::now()) / 10;
        for (index, &at) in files.iter().enumerate() {
            let Some(substitution) = self.substitution(at) else { continue };
            let twin = self.twin_of(at).filter(|_| twin_warning.is_none());
            if twin.is_none() && substitution.texts().iter().all(|text| found.contains(text)) {
                continue;
            }
            let extent = &self.entries[at].extent;
            bytes_read += extent.size;
            let is_affordable =
                extent.size.max(extent.span()) < PART && bytes_read <= MOST_BYTES && Instant::now() < until;
            let content = if is_affordable { window.content(self, &files[index..]).await? } else { None };
            let Some(content) = content else {
                // A text may be in the file that was not read.
                found.extend(substitution.texts().iter().cloned());
                continue;
            };
            let here: BTreeSet<_> = substitution.texts_in(&content).collect();
            if let (Some(twin), Some(text)) = (twin, here.first()) {
                twin_warning = Some(format!(
                    "{twin:?} keeps the text {text:?} that is replaced in {:?}, because it is compressed. Leave it out of \
                     the build, or move the text to a file without a compressed twin",
                    self.entries.name(at)
                ));
            }
            missed.extend(substitution.texts().iter().filter(|text| !here.contains(text)).cloned());
            found.extend(here.into_iter().cloned());
        }
        let nowhere =
            missed.difference(&found).map(|text| format!("The text {text:?} is to be replaced, but occurs in no file"));
        Ok(nowhere.chain(twin_warning).collect())
    }

    fn twin_of(&self, at: usize) -> Option<String> {
        let mut twins = [".gz", ".br"].into_iter().map(|suffix| [self.entries.name(at), suffix].concat());
        twins.find(|twin| self.entries.find(twin).is_ok())
    }
}

/// The bytes that were read last.
#[derive(Default)]
struct Window {
    source: u16,
    start: u64,
    bytes: Bytes,
}

impl Window {
    /// The content of the first of `files`. It is `None` if it cannot be had, which the transfer will report.
    async fn content(&mut self, plan: &Plan, files: &[usize]) -> Result<Option<Bytes>> {
        let Some((at, entry)) = files.first().map(|&at| (at, &plan.entries[at])) else { return Ok(None) };
        let range = entry.extent.range();
        if range.is_empty() {
            return Ok(Some(Bytes::new()));
        }
        let is_alone = entry.extent.packing == Packing::Bare;
        if is_alone
            || entry.source != self.source
            || range.start < self.start
            || range.end > self.start + self.bytes.len() as u64
        {
            let near = files.iter().map(|&at| &plan.entries[at]);
            let near = near.take_while(|next| {
                !is_alone && next.source == entry.source && next.extent.range().end <= range.start + NEAR
            });
            let end = near.map(|next| next.extent.range().end).fold(range.end, u64::max);
            match plan.data(at).read(range.start..end).await {
                Ok(bytes) => *self = Self { source: entry.source, start: range.start, bytes },
                Err(error) if error.is_transient() => return Err(error.into()),
                Err(_) => return Ok(None),
            }
        }
        let packed = self.bytes.slice((range.start - self.start) as usize..(range.end - self.start) as usize);
        Ok(decode_in_memory(&entry.extent, None, packed).ok().map(|(bytes, _)| bytes))
    }
}
