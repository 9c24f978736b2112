//! One owner's turn at a destination: it takes the lease, and keeps its entry in the ledger.
//!
//! Without the right to the ledger a turn has no lease and records nothing. It then relies on no neighbour's manifest.

use std::sync::{Arc, Mutex};

use super::{Job, Place};
use crate::cloud::{Bucket, Prefix};
use crate::ledger::{Entry, Holder, Lease, Ledger, Log, Parts, Reading, Unfinished, token};
use crate::owners::{Identity, Liveness, Marker, Neighbour, Neighbours, Tenant, is_full};
use crate::properties::Scope;
use crate::run::{Context, Error, Result, lock};

/// CloudFormation's quota is the whole account's, so one run asks about no more owners than this.
const MOST_ASKED: usize = 10;

/// Why a turn is taken.
#[derive(Default)]
pub struct Errand {
    /// What someone who has to wait is told.
    pub who: String,
    /// The id of the request, if a stack has sent one.
    pub request: Option<String>,
    /// When that was sent, in seconds since the epoch.
    pub sent: Option<u64>,
    /// A later request of the same resource may ask it to stop.
    pub gives_way: bool,
    /// The token of the lease that an earlier invocation has handed on.
    pub succeeds: Option<String>,
    /// The distributions that the next run is to invalidate, should this one die.
    pub distributions: Vec<String>,
}

pub struct Turn<'a> {
    pub(super) cx: &'a Context,
    pub me: Identity,
    /// The id of the stack's request that it serves.
    pub(super) request: Option<String>,
    /// Its index is the one at the start of the turn.
    pub place: Place,
    /// The destination, whose writes are kept within the lease.
    pub bucket: Arc<dyn Bucket>,
    pub lease: Option<Lease>,
    /// The owner's entry as the turn has found it, and as it is to be written next.
    pub before: Option<Entry>,
    pub entry: Mutex<Entry>,
    /// The manifests that the turn has replaced, and the hashes of the owners that it has found to be gone.
    pub(super) replaced: Mutex<Vec<Parts>>,
    pub gone: Mutex<Vec<String>>,
    /// The history that the turn has changed, and its key.
    pub log: Mutex<Option<(String, Log)>>,
}

impl<'a> Turn<'a> {
    /// A turn that changes nothing needs no lease.
    pub fn only_looking(cx: &'a Context, place: Place, me: Identity) -> Self {
        let before = place.index.owners.get(&me.hash).cloned();
        let (bucket, entry) = (place.bucket.clone(), Mutex::new(before.clone().unwrap_or_default()));
        let (request, replaced, gone, log) = Default::default();
        Self { cx, me, request, place, bucket, lease: None, before, entry, replaced, gone, log }
    }

    /// Waits for the lease. `admit` sees each reading of the index, and may change it or end the wait.
    /// `update` changes the entry that is written together with the lease.
    pub async fn take(
        cx: &'a Context,
        mut place: Place,
        me: Identity,
        errand: Errand,
        mut admit: impl FnMut(&mut Reading) -> Result<()>,
        update: impl Fn(&mut Entry),
    ) -> Result<Self> {
        let Ok(ledger) = &place.ledger else { return Ok(Self::only_looking(cx, place, me)) };
        let (token, prefix) = (token(), me.destination.prefix.as_str());
        let holder = Holder {
            token: token.clone(),
            prefix: prefix.to_owned(),
            who: errand.who,
            resource: me.resource.as_ref().filter(|_| errand.gives_way).map(|resource| resource.key()),
            request: errand.request.clone(),
            ..Holder::default()
        };
        let enter = |Reading { index, date, .. }: &mut Reading| {
            index.crowded |= index.owners.is_empty() && place.tags.as_ref().is_ok_and(is_full);
            let before = index.owners.get(&me.hash).cloned();
            let (resource, first) = (me.resource.clone(), errand.sent.unwrap_or(*date));
            let new = || Entry { prefix: prefix.to_owned(), resource, first, latest: first, ..Entry::default() };
            let entry = index.owners.entry(me.hash.clone()).or_insert_with(new);
            update(entry);
            // Until the turn has ended in good order, nothing is known of what it may have written.
            let unfinished = entry.unfinished.get_or_insert(Unfinished { since: *date, distributions: Vec::new() });
            unfinished.distributions.extend(errand.distributions.iter().cloned());
            unfinished.distributions.sort();
            unfinished.distributions.dedup();
            (entry.run, entry.holds) = (token.clone(), Vec::new());
            if errand.request.is_some() {
                entry.latest = entry.latest.max(first);
            }
            before
        };
        let mut looks = 0;
        let admit = |reading: &mut Reading| {
            looks += 1;
            let hash = me.stands_for.as_ref().unwrap_or(&me.hash);
            let has_left = reading.index.owners.get(hash).map_or(reading.index.has_left(hash), |it| it.departed);
            if has_left && errand.request.is_none() {
                return Err(Error::GaveWay("the Delete of its resource".to_owned()));
            }
            admit(reading)
        };
        match Lease::acquire(cx, ledger, (holder, errand.succeeds), admit, enter).await {
            Ok((lease, before, reading)) => {
                (place.index, place.date) = (reading.index, reading.date);
                if looks > 1 {
                    place.tags = place.bucket.tags().await.or(place.tags);
                }
                let bucket = lease.fence.around(place.bucket.clone());
                Ok(Self {
                    bucket,
                    lease: Some(lease),
                    before,
                    request: errand.request,
                    ..Self::only_looking(cx, place, me)
                })
            }
            Err(Error::Call(refusal)) if !refusal.is_transient() => {
                place.ledger = Err(Error::Call(refusal));
                Ok(Self::only_looking(cx, place, me))
            }
            Err(error) => Err(error),
        }
    }

    pub fn ledger(&self) -> Option<&Ledger> {
        self.place.ledger.as_deref().ok()
    }

    /// Fails once the lease is lost, or a later request has asked for it.
    pub fn check(&self) -> Result<()> {
        self.lease.as_ref().map_or(Ok(()), |lease| lease.fence.check())
    }

    /// An earlier id of the same resource at this prefix, such as that of a failed try, and its entry.
    pub fn predecessor(&self) -> Option<(&String, &Entry)> {
        let is_one =
            |entry: &Entry| self.me.is_resource_of(entry) && entry.prefix == self.me.destination.prefix.as_str();
        self.place.index.owners.iter().find(|(hash, entry)| **hash != self.me.hash && is_one(entry) && !entry.departed)
    }

    /// The hashes of the ids that the ledger or a claim shows for this resource, at the prefixes that `matter`.
    pub fn ids_of_resource(&self, matter: impl Fn(&Scope) -> bool) -> Vec<String> {
        let is_its = |it: &Entry| self.me.is_resource_of(it) && matter(&Scope::Literal(Prefix::new(&it.prefix)));
        let entries = self.place.index.owners.iter().filter(|(_, it)| is_its(it)).map(|(hash, _)| hash.clone());
        let is_made = |it: &Marker| it.claim.as_ref().is_some_and(|claim| self.me.made(claim)) && matter(&it.key.scope);
        entries.chain(self.place.markers().into_iter().filter(is_made).map(|it| it.key.hash)).collect()
    }

    /// The owners whose prefixes overlap this one's.
    pub(super) fn neighbours(&self, job: Job<'_>, is_delete: bool) -> Neighbours {
        let (me, Place { tags, index, date, .. }) = (&self.me, &self.place);
        let mut neighbours = Neighbours::of(me, tags, index, job.stack, self.ledger().is_some());
        let is_new = matches!(job.before, super::Before::Nothing(None));
        if let Some(stack) = job.stack.filter(|_| is_delete || is_new) {
            neighbours.add_by_cdk(&me.destination.prefix, stack, index, is_delete);
        }
        let predecessor = self.predecessor().filter(|_| !is_delete).map(|(hash, _)| hash);
        let sent = lock(&self.entry).latest;
        let has_gone = |neighbour: &Neighbour, tenant: &Tenant| match (neighbour.has_departed, job.stack) {
            // What a resource has left behind is spared only in the operation that removed it, and from late copies.
            (true, _) if !is_delete => {
                job.purpose == super::Purpose::Deploy && tenant.seen.as_ref().is_some_and(|(_, seen)| *seen <= sent)
            }
            (true, Some(stack)) => {
                tenant.seen.as_ref().is_some_and(|(_, seen)| stack.is_listed_after(*seen))
                    && stack.holder(&tenant.hash).is_none()
            }
            (false, Some(stack)) => stack.has_lost(tenant, *date),
            (_, None) => false,
        };
        for neighbour in &neighbours.list {
            let gone = neighbour.tenant.as_ref().filter(|it| it.stack == me.stack() && has_gone(neighbour, it));
            lock(&self.gone).extend(gone.map(|tenant| tenant.hash.clone()));
        }
        neighbours.leave_out(&lock(&self.gone));
        neighbours.list.retain(|neighbour| {
            let is_predecessor = predecessor.is_some_and(|hash| neighbour.has_hash(hash));
            // A Delete with a filter sweeps only where it is the sole owner, or the order of the Deletes would matter.
            let heeds_swept = is_delete && neighbour.is_of_stack(me.stack()) && !job.deployment.sweeps_prefix();
            !is_predecessor
                && (heeds_swept || !neighbour.has_swept)
                && neighbour.scope.may_overlap(&me.destination.prefix)
        });
        neighbours
    }

    /// Asks CloudFormation about the owners of other stacks that may stand in the way of a delete. Those further down
    /// matter only where the run `reaches` their prefix.
    pub(super) async fn leave_out_the_dead(
        &self,
        job: Job<'_>,
        neighbours: &mut Neighbours,
        reaches: impl Fn(&Scope) -> bool,
    ) {
        let is_over_all = |neighbour: &Neighbour| neighbour.scope.holds(self.me.destination.prefix.as_str());
        let matters = |it: &&Neighbour| !it.is_of_stack(self.me.stack()) && (is_over_all(it) || reaches(&it.scope));
        let mut suspects: Vec<_> = neighbours.list.iter().filter(matters).filter(|it| it.tenant.is_some()).collect();
        if suspects.is_empty() {
            return;
        }
        fastrand::shuffle(&mut suspects);
        suspects.sort_by_key(|neighbour| !is_over_all(neighbour));
        let account = job.caller.account().await;
        for tenant in suspects.iter().take(MOST_ASKED).filter_map(|neighbour| neighbour.tenant.as_ref()) {
            if tenant.liveness(self.cx.cloud.as_ref(), account, self.place.date).await == Liveness::Gone {
                lock(&self.gone).push(tenant.hash.clone());
            }
        }
        neighbours.leave_out(&lock(&self.gone));
    }

    /// Writes the entry as it stands.
    pub(super) async fn record(&self) -> Result<()> {
        let (Some(lease), entry) = (&self.lease, lock(&self.entry).clone()) else { return Ok(()) };
        lease.edit(|index| drop(index.owners.insert(self.me.hash.clone(), entry.clone()))).await
    }

    /// Digests of the properties whose release the destination held when the turn began.
    pub fn held(&self) -> Vec<String> {
        self.before.as_ref().map(|entry| entry.holds.clone()).unwrap_or_default()
    }
}
