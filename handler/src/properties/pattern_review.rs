//! Checks patterns against real names, and finds those that miss what they were evidently meant to match.

use super::dialect::Readings;
use super::{Filter, Rules, is_absolute};
use crate::cloud::Prefix;

/// The names that a filter includes although its `Exclude` was evidently meant for them. They are never deleted.
pub(crate) struct MeantExcluded<'a> {
    filter: &'a Filter,
    readings: Vec<Readings<'a>>,
}

impl<'a> MeantExcluded<'a> {
    pub fn of(filter: &'a Filter, prefix: &Prefix) -> Self {
        let positive = filter.exclude.iter().filter(|pattern| !pattern.as_str().starts_with('!'));
        let readings = positive.map(|pattern| Readings::of(pattern, prefix)).filter(Readings::is_ambiguous);
        Self { filter, readings: readings.collect() }
    }

    /// The pattern that was meant for `name`.
    pub fn pattern_for(&self, name: &str) -> Option<&str> {
        Some(self.readings.iter().find(|readings| self.misses(readings, name))?.typed.as_str())
    }

    /// One warning for each pattern that misses one of `names`. That of a foreign form has had its warning.
    pub fn warnings<'n>(&self, names: impl Iterator<Item = &'n str> + Clone) -> Vec<String> {
        let plain = self.readings.iter().filter(|readings| !readings.is_foreign() && !is_absolute(readings.typed));
        let warning = |readings| missed("Exclude", readings, names.clone().filter(|name| self.misses(readings, name)));
        plain.filter_map(warning).collect()
    }

    fn misses(&self, readings: &Readings<'_>, name: &str) -> bool {
        readings.matching(name).is_some() && self.filter.includes(name) && !self.filter.takes_back(name)
    }
}

impl Filter {
    /// What is probably not meant, going by the names in a release before they are filtered.
    pub fn warnings<'n>(&self, prefix: &Prefix, names: impl Iterator<Item = &'n str> + Clone) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.exclude.is_empty() && !self.include.is_empty() {
            warnings.push(
                "Include has no effect without Exclude, since every file starts included. To deploy only the files that \
                 it matches, add Exclude: \"*\""
                    .to_owned(),
            );
        }
        for (property, opposite, patterns) in
            [("Exclude", "Include", &self.exclude), ("Include", "Exclude", &self.include)]
        {
            for pattern in patterns {
                let (readings, text) = (Readings::of(pattern, prefix), pattern.as_str());
                let is_dead = || !names.clone().any(|name| pattern.matches(name));
                let problem = if is_absolute(pattern) {
                    "starts with /, but names are relative to the prefix".to_owned()
                } else if text.starts_with('!') && is_dead() {
                    format!("starts with !, which negates nothing here, so its place is in {opposite}")
                } else if readings.is_foreign() && is_dead() {
                    "matches no file".to_owned()
                } else {
                    let left_out =
                        names.clone().filter(|name| readings.matching(name).is_some() && !self.includes(name));
                    let is_asked = property == "Include" && readings.is_ambiguous();
                    warnings.extend(is_asked.then(|| missed(property, &readings, left_out)).flatten());
                    continue;
                };
                let advice = readings.is_ambiguous().then(|| format!(". {}", readings.advice(names.clone())));
                warnings.push(format!("{property} {text:?} {problem}{}", advice.unwrap_or_default()));
            }
        }
        warnings.extend(MeantExcluded::of(self, prefix).warnings(names));
        warnings
    }
}

impl Rules {
    /// What is probably not meant, going by the names that a release deploys.
    pub(crate) fn warnings<'n>(&self, prefix: &Prefix, names: impl Iterator<Item = &'n str> + Clone) -> Vec<String> {
        let mut warnings = Vec::new();
        for (at, rule) in self.list.iter().enumerate() {
            for pattern in &rule.patterns {
                let (readings, text) = (Readings::of(pattern, prefix), pattern.as_str());
                let unmatched = names.clone().filter(|name| readings.matching(name).is_some() && !rule.matches(name));
                if names.clone().any(|name| pattern.matches(name)) {
                    let property = format!("Rules[{at}].Match");
                    warnings.extend(readings.is_ambiguous().then(|| missed(&property, &readings, unmatched)).flatten());
                    continue;
                }
                let advice = if text.starts_with('!') {
                    ". A ! negates nothing here: add a later rule for those files".to_owned()
                } else if readings.is_foreign() || unmatched.clone().next().is_some() {
                    format!(". {}", readings.advice(names.clone()))
                } else {
                    String::new()
                };
                warnings.push(format!("Rules[{at}] matches no file with {text:?}{advice}"));
            }
        }
        warnings
    }
}

fn missed<'n>(property: &str, readings: &Readings<'_>, names: impl Iterator<Item = &'n str> + Clone) -> Option<String> {
    let example = names.clone().next()?;
    Some(format!("{property} {:?} does not match {example:?}. {}", readings.typed.as_str(), readings.advice(names)))
}
