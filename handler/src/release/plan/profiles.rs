//! Works out once for each class of files what the rules give it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Plan;
use crate::cloud::{Headers, PART, part_size};
use crate::properties::{Deployment, check_totals};
use crate::release::{Packing, Substitution};
use crate::run::{Error, Memory, Result};

pub struct Profile {
    pub headers: Headers,
    pub stage: i32,
    pub substitution: Option<Arc<Substitution>>,
}

impl Plan {
    /// Whether S3 can make the object by itself, from a source that is not extracted.
    pub fn is_copy(&self, at: usize) -> bool {
        self.entries[at].extent.packing == Packing::Bare
            && self.source(at).object().is_some()
            && self.profile(at).substitution.is_none()
    }

    /// The size of the parts in which a large file is uploaded. Substitution is given room to double the file.
    pub fn part_size(&self, at: usize) -> u64 {
        part_size(self.final_size(at).unwrap_or(2 * self.entries[at].extent.size), PART)
    }

    pub(super) fn assign_profiles(&mut self, deployment: &Deployment, memory: Memory) -> Result<()> {
        let rules = &deployment.rules;
        let mut known = HashMap::new();
        let mut substitutions = HashMap::new();
        let mut used = vec![false; rules.list.len()];
        for at in 0..self.entries.len() {
            let source = usize::from(self.entries[at].source);
            let of_source = deployment.sources.get(source).map(|spec| &spec.markers).filter(|pairs| !pairs.is_empty());
            let kind = (rules.classify(self.entries.name(at)), of_source.map(|_| source));
            if let Some(&profile) = known.get(&kind) {
                self.entries[at].profile = profile;
            } else {
                let class = &kind.0;
                class.matched.iter().for_each(|&rule| used[rule] = true);
                let headers = rules.headers(class);
                check_totals(&headers).map_err(|problem| self.fault(at, format!("gets from its Rules {problem}")))?;
                let pairs = of_source.into_iter().flatten().chain(rules.substitutions(class)).collect();
                let substitution = substitution(&mut substitutions, pairs)?;
                self.entries[at].profile = self.profiles.len() as u32;
                self.profiles.push(Arc::new(Profile { headers, stage: rules.stage(class), substitution }));
                known.insert(kind, self.entries[at].profile);
            }
            self.check_part(at, memory)?;
        }
        for (at, rule) in rules.list.iter().enumerate().filter(|&(at, _)| !used[at]) {
            let patterns: Vec<_> = rule.patterns.iter().map(|pattern| pattern.as_str()).collect();
            self.warnings.push(format!("Rules[{at}] matches no file: {patterns:?}"));
        }
        Ok(())
    }

    fn check_part(&self, at: usize, memory: Memory) -> Result<()> {
        let part = self.part_size(at);
        if part <= memory.spare().max(2 * PART) || self.is_copy(at) {
            return Ok(());
        }
        let what = format!("{:?}, which goes in parts of {part} bytes,", self.entries.name(at));
        Err(Error::TooLarge { what, have: memory.megabytes, need: Memory::needed_for(part) })
    }
}

type Pairs<'a> = BTreeMap<&'a String, &'a String>;

/// Classes that replace the same texts share one automaton.
fn substitution(
    built: &mut HashMap<BTreeMap<String, String>, Option<Arc<Substitution>>>,
    pairs: Pairs<'_>,
) -> Result<Option<Arc<Substitution>>> {
    let pairs = pairs.into_iter().map(|(text, value)| (text.clone(), value.clone())).collect();
    if let Some(known) = built.get(&pairs) {
        return Ok(known.clone());
    }
    let new = Substitution::new(&pairs).map_err(|error| Error::property("SourceMarkers", error.to_string()))?;
    Ok(built.entry(pairs).or_insert(new.map(Arc::new)).clone())
}
