//! Writes, refreshes and releases a resource's own claim.

use super::OVERFLOW;
use super::capacity::{MAX_TAGS, free_tags, has_room_for_claim, overflow};
use super::{
    Claim, Coverage, Identity, Marker, OwnerKind, Owners, OwnershipSnapshot, TagChange, change_markers, change_tags,
};
use crate::cloud::{Bucket, CallResult, Tags};
use crate::properties::MarkerKey;
use crate::run::Result;

/// A declared owner's coverage is not worth a tag that a template may need for a marker.
const TAGS_KEPT_FREE: usize = 10;

/// With no more free tags than this, a new claim is followed by a look at how many are left.
const NEARLY_FULL: usize = 25;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClaimResult {
    /// The claim is on the bucket under this key.
    Claimed(MarkerKey),
    /// It cannot be written, for this reason.
    Refused(String),
}

impl ClaimResult {
    pub(crate) fn is_no_room(&self) -> bool {
        *self == no_room()
    }
}

#[derive(Clone, Copy)]
pub struct ClaimWriter<'a> {
    pub bucket: &'a dyn Bucket,
    pub me: &'a Identity,
}

impl ClaimWriter<'_> {
    /// Makes sure that the bucket holds `claim`. Only a transient error is an error.
    pub(crate) async fn write_claim(
        &self,
        snapshot: &OwnershipSnapshot,
        claim: &Claim,
        coverage: Coverage,
        cdk_spelling: bool,
    ) -> Result<ClaimResult> {
        let tags = match &snapshot.tags {
            Ok(tags) => tags,
            Err(error) => return Ok(ClaimResult::Refused(error.to_string())),
        };
        // A claim in our spelling is no use against the CDK's handler, so it gets a twin in the other.
        let (tag, key) = match Owners::of(snapshot, self.me).own_claim {
            Some(own) if own.key.cdk_spelling || !cdk_spelling => (own.tag, own.key),
            _ => {
                let key = MarkerKey::new(&self.me.destination.prefix, self.me.hash.clone(), cdk_spelling);
                (key.to_string(), key)
            }
        };
        // What earlier attempts of this resource, and earlier Deletes in its stack, have left behind.
        let is_litter = |marker: &&Marker| match &marker.claim {
            Some(_) if marker.key.hash == self.me.hash => {
                marker.tag != tag && tags.contains_key(&tag) && marker.key.scope.is(&self.me.destination.prefix)
            }
            Some(other) if other.leaving => other.stack == self.me.stack && marker.tag != tag,
            Some(other) => self.me.made(other) && snapshot.dead.contains(&marker.tag),
            None => false,
        };
        let mut remove: Vec<String> =
            snapshot.markers().iter().filter(is_litter).map(|marker| marker.tag.clone()).collect();
        if !tags.contains_key(&tag) && remove.is_empty() && !has_room_for_claim(tags) {
            match snapshot.dead.first() {
                Some(dead) => remove.push(dead.clone()),
                None => return self.go_unmarked(tags).await,
            }
        }
        let value = claim.value_with(coverage);
        let may_take_last_tag = !tags.contains_key(&tag) && remove.is_empty() && free_tags(tags) <= NEARLY_FULL;
        let set = (tags.get(&tag) != Some(&value)).then(|| (tag.clone(), value));
        if let Some(refusal) = self.change(TagChange { set, remove }).await? {
            return Ok(ClaimResult::Refused(refusal));
        }
        Ok(if may_take_last_tag && self.give_way_to_overflow(tag).await? {
            no_room()
        } else {
            ClaimResult::Claimed(key)
        })
    }

    /// Owners who claim at the same time can take the tag that is kept for the overflow marker. Then one that sees it
    /// gives its new claim `tag` back, and returns true.
    async fn give_way_to_overflow(&self, tag: String) -> Result<bool> {
        let tags = self.bucket.tags().await?;
        if free_tags(&tags) > 0 || tags.contains_key(OVERFLOW) {
            return Ok(false);
        }
        let swap = TagChange { remove: vec![tag], ..overflow() };
        refusal(change_tags(self.bucket, &self.me.stack, &swap).await).map(|_| true)
    }

    /// Tells the other owners that there is one more than they can see. A bucket without a free tag tells them itself.
    async fn go_unmarked(&self, tags: &Tags) -> Result<ClaimResult> {
        let refusal = match free_tags(tags) > 0 && !tags.contains_key(OVERFLOW) {
            true => self.change(overflow()).await?,
            false => None,
        };
        Ok(refusal.map_or_else(no_room, ClaimResult::Refused))
    }

    /// States the coverage of the owner of the declared marker `own`. Returns the reason if that is refused.
    pub(crate) async fn state_coverage(&self, tags: &Tags, own: &Marker, coverage: Coverage) -> Result<Option<String>> {
        let (key, value) = (Coverage::tag_key(&own.tag), coverage.tag_value(&self.me.hash));
        match tags.get(&key) {
            Some(_) if coverage == Coverage::None => self.remove(vec![key]).await,
            None if coverage == Coverage::None => Ok(None),
            None if free_tags(tags) <= TAGS_KEPT_FREE => Ok(Some("the bucket has too few tags to spare".to_owned())),
            stated => {
                self.change(TagChange { set: (stated != Some(&value)).then_some((key, value)), remove: vec![] }).await
            }
        }
    }

    /// Makes sure that the owner's marker states no more than `most`. Returns the reason if that is refused.
    pub(crate) async fn lower_coverage(&self, snapshot: &OwnershipSnapshot, most: Coverage) -> Result<Option<String>> {
        let (Ok(tags), owners) = (&snapshot.tags, Owners::of(snapshot, self.me)) else { return Ok(None) };
        if let Some(own @ Marker { claim: Some(claim), .. }) = &owners.own_claim
            && snapshot.coverage(own) > most
        {
            return self
                .change(TagChange { set: Some((own.tag.clone(), claim.value_with(most))), remove: vec![] })
                .await;
        }
        match owners.own_declared.filter(|own| Coverage::of_declared(tags, &own.tag).is_some_and(|it| it.0 > most)) {
            Some(own) => self.state_coverage(tags, &own, most).await,
            None => Ok(None),
        }
    }

    /// Gives the claim `own` another value. Returns the reason if that is refused.
    pub(crate) async fn edit_claim(
        &self,
        own: &Marker,
        coverage: Coverage,
        edit: impl FnOnce(&mut Claim),
    ) -> Result<Option<String>> {
        let Some(mut claim) = own.claim.clone() else { return Ok(None) };
        edit(&mut claim);
        let set = (own.claim.as_ref() != Some(&claim)).then(|| (own.tag.clone(), claim.value_with(coverage)));
        self.change(TagChange { set, remove: Vec::new() }).await
    }

    /// Removes claims by their tags. Returns the reason if that is refused.
    pub async fn remove(&self, remove: Vec<String>) -> Result<Option<String>> {
        self.change(TagChange { set: None, remove }).await
    }

    /// The last step of a Delete. Returns the reason if it is refused.
    ///
    /// A retaining owner leaves its claim as a guard while owners of its stack that would delete its files are still
    /// to go, and the last of those removes it. Each side writes first and reads afterwards, so of two that run at once
    /// at least one sees what the other did.
    pub async fn release(&self, snapshot: &OwnershipSnapshot, retains: bool) -> Result<Option<String>> {
        let owners = Owners::of(snapshot, self.me);
        // In a stack that lives on, nobody would remove the guard.
        let may_be_teardown = snapshot.stack.as_ref().is_none_or(|stack| stack.phase().is_teardown());
        let of_stack = |marker: &Marker| marker.claim.as_ref().is_some_and(|claim| claim.stack == self.me.stack);
        let markers = snapshot.markers();
        let about_to_delete = owners.others.iter().filter(|other| {
            other.same_stack && matches!(other.standing, OwnerKind::Claimed { retain: false, departing: true, .. })
        });
        // One that has announced its leaving is no owner any more, but may not have listed yet.
        let deleting = markers.iter().filter(|marker| {
            let is_leaving = marker.claim.as_ref().is_some_and(|claim| claim.leaving && !claim.retain);
            is_leaving && of_stack(marker) && marker.key.hash != self.me.hash && !snapshot.dead.contains(&marker.tag)
        });
        let threatened = (about_to_delete.map(|other| &other.scope))
            .chain(deleting.map(|marker| &marker.key.scope))
            .any(|scope| scope.may_overlap(&self.me.destination.prefix));
        let is_twin = |marker: &Marker| marker.key.hash == self.me.hash && Some(marker) != owners.own_claim.as_ref();
        let dead = markers.iter().filter(|marker| of_stack(marker));
        let dead = dead.filter(|marker| snapshot.dead.contains(&marker.tag) || is_twin(marker));
        let mut change = TagChange { set: None, remove: dead.map(|marker| marker.tag.clone()).collect() };
        change.remove.extend(snapshot.tags.iter().flat_map(|tags| unused_coverage_tags(tags, &markers)));
        match owners.own_claim {
            Some(Marker { tag, claim: Some(claim), .. }) if retains && threatened && may_be_teardown => {
                let guard = Claim { retain: true, leaving: true, moved: false, ..claim.clone() };
                change.set = (guard != claim).then(|| (tag, guard.value()));
            }
            own => change.remove.extend(own.map(|own| own.tag)),
        }
        if let Some(refusal) = self.change(change.clone()).await? {
            return Ok(Some(refusal));
        }
        if markers.iter().all(|marker| !of_stack(marker) || marker.key.hash == self.me.hash) {
            return Ok(None);
        }
        match self.bucket.tags().await {
            // The reply may not show the change yet.
            Ok(tags) => self.remove(idle_guards(&change.applied_to(&tags), &self.me.stack)).await,
            Err(error) if error.is_transient() => Err(error.into()),
            Err(error) => Ok(Some(error.to_string())),
        }
    }

    async fn change(&self, change: TagChange) -> Result<Option<String>> {
        if change.is_empty() {
            return Ok(None);
        }
        refusal(change_markers(self.bucket, &self.me.stack, &change).await)
    }
}

/// The reason of an error that lasts. One that may pass stays an error.
fn refusal(result: CallResult<()>) -> Result<Option<String>> {
    match result {
        Err(error) if error.is_transient() => Err(error.into()),
        result => Ok(result.err().map(|error| error.to_string())),
    }
}

fn no_room() -> ClaimResult {
    ClaimResult::Refused(format!("the bucket has {MAX_TAGS} tags, the most that S3 allows"))
}

/// The coverage tags whose declared markers have left the bucket.
fn unused_coverage_tags(tags: &Tags, markers: &[Marker]) -> Vec<String> {
    let used: Vec<_> = markers.iter().map(|marker| Coverage::tag_key(&marker.tag)).collect();
    tags.keys().filter(|key| Coverage::is_tag_key(key) && !used.contains(key)).cloned().collect()
}

/// The guards of `stack`, once it has no claim left that could delete. One that retains by a move can, if that was undone.
fn idle_guards(tags: &Tags, stack: &str) -> Vec<String> {
    let claims = Marker::all(tags).into_iter().filter_map(|marker| Some((marker.tag, marker.claim?)));
    let claims: Vec<_> = claims.filter(|(_, claim)| claim.stack == stack).collect();
    let threatened = claims.iter().any(|(_, claim)| !claim.retain || claim.moved);
    claims.into_iter().filter(|(_, claim)| claim.leaving && !threatened).map(|(tag, _)| tag).collect()
}
