//! A Create or an Update learns which owner it is, takes leave of the place that it comes from, and gets its turn.

use super::ids::{claim_of, fresh_id, given_id};
use super::run::Run;
use crate::cloud::{CDK_TYPE, Destination, RequestType, StackResource};
use crate::ledger::{Direction, Entry};
use crate::owners::{Claim, Identity, OwnStack, PhysicalId};
use crate::properties::{Deployment, bucket_of, destination_of};
use crate::publish::{Marking, Place, Turn, Whereabouts};
use crate::run::{Error, Progress, Result, lock};

pub struct Arrival<'a> {
    pub turn: Turn<'a>,
    pub direction: Direction,
    pub id: PhysicalId,
    /// Whether this request makes the id: a Create, or an Update to a new destination.
    pub is_new: bool,
}

pub async fn arrive<'a>(run: &Run<'a>, deployment: &Deployment, old: Option<&Deployment>) -> Result<Arrival<'a>> {
    let (event, destination) = (run.event, &deployment.destination);
    let former_location = old.and_then(|old| old.state_location.clone());
    let at = Whereabouts { former_location, ..Whereabouts::of(deployment) };
    let (place, direction) = run.look(&at).await?;
    let (given, fresh) = (given_id(event).map(PhysicalId::parse), PhysicalId::Own(fresh_id(event)));
    let with_declared =
        |me: Identity, infers| me.with_declared(infers, deployment.owner_tag.as_deref(), &place.tags, &place.index);
    if event.is_direct() {
        // A hotswap works in the name of the resource whose declared marker it has.
        let mut me = with_declared(Identity::without_resource(destination.clone()), event.is_cdk_type());
        let is_its = |entry: &Entry| entry.marker.is_some() && entry.marker == me.declared && !entry.departed;
        if let Some((hash, entry)) = place.index.owners.iter().find(|(_, entry)| is_its(entry)) {
            (me.hash, me.resource) = (hash.clone(), entry.resource.clone());
        }
        let turn = run.take_turn(place, me, |_| {}).await?;
        return Ok(Arrival { turn, direction, id: given.unwrap_or(fresh), is_new: false });
    }
    if direction != Direction::Rollback {
        place.check_location(deployment)?;
    }

    let left = destination_of(&event.old_resource_properties).filter(|old| old != destination);
    let is_here = |id: &PhysicalId| match (id.own(), place.index.owners.get(&id.hash())) {
        (Some(id), _) => id.is_at(destination),
        (None, Some(entry)) => entry.prefix == destination.prefix.as_str(),
        // A new id is right for a move and harmless for its rollback, so only a proof keeps one that tells no destination.
        (None, None) => {
            let claim = run.identity(id, destination.clone()).own_claim(&place.markers());
            left.is_none() || direction == Direction::Rollback || claim.is_some()
        }
    };
    let (id, is_new) = given.clone().filter(is_here).map_or((fresh, true), |id| (id, false));
    // A new marker may not show yet, so the only one that does may be that of a resource which the ledger does not know.
    let may_be_here = |row: &StackResource| row.id().is_some_and(|id| id.own().is_none_or(|id| id.is_at(destination)));
    let is_rival = |row: &StackResource| row.resource_type == CDK_TYPE && row.logical_id != event.logical_resource_id;
    let has_rival = |stack: &OwnStack| stack.strangers(&place.index).any(|row| is_rival(row) && may_be_here(row));
    let has_rival = is_new && run.stack().await?.is_some_and(has_rival);
    let me = with_declared(run.identity(&id, destination.clone()), event.is_cdk_type() && !has_rival);
    let has_begun = Some(lock(&run.resumed)).is_some_and(|it| it.lease.is_some() || it.id.is_some());
    match left {
        _ if has_begun => Ok(()),
        Some(left) => leave(run, (deployment, old), left, given.as_ref().filter(|_| is_new)).await,
        None => leave_former_ledger(run, &at, &place, &me).await,
    }
    .or_else(|error| if matches!(error, Error::Call(_)) && !error.is_transient() { Ok(()) } else { Err(error) })?;

    let declared = me.declared.clone();
    let update = |entry: &mut Entry| {
        (entry.retains, entry.retains_since_move) = (deployment.retain, false);
        (entry.departed, entry.swept) = (false, false);
        entry.by_create |= event.request_type == RequestType::Create;
        entry.accepted |= !is_new;
        entry.claims |= declared.is_none();
        entry.marker = declared.clone().or(deployment.owner_tag.clone()).or(entry.marker.take());
    };
    Ok(Arrival { turn: run.take_turn(place, me, update).await?, direction, id, is_new })
}

/// Takes a turn at the destination that an Update leaves. The id that `stays_there` must have an owner's entry and a
/// marker until the stack commits. If none does, the Update undoes a move, whose work has to stop and whose id to go.
async fn leave(
    run: &Run<'_>,
    (deployment, old): (&Deployment, Option<&Deployment>),
    left: Destination,
    stays_there: Option<&PhysicalId>,
) -> Result<()> {
    let (event, retained) = (run.event, old.is_none_or(|old| old.retain));
    let Some(access) = bucket_of(&event.old_resource_properties) else { return Ok(()) };
    let place = Place::look(run.cx, &old.map_or(Whereabouts { access, ..Default::default() }, Whereabouts::of)).await?;
    let me = run.identity(stays_there.unwrap_or(&PhysicalId::Own(fresh_id(event))), left);
    // The cleanup Delete carries the old properties, so only this can tell it that the files are now to stay.
    let moved = deployment.retain && !retained;
    let update = |entry: &mut Entry| {
        (entry.retains, entry.retains_since_move, entry.claims) = (retained || moved, moved, stays_there.is_some())
    };
    let turn = run.enter(place, me, None, update).await?;
    if let Some(id) = stays_there {
        let found_empty = id.own().is_some_and(|id| id.found_empty);
        let claim = Claim { retain: retained || moved, moved, found_empty, ..claim_of(event) };
        if let Marking::Refused(cause) = turn.mark(claim, event.is_cdk_type(), false).await? {
            run.cx.warn(format!("The claim at {} was not updated: {cause}", turn.me.destination));
        }
    } else {
        lock(&turn.gone).extend(turn.ids_of_resource(|scope| scope.is(&turn.me.destination.prefix)));
    }
    let held = if turn.before.is_some() { turn.held() } else { vec![run.request.from.clone()] };
    turn.settle(false, &Progress::default(), &held);
    turn.close(stays_there.is_some(), |_| {}).await
}

/// Takes the owner out of the ledger that it used before `StateLocation` changed.
async fn leave_former_ledger(run: &Run<'_>, at: &Whereabouts, place: &Place, me: &Identity) -> Result<()> {
    if at.former_location == place.location || place.index.owners.contains_key(&me.hash) {
        return Ok(());
    }
    let former = Place::look_in(run.cx, at, at.former_location.clone()).await?;
    if !former.index.owners.contains_key(&me.hash) {
        return Ok(());
    }
    run.enter(former, me.clone(), None, |_| {}).await?.withdraw().await
}
