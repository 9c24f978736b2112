//! The requests of a `Custom::StaticSite`.

use super::ids::given_id;
use super::response::Attributes;
use super::run::Run;
use super::workers;
use crate::cloud::{Destination, Event, Fault, Prefix, RequestType};
use crate::ledger::{Direction, Resource};
use crate::owners::{Identity, PhysicalId, StackPhase};
use crate::properties::{Deployment, Strictness, bucket_of};
use crate::publish::{Place, Turn, Whereabouts};
use crate::run::{Error, Result, lock};
use crate::site::{Build, Host, ID_START, Publication, Settings, Site, Undo};

struct Wanted {
    settings: Settings,
    deployment: Deployment,
    /// The event as a plain deployment of the same sources would get it.
    plain: Event,
}

pub async fn handle(run: &Run<'_>) -> Result<Attributes> {
    if run.event.is_direct() {
        let reason = "A static site is published by its stack, or by `bucket-deployer publish`";
        return Err(Error::refused(reason.to_owned()));
    }
    if run.event.request_type == RequestType::Delete {
        return run.in_turns(|| delete(run)).await.map(|()| Attributes::new());
    }
    let wanted = Wanted::of(run.event, Strictness::Strict)?;
    let bucket = &wanted.deployment.access.name;
    lock(&run.resumed).id = Some(id_of(bucket).to_string());
    run.in_turns(|| deploy(run, &wanted)).await?;
    let live = Site::visit(run.cx, bucket, None, async |site| Ok(site.state.served(&Host::live()))).await?;
    let release = live.map(|number| number.to_string()).unwrap_or_default();
    Ok(Attributes::from_iter([("Release".to_owned(), release.into())]))
}

impl Wanted {
    fn of(event: &Event, strictness: Strictness) -> Result<Self> {
        let (settings, properties) = Settings::parse(&event.resource_properties, strictness)?;
        let deployment = Deployment::parse(&properties, strictness)?;
        Ok(Self { settings, deployment, plain: Event { resource_properties: properties, ..event.clone() } })
    }
}

fn id_of(bucket: &str) -> PhysicalId {
    PhysicalId::parse(&format!("{ID_START}{bucket}"))
}

/// Resources in one bucket have one physical id, and so share an entry in the ledger.
fn identity(run: &Run<'_>, bucket: &str) -> Identity {
    run.identity(&id_of(bucket), Destination { bucket: bucket.to_owned(), prefix: Prefix::default() })
}

async fn deploy(run: &Run<'_>, wanted: &Wanted) -> Result<()> {
    let (place, direction) = run.look(&Whereabouts::of(&wanted.deployment)).await?;
    let me = identity(run, &wanted.deployment.access.name);
    let turn = run.take_turn(place, me, |entry| entry.departed = false).await?;
    let result = turn.outcome(Box::pin(publish(run, &turn, wanted, direction)).await)?;
    turn.settle(result.is_ok(), &lock(&run.cursor.progress).clone(), &[]);
    run.answer(&turn, result, true).await
}

async fn publish(run: &Run<'_>, turn: &Turn<'_>, wanted: &Wanted, direction: Direction) -> Result<()> {
    let (event, request, deployment) = (run.event, &run.request, &wanted.deployment);
    let mut site = Site::open(run.cx, turn, &deployment.access).await?;
    site.learn_outcome().await?;
    take_over(event, turn, &mut site, &wanted.settings).await?;
    site.state.configure(wanted.settings.clone());

    let live = site.state.served(&Host::live());
    let undo = site.state.undo.clone().filter(|undo| undo.properties == request.from && undo.request != request.id);
    if site.exists && run.is_rollback(direction).await? == Some(true) {
        let Some(undo) = undo else { return site.restore(live).await };
        // What the command line has published since the update is none of the update's doing.
        let is_live =
            live.and_then(|live| site.state.releases.get(&live)).map(|it| &it.root) == site.state.of_stack.as_ref();
        let has_switched = is_live && site.state.of_stack != undo.of_stack;
        let is_kept = undo.live.is_none_or(|number| site.state.release(number).is_ok());
        site.restore(if has_switched && is_kept { undo.live } else { live }).await?;
        (site.state.of_stack, site.state.generated) = (undo.of_stack, undo.generated);
        return site.save().await;
    }
    if site.state.undo.as_ref().is_none_or(|undo| undo.request != request.id) {
        let (of_stack, generated) = (site.state.of_stack.clone(), site.state.generated.clone());
        site.state.undo =
            Some(Undo { request: request.id.clone(), properties: request.to.clone(), live, of_stack, generated });
    }
    if !Settings::has_sources(deployment) {
        (site.state.of_stack, site.state.generated) = (None, Vec::new());
        return site.restore(live).await;
    }
    let build = Build::read(run.cx, deployment).await?;
    let publication = Publication {
        deployment,
        host: Host::live(),
        by: format!("stack {}", event.stack_id.split('/').nth(1).unwrap_or_default()),
        is_by_stack: true,
        dry_run: false,
        refuse_warnings: &|| run.warnings.refuse_any(),
        progress: run.cursor.progress.clone(),
        workers: workers::job(&wanted.plain, deployment, build.plan()),
    };
    site.publish(build, publication).await.map(drop)
}

/// Makes the resource an owner of the site. A bucket that is in other use is refused.
async fn take_over(event: &Event, turn: &Turn<'_>, site: &mut Site<'_>, settings: &Settings) -> Result<()> {
    let (bucket, resource) = (&turn.me.destination.bucket, Resource::of(event).key());
    let is_new = given_id(event) != Some(&id_of(bucket).to_string());
    if !site.exists
        && is_new
        && let Some(object) = turn.bucket.list("", None, Some(20)).await?.objects.first()
    {
        return Err(Error::refused(format!(
            "The bucket {bucket} holds files, such as {:?}. Give the site an empty bucket of its own",
            object.key
        )));
    }
    if site.state.owners.keys().any(|owner| *owner != resource) && site.state.settings.store != settings.store {
        return Err(Error::refused(format!(
            "The bucket {bucket} holds another static site. Give each site a bucket of its own"
        )));
    }
    site.state.owners.entry(resource).or_insert(site.exists);
    Ok(())
}

async fn delete(run: &Run<'_>) -> Result<()> {
    let event = run.event;
    let Some(access) = bucket_of(&event.resource_properties) else { return Ok(()) };
    let at = Whereabouts { access: access.clone(), ..Whereabouts::default() };
    let (place, stack) = tokio::try_join!(Place::look(run.cx, &at), run.stack())?;
    match &place.ledger {
        Err(Error::Call(error)) if error.fault() == Fault::NoBucket => return Ok(()),
        Err(error) => {
            run.cx.warn(format!("The site's files are kept: {error}"));
            return Ok(());
        }
        Ok(_) => {}
    }
    let (own_id, given) = (id_of(&access.name).to_string(), given_id(event).unwrap_or_default());
    let row = stack.and_then(|stack| stack.row(&event.logical_resource_id));
    // A failed try is deleted after a later one has succeeded.
    if given != own_id && row.is_some_and(|row| row.physical_id.as_ref() == Some(&own_id) && !row.is_deleted()) {
        return Ok(());
    }
    let (resource, turn) = (Resource::of(event), run.take_turn(place, identity(run, &access.name), |_| {}).await?);
    // The id comes back when the stack returns to this bucket, so a late Delete must find out that it is late.
    let latest = turn.place.index.requests.get(&resource.key()).map(|requests| requests.latest);
    let is_newest = latest.is_some_and(|latest| event.delivery.sent.is_none_or(|sent| sent >= latest));
    let work = async {
        let mut site = Site::open(run.cx, &turn, &access).await?;
        if !is_newest {
            return Ok(site.exists);
        }
        let Some(has_adopted) = site.state.owners.remove(&resource.key()) else {
            return Ok(!site.state.owners.is_empty());
        };
        // Properties that cannot be understood may have asked for the files to stay.
        let retains = Wanted::of(event, Strictness::Lenient).map_or(true, |wanted| wanted.deployment.retain);
        let may_undo = has_adopted && stack.is_none_or(|stack| stack.phase() != StackPhase::Deleting);
        if retains || may_undo || !site.state.owners.is_empty() {
            return site.save().await.map(|()| !site.state.owners.is_empty());
        }
        site.destroy(&run.cursor.progress).await.map(|()| false)
    };
    let result = turn.outcome(Box::pin(work).await)?;
    lock(&turn.entry).unfinished = None;
    turn.close(*result.as_ref().unwrap_or(&true), |_| {}).await.and(result.map(drop))
}
