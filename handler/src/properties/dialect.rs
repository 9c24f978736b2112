//! What a pattern would mean to git, to a globstar matcher or to a shell, said in patterns of the AWS CLI.
//!
//! A pattern always works as the AWS CLI reads it. Its other readings only keep files from being deleted, and tell the
//! user what to write instead.

use super::Pattern;
use crate::cloud::Prefix;

/// A pattern with many lists or globstars has only its first readings followed.
const MAX_READINGS: usize = 64;

/// A pattern as it was typed, and what else it may have been meant to match.
pub(crate) struct Readings<'a> {
    pub typed: &'a Pattern,
    others: Vec<Pattern>,
}

impl<'a> Readings<'a> {
    pub fn of(typed: &'a Pattern, prefix: &Prefix) -> Self {
        let text = unquoted(typed.as_str()).replace('\\', "/").replace("[^", "[!");
        let mut texts = vec![text.strip_prefix('!').unwrap_or(&text).to_owned()];
        texts = expand(texts, alternatives);
        texts = expand(texts, |text| {
            let (first, rest) = text.split_once([',', '\n'])?;
            Some(vec![first.to_owned(), rest.to_owned()])
        });
        texts = texts.iter().flat_map(|text| as_path(unquoted(text), prefix)).collect();
        texts = expand(texts, globstar);
        let mut others: Vec<Pattern> = Vec::new();
        for pattern in texts.iter().map(|text| Pattern::new(&single_stars(text))) {
            if !others.contains(&pattern) {
                others.push(pattern);
            }
        }
        Self { typed, others }
    }

    /// Whether it has any reading but the AWS CLI's.
    pub fn is_ambiguous(&self) -> bool {
        self.others.iter().any(|other| other != self.typed)
    }

    /// The reading that matches `name`.
    pub fn matching(&self, name: &str) -> Option<&Pattern> {
        self.others.iter().find(|other| *other != self.typed && other.matches(name))
    }

    /// Whether its form alone shows that it was written for another matcher.
    pub fn is_foreign(&self) -> bool {
        let text = self.typed.as_str();
        let has_list = text.contains(',') && text.contains(['*', '{']);
        has_list || text != unquoted(text) || text.ends_with('/') || text.starts_with("./") || text.contains('\\')
    }

    /// The patterns to write in its place, for a message. They are those that match one of `names`, if any does.
    pub fn advice<'n>(&self, names: impl Iterator<Item = &'n str> + Clone) -> String {
        let mut useful: Vec<_> =
            self.others.iter().filter(|other| names.clone().any(|name| other.matches(name))).collect();
        if useful.is_empty() || self.typed.as_str().contains([',', '|']) || self.typed.as_str().contains("**") {
            useful = self.others.iter().collect();
        }
        let quoted: Vec<_> = useful.iter().take(6).map(|other| format!("{:?}", other.as_str())).collect();
        format!("Patterns are the AWS CLI's: write {}", quoted.join(" and "))
    }
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

/// Applies `step` to each text and to its results, until it has nothing more to do.
fn expand(mut pending: Vec<String>, step: impl Fn(&str) -> Option<Vec<String>>) -> Vec<String> {
    let mut done = Vec::new();
    pending.reverse();
    while let Some(text) = pending.pop().filter(|_| done.len() < MAX_READINGS) {
        match step(&text) {
            Some(texts) => pending.extend(texts.into_iter().rev()),
            None => done.push(text),
        }
    }
    done
}

/// Spells out the innermost `{a,b}` or `@(a|b)`.
fn alternatives(text: &str) -> Option<Vec<String>> {
    [('{', ',', '}'), ('(', '|', ')')].into_iter().find_map(|(open, separator, close)| {
        let (before, after) = text.split_once(close)?;
        let (before, list) = before.rsplit_once(open).filter(|(_, list)| list.contains(separator))?;
        let before = if open == '(' { before.strip_suffix(['@', '+']).unwrap_or(before) } else { before };
        Some(list.split(separator).map(|item| [before, item.trim(), after].concat()).collect())
    })
}

/// Reads a text as a path, which may be anchored, may begin with the prefix, and may name a folder.
fn as_path(text: &str, prefix: &Prefix) -> Vec<String> {
    let relative = text.trim_start_matches("./").trim_start_matches('/');
    let below = relative.strip_prefix(prefix.as_str()).filter(|rest| !prefix.is_root() && !rest.starts_with('*'));
    let mut texts = Vec::new();
    for path in below.into_iter().chain([relative]).filter(|path| !path.is_empty()) {
        let folder = path.trim_end_matches('/');
        if folder == path {
            texts.push(path.to_owned());
        }
        if folder != path || !folder.rsplit('/').next().unwrap_or_default().contains(['*', '?', '[']) {
            texts.push(format!("{folder}/*"));
            // To git, a bare name is that of a folder at any depth.
            texts.extend((path == text && !folder.contains('/')).then(|| format!("*/{folder}/*")));
        }
    }
    texts
}

/// `**/` stands for any number of folders, none included.
fn globstar(text: &str) -> Option<Vec<String>> {
    let (at, _) = text.match_indices("**/").find(|&(at, _)| at == 0 || text[..at].ends_with('/'))?;
    let (before, after) = (&text[..at], &text[at + 3..]);
    let without = [before, after].concat();
    Some(if after.starts_with('*') { vec![without] } else { vec![without, [before, "*/", after].concat()] })
}

fn single_stars(text: &str) -> String {
    let mut chars: Vec<char> = text.chars().collect();
    chars.dedup_by(|a, b| (*a, *b) == ('*', '*'));
    chars.into_iter().collect()
}
