//! A bucket's owners and leases, as a person looks at them.

use crate::cloud::{BucketAccess, Destination, Prefix};
use crate::ledger::{Entry, Holder};
use crate::owners::{Identity, Liveness, Marker, OwnStack, STACK_TAG, TagChange, Tenant, change_tags};
use crate::properties::Scope;
use crate::publish::{Caller, Errand, Place, Turn, Whereabouts};
use crate::run::{Context, Result, lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnerKind {
    Claimed,
    Declared,
    /// Only the ledger shows it.
    Unmarked,
    /// It stands for owners that nothing else shows.
    Overflow,
}

#[derive(Clone, Debug)]
pub struct Owner {
    pub kind: OwnerKind,
    /// The key of its marker.
    pub marker: Option<String>,
    pub scope: Scope,
    pub stack: Option<String>,
    pub logical_id: Option<String>,
    pub has_manifest: bool,
    pub state: Liveness,
    tenant: Option<Tenant>,
}

pub struct Survey {
    pub owners: Vec<Owner>,
    pub leases: Vec<Holder>,
    bucket: String,
    pub(super) place: Place,
}

impl Owner {
    /// Whether [`Survey::release`] removes it. A declared marker is its template's to remove.
    pub fn can_be_released(&self) -> bool {
        self.kind == OwnerKind::Overflow || (self.state == Liveness::Gone && self.kind != OwnerKind::Declared)
    }

    fn new(kind: OwnerKind, marker: Option<&Marker>, scope: Scope, entry: Option<(&String, &Entry)>) -> Self {
        let resource = entry.and_then(|(_, entry)| entry.resource.as_ref());
        let by_entry = entry.zip(resource).map(|((hash, entry), resource)| Tenant {
            stack: resource.stack.clone(),
            hash: hash.clone(),
            seen: Some((resource.logical_id.clone(), entry.latest)),
        });
        let by_claim = marker
            .and_then(|it| Some(Tenant { stack: it.claim.clone()?.stack, hash: it.key.hash.clone(), seen: None }));
        let tenant = by_entry.or(by_claim);
        Self {
            kind,
            marker: marker.map(|marker| marker.tag.clone()),
            scope,
            stack: tenant.as_ref().map(|tenant| tenant.stack.clone()).filter(|stack| stack != "-"),
            logical_id: resource.map(|resource| resource.logical_id.clone()),
            has_manifest: entry.is_some_and(|(_, entry)| entry.manifest.is_some()),
            state: Liveness::Unknown,
            tenant,
        }
    }
}

impl Survey {
    /// Lists the owners whose prefix `matters`, and asks CloudFormation about each.
    pub async fn read(
        cx: &Context,
        access: &BucketAccess,
        caller: &dyn Caller,
        matters: impl Fn(&Scope) -> bool,
    ) -> Result<Self> {
        Self::read_at(cx, &Whereabouts { access: access.clone(), ..Whereabouts::default() }, caller, matters).await
    }

    pub(super) async fn read_at(
        cx: &Context,
        at: &Whereabouts,
        caller: &dyn Caller,
        matters: impl Fn(&Scope) -> bool,
    ) -> Result<Self> {
        let place = Place::look(cx, at).await?;
        let (tags, markers, index) = (place.tags.clone()?, place.markers(), &place.index);
        let is_its = |marker: &Marker, (hash, entry): &(&String, &Entry)| {
            marker.is_claim_of(hash) || entry.marker.as_ref() == Some(&marker.tag)
        };
        let of_marker = |marker: &Marker| {
            let kind = match marker.claim {
                Some(_) => OwnerKind::Claimed,
                None if marker.is_overflow() => OwnerKind::Overflow,
                None => OwnerKind::Declared,
            };
            Owner::new(kind, Some(marker), marker.key.scope.clone(), index.owners.iter().find(|it| is_its(marker, it)))
        };
        let mut owners: Vec<_> = markers.iter().map(of_marker).collect();
        let unmarked = index
            .owners
            .iter()
            .filter(|it| it.1.resource.is_some() && !markers.iter().any(|marker| is_its(marker, it)));
        owners.extend(
            unmarked
                .map(|it| Owner::new(OwnerKind::Unmarked, None, Scope::Literal(Prefix::new(&it.1.prefix)), Some(it))),
        );
        owners.extend(index.crowded.then(|| Owner::new(OwnerKind::Overflow, None, Scope::default(), None)));
        owners.retain(|owner| matters(&owner.scope));
        for owner in owners.iter_mut().filter(|owner| owner.kind != OwnerKind::Overflow) {
            // The template that declares a marker is that of the bucket's stack.
            owner.stack =
                owner.stack.take().or(tags.get(STACK_TAG).filter(|_| owner.kind == OwnerKind::Declared).cloned());
            if let Some(stack) = &owner.stack {
                owner.state = state_of(cx, caller, stack, owner.tenant.as_ref(), place.date).await;
            }
        }
        let leases = index.leases.iter().filter(|holder| holder.until > place.date).cloned().collect();
        Ok(Self { owners, leases, bucket: at.access.name.clone(), place })
    }

    /// Removes what can be released. `caller` is the ARN of something in the caller's account.
    pub async fn release(self, cx: &Context, caller: &str) -> Result<()> {
        let released: Vec<_> = self.owners.iter().filter(|owner| owner.can_be_released()).collect();
        let change =
            TagChange { set: Vec::new(), remove: released.iter().filter_map(|owner| owner.marker.clone()).collect() };
        let gone: Vec<_> = released.iter().filter_map(|owner| Some(owner.tenant.as_ref()?.hash.clone())).collect();
        if !change.remove.is_empty() {
            change_tags(self.place.bucket.as_ref(), None, caller, &change).await?;
        }
        if !self.place.index.crowded && !gone.iter().any(|hash| self.place.index.owners.contains_key(hash)) {
            return Ok(());
        }
        let me = Identity::without_resource(Destination { bucket: self.bucket, prefix: Prefix::default() });
        let errand = Errand { who: "`bucket-deployer owners --release`".to_owned(), ..Errand::default() };
        let turn = Turn::take(cx, self.place, me, errand, |_| Ok(()), |_| {}).await?;
        turn.place.ledger.clone()?;
        lock(&turn.gone).extend(gone);
        turn.settle(false, &Default::default(), &turn.held());
        turn.close(true, |index| index.crowded = false).await
    }
}

/// A person is there to judge, so a stack at rest that lacks the resource is proof enough.
async fn state_of(cx: &Context, caller: &dyn Caller, stack: &str, tenant: Option<&Tenant>, now: u64) -> Liveness {
    let whole = Tenant { stack: stack.to_owned(), hash: String::new(), seen: None };
    let state = whole.liveness(cx.cloud.as_ref(), caller.account().await, now).await;
    let (Liveness::Alive, Some(tenant)) = (state, tenant) else { return state };
    match OwnStack::read(cx.cloud.as_ref(), stack).await {
        Ok(Some(own))
            if own.stack.status.ends_with("_COMPLETE")
                && !own.rows.is_empty()
                && own.holder(&tenant.hash).is_none() =>
        {
            Liveness::Gone
        }
        Ok(Some(_)) => Liveness::Alive,
        _ => Liveness::Unknown,
    }
}
