//! Records: the object tag that says which owners name a key, and what each owner says of its own records.
//!
//! A record has the key `cr-owners` and the value `v1 <origin> <owner>...`. An owner is its claim hash, followed by `+`
//! if it has no claim. An owner states its [`Coverage`] as a flag of its claim. One with a declared marker uses the
//! bucket tag `cr-owned-records:<hash of the marker's key>`, with the value `v1 <flag> <claim hash>`.

use std::fmt;

use crate::cloud::{Tags, short_hash};

const COVERAGE_TAG: &str = "cr-owned-records:";

/// A tag's value of 256 characters has room for this many.
const MAX_OWNERS: usize = 24;

/// How far an owner's records can be relied on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(crate) enum Coverage {
    /// It tried to record its keys and could not, so it may name any key under its prefix.
    Failed,
    /// It was alone when it last deployed, or an earlier release of the handler deployed it.
    #[default]
    None,
    /// It has recorded the keys that lay under another owner's prefix when it last deployed.
    Overlaps,
    /// It has recorded every key that it names.
    All,
}

impl Coverage {
    const FLAGS: [(Self, &str); 3] = [(Self::Failed, "x"), (Self::Overlaps, "o"), (Self::All, "a")];

    pub fn flag(self) -> &'static str {
        Self::FLAGS.into_iter().find(|(coverage, _)| *coverage == self).map_or("", |(_, flag)| flag)
    }

    fn of_flags(flags: &str) -> Self {
        Self::FLAGS.into_iter().find(|(_, flag)| flags.contains(flag)).map_or(Self::None, |(coverage, _)| coverage)
    }

    /// Reads it from the value of a claim.
    pub fn of_claim(value: &str) -> Self {
        Self::of_flags(value.split(' ').nth(1).and_then(|state| state.split_once('+')).map_or("", |(_, flags)| flags))
    }

    /// The key of the bucket tag that holds it for the owner of the declared marker `marker`.
    pub fn tag_key(marker: &str) -> String {
        format!("{COVERAGE_TAG}{}", short_hash([marker], 8))
    }

    pub fn is_tag_key(key: &str) -> bool {
        key.starts_with(COVERAGE_TAG)
    }

    pub fn tag_value(self, hash: &str) -> String {
        format!("v1 {} {hash}", self.flag())
    }

    /// What the owner of the declared marker `marker` has stated, and that owner's claim hash.
    pub fn of_declared<'a>(tags: &'a Tags, marker: &str) -> Option<(Self, &'a str)> {
        match tags.get(&Self::tag_key(marker))?.split(' ').collect::<Vec<_>>()[..] {
            ["v1", flags, hash] => Some((Self::of_flags(flags), hash)),
            _ => None,
        }
    }
}

/// How the object came to its record. That tells which owners may name it without being listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// It was recorded from the start, or every doubt has been cleared since.
    Known,
    /// It was the first listed owner's before anything was recorded.
    Inherited,
    /// It was there before the first listed owner named it.
    Adopted,
    /// It had a record that was lost, as when another tool writes the object.
    Unknown,
}

impl Origin {
    const WORDS: [(Self, &str); 4] = [
        (Self::Known, "known"),
        (Self::Inherited, "inherited"),
        (Self::Adopted, "adopted"),
        (Self::Unknown, "unknown"),
    ];

    /// Whether an owner with this coverage would be listed if it named the key.
    pub fn rules_out(self, coverage: Coverage) -> bool {
        match self {
            Self::Known => coverage != Coverage::Failed,
            Self::Inherited => coverage >= Coverage::Overlaps,
            Self::Adopted => coverage == Coverage::All,
            Self::Unknown => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mention {
    pub hash: String,
    /// Whether the owner had a claim. If so, it is gone once its claim is.
    pub claimed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub origin: Origin,
    pub owners: Vec<Mention>,
}

impl Record {
    /// A value that cannot be understood lists nobody and rules nobody out.
    pub fn parse(value: &str) -> Self {
        let mut words = value.strip_prefix("v1 ").unwrap_or_default().split(' ');
        let word = words.next();
        let origin = Origin::WORDS.into_iter().find(|(_, own)| Some(*own) == word).map_or(Origin::Unknown, |it| it.0);
        let mention =
            |word: &str| Mention { hash: word.trim_end_matches('+').to_owned(), claimed: !word.ends_with('+') };
        Self { origin, owners: words.map(mention).collect() }
    }

    pub fn lists(&self, hash: &str) -> bool {
        self.owners.iter().any(|owner| owner.hash == hash)
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = if self.owners.len() > MAX_OWNERS { Origin::Unknown } else { self.origin };
        write!(f, "v1 {}", Origin::WORDS.into_iter().find(|(own, _)| *own == origin).map_or("", |(_, word)| word))?;
        let mut listed = self.owners.iter().take(MAX_OWNERS);
        listed.try_for_each(|owner| write!(f, " {}{}", owner.hash, if owner.claimed { "" } else { "+" }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cloud::is_tag_text;
    use crate::owners::Claim;

    #[test]
    fn version_1_of_a_record_is_read_and_written() {
        let owners = vec![
            Mention { hash: "1a2b3c4d".into(), claimed: true },
            Mention { hash: "5e6f7a8b".into(), claimed: false },
        ];
        for (origin, word) in Origin::WORDS.map(|it| it.0).into_iter().zip(["known", "inherited", "adopted", "unknown"])
        {
            let (record, text) = (Record { origin, owners: owners.clone() }, format!("v1 {word} 1a2b3c4d 5e6f7a8b+"));
            assert_eq!((record.to_string(), Record::parse(&text)), (text, record));
        }
        assert_eq!(Record::parse("v2 known 1a2b3c4d"), Record { origin: Origin::Unknown, owners: Vec::new() });
    }

    #[test]
    fn a_record_with_too_many_owners_fits_its_tag_and_rules_nobody_out() {
        let owners = (0..40).map(|number| Mention { hash: format!("{number:08}"), claimed: false }).collect();
        let text = Record { origin: Origin::Inherited, owners }.to_string();
        assert!(is_tag_text(&text, 256));
        assert_eq!(Record::parse(&text).origin, Origin::Unknown);
    }

    #[test]
    fn version_1_of_a_coverage_is_read_and_written() {
        let claim = Claim { found_empty: true, resource: "0a1b2c3d".into(), stack: "arn:x".into(), ..Claim::default() };
        for (coverage, text) in [
            (Coverage::None, "v1 delete+e 0a1b2c3d arn:x"),
            (Coverage::Overlaps, "v1 delete+eo 0a1b2c3d arn:x"),
            (Coverage::All, "v1 delete+ea 0a1b2c3d arn:x"),
            (Coverage::Failed, "v1 delete+ex 0a1b2c3d arn:x"),
        ] {
            assert_eq!(claim.value_with(coverage), text);
            assert_eq!((Claim::parse(text), Coverage::of_claim(text)), (Some(claim.clone()), coverage));
        }
        let tags = Tags::from([("cr-owned-records:32c2dad1".to_owned(), "v1 a 1a2b3c4d".to_owned())]);
        assert_eq!(Coverage::of_declared(&tags, "cr-owned:docs/:0000aaaa"), Some((Coverage::All, "1a2b3c4d")));
        assert_eq!(Coverage::All.tag_value("1a2b3c4d"), "v1 a 1a2b3c4d");
    }
}
