//! What becomes of each key that a release does not name, by one reading of the evidence.

use super::decide::{goes_too, is_undoing};
use super::{
    Coverage, Deletion, Held, Identity, Neighbours, OwnStack, Owners, OwnershipSnapshot, PhysicalId, Pruning, Record,
    SharedKey, may_prune, spared_owners,
};
use crate::cloud::Prefix;
use crate::properties::Deployment;
use crate::run::Spared;

/// Which keys a prune or a Delete may take, where no other owner overlaps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Nothing,
    /// The deployment's own keys: those of the previous release, or of the release that is deleted.
    Own {
        /// Why no more than that, where more was asked for.
        because: Option<String>,
    },
    All,
}

/// What becomes of one key that the release does not name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Treatment {
    Delete,
    /// Delete it if it still holds the bytes that this deployment gave it.
    DeleteIfIntact,
    /// It lies in an overlap, so its record decides.
    ReadRecord(Held),
    Keep(Spared),
}

/// Everything that one reading of the evidence says about the keys under a prefix.
#[derive(Clone, Debug)]
pub(crate) struct KeyRules {
    pub reach: Reach,
    pub neighbours: Neighbours,
    /// How sure it is that the deployment did write the keys that are called its own.
    held: Held,
    check_bytes: bool,
    /// The request may be a cancelled Update, which must not take its owner off a record behind the rollback's back.
    may_be_cancelled: bool,
    /// The claim hashes of the owners that go in the same deletion.
    going: Vec<String>,
    /// The prefix in the same bucket that an Update is leaving.
    leaving: Option<Prefix>,
}

impl KeyRules {
    pub fn of_prune(
        deployment: &Deployment,
        snapshot: &OwnershipSnapshot,
        owners: &Owners,
        mut neighbours: Neighbours,
        leaving: Option<Prefix>,
    ) -> Self {
        // The CDK's handler erases the record of each file that it writes, so then the lack of one proves nothing.
        if snapshot.stack.as_ref().is_some_and(OwnStack::has_just_run_cdk_handler) {
            neighbours.own_coverage = Coverage::Failed;
        }
        let (reach, check_bytes) = match may_prune(deployment, snapshot, owners) {
            Pruning::Nothing => (Reach::Nothing, true),
            Pruning::Stale => (Reach::All, true),
            Pruning::Previous { check_bytes, because } => (Reach::Own { because }, check_bytes),
        };
        let may_be_cancelled = snapshot.stack.as_ref().is_none_or(OwnStack::rolls_back);
        let held = if may_be_cancelled { Held::Perhaps } else { Held::Yes };
        Self { reach, neighbours, held, check_bytes, may_be_cancelled, going: Vec::new(), leaving }.narrowed()
    }

    pub fn of_deletion(
        deployment: &Deployment,
        deletion: &Deletion,
        id: &PhysicalId,
        me: &Identity,
        snapshot: &OwnershipSnapshot,
    ) -> Self {
        let reach = match deletion {
            Deletion::Retained | Deletion::Kept(_) | Deletion::Contested(_) => Reach::Nothing,
            Deletion::Named => Reach::Own { because: None },
            Deletion::Included | Deletion::Everything => Reach::All,
        };
        // An owner at or above our prefix that goes in the same deletion needs none of our keys.
        let mut others = spared_owners(deletion, snapshot, me);
        others.retain(|owner| !(goes_too(owner, snapshot) && owner.scope.holds(me.destination.prefix.as_str())));
        let owners = Owners::of(snapshot, me);
        let was_declared = deployment.owner_tag.is_some() || (me.cdk_type && snapshot.is_bucket_of(&me.stack));
        let never_claimed = id.own().is_some_and(|id| !id.claimed) && owners.own_claim.is_none() && !was_declared;
        let unmarked = never_claimed.then_some("its claim could not be written");
        let mut neighbours = Neighbours::of(snapshot, me, &owners, &others, unmarked);
        // Any other of the stack decides about all of its prefix, so that the order of the Deletes does not matter.
        for neighbour in &mut neighbours.list {
            if neighbour.other_stack.is_none() && snapshot.stack.as_ref().is_some_and(OwnStack::goes_whole) {
                neighbour.coverage = Coverage::Failed;
            }
        }
        let held = if is_undoing(id, snapshot) { Held::Perhaps } else { Held::Yes };
        let mut going = snapshot.markers();
        going.retain(|marker| owners.others.iter().any(|owner| owner.name == marker.tag && goes_too(owner, snapshot)));
        let going = going.into_iter().map(|marker| marker.key.hash).collect();
        Self { reach, neighbours, held, check_bytes: false, may_be_cancelled: false, going, leaving: None }.narrowed()
    }

    /// Decides about a key by the record that it was `found` with.
    pub fn release(&self, key: &str, found: Option<Record>, held: Held) -> SharedKey {
        let lists = |hash: &String| found.as_ref().is_some_and(|record| record.lists(hash));
        // An owner that goes too must find its record as it would if it went first.
        let is_anothers = self.going.iter().any(lists);
        match self.neighbours.release(key, found, held) {
            SharedKey::Keep(why, _) if self.may_be_cancelled || is_anothers => SharedKey::Keep(why, None),
            verdict => verdict,
        }
    }

    /// A hidden owner counts as one at the root. There, reading the record of every key would cost too much.
    fn narrowed(mut self) -> Self {
        if self.reach == Reach::All && self.neighbours.prefix.is_root() && self.neighbours.hidden.is_some() {
            self.reach = Reach::Own { because: self.neighbours.hidden.clone().map(|hidden| hidden.cause) };
        }
        self
    }

    /// Whether no key may go from `folder`, which lies below the prefix.
    pub fn skips_folder(&self, folder: &str, holds_own_key: bool) -> bool {
        self.is_being_left(folder) || (!holds_own_key && self.neighbours.is_deeper_owners(folder))
    }

    /// Why `key` may go only if it is the deployment's own.
    fn reserved(&self, key: &str) -> Option<Spared> {
        let owner = || self.neighbours.nested_owner(key).map(|owner| Spared::Owned(owner.name.clone()));
        self.is_being_left(key).then_some(Spared::BeingLeft).or_else(owner)
    }

    pub fn treat(&self, key: &str, is_own: bool) -> Treatment {
        match (&self.reach, self.reserved(key)) {
            (Reach::Nothing, _) => Treatment::Keep(Spared::Doubt("the evidence has changed".to_owned())),
            (_, Some(why)) if !is_own || why == Spared::BeingLeft => Treatment::Keep(why),
            (Reach::Own { because }, _) if !is_own => {
                Treatment::Keep(Spared::Doubt(because.clone().unwrap_or("this deployment never wrote it".to_owned())))
            }
            _ if self.neighbours.is_shared(key) => Treatment::ReadRecord(if is_own { self.held } else { Held::No }),
            (Reach::Own { .. }, _) if self.check_bytes => Treatment::DeleteIfIntact,
            _ => Treatment::Delete,
        }
    }

    fn is_being_left(&self, key: &str) -> bool {
        self.leaving.as_ref().is_some_and(|left| key.starts_with(left.as_str()))
    }
}
