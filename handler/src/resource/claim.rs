//! Whether a new id may deploy to its destination at all, and the marker that must come before its first write.

use super::arrival::Arrival;
use super::ids::claim_of;
use super::run::Run;
use crate::cloud::RequestType;
use crate::owners::{Claim, OwnId, PhysicalId};
use crate::properties::{Deployment, OnExisting};
use crate::publish::{Marking, Release};
use crate::run::{Error, Result, lock};

/// Notes whether a new id finds its destination empty, and refuses one that `OnExisting: Fail` must not move into.
pub async fn check_existing_files(
    run: &Run<'_>,
    arrival: &Arrival<'_>,
    deployment: &Deployment,
    release: &Release<'_>,
) -> Result<()> {
    let turn = &arrival.turn;
    if !arrival.is_new {
        return Ok(());
    }
    // An earlier invocation, or an earlier copy of this event, saw the destination before anything was written.
    let by_id = lock(&run.resumed).id.as_ref().and_then(|id| Some(PhysicalId::parse(id).own()?.found_empty));
    let by_claim = turn.me.own_claim(&turn.place.markers()).and_then(|marker| Some(marker.claim?.found_empty));
    let earlier = by_id.or(lock(&turn.entry).found_empty).or(by_claim);
    if earlier.is_none() && deployment.on_existing == Some(OnExisting::Fail) && turn.predecessor().is_none() {
        release.refuse_strays().await?;
    }
    lock(&turn.entry).found_empty = Some(earlier.unwrap_or(release.found_nothing()));
    Ok(())
}

/// Makes sure of a marker, and fixes the id.
pub async fn claim(run: &Run<'_>, arrival: &Arrival<'_>, deployment: &Deployment) -> Result<()> {
    let (event, turn) = (run.event, &arrival.turn);
    if event.is_direct() {
        return turn.hold_off_release_0_2().await;
    }
    if let (Some(tag), None, Ok(_)) = (&deployment.owner_tag, &turn.me.declared, &turn.place.tags) {
        run.cx.warn(format!("OwnerTag {tag:?} is not among the bucket's tags, so the prefix is claimed instead"));
    }
    let found_empty = arrival.id.own().is_some_and(|id| id.found_empty) || lock(&turn.entry).found_empty == Some(true);
    // The Delete of a resource of the CDK's handler would empty the prefix that this Create takes over.
    let departing = run.stack().await?.and_then(|stack| stack.rows_by_cdk().next());
    let departing = departing.filter(|_| event.request_type == RequestType::Create && !found_empty);
    let claim = Claim { retain: deployment.retain, found_empty, ..claim_of(event) };
    let marking = turn.mark(claim, event.is_cdk_type(), departing.is_some()).await?;
    let claimed = matches!(marking, Marking::Claimed(_));
    lock(&turn.entry).claims |= claimed;
    run.set_id(&match &arrival.id {
        PhysicalId::Own(id) if arrival.is_new => PhysicalId::Own(OwnId { found_empty, claimed, ..id.clone() }),
        id => id.clone(),
    });
    let unprotected = match marking {
        Marking::Declared => None,
        Marking::Claimed(key) => (!key.stops_cdk_handler()).then(|| "the prefix does not fit in a tag".to_owned()),
        Marking::NoFreeTag => Some("the bucket has 50 tags, the most that S3 allows".to_owned()),
        Marking::Refused(cause) => {
            run.cx.warn(format!("No ownership marker could be written: {cause}"));
            Some(cause)
        }
    };
    match departing.zip(unprotected).filter(|_| deployment.on_existing != Some(OnExisting::Adopt)) {
        Some((row, cause)) => Err(Error::Unprotected {
            destination: deployment.destination.to_string(),
            resource: row.logical_id.clone(),
            cause,
        }),
        None => Ok(()),
    }
}
