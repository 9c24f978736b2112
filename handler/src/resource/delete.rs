//! The story of a Delete. What is kept out of doubt is a warning: only an error that may pass, or a refused delete at
//! the resource's present destination, fails.

use std::sync::OnceLock;

use super::ids::given_id;
use super::response::Attributes;
use super::run::Run;
use crate::cloud::{Destination, Fault, StackResource};
use crate::ledger::{Direction, Entry, Index, Parts};
use crate::owners::{Departure, Marker, OwnStack, PhysicalId, StackPhase, Verdict};
use crate::properties::{Deployment, OnExisting, Strictness, bucket_of, destination_of};
use crate::publish::{Before, Place, Turn, Whereabouts, remove};
use crate::run::{Error, Result, lock};

pub async fn delete(run: &Run<'_>) -> Result<Attributes> {
    let deployment = Deployment::parse(&run.event.resource_properties, Strictness::Lenient);
    if let Err(error) = &deployment {
        run.cx.warn(format!("The files are kept, because the properties cannot be understood. {error}"));
    }
    let (deployment, is_removed) = (deployment.ok(), OnceLock::new());
    run.in_turns(|| in_turn(run, deployment.as_ref(), &is_removed)).await?;
    match deployment {
        Some(deployment) => run.conclude_deletion(&deployment).await,
        None => Ok(Attributes::new()),
    }
}

/// The files are judged once. A later turn may find that the ledger no longer knows who needed them.
async fn in_turn(run: &Run<'_>, deployment: Option<&Deployment>, is_removed: &OnceLock<bool>) -> Result<()> {
    let (event, properties) = (run.event, &run.event.resource_properties);
    let Some(access) = bucket_of(properties) else { return Ok(()) };
    let destination =
        destination_of(properties).unwrap_or(Destination { bucket: access.name.clone(), prefix: Default::default() });
    if event.is_direct() {
        run.cx.warn(format!("The files at {destination} are kept: the request comes from no stack"));
        return Ok(());
    }
    let at = deployment.map_or(Whereabouts { access, ..Default::default() }, Whereabouts::of);
    let (place, stack) = tokio::try_join!(Place::look(run.cx, &at), run.stack())?;
    let is_bucket_gone = place.tags.as_ref().is_err_and(|error| error.fault() == Fault::NoBucket);
    if is_bucket_gone && place.ledger.is_err() {
        return Ok(());
    }
    let id = PhysicalId::parse(given_id(event).unwrap_or_default());
    let update = |entry: &mut Entry| {
        entry.claims |= has_claimed(&id);
        entry.by_delete |= entry.run.is_empty();
    };
    let turn = run.take_turn(place, run.identity(&id, destination), update).await?;
    let (hash, sent, was_newest) = (&turn.me.hash, event.delivery.sent, lock(&run.order).was_newest);
    // While the request waited, a copy of it may have done the work, and the ledger that knew so may have gone.
    let fresh = match turn.before.is_none() && turn.lease.is_some() && stack.is_some() {
        true => OwnStack::read(run.cx.cloud.as_ref(), &event.stack_id).await.unwrap_or_default(),
        false => None,
    };
    let stack = fresh.as_ref().or(stack);
    let is_repeated = stack.is_some_and(|stack| stack.is_past_delete(hash, sent))
        || turn.before.as_ref().map_or(lock(&run.order).has_left, |entry| entry.departed);

    let result = match deployment.filter(|_| !is_bucket_gone && is_removed.get().is_none()) {
        Some(deployment) => remove_files(run, &turn, deployment, &id, (stack, is_repeated)).await,
        None => Ok(false),
    };
    let is_removed = match turn.outcome(result)? {
        Ok(has_gone) => *is_removed.get_or_init(|| has_gone),
        Err(error) => return turn.close(true, |_| {}).await.or(Ok(())).and(Err(error)),
    };
    if matches!(id, PhysicalId::Foreign(_)) && (was_newest || sent.is_some()) {
        // CloudFormation makes up the id of a Create that it has cancelled.
        let is_untried = |it: &Entry| it.by_create && !it.accepted && sent.is_none_or(|sent| it.first <= sent);
        let made = turn.place.index.owners.iter().filter(|(_, it)| turn.me.is_resource_of(it) && is_untried(it));
        lock(&turn.gone).extend(made.map(|(hash, _)| hash.clone()));
    }
    match depart(&turn, deployment, &id, (stack, is_repeated), is_removed).await {
        Err(error) if !error.is_transient() && !matches!(error, Error::LeaseLost) => {
            run.cx.warn(format!("The resource could not be taken out of the ledger: {error}"));
            Ok(())
        }
        result => result,
    }
}

/// Returns whether the files have gone.
async fn remove_files(
    run: &Run<'_>,
    turn: &Turn<'_>,
    deployment: &Deployment,
    id: &PhysicalId,
    (stack, is_repeated): (Option<&OwnStack>, bool),
) -> Result<bool> {
    let (event, me, sent) = (run.event, &turn.me, run.event.delivery.sent);
    let claim = me.own_claim(&turn.place.markers()).and_then(|marker| marker.claim);
    let row = stack.and_then(|stack| stack.row(&event.logical_resource_id));
    let is_unlisted = row.is_none() && stack.zip(sent).is_some_and(|(stack, sent)| stack.is_listed_after(sent));
    let entry = turn.before.as_ref().filter(|entry| !entry.by_delete);
    // The ledger may have gone with the last owner, and then only the stack could tell a late copy from the first Delete.
    let is_traceless = turn.lease.is_some() && entry.is_none() && claim.is_none() && stack.is_none();
    let has_left = turn.place.index.has_left(&me.hash) || is_unlisted || is_traceless;
    let departure = Departure { deployment, id, me, entry, claim: claim.as_ref(), stack, has_left, is_repeated };
    // The first reading is the one nearest to the phase that has sent the request, unless it is of an earlier update.
    let reading = stack.into_iter().chain(run.stack().await?).max_by_key(|it| it.stack.updated);
    // A request without a time comes from an emulator, which may send a cleanup's Deletes in any phase.
    let made = sent.map_or(Some(0), |_| entry.filter(|it| it.found_empty.is_some()).map(|it| it.first));
    let is_undoing = match reading.filter(|_| departure.asks_if_undoing()) {
        Some(stack) => stack.is_undoing(run.cx.cloud.as_ref(), made).await?,
        None => None,
    };
    let job = run.job(deployment, Before::Release(deployment), Direction::Forward);
    let reason = match departure.verdict(is_undoing) {
        Verdict::Retained => return Ok(false),
        Verdict::Kept(reason) => reason,
        Verdict::Remove => match remove(job, turn).await {
            Ok(None) => return Ok(true),
            Ok(Some(reason)) => reason,
            Err(Error::Call(error)) if error.fault() == Fault::NoBucket => return Ok(true),
            // The resource lives on at another destination, to which its rights have moved.
            Err(error) if !error.is_transient() && turn.check().is_ok() && departure.is_replaced() => error.to_string(),
            Err(error) => return Err(error),
        },
    };
    let rest = if lock(&run.cursor.progress).deleted > 0 { "remaining " } else { "" };
    run.cx.warn(format!("The {rest}files at {} are kept: {reason}", me.destination));
    Ok(false)
}

/// Takes the owner out of the ledger. What it has left behind is to be spared by the rest of its stack, whatever the order
/// of their Deletes. So its entry stays, as departed, until the stack's last owner goes or deploys.
async fn depart(
    turn: &Turn<'_>,
    deployment: Option<&Deployment>,
    id: &PhysicalId,
    (stack, is_repeated): (Option<&OwnStack>, bool),
    is_removed: bool,
) -> Result<()> {
    let (me, has_failed) = (&turn.me, id.own().is_some_and(|id| id.failed));
    // With rollback switched off, a failed Create is deleted and tried again. Its entry tells that try whose the files are.
    let refuses_files = deployment.is_some_and(|it| it.retain && it.on_existing == Some(OnExisting::Fail));
    let is_retried = has_failed && refuses_files && stack.is_some_and(|it| it.phase() == StackPhase::Forward);
    let markers = turn.place.markers();
    let stays = {
        let entry = &mut *lock(&turn.entry);
        let has_lost_claim =
            entry.by_delete && has_claimed(id) && turn.place.tags.is_ok() && me.own_claim(&markers).is_none();
        let has_left = turn.place.index.has_left(&me.hash) || (entry.by_delete && is_repeated) || has_lost_claim;
        let may_have_files = !has_failed && !matches!(id, PhysicalId::Foreign(_)) && !has_left;
        let has_files = turn.before.as_ref().is_some_and(|it| it.manifest.is_some()) || may_have_files;
        (entry.departed, entry.unfinished) = (!(is_retried && has_files), None);
        entry.retains |= deployment.is_none_or(|it| it.retain);
        entry.swept |= entry.departed && is_removed && deployment.is_some_and(Deployment::sweeps_prefix);
        has_files
    };
    let tidy = |index: &mut Index| {
        let is_unknown = |hash: &String| !index.owners.contains_key(hash) && !index.has_left(hash);
        let is_of_stack = |it: &Marker| it.claim.as_ref().is_some_and(|claim| claim.stack == me.stack());
        let has_claim = markers.iter().any(|it| is_of_stack(it) && is_unknown(&it.key.hash));
        let lives_on = has_claim || index.owners.values().any(|it| it.is_of_stack(me.stack()) && !it.departed);
        // A resource that the ledger has never seen may show only in its stack, and a reply may be too old to have it.
        let has_heir = stack.filter(|it| it.is_listed).is_some_and(|stack| {
            let own = me.resource.as_ref().and_then(|it| stack.row(&it.logical_id));
            let made = turn.before.as_ref().map(|entry| entry.first as i64);
            let is_current = |row: &StackResource| {
                row.state().is_removed() || (row.id().is_some_and(|it| it != *id) && row.updated > made)
            };
            let may_be_here = |id: &PhysicalId| match id {
                // One that has failed among other files removes none.
                PhysicalId::Own(id) => id.bucket == me.destination.bucket && (id.found_empty || !id.failed),
                id => matches!(id, PhysicalId::Cdk(_)),
            };
            let mut ids = stack.rows.iter().filter(|row| !row.is_deleted()).filter_map(|row| row.id());
            !own.is_some_and(is_current) || ids.any(|id| may_be_here(&id) && is_unknown(&id.hash()))
        });
        let is_idle = |entry: &Entry| match entry.resource {
            Some(_) => {
                entry.is_of_stack(me.stack()) && !lives_on && !(has_heir && entry.manifest != Some(Parts::default()))
            }
            None => is_removed && entry.prefix.starts_with(me.destination.prefix.as_str()),
        };
        let idle = Vec::from_iter(index.owners.iter().filter(|(_, it)| is_idle(it)).map(|(hash, _)| hash.clone()));
        idle.iter().for_each(|hash| index.remove(hash));
        // A rollback by hand ends with its place, though the resource may live on at another.
        let log = me.resource.as_ref().and_then(|it| index.logs.get_mut(&it.key())).filter(|_| !is_repeated);
        log.filter(|log| log.prefix == me.destination.prefix.as_str()).into_iter().for_each(|it| it.rolled_back = None);
    };
    turn.close(stays, tidy).await
}

fn has_claimed(id: &PhysicalId) -> bool {
    id.own().is_some_and(|id| id.claimed)
}
