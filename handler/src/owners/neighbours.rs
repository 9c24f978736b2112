//! The other owners whose prefixes overlap a deployment's, by the ledger, the markers and the deployment's own stack.

use super::{Identity, Marker, OwnStack, PhysicalId, ResourceState, StackPhase, Tenant, is_full};
use crate::cloud::{CallResult, Prefix, StackResource, Tags};
use crate::ledger::{Entry, Index, Parts};
use crate::properties::Scope;
use crate::run::Spared;

#[derive(Clone, Debug, Default)]
pub struct Neighbour {
    /// Its marker's key, or its logical id.
    pub name: String,
    pub scope: Scope,
    /// Its hash, and the keys that it names. One without a manifest may name any key under its prefix.
    pub manifest: Option<(String, Parts)>,
    /// The resource behind it, where that is known.
    pub tenant: Option<Tenant>,
    /// The bucket holds a marker that its template declares, and that has not passed to the one who asks.
    is_declared: bool,
    /// Its Delete will remove its files.
    pub is_disposable: bool,
    /// That Delete is part of the same operation as ours.
    pub goes_too: bool,
    /// It has been deleted, and left files behind.
    pub has_departed: bool,
    pub has_swept: bool,
    /// Nothing shows that it deploys here, or that it does not.
    pub is_guess: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Neighbours {
    pub list: Vec<Neighbour>,
    /// Why the bucket's markers cannot be read.
    pub unreadable: Option<String>,
}

impl Neighbour {
    fn unknown(name: &str, scope: Scope) -> Self {
        Self { name: name.to_owned(), scope, ..Self::default() }
    }

    fn guessed(name: &str, prefix: Prefix) -> Self {
        Self { is_guess: true, ..Self::unknown(name, Scope::Literal(prefix)) }
    }

    fn of_entry(me: &Identity, hash: &str, entry: &Entry, markers: &[Marker]) -> Option<Self> {
        let resource = entry.resource.as_ref()?;
        let claim = markers.iter().find(|marker| marker.is_claim_of(hash));
        // It has since been deployed by an earlier release, or without the right to the ledger.
        let is_outdated = claim.and_then(|marker| marker.claim.as_ref()).is_some_and(|claim| !claim.has_manifest);
        let seen = Some((resource.logical_id.clone(), entry.latest));
        Some(Self {
            name: claim.map(|marker| &marker.tag).or(entry.marker.as_ref()).unwrap_or(&resource.logical_id).clone(),
            scope: Scope::Literal(Prefix::new(&entry.prefix)),
            manifest: entry.manifest.clone().filter(|_| !is_outdated).map(|parts| (hash.to_owned(), parts)),
            tenant: Some(Tenant { stack: resource.stack.clone(), hash: hash.to_owned(), seen }),
            is_declared: entry.marker != me.declared && markers.iter().any(|it| Some(&it.tag) == entry.marker.as_ref()),
            is_disposable: !entry.retains && entry.marker.is_none(),
            has_departed: entry.departed,
            has_swept: entry.swept,
            ..Self::default()
        })
    }

    fn of_marker(marker: &Marker) -> Self {
        let claim = marker.claim.as_ref();
        Self {
            tenant: claim.map(|claim| Tenant { stack: claim.stack.clone(), hash: marker.key.hash.clone(), seen: None }),
            // Where the ledger has lost an owner, only a reply that may be stale says that it does not retain.
            is_disposable: claim.is_some_and(|claim| !claim.retain && !claim.has_manifest),
            ..Self::unknown(&marker.tag, marker.key.scope.clone())
        }
    }

    /// Why a key under its prefix stays.
    pub fn spares(&self) -> Spared {
        if self.is_guess {
            Spared::Doubt(format!("{} may own it", self.name))
        } else {
            Spared::Owned(self.name.clone())
        }
    }

    pub fn is_of_stack(&self, stack: &str) -> bool {
        self.tenant.as_ref().is_some_and(|tenant| tenant.stack == stack)
    }

    pub fn has_hash(&self, hash: &str) -> bool {
        self.tenant.as_ref().is_some_and(|tenant| tenant.hash == hash)
    }
}

impl Neighbours {
    /// Every owner in the bucket but `me`. `has_lease` says whether their manifests can be relied on.
    pub fn of(
        me: &Identity,
        tags: &CallResult<Tags>,
        index: &Index,
        stack: Option<&OwnStack>,
        has_lease: bool,
    ) -> Self {
        let markers = tags.as_ref().map(Marker::all).unwrap_or_default();
        let is_me = |hash: &str| hash == me.hash || me.stands_for.as_deref() == Some(hash);
        let others = || index.owners.iter().filter(|(hash, _)| !is_me(hash));
        let mut list: Vec<_> =
            others().filter_map(|(hash, entry)| Neighbour::of_entry(me, hash, entry, &markers)).collect();
        if !has_lease {
            list.iter_mut().for_each(|neighbour| neighbour.manifest = None);
        }
        let is_known = |hash: &str| is_me(hash) || index.owners.contains_key(hash) || index.has_left(hash);
        // A marker that outlives its resource is someone else's, unless the whole stack is going.
        let is_going = stack.is_some_and(|stack| stack.phase() == StackPhase::Deleting);
        let is_its_still = |entry: &Entry| !entry.departed || (is_going && entry.is_of_stack(me.stack()));
        let is_accounted_for = |marker: &&Marker| match marker.claim {
            Some(_) => is_known(&marker.key.hash),
            None => {
                let is_its = |own: &Option<String>| own.as_ref() == Some(&marker.tag);
                is_its(&me.declared) || others().any(|(_, entry)| is_its(&entry.marker) && is_its_still(entry))
            }
        };
        list.extend(markers.iter().filter(|marker| !is_accounted_for(marker)).map(Neighbour::of_marker));
        // An owner from before the ledger can have no file in a place that was found empty since.
        let found_empty = index.owners.get(&me.hash).is_some_and(|entry| entry.found_empty == Some(true));
        if (index.crowded && !found_empty) || (!has_lease && tags.as_ref().is_ok_and(is_full)) {
            let name = "an owner that found no free tag (see `bucket-deployer owners`)";
            list.push(Neighbour::guessed(name, Prefix::default()));
        }
        // Without a ledger that has known this owner, nothing says whether one that has just gone retains its files.
        let is_inherited = matches!(stack.and_then(|it| it.holder(&me.hash)?.id()), Some(PhysicalId::Cdk(_)));
        let may_retain = (index.owners.get(&me.hash).is_some_and(|it| it.by_delete) && !is_inherited)
            || (!has_lease && stack.is_some_and(|stack| stack.phase().is_teardown()));
        // A resource of the same stack counts without a marker, since its physical id shows its prefix.
        for row in stack.iter().flat_map(|stack| &stack.rows) {
            let Some(whole @ PhysicalId::Own(id)) = &row.id() else { continue };
            let hash = whole.hash();
            let counts = !id.failed && id.bucket == me.destination.bucket && (!row.state().is_removed() || may_retain);
            if counts && !is_known(&hash) && !list.iter().any(|neighbour| neighbour.has_hash(&hash)) {
                let tenant = Some(Tenant { stack: me.stack().to_owned(), hash, seen: None });
                list.push(Neighbour { tenant, ..Neighbour::unknown(&row.logical_id, id.scope.clone()) });
            }
        }
        let unreadable = tags.as_ref().err().map(|error| format!("the bucket's markers cannot be read: {error}"));
        Self { list, unreadable }
    }

    /// Adds the resources of the CDK's handler that may deploy to `prefix`. Their ids do not tell, and on an imported bucket
    /// they have no marker. They count for a Create, which may replace one, and for a Delete of one that they replace.
    pub fn add_by_cdk(&mut self, prefix: &Prefix, stack: &OwnStack, index: &Index, is_delete: bool) {
        let is_new = |row: &StackResource| {
            row.state() == ResourceState::Deployed
                && matches!(stack.phase(), StackPhase::Cleanup | StackPhase::Forward)
                && row.updated.zip(stack.stack.updated).is_none_or(|(made, update_began)| made >= update_began)
        };
        let is_by_cdk = |row: &StackResource| matches!(row.id(), Some(PhysicalId::Cdk(_)));
        let rows = stack.strangers(index).filter(|row| is_by_cdk(row) && (!is_delete || is_new(row)));
        self.list.extend(rows.map(|row| Neighbour::guessed(&row.logical_id, prefix.clone())));
    }

    /// Takes out the owners with these hashes. A declared marker that outlives its resource stands for someone else.
    pub fn leave_out(&mut self, gone: &[String]) {
        self.list.retain_mut(|neighbour| {
            let is_gone = gone.iter().any(|hash| neighbour.has_hash(hash));
            if is_gone && neighbour.is_declared {
                *neighbour = Neighbour::unknown(&neighbour.name, neighbour.scope.clone());
                return true;
            }
            !is_gone
        });
    }

    /// Those whose prefix holds `key`.
    pub fn over(&self, key: &str) -> impl Iterator<Item = &Neighbour> {
        self.list.iter().filter(move |neighbour| neighbour.scope.holds(key))
    }

    /// Why no key under `prefix` may go, if that is so.
    pub fn veto(&self, prefix: &Prefix) -> Option<String> {
        let vetoing = self.over(prefix.as_str()).find(|neighbour| neighbour.manifest.is_none())?;
        Some(format!("{} may own them, and has no manifest", vetoing.name))
    }
}
