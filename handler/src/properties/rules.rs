//! `Rules`: what each file gets, from the deployment's own headers and every rule that matches it.

use std::collections::BTreeMap;

use super::{Pattern, content_type};
use crate::cloud::Headers;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Rule {
    pub patterns: Vec<Pattern>,
    pub headers: Headers,
    pub substitute: BTreeMap<String, String>,
    pub stage: Option<i32>,
    pub keep_previous: Option<bool>,
}

impl Rule {
    pub(super) fn matches(&self, name: &str) -> bool {
        self.patterns.iter().any(|pattern| pattern.matches(name))
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Rules {
    /// These come from `SystemMetadata` and `UserMetadata`.
    pub base: Headers,
    pub list: Vec<Rule>,
}

/// All that the rules can tell about a name. Files of one class are treated alike.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Class {
    guessed_type: Option<&'static str>,
    /// These are the positions in [`Rules::list`] of the rules that match.
    pub matched: Vec<usize>,
}

impl Rules {
    pub fn classify(&self, name: &str) -> Class {
        let matched = self.list.iter().enumerate().filter(|(_, rule)| rule.matches(name)).map(|(at, _)| at);
        Class { guessed_type: content_type::guess(name), matched: matched.collect() }
    }

    pub fn headers(&self, class: &Class) -> Headers {
        let mut headers = self.base.clone();
        headers.content_type = headers.content_type.or(class.guessed_type.map(str::to_owned));
        self.of(class).for_each(|rule| headers.overlay(&rule.headers));
        headers
    }

    /// Pages go after everything else, so that no page names an asset that is not there yet.
    pub fn stage(&self, class: &Class) -> i32 {
        let ruled_type = self.of(class).filter_map(|rule| rule.headers.content_type.as_deref()).next_back();
        let is_page = ruled_type.or(class.guessed_type).is_some_and(|kind| {
            let kind = kind.to_ascii_lowercase();
            kind.starts_with("text/html") || kind.starts_with("application/xhtml")
        });
        self.of(class).filter_map(|rule| rule.stage).next_back().unwrap_or(i32::from(is_page))
    }

    pub fn substitutions<'a>(&'a self, class: &'a Class) -> impl Iterator<Item = (&'a String, &'a String)> {
        self.of(class).flat_map(|rule| &rule.substitute)
    }

    pub fn keeps_previous(&self, name: &str) -> bool {
        self.list.iter().rev().find_map(|rule| rule.keep_previous.filter(|_| rule.matches(name))).unwrap_or(false)
    }

    pub fn any_keeps_previous(&self) -> bool {
        self.list.iter().any(|rule| rule.keep_previous == Some(true))
    }

    fn of<'a>(&'a self, class: &'a Class) -> impl DoubleEndedIterator<Item = &'a Rule> {
        class.matched.iter().map(|&at| &self.list[at])
    }
}
