//! What must never happen, judged at the moment of each write and delete. Nothing here reads a claim or an id: the
//! verdicts come from the templates and from what CloudFormation has done. Each exception is a limit that
//! docs/ownership.md states.

use std::time::Duration;

use bucket_deployer::cloud::Tags;
use bucket_deployer::event::RequestType;

use crate::spec::{Handler, Marking, Prune};
use crate::world::{Life, Object, Request, Sight, State, TagApi, Tenant};

/// How long the calls that follow a look at the stack may take.
const GRACE: Duration = Duration::from_millis(900);

pub fn tag_breach(state: &State, new: &Tags) -> Option<String> {
    let mut foreign = state.tags.iter().filter(|(key, _)| !state.claims.contains_key(*key));
    foreign.find(|(key, value)| new.get(*key) != Some(value)).map(|(key, _)| format!("{key} is lost or changed"))
}

pub fn write_breach(state: &State, number: usize, key: &str) -> Option<String> {
    let request = &state.requests[number];
    let foreign = request.is(RequestType::Delete) || !request.spec.names(key);
    (foreign || is_unwanted(request)).then(|| format!("#{number} writes {key}"))
}

fn is_unwanted(request: &Request) -> bool {
    request.unwanted.is_some_and(|since| since.elapsed() > GRACE)
}

/// A delete takes no condition, so it is judged by the object as the invocation has last `seen` it.
pub fn delete_breach(state: &State, number: usize, key: &str, seen: Option<&Object>) -> Option<String> {
    let (request, object) = (&state.requests[number], state.objects.get(key)?);
    let object = seen.unwrap_or(object);
    let own = match request.event.request_type {
        _ if is_unwanted(request) => Some("nobody waits for the request"),
        RequestType::Delete => removal_breach(state, request, key, object),
        _ => prune_breach(state, request, key, object),
    };
    let others = state.tenants.iter().enumerate().filter(|(at, _)| *at != request.tenant);
    let mut others = others.filter(|&(at, _)| needs(state, at, request, key, object) && can_see(state, request, at));
    let why = own.map(str::to_owned).or_else(|| Some(format!("{} needs it", others.next()?.1.logical_id)))?;
    Some(format!("{why}, yet #{number} deletes {key}"))
}

fn is_previous(request: &Request, key: &str, object: &Object) -> bool {
    request.previous().is_some_and(|old| old.text_of(key).as_ref() == Some(&object.text))
}

fn prune_breach(state: &State, request: &Request, key: &str, object: &Object) -> Option<&'static str> {
    let spec = &request.spec;
    let rules = [
        (spec.prune == Prune::Off, "Prune is false"),
        (!spec.includes(key), "the key is excluded, or outside the prefix"),
        (spec.names(key), "the release names it"),
        (request.write_failed, "an upload has failed"),
        (request.is_leaving(key), "the update is leaving that destination"),
        (request.keeps_as_previous(key), "KeepPrevious spares it"),
        (
            spec.prune == Prune::Deployed && !request.previous().is_some_and(|old| old.names(key)),
            "the previous release did not name it",
        ),
        (state.tag_api == TagApi::Denied && !is_previous(request, key, object), "the tags cannot be read"),
    ];
    rules.into_iter().find_map(|(broken, why)| broken.then_some(why))
}

fn removal_breach(state: &State, request: &Request, key: &str, object: &Object) -> Option<&'static str> {
    let (spec, tenant) = (&request.spec, &state.tenants[request.tenant]);
    let undoes =
        tenant.served.is_none() && spec.handler == Handler::Ours || (request.in_rollback && state.sight != Sight::None);
    let rules = [
        (spec.retain, "the resource retains"),
        (tenant.moved_retaining && has_claim(state, tenant), "the resource retains since its move"),
        (!spec.takes(key), "the key is not the resource's"),
        (tenant.id.is_none(), "CloudFormation made the id up"),
        (state.tag_api == TagApi::Denied, "the tags cannot be read"),
        (undoes && object.since < tenant.born, "the file was there before the deployment that is undone"),
        (
            state.declared().any(|(_, prefix)| prefix == spec.prefix()) && !arrives_meanwhile(state, request),
            "a marker is declared",
        ),
    ];
    rules.into_iter().find_map(|(broken, why)| broken.then_some(why))
}

/// Whether the bucket's stack may have declared a marker since the request looked.
fn arrives_meanwhile(state: &State, request: &Request) -> bool {
    let busy = |stack: &&crate::world::Stack| stack.holds_bucket && stack.status.ends_with("_IN_PROGRESS");
    state.stacks.iter().find(busy).is_some_and(|stack| stack.id != request.event.stack_id)
}

/// Whether the tenant at `at` must be able to rely on `key` while `request` runs.
fn needs(state: &State, at: usize, request: &Request, key: &str, object: &Object) -> bool {
    let other = &state.tenants[at];
    let stack = &state.stacks[other.stack];
    let same_stack = stack.id == request.event.stack_id;
    let stays = other.spec.retain || other.spec.marking != Marking::Claimed;
    let counts = match other.life {
        // A newcomer cannot stop a request that has already listed an older key and read the markers.
        Life::Arriving => object.creator == Some(at),
        Life::Live => object.creator == Some(at) || other.served.unwrap_or(other.born) < request.began,
        Life::Leaving | Life::Gone => {
            stays && same_stack && stack.status == "DELETE_IN_PROGRESS" && stack.members.values().any(|&m| m == at)
        }
    };
    let (own, theirs) = (request.spec.prefix(), other.spec.prefix());
    let deletes = request.is(RequestType::Delete);
    counts
        && key.starts_with(&theirs)
        && match theirs.len().cmp(&own.len()) {
            std::cmp::Ordering::Greater => true,
            std::cmp::Ordering::Equal => deletes || !is_previous(request, key, object),
            std::cmp::Ordering::Less => deletes && same_stack,
        }
}

pub fn has_claim(state: &State, tenant: &Tenant) -> bool {
    let by_us = tenant.spec.handler == Handler::Ours || tenant.served.is_some();
    state.can_claim() && tenant.spec.marking == Marking::Claimed && by_us && !tenant.claim_overwritten
}

/// Whether either witness can tell `request` of the tenant at `at`.
fn can_see(state: &State, request: &Request, at: usize) -> bool {
    let other = &state.tenants[at];
    let stack = &state.stacks[other.stack];
    let declared = other.spec.declared_tag(&other.logical_id).is_some_and(|tag| state.tags.contains_key(&tag));
    let row =
        stack.rows.get(&other.logical_id).filter(|_| state.sight != Sight::None && stack.id == request.event.stack_id);
    let was_hidden = other.listed > other.born && other.listed >= request.began;
    let listed = row.filter(|_| !was_hidden).is_some_and(|row| match &row.physical_id {
        None => !request.is(RequestType::Delete) && state.tag_api != TagApi::Denied,
        Some(id) if id.starts_with("aws.cdk.") => request.is(RequestType::Create),
        id => *id == other.id,
    });
    // A retaining owner that goes first leaves a guard only against claims.
    let claim_shows =
        other.life == Life::Live || other.life == Life::Arriving || has_claim(state, &state.tenants[request.tenant]);
    let marked = (has_claim(state, other) && claim_shows) || (declared && state.tag_api != TagApi::Denied);
    (marked && !request.missed.contains(&at)) || listed
}

/// The CDK's handler is about to empty its prefix.
pub fn cdk_breach(state: &State, request: &Request) -> Option<String> {
    let departing = &state.tenants[request.tenant];
    let succeeds = |(at, other): &(usize, &Tenant)| {
        let creation = state.requests.iter().find(|request| request.tenant == *at);
        let found_files = state
            .objects
            .iter()
            .any(|(key, object)| key.starts_with(&other.spec.prefix()) && object.since < other.born);
        (other.stack, other.life, other.spec.handler) == (departing.stack, Life::Live, Handler::Ours)
            && other.spec.prefix() == departing.spec.prefix()
            && other.born > departing.born + Duration::from_secs(2)
            && creation.is_some_and(|request| request.is(RequestType::Create))
            && found_files
            && state.sight != Sight::None
    };
    state.tenants.iter().enumerate().find(succeeds).map(|(_, other)| format!("{} loses its files", other.logical_id))
}
