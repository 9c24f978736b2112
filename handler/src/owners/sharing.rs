//! The owners whose prefixes overlap a deployment's, and what follows for each key in the overlap.
//!
//! Whoever names a key under another owner's prefix is listed in that key's [`Record`]. A key in an overlap is deleted
//! only when its record, or the lack of one, rules out every other owner.

use super::capacity::HiddenOwners;
use super::record::{Mention, Origin};
use super::{Coverage, Identity, Marker, OVERFLOW, Owner, OwnerKind, Owners, OwnershipSnapshot, Record};
use crate::cloud::{Prefix, Tags};
use crate::properties::Scope;
use crate::run::Spared;

/// Another owner whose prefix is ours, or lies above or below it.
#[derive(Clone, Debug)]
pub(crate) struct Neighbour {
    pub name: String,
    pub scope: Scope,
    /// Its claim hash. A declared marker does not tell it until its owner has stated a coverage.
    pub hash: Option<String>,
    /// Its stack, if that is not the event's.
    pub other_stack: Option<String>,
    pub coverage: Coverage,
}

#[derive(Clone, Debug)]
pub(crate) struct Neighbours {
    pub prefix: Prefix,
    pub me: Mention,
    /// What we have stated of our own records before this request.
    pub own_coverage: Coverage,
    pub list: Vec<Neighbour>,
    pub hidden: Option<HiddenOwners>,
}

/// What to do with a key in an overlap that this deployment does not name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SharedKey {
    Delete,
    /// Delete it if it still holds the bytes that this deployment gave it.
    DeleteIfIntact,
    /// Keep it, and give it the record, which no longer lists this deployment.
    Keep(Spared, Option<Record>),
}

/// Whether this deployment had the key before the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Held {
    No,
    /// A release that failed named it, and may never have reached it.
    Perhaps,
    Yes,
}

impl Neighbours {
    /// `others` are those of `owners` that count. `unmarked` says why the deployment has no marker, if it has none.
    pub fn of(
        snapshot: &OwnershipSnapshot,
        me: &Identity,
        owners: &Owners,
        others: &[Owner],
        unmarked: Option<&str>,
    ) -> Self {
        let (no_tags, markers) = (Tags::new(), snapshot.markers());
        let tags = snapshot.tags.as_ref().unwrap_or(&no_tags);
        let overlapping = others.iter().filter(|owner| owner.scope.may_overlap(&me.destination.prefix));
        let list = overlapping.filter(|owner| owner.standing != OwnerKind::DestinationUnknown).map(|owner| {
            let mut neighbour = match markers.iter().find(|marker| marker.tag == owner.name) {
                Some(marker) => Neighbour::of_marker(marker, tags, me),
                None => {
                    let id = snapshot.stack.as_ref().and_then(|stack| stack.row(&owner.name)?.id());
                    let (name, scope, hash) = (owner.name.clone(), owner.scope.clone(), id.map(|id| id.hash()));
                    Neighbour { name, scope, hash, other_stack: None, coverage: Coverage::None }
                }
            };
            // What an owner has left behind on purpose stays, whoever else names it.
            if matches!(owner.standing, OwnerKind::Guard | OwnerKind::Departed) {
                neighbour.coverage = Coverage::Failed;
            }
            // One at our prefix or below it would have recorded all its keys if it had seen us.
            if neighbour.coverage == Coverage::Overlaps && !neighbour.encloses(&me.destination.prefix) {
                neighbour.coverage = Coverage::None;
            }
            // One that could see nothing of us has had no cause to record the keys that it shares with us.
            if unmarked.is_some() && !tags.contains_key(OVERFLOW) && neighbour.coverage < Coverage::All {
                neighbour.coverage = Coverage::Failed;
            }
            neighbour
        });
        // The stack also lists the resource behind a declared marker, and the marker tells more about it.
        let mut list: Vec<_> = list.collect();
        let is_marker = |neighbour: &Neighbour| tags.contains_key(&neighbour.name);
        let marked: Vec<_> = list.iter().filter(|it| is_marker(it)).filter_map(|it| it.hash.clone()).collect();
        list.retain(|it| is_marker(it) || it.coverage == Coverage::Failed || !marked.iter().any(|hash| it.is(hash)));
        let hidden = match &snapshot.tags {
            Err(error) => Some(HiddenOwners::unrecorded(format!("the bucket's markers cannot be read: {error}"))),
            Ok(tags) => HiddenOwners::of(tags).or_else(|| {
                Some(HiddenOwners::unrecorded(format!(
                    "other owners may lack a marker as this one does: {}",
                    unmarked?
                )))
            }),
        };
        let own = [&owners.own_claim, &owners.own_declared].into_iter().flatten();
        let own = own.map(|marker| Neighbour::of_marker(marker, tags, me)).find(|own| own.is(&me.hash));
        Self {
            prefix: me.destination.prefix.clone(),
            me: Mention { hash: me.hash.clone(), claimed: owners.own_claim.is_some() },
            own_coverage: own.map_or(Coverage::None, |own| own.coverage),
            list,
            hidden,
        }
    }

    pub fn is_alone(&self) -> bool {
        self.list.is_empty() && self.hidden.is_none()
    }

    /// Whether another owner may name `key`.
    pub fn is_shared(&self, key: &str) -> bool {
        self.hidden.is_some() || self.over(key).next().is_some()
    }

    /// The neighbour at our own prefix, or below it, whose prefix holds `key`.
    pub fn nested_owner(&self, key: &str) -> Option<&Neighbour> {
        self.over(key).find(|neighbour| !neighbour.encloses(&self.prefix))
    }

    /// Whether `folder` is the prefix of a neighbour below ours.
    pub fn is_deeper_owners(&self, folder: &str) -> bool {
        folder.len() > self.prefix.as_str().len() && self.list.iter().any(|neighbour| neighbour.scope.is_folder(folder))
    }

    /// What we may state once every key of ours in an overlap is recorded.
    pub fn coverage_when_recorded(&self) -> Coverage {
        match self.is_shared(self.prefix.as_str()) {
            true => Coverage::All,
            false if self.list.is_empty() => Coverage::None,
            false => Coverage::Overlaps,
        }
    }

    /// The record for a key that we name and that did not exist.
    pub fn new_record(&self) -> Record {
        Record { origin: Origin::Known, owners: vec![self.me.clone()] }
    }

    /// The record for an existing key that we name.
    pub fn joined(&self, key: &str, found: Option<Record>, held: Held) -> Record {
        let mut record = self.complete(key, found, held);
        record.owners.retain(|owner| owner.hash != self.me.hash);
        record.owners.push(self.me.clone());
        record.owners.sort_by(|a, b| a.hash.cmp(&b.hash));
        record
    }

    /// Decides about a key that we do not name.
    pub fn release(&self, key: &str, found: Option<Record>, held: Held) -> SharedKey {
        let is_listed = found.as_ref().is_some_and(|record| record.lists(&self.me.hash));
        if !is_listed && held == Held::No {
            let owner = self.over(key).next().map(|neighbour| Spared::Owned(neighbour.name.clone()));
            return SharedKey::Keep(owner.unwrap_or_else(|| self.hidden_owner()), None);
        }
        let mut record = self.complete(key, found.clone(), held);
        record.owners.retain(|owner| owner.hash != self.me.hash);
        let doubt = self.doubt(key, &record);
        if doubt.is_none() {
            record.origin = Origin::Known;
        }
        let listed = record.owners.first().map(|owner| {
            let known = self.list.iter().find(|neighbour| neighbour.is(&owner.hash));
            Spared::Owned(known.map_or_else(|| format!("the deployment {}", owner.hash), |known| known.name.clone()))
        });
        match listed.or(doubt) {
            None if is_listed => SharedKey::Delete,
            None => SharedKey::DeleteIfIntact,
            Some(why) => SharedKey::Keep(why, found.filter(|found| *found != record).map(|_| record)),
        }
    }

    /// The record without the owners that have gone, and with all that its gaps leave open.
    fn complete(&self, key: &str, found: Option<Record>, held: Held) -> Record {
        let mut record = found.unwrap_or(Record { origin: Origin::Known, owners: Vec::new() });
        record.owners.retain(|owner| owner.hash == self.me.hash || self.may_be_alive(owner, key));
        // An owner that is alone names keys without recording them, so a record that lists no living owner says nothing.
        if record.owners.is_empty() {
            record.origin = record.origin.max(match (held, self.own_coverage) {
                (Held::Yes, Coverage::All | Coverage::Failed) => Origin::Unknown,
                (Held::Yes, _) => Origin::Inherited,
                _ => Origin::Adopted,
            });
        }
        record
    }

    /// Why an owner that `record` does not list may name `key` all the same.
    fn doubt(&self, key: &str, record: &Record) -> Option<Spared> {
        let mut unlisted = self.over(key).filter(|neighbour| record.owners.iter().all(|it| !neighbour.is(&it.hash)));
        match unlisted.find(|neighbour| !record.origin.rules_out(neighbour.coverage)) {
            Some(neighbour) => Some(Spared::Doubt(format!("no record rules out that {} names it", neighbour.name))),
            None => self
                .hidden
                .as_ref()
                .filter(|hidden| !record.origin.rules_out(hidden.coverage))
                .map(|_| self.hidden_owner()),
        }
    }

    fn hidden_owner(&self) -> Spared {
        let cause = self.hidden.as_ref().map_or("", |hidden| &hidden.cause);
        Spared::Doubt(format!("an owner without a marker may name it, since {cause}"))
    }

    fn may_be_alive(&self, owner: &Mention, key: &str) -> bool {
        let has_nameless = self.hidden.is_some() || self.over(key).any(|neighbour| neighbour.hash.is_none());
        // Without a claim of our own, we cannot be sure that the claims of others can be read.
        self.list.iter().any(|neighbour| neighbour.is(&owner.hash))
            || (has_nameless && !(owner.claimed && self.me.claimed))
    }

    fn over(&self, key: &str) -> impl Iterator<Item = &Neighbour> {
        self.list.iter().filter(move |neighbour| neighbour.scope.holds(key))
    }
}

impl Neighbour {
    pub fn of_marker(marker: &Marker, tags: &Tags, me: &Identity) -> Self {
        let (stack, stated) = match &marker.claim {
            Some(claim) => {
                let coverage = tags.get(&marker.tag).map_or(Coverage::None, |value| Coverage::of_claim(value));
                (Some(&claim.stack), Some((coverage, marker.key.hash.as_str())))
            }
            None => (tags.get(super::snapshot::STACK_TAG), Coverage::of_declared(tags, &marker.tag)),
        };
        Self {
            name: marker.tag.clone(),
            scope: marker.key.scope.clone(),
            hash: stated.map(|(_, hash)| hash.to_owned()),
            other_stack: stack.filter(|stack| **stack != me.stack).cloned(),
            coverage: stated.map_or(Coverage::None, |(coverage, _)| coverage),
        }
    }

    fn encloses(&self, prefix: &Prefix) -> bool {
        self.scope.holds(prefix.as_str()) && !self.scope.is(prefix)
    }

    fn is(&self, hash: &str) -> bool {
        self.hash.as_deref() == Some(hash)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// We are `me`, and the neighbour `other` has the same prefix.
    fn neighbours(coverage: Coverage, own_coverage: Coverage) -> Neighbours {
        let (name, scope) = ("Other".to_owned(), Scope::Literal(Prefix::default()));
        let list = vec![Neighbour { name, scope, hash: Some("other".into()), other_stack: None, coverage }];
        let me = Mention { hash: "me".into(), claimed: true };
        Neighbours { prefix: Prefix::default(), me, own_coverage, list, hidden: None }
    }

    fn outcome(neighbours: &Neighbours, found: Option<&str>, held: Held) -> String {
        match neighbours.release("key", found.map(Record::parse), held) {
            SharedKey::Delete => "delete".to_owned(),
            SharedKey::DeleteIfIntact => "delete if intact".to_owned(),
            SharedKey::Keep(_, record) => record.map_or("keep".to_owned(), |record| format!("keep as {record}")),
        }
    }

    #[test]
    fn a_key_goes_only_when_every_other_owner_is_ruled_out() {
        use Coverage::{All, Failed, Overlaps};
        for (found, held, theirs, ours, expected) in [
            (Some("v1 known me"), Held::Yes, Coverage::None, All, "delete"),
            (Some("v1 known me"), Held::No, Coverage::None, All, "delete"),
            (Some("v1 known gone me"), Held::Yes, All, All, "delete"),
            (Some("v1 known me"), Held::Yes, Failed, All, "keep as v1 known"),
            (Some("v1 known me other"), Held::Yes, All, All, "keep as v1 known other"),
            (Some("v1 known other"), Held::Yes, All, All, "keep"),
            (Some("v1 adopted other"), Held::Yes, All, Coverage::None, "keep as v1 known other"),
            (Some("v1 inherited me"), Held::Yes, Coverage::None, All, "keep as v1 inherited"),
            (Some("v1 inherited me"), Held::Yes, Overlaps, All, "delete"),
            (Some("v1 adopted me"), Held::Yes, Overlaps, All, "keep as v1 adopted"),
            (Some("v1 adopted me"), Held::Yes, All, All, "delete"),
            (Some("v1 known gone"), Held::No, All, All, "keep"),
            (Some("garbled"), Held::Yes, All, Coverage::None, "keep"),
            (None, Held::No, All, All, "keep"),
            (None, Held::Yes, Coverage::None, Coverage::None, "keep"),
            (None, Held::Yes, Overlaps, Coverage::None, "delete if intact"),
            (None, Held::Perhaps, Overlaps, Coverage::None, "keep"),
            (None, Held::Yes, All, All, "keep"),
        ] {
            let case = format!("{found:?}, held: {held:?}, theirs: {theirs:?}, ours: {ours:?}");
            assert_eq!(outcome(&neighbours(theirs, ours), found, held), expected, "{case}");
        }
    }

    #[test]
    fn an_owner_without_a_claim_counts_while_owners_may_be_hidden() {
        let visible = neighbours(Coverage::All, Coverage::All);
        let hidden =
            Neighbours { hidden: Some(HiddenOwners::unrecorded("the tags are full".into())), ..visible.clone() };
        assert_eq!(outcome(&visible, Some("v1 known me unmarked+"), Held::Yes), "delete");
        assert_eq!(outcome(&hidden, Some("v1 known me unmarked+"), Held::Yes), "keep as v1 known unmarked+");
        assert_eq!(outcome(&hidden, Some("v1 known gone me"), Held::Yes), "delete");
        assert_eq!(outcome(&hidden, Some("v1 adopted me"), Held::Yes), "keep as v1 adopted");
    }

    #[test]
    fn joining_a_record_keeps_the_living_owners_and_notes_what_is_not_known() {
        let neighbours = neighbours(Coverage::None, Coverage::None);
        for (found, held, expected) in [
            (None, Held::Yes, "v1 inherited me"),
            (None, Held::No, "v1 adopted me"),
            (Some("v1 known other"), Held::No, "v1 known me other"),
            (Some("v1 known gone"), Held::No, "v1 adopted me"),
            (Some("v1 adopted me other"), Held::Yes, "v1 adopted me other"),
        ] {
            assert_eq!(neighbours.joined("key", found.map(Record::parse), held).to_string(), expected);
        }
    }
}
