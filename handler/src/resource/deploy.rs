//! The story of a Create or an Update.

use std::sync::Arc;

use super::arrival::{Arrival, arrive};
use super::claim::{check_existing_files, claim};
use super::ids::given_id;
use super::response::Attributes;
use super::run::Run;
use super::{rolled_back, workers};
use crate::cloud::{Fault, RequestType};
use crate::owners::PhysicalId;
use crate::properties::{Deployment, OnExisting, Strictness};
use crate::publish::{Before, Release, read_plan};
use crate::release::Plan;
use crate::run::{Error, Result, lock};

pub async fn deploy(run: &Run<'_>) -> Result<Attributes> {
    let deployment = Deployment::parse(&run.event.resource_properties, Strictness::Strict)?;
    let old = Deployment::parse(&run.event.old_resource_properties, Strictness::Lenient).ok();
    run.in_turns(|| in_turn(run, &deployment, old.as_ref())).await?;
    run.conclude_deployment(&deployment).await
}

async fn in_turn(run: &Run<'_>, deployment: &Deployment, old: Option<&Deployment>) -> Result<()> {
    // The sources are read while the request takes its place in the order, and waits for the lease.
    let (arrival, plan) = tokio::join!(arrive(run, deployment, old), read_plan(run.cx, deployment));
    let (arrival, event) = (arrival?, run.event);
    let turn = &arrival.turn;
    let result = turn.outcome(publish(run, &arrival, deployment, old, plan).await)?;

    let progress = lock(&run.cursor.progress).clone();
    turn.settle(result.is_ok(), &progress, &held(run, &arrival));
    if result.is_ok() && !event.is_direct() {
        lock(&turn.entry).holds.push(run.request.to.clone());
        // CloudFormation knows of no id but the one that it gave and the one that it gets.
        let known = [Some(turn.me.hash.clone()), given_id(event).map(|id| PhysicalId::parse(id).hash())];
        let others = turn.ids_of_resource(|_| true).into_iter().filter(|hash| !known.contains(&Some(hash.clone())));
        lock(&turn.gone).extend(others);
    }
    // No Delete follows a move that fails, so it leaves by itself. With `OnExisting: Fail` it stays if it has written, so
    // that the next try knows those files.
    let is_move = arrival.is_new && event.request_type == RequestType::Update;
    let stays =
        result.is_ok() || !is_move || (deployment.on_existing == Some(OnExisting::Fail) && progress.uploaded > 0);
    run.answer(turn, result, stays).await
}

async fn publish(
    run: &Run<'_>,
    arrival: &Arrival<'_>,
    deployment: &Deployment,
    old: Option<&Deployment>,
    plan: Result<Plan>,
) -> Result<()> {
    if rolled_back::undo(run, arrival, deployment, old).await?
        || has_nothing_to_undo(run, arrival, deployment, &plan).await?
    {
        return Ok(());
    }
    let plan = Arc::new(plan?);
    rolled_back::refuse_withdrawn(run, arrival, (deployment, old), &plan).await?;
    let fingerprint = plan.fingerprint();
    if lock(&run.resumed).sources.replace(fingerprint.clone()).is_some_and(|it| it != fingerprint) {
        return Err(Error::SourceChanged("A source".to_owned()));
    }
    let before = match old {
        _ if arrival.is_new => Before::Nothing(old),
        Some(old) if old.destination == deployment.destination => Before::Release(old),
        _ => Before::Unknown(old),
    };
    let workers = workers::job(run.event, deployment, &plan);
    let release = Release::read(run.job(deployment, before, arrival.direction), &arrival.turn, plan.clone()).await?;
    release.review().await?;
    check_existing_files(run, arrival, deployment, &release).await?;
    release.publish(claim(run, arrival, deployment), workers).await?;
    rolled_back::note_release(run, arrival, (deployment, old), &plan).await
}

/// A rollback whose source has gone, or holds other files now, cannot restore anything. It need not, if the destination
/// is as its release left it. If it failed then, the stack would be stranded for nothing.
async fn has_nothing_to_undo(
    run: &Run<'_>,
    arrival: &Arrival<'_>,
    deployment: &Deployment,
    plan: &Result<Plan>,
) -> Result<bool> {
    let problem = match plan {
        Ok(plan) if arrival.turn.has_source_changed(deployment, plan) => "Its source has changed".to_owned(),
        Err(error) if is_lost_source(error) => error.to_string(),
        _ => return Ok(false),
    };
    if run.is_rollback(arrival.direction).await? != Some(true) {
        return Ok(false);
    }
    if held(run, arrival).contains(&run.request.to) {
        run.cx.warn(format!("The rollback has left the files alone, since the failed update changed none. {problem}"));
        claim(run, arrival, deployment).await?;
        return Ok(true);
    }
    match plan {
        Ok(_) => Ok(false),
        Err(_) => Err(Error::refused(format!(
            "{problem}. This rollback needs that source to restore the files. Upload it again, and run `aws cloudformation \
             continue-update-rollback`. Or give that command `--resources-to-skip {}`, and then deploy a good release",
            run.event.logical_resource_id
        ))),
    }
}

/// S3 answers a request for a missing key with a denial, unless the caller may list the bucket.
fn is_lost_source(error: &Error) -> bool {
    matches!(error, Error::Call(call) if matches!(call.fault(), Fault::Missing | Fault::Denied | Fault::NoBucket))
}

/// Digests of the properties whose release the destination held when the turn began. If this is the first turn of an
/// old id, no Update since its last release has got as far as a write.
fn held(run: &Run<'_>, Arrival { turn, is_new, .. }: &Arrival<'_>) -> Vec<String> {
    let is_first = turn.before.is_none() && turn.lease.is_some() && !is_new && !run.event.is_direct();
    if is_first { vec![run.request.from.clone(), run.request.to.clone()] } else { turn.held() }
}
