//! Replaces texts by values in one streaming pass. The leftmost match wins, then the longest, and a value is never
//! scanned again.

use std::collections::BTreeMap;
use std::io::{self, Write};

use aho_corasick::{AhoCorasick, BuildError, MatchKind};

pub struct Substitution {
    finder: AhoCorasick,
    texts: Vec<String>,
    values: Vec<String>,
    growth: u64,
}

/// How many times longer a file can become by these texts and values. It is `None` if there is nothing to replace.
pub(crate) fn growth<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> Option<u64> {
    let pairs = pairs.into_iter().filter(|(text, _)| !text.is_empty());
    pairs.map(|(text, value)| value.len().div_ceil(text.len()).max(1) as u64).max()
}

impl Substitution {
    /// Returns `None` when there is nothing to replace. An empty text matches nowhere.
    pub fn new(pairs: &BTreeMap<String, String>) -> Result<Option<Self>, BuildError> {
        let Some(growth) = growth(pairs) else { return Ok(None) };
        let (texts, values): (Vec<_>, _) = pairs.clone().into_iter().filter(|(text, _)| !text.is_empty()).unzip();
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&texts)?;
        Ok(Some(Self { finder, texts, values, growth }))
    }

    pub(crate) fn texts(&self) -> &[String] {
        &self.texts
    }

    /// The text of each replacement that a pass over `input` would make.
    pub(crate) fn texts_in<'a>(&'a self, input: &'a [u8]) -> impl Iterator<Item = &'a String> {
        self.finder.find_iter(input).map(|found| &self.texts[found.pattern().as_usize()])
    }

    /// About the bytes that it takes in memory.
    pub(crate) fn weight(&self) -> usize {
        self.finder.memory_usage() + 2 * self.texts.iter().chain(&self.values).map(String::len).sum::<usize>()
    }

    /// The most that `size` bytes can grow to.
    pub fn bound(&self, size: u64) -> u64 {
        size.saturating_mul(self.growth)
    }

    /// The length that `input` has after the pass.
    pub fn length(&self, input: &[u8]) -> u64 {
        self.finder.find_iter(input).fold(input.len() as u64, |length, found| {
            length + self.values[found.pattern().as_usize()].len() as u64 - found.len() as u64
        })
    }

    /// Appends `input`, after the pass, to `out`.
    pub fn apply(&self, input: &[u8], out: &mut Vec<u8>) {
        self.finder.replace_all_with_bytes(input, out, |found, _, out| {
            out.extend_from_slice(self.values[found.pattern().as_usize()].as_bytes());
            true
        });
    }

    pub fn writer<W: Write>(&self, out: W) -> Substituting<'_, W> {
        Substituting { substitution: self, held: Vec::new(), out }
    }
}

/// Holds back the bytes in which a match may yet begin, until [`Substituting::finish`].
pub struct Substituting<'a, W> {
    substitution: &'a Substitution,
    held: Vec<u8>,
    out: W,
}

impl<W: Write> Substituting<'_, W> {
    pub fn finish(mut self) -> io::Result<W> {
        self.pass_on(self.held.len())?;
        Ok(self.out)
    }

    /// Writes out everything that begins before `settled`, where no further input can change a match.
    fn pass_on(&mut self, settled: usize) -> io::Result<()> {
        let mut done = 0;
        for found in self.substitution.finder.find_iter(&self.held).take_while(|found| found.start() < settled) {
            self.out.write_all(&self.held[done..found.start()])?;
            self.out.write_all(self.substitution.values[found.pattern().as_usize()].as_bytes())?;
            done = found.end();
        }
        let end = done.max(settled);
        self.out.write_all(&self.held[done..end])?;
        self.held.drain(..end);
        Ok(())
    }
}

impl<W: Write> Write for Substituting<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.held.extend_from_slice(bytes);
        self.pass_on((self.held.len() + 1).saturating_sub(self.substitution.finder.max_pattern_len()))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
