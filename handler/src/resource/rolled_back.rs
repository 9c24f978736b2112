//! A rollback by hand stays live until a new build ends it. This decides what a request does in the meantime.

use std::sync::Arc;

use super::arrival::Arrival;
use super::claim::claim;
use super::restore::adapt;
use super::run::Run;
use crate::cloud::{Source, short_hash};
use crate::ledger::{Direction, Kind, Log, Record, Resource, RolledBack};
use crate::properties::{Deployment, Location, SourceSpec, Strictness};
use crate::publish::{Before, Job, Note, Purpose, Release, read_plan};
use crate::release::Plan;
use crate::run::{Error, Result, lock};

const STAYS: &str = "The deployment stays rolled back: the release that its template names is not published";

/// If CloudFormation is going back to a release that was rolled back by hand, this leaves or brings back the one that
/// was live instead. Returns whether it has.
pub async fn undo(
    run: &Run<'_>,
    arrival: &Arrival<'_>,
    deployment: &Deployment,
    old: Option<&Deployment>,
) -> Result<bool> {
    let Some((log, state)) = own_state(arrival).filter(|_| !run.event.is_direct()) else {
        // An earlier turn has found the rollback, and the ledger has been lost since.
        if run.warnings.has(STAYS) {
            warn_of_failed_update(run, "its record is missing");
            claim(run, arrival, deployment).await?;
        }
        return Ok(run.warnings.has(STAYS));
    };
    let is_to_template =
        state.template == names_of(deployment) && state.undone_by.as_ref().is_none_or(|it| *it == run.request.to);
    if !is_to_template || run.is_rollback(arrival.direction).await? == Some(false) {
        return Ok(false);
    }
    run.cx.warn(STAYS);
    let (turn, claim) = (&arrival.turn, claim(run, arrival, deployment));
    let is_intact = state.undone_by.is_none() && turn.before.as_ref().is_none_or(|entry| entry.unfinished.is_none());
    match if is_intact { None } else { Some(live_release(run, arrival, log, deployment).await) } {
        None => claim.await?,
        Some(Ok((live, plan))) => {
            let job = run.job(&live, Before::Release(deployment), Direction::Rollback);
            let job = Job { purpose: Purpose::Rollback, undoes: old, ..job };
            let release = Release::read(job, turn, Arc::new(plan)).await?;
            release.review().await?;
            release.publish(claim, None).await?;
        }
        Some(Err(error)) if error.is_transient() => return Err(error),
        Some(Err(error)) => {
            claim.await?;
            warn_of_failed_update(run, &error.to_string());
        }
    }
    set_state(arrival, log, Some(RolledBack { undone_by: None, ..state.clone() }));
    Ok(true)
}

fn warn_of_failed_update(run: &Run<'_>, cause: &str) {
    run.cx.warn(format!(
        "The files are left as the failed update had them. Run `bucket-deployer check --repair` to bring back the \
         release that was live, which the function cannot do: {cause}"
    ));
}

/// Refuses a request that would publish a withdrawn build, also under a new logical id or at a new prefix.
pub async fn refuse_withdrawn(
    run: &Run<'_>,
    arrival: &Arrival<'_>,
    (deployment, old): (&Deployment, Option<&Deployment>),
    plan: &Plan,
) -> Result<()> {
    let (turn, stack) = (&arrival.turn, run.stack().await?);
    let is_concerned = |log: &Log, state: &RolledBack, resource: &Resource| {
        if turn.me.resource.as_ref() == Some(resource) {
            let is_from =
                |old: &Deployment| old.destination.prefix.as_str() == log.prefix && names_of(old) == state.template;
            return run.event.is_direct() || old.is_none_or(is_from);
        }
        let lives = match stack {
            Some(stack) => stack.row(&resource.logical_id).is_some_and(|row| !row.is_deleted()),
            None => turn.place.index.owners.values().any(|it| it.resource.as_ref() == Some(resource) && !it.departed),
        };
        arrival.is_new && lives && resource.stack == turn.me.stack() && log.prefix == plan.prefix.as_str()
    };
    let withdrawn = turn.place.index.logs.values().find_map(|log| {
        let (state, resource) = (log.rolled_back.as_ref().filter(|it| it.undone_by.is_none())?, log.resource.as_ref()?);
        let (name, etag) = state.withdrawn.as_ref().filter(|_| is_concerned(log, state, resource))?;
        let mut sources = deployment.sources.iter().zip(&plan.sources);
        let found =
            sources.find(|(spec, it)| name_of(spec) == *name && etag.as_ref().is_none_or(|own| *own == etag_of(it)));
        found.map(|(_, source)| (source.name(), resource))
    });
    let Some((source, resource)) = withdrawn else { return Ok(()) };
    if run.is_rollback(arrival.direction).await? != Some(false) {
        return Ok(());
    }
    let stack = resource.stack.split('/').nth(1).unwrap_or_default();
    Err(Error::refused(format!(
        "Nothing was written: this would publish {source} again, which a rollback has withdrawn. Either deploy a new \
         build, or first bring that one back with `bucket-deployer rollback N --stack {stack} --resource {}`, where N is \
         its release in `bucket-deployer history`",
        resource.logical_id
    )))
}

/// Takes note that the request has published its release.
pub async fn note_release(
    run: &Run<'_>,
    arrival: &Arrival<'_>,
    (deployment, old): (&Deployment, Option<&Deployment>),
    plan: &Plan,
) -> Result<()> {
    let (turn, own) = (&arrival.turn, own_state(arrival));
    if run.event.is_direct() {
        let (record, rolled_back) = (Record::of(Kind::Hotswap, deployment, plan), own.map(|(_, state)| state.clone()));
        return turn.remember(None, Note { resource: turn.me.resource.clone(), record, rolled_back }).await;
    }
    if let Some((log, state)) = own {
        let undone_by = match &state.undone_by {
            Some(undone_by) => Some(undone_by).filter(|it| **it != run.request.to),
            None => Some(&run.request.from).filter(|_| old.is_some_and(|old| names_of(old) == state.template)),
        };
        set_state(arrival, log, undone_by.map(|it| RolledBack { undone_by: Some(it.clone()), ..state.clone() }));
    }
    Ok(())
}

/// The ledger holds no file name and no value, so those must be among the request's properties.
async fn live_release(
    run: &Run<'_>,
    arrival: &Arrival<'_>,
    log: &Log,
    present: &Deployment,
) -> Result<(Deployment, Plan)> {
    let ledger = arrival.turn.place.ledger.clone()?;
    let record = log.read(&ledger).await?.and_then(|mut records| records.pop());
    let record = record.ok_or_else(|| Error::refused("its record is missing".to_owned()))?;
    let properties = record.properties.reveal([&run.event.resource_properties, &run.event.old_resource_properties]);
    let properties =
        properties.map_err(|name| Error::refused(format!("its {name} held a text that the stack no longer has")))?;
    let live = adapt(Deployment::parse(&properties, Strictness::Lenient)?, present, Purpose::Rollback, false)?;
    let plan = read_plan(run.cx, &live).await?;
    match record.has_content(&live, &plan) {
        true => Ok((live, plan)),
        false => Err(Error::refused("its source has changed".to_owned())),
    }
}

fn own_state<'a>(arrival: &'a Arrival<'_>) -> Option<(&'a Log, &'a RolledBack)> {
    let turn = &arrival.turn;
    let log = turn.place.index.logs.get(&turn.me.resource.as_ref()?.key())?;
    let is_here = !arrival.is_new && log.prefix == turn.me.destination.prefix.as_str();
    Some(log).filter(|_| is_here).zip(log.rolled_back.as_ref())
}

fn set_state(arrival: &Arrival<'_>, log: &Log, rolled_back: Option<RolledBack>) {
    *lock(&arrival.turn.log) = log.resource.as_ref().map(|it| (it.key(), Log { rolled_back, ..log.clone() }));
}

pub fn name_of(spec: &SourceSpec) -> String {
    let name = match &spec.location {
        Location::Object(object) => format!("{object} {}", object.version.as_deref().unwrap_or_default()),
        Location::Layer(arn) => arn.clone(),
        Location::Open(source) => source.name().to_owned(),
    };
    short_hash([name], 12)
}

pub fn names_of(deployment: &Deployment) -> String {
    short_hash(deployment.sources.iter().map(name_of), 12)
}

pub fn etag_of(source: &Arc<dyn Source>) -> String {
    short_hash([source.etag()], 12)
}
