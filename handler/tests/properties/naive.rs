//! The reference for substitution, shared with the fuzz target.

use std::collections::BTreeMap;

/// At each place the longest text wins, and the pass goes on behind it.
pub fn substitute(pairs: &BTreeMap<String, String>, mut input: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    while let Some(&first) = input.first() {
        let here = pairs.iter().filter(|(text, _)| !text.is_empty() && input.starts_with(text.as_bytes()));
        match here.max_by_key(|(text, _)| text.len()) {
            Some((text, value)) => {
                out.extend(value.bytes());
                input = &input[text.len()..];
            }
            None => {
                out.push(first);
                input = &input[1..];
            }
        }
    }
    out
}
