//! What must happen. Without these checks a handler that deletes nothing would pass.

use bucket_deployer::event::RequestType;
use bucket_deployer::response::Answer;
use tokio::time::Instant;

use crate::safety::has_claim;
use crate::spec::{Handler, Marking, Prune};
use crate::world::{Life, Request, Sight, State, TagApi, Tenant, Trouble};

pub fn check_answer(state: &mut State, number: usize, answer: &Answer) {
    let request = &state.requests[number].clone();
    if request.spec.handler == Handler::Cdk
        || (request.spec.handler != Handler::Ours && request.is(RequestType::Create))
    {
        return;
    }
    let breach = |found: Option<String>| found.map(|found| format!("#{number}: {found}"));
    if let Err(reason) = &answer.result {
        if reason.contains("no deployment owns") {
            state.check("OnExisting refuses only strays", breach(wrong_refusal(state, request)));
        } else {
            let harmless = matches!(
                request.trouble,
                Trouble::None | Trouble::Stall(_) | Trouble::Twice(_) | Trouble::Crash { retried: true, .. }
            );
            let unprotected =
                reason.contains("CDK's handler") && (!state.can_claim() || request.spec.prefix().contains('('));
            state.check("a failure has a cause", breach((harmless && !unprotected).then(|| reason.clone())));
        }
        return;
    }
    state.check("a failed write fails", breach(request.write_failed.then(|| "it succeeds".to_owned())));
    if request.is(RequestType::Delete) {
        if request.alone && is_last_owner(state, request.tenant, |_| false) && !may_keep(state, request) {
            state.check("the last owner's files go", breach(leftover(state, request.tenant)));
        }
        return;
    }
    state.tenants[request.tenant].served.get_or_insert(Instant::now());
    let missing = request.spec.files().find(|(key, text)| match state.objects.get(key) {
        Some(object) => request.alone && object.text != *text,
        None => request.alone || state.deleted.get(key).is_none_or(|when| *when < request.began),
    });
    state.check("a release is whole", breach(missing.map(|(key, _)| key)));
    if request.alone && request.spec.prune != Prune::Off {
        state.check("stale files go", breach(stale(state, request)));
    }
    if request.alone && request.spec.refuse_existing && request.is(RequestType::Create) {
        let others = neighbours(state, request.tenant, |_| false);
        let stray = strays(state, request).find(|key| !others.iter().any(|prefix| key.starts_with(prefix)));
        let retried = matches!(request.trouble, Trouble::Crash { .. } | Trouble::ShortTimeout(_));
        let stray = stray.filter(|_| !retried || request.writes > 0).cloned();
        state.check("OnExisting refuses strays", breach(stray));
    }
}

/// The files under the prefix that are older than the request.
fn strays<'a>(state: &'a State, request: &'a Request) -> impl Iterator<Item = &'a String> {
    let old = state.objects.iter().filter(|(_, object)| object.since <= request.began);
    old.map(|(key, _)| key).filter(|key| key.starts_with(&request.spec.prefix()))
}

fn wrong_refusal(state: &State, request: &Request) -> Option<String> {
    // With no claim, nothing tells a second attempt that the files are the first one's.
    let repeated =
        matches!(request.trouble, Trouble::Crash { .. }) && !has_claim(state, &state.tenants[request.tenant]);
    let unfounded = request.alone && !repeated && (request.writes > 0 || strays(state, request).next().is_none());
    (!request.spec.refuse_existing || unfounded).then(|| "it is refused".to_owned())
}

/// The prefixes at which the handler may have reason to suspect an owner other than `me` and those that `ignore` takes.
fn neighbours(state: &State, me: usize, ignore: impl Fn(usize) -> bool) -> Vec<String> {
    let own = &state.tenants[me];
    let has_own_claim = state.claimed().any(|(_, tenant)| tenant == me);
    // Once a resource without `OwnerTag` has had to claim, it cannot tell which declared marker is its own.
    let knows_tag = own.life != Life::Leaving && !(own.spec.marking == Marking::Inferred && has_own_claim);
    let own_tag = own.spec.declared_tag(&own.logical_id).filter(|_| knows_tag);
    let mut prefixes: Vec<_> =
        state.declared().filter(|(tag, _)| Some(*tag) != own_tag.as_ref()).map(|(_, prefix)| prefix).collect();
    for (at, other) in state.tenants.iter().enumerate().filter(|(at, _)| *at != me && !ignore(*at)) {
        let stack = &state.stacks[other.stack];
        let busy = stack.status.ends_with("_IN_PROGRESS");
        let claims = state.claimed().any(|(_, tenant)| tenant == at) && (state.sight != Sight::All || busy);
        let row =
            stack.rows.get(&other.logical_id).filter(|row| other.stack == own.stack && row.physical_id == other.id);
        if other.life != Life::Gone || claims || row.is_some() {
            prefixes.push(other.spec.prefix());
        }
        if row.is_some() && other.id.as_ref().is_none_or(|id| id.starts_with("aws.cdk.")) {
            prefixes.push(own.spec.prefix());
        }
    }
    prefixes
}

fn stale(state: &State, request: &Request) -> Option<String> {
    let (spec, others) = (&request.spec, neighbours(state, request.tenant, |_| false));
    let prefix = spec.prefix();
    let sweeps = spec.prune == Prune::All && state.tag_api != TagApi::Denied && !others.contains(&prefix);
    let mut unnamed = state.objects.iter().filter(|(key, _)| spec.includes(key) && !spec.names(key));
    let found = unnamed.find(|(key, object)| {
        let was_previous = request.previous().is_some_and(|old| old.text_of(key).as_ref() == Some(&object.text));
        let is_deeper = others.iter().any(|other| other.len() > prefix.len() && key.starts_with(other));
        (sweeps || was_previous) && !is_deeper && !request.is_leaving(key) && !request.keeps_as_previous(key)
    });
    found.map(|(key, _)| key.clone())
}

/// Whether a Delete of `me` has every reason to delete.
fn is_last_owner(state: &State, me: usize, ignore: impl Fn(usize) -> bool) -> bool {
    let tenant = &state.tenants[me];
    let (prefix, stack) = (tenant.spec.prefix(), &state.stacks[tenant.stack]);
    let overlaps = |other: &String| other.starts_with(&prefix) || prefix.starts_with(other);
    !tenant.spec.retain
        && !tenant.moved_retaining
        // That a move was rolled back, only CloudFormation can tell.
        && !(asked_to_retain(state, tenant) && (state.sight == Sight::None || stack.status != "DELETE_IN_PROGRESS"))
        && tenant.served.is_some()
        && tenant.spec.handler != Handler::Cdk
        && state.tag_api != TagApi::Denied
        && !stack.status.contains("ROLLBACK")
        && !neighbours(state, me, ignore).iter().any(overlaps)
}

fn asked_to_retain(state: &State, tenant: &Tenant) -> bool {
    state.requests.iter().any(|request| {
        request.event.logical_resource_id == tenant.logical_id && request.previous().is_none() && request.spec.retain
    })
}

/// Whether the Delete of a last owner may leave files all the same, with a warning.
fn may_keep(state: &State, request: &Request) -> bool {
    let tenant = &state.tenants[request.tenant];
    let has_moved = state.stacks[tenant.stack].rows[&tenant.logical_id].physical_id != tenant.id;
    let met_guard = request.met.iter().any(|&at| at != request.tenant && state.tenants[at].life == Life::Gone);
    (has_moved && matches!(request.trouble, Trouble::Denied(_))) || (met_guard && state.sight == Sight::None)
}

fn leftover(state: &State, me: usize) -> Option<String> {
    state.objects.keys().find(|key| state.tenants[me].spec.takes(key)).cloned()
}

/// `before` is the state in which the deletion of `stack` began.
pub fn check_stack_deletion(before: &State, state: &mut State, stack: usize) {
    let members: Vec<_> = before.stacks[stack].members.values().copied().collect();
    let goes = |at: usize| {
        let tenant = &before.tenants[at];
        members.contains(&at) && has_claim(before, tenant) && !tenant.spec.retain
    };
    for &me in members.iter().filter(|&&at| goes(at) && before.sight != Sight::None) {
        if is_last_owner(before, me, goes) {
            // What lies under a deeper prefix is that owner's to delete or to leave.
            let own = &before.tenants[me].spec;
            let deeper =
                members.iter().map(|&at| before.tenants[at].spec.prefix()).filter(|p| p.len() > own.prefix().len());
            let deeper: Vec<_> = deeper.collect();
            let left = state.objects.keys().find(|key| own.takes(key) && !deeper.iter().any(|p| key.starts_with(p)));
            let breach = left.map(|key| format!("{key} of {} is left", before.tenants[me].logical_id));
            state.check("a deleted stack's files go", breach);
        }
    }
}

/// With nothing running, the claims are those of the living.
pub fn check_claims(state: &mut State) {
    // A handler that cannot read its stack takes every Delete for part of a teardown, and may leave a guard.
    let may_guard = |tenant: &Tenant| {
        let lives = !["DELETE_COMPLETE", "ROLLBACK_COMPLETE"].contains(&state.stacks[tenant.stack].status);
        let haunted = state.tenants.iter().any(|other| other.stack == tenant.stack && other.may_leave_claim);
        state.sight == Sight::None && (lives || haunted) && (tenant.spec.retain || asked_to_retain(state, tenant))
    };
    let is_excused = |tenant: &Tenant| tenant.life == Life::Live || tenant.may_leave_claim || may_guard(tenant);
    let orphan = state.claimed().find(|&(_, at)| !is_excused(&state.tenants[at])).map(|(tag, _)| tag.clone());
    state.check("no claim is left behind", orphan);
    let unmarked = state.tenants.iter().enumerate().find(|&(at, tenant)| {
        tenant.life == Life::Live && has_claim(state, tenant) && state.claimed().all(|(_, owner)| owner != at)
    });
    state.check("an owner keeps its claim", unmarked.map(|(_, tenant)| tenant.logical_id.clone()));
}
