//! What must happen. Without these checks a handler that deletes nothing would pass.
//!
//! In doubt a file stays, so those about deleting apply only where the handler can know all that there is to know.

use bucket_deployer::Answer;
use bucket_deployer::cloud::RequestType;
use tokio::time::Instant;

use crate::allowance::{self, Allowance};
use crate::live_files::Actor;
use crate::spec::{Handler, Marking, Prune, Spec};
use crate::world::{Life, NO_STACK, NoLedger, Request, Sender, Sight, State, Trouble, declared_in};

pub fn check_answer(state: &mut State, number: usize, answer: &Answer) {
    state.requests[number].succeeded = answer.result.is_ok();
    let request = &state.requests[number].clone();
    if request.is_by_cdk() {
        return;
    }
    let breach = |found: Option<String>| found.map(|found| format!("#{number}: {found}"));
    if let Err(reason) = &answer.result {
        return check_failure(state, number, reason);
    }
    if request.write_was_denied {
        state.check("a failed write fails", breach(Some("it succeeds".to_owned())));
    }
    if request.is(RequestType::Delete) {
        if request.alone
            && is_known_to(state, request)
            && is_disposable(state, request.tenant)
            && !may_keep(state, request)
        {
            state.check("a deleted resource's files go", breach(leftover(state, request.tenant, |_| false)));
        }
        return;
    }
    if crate::rolled_back::check_success(state, number) {
        return;
    }
    let was_rolled_back = note_success(state, request);
    if request.alone {
        let missing = request.spec.files().find(|(key, text)| state.objects.get(key).is_none_or(|it| it.text != *text));
        state.check_unless(
            "a release is whole",
            breach(missing.map(|(key, _)| key)),
            allowance::for_disorder(state, request),
        );
    }
    // A rollback to an empty source leaves the prune out.
    if request.alone
        && request.spec.prune != Prune::Off
        && !request.spec.is_empty_build
        && is_known_to(state, request)
        && !was_rolled_back
    {
        state.check("stale files go", breach(stale(state, number)));
    }
    if request.alone && request.spec.refuse_existing && request.is(RequestType::Create) && is_known_to(state, request) {
        let stray = strays(state, request).find(|key| !is_anothers(state, request.tenant, key, |_| false));
        state.check("OnExisting refuses strays", breach(stray.cloned()));
    }
}

/// Returns whether a person had rolled the resource back.
fn note_success(state: &mut State, request: &Request) -> bool {
    let (was_forgotten, has_ledger) = (state.ledger_lost_at >= Some(request.sent), state.has_ledger(request.tenant));
    let before = state.requests_of(request.tenant).rev().map(|it| it.1).find(|it| it.sent < request.sent);
    // That release may be one that was rolled back to by hand, and not the one that the old properties name.
    let live = before.filter(|it| it.succeeded && it.sender == Sender::Stack && it.tenant == request.tenant);
    let live = live.map(|it| it.spec.clone()).filter(|_| request.previous().is_some());
    let tenant = &mut state.tenants[request.tenant];
    tenant.served.get_or_insert(Instant::now());
    tenant.is_forgotten &= was_forgotten;
    tenant.in_grace.retain(|key, _| request.spec.keeps_for(key) && !request.spec.names(key));
    let dropped = live.iter().filter(|_| has_ledger && !request.in_rollback).flat_map(|old| old.files());
    let dropped = dropped.map(|(key, _)| key).filter(|key| request.spec.keeps_for(key) && !request.spec.names(key));
    // A file that was lost before it was dropped has been judged then.
    tenant.in_grace.extend(dropped.filter(|key| !tenant.lost.contains(key)).map(|key| (key, request.sent)));
    tenant.lost.clear();
    tenant.rolled_back_to.take().is_some()
}

fn check_failure(state: &mut State, number: usize, reason: &str) {
    let request = &state.requests[number];
    // A repeated delivery points to the log, which must then have a reason that holds.
    let reason = request.logged_reason.as_deref().filter(|_| reason.contains("has failed before")).unwrap_or(reason);
    let spec = &request.spec;
    let breach = |is_wrong: bool| is_wrong.then(|| format!("#{number}: {reason}"));
    let allowance = allowance::for_disorder(state, request);
    if request.write_was_denied {
        state.check("a failed write fails", breach(reason.is_empty()));
    } else if reason.contains("a rollback has withdrawn") {
        crate::rolled_back::check_refusal(state, number);
    } else if reason.contains("no deployment owns") {
        let is_unfounded = request.alone && (request.changes > 0 || strays(state, request).next().is_none());
        state.check_unless("OnExisting refuses only strays", breach(!spec.refuse_existing || is_unfounded), allowance);
    } else if reason.contains("MaxDeletes allows") || reason.contains("is empty") || reason.contains("shrink") {
        let files = state.objects.keys().filter(|key| spec.includes(key)).count();
        let is_guarded = spec.max_deletes.is_some() || spec.is_empty_build || files > 5 * spec.files().count();
        let is_wrong = request.in_rollback || !is_guarded || request.changes > 0;
        let was_forgotten = state
            .ledger_lost_at
            .filter(|_| request.forgotten.contains(&request.tenant))
            .map(|_| Allowance::OtherHandler);
        state.check_unless(
            "a guard refuses before any write, and never a rollback",
            breach(is_wrong),
            allowance.or(was_forgotten),
        );
    } else {
        let has_cause = matches!(
            request.trouble,
            Trouble::Denied(_) | Trouble::Outage(_) | Trouble::Crash { retried: false, .. } | Trouble::ShortTimeout(_)
        );
        let is_unprotected = reason.contains("CDK's handler") && (!state.can_claim() || spec.prefix().contains('('));
        state.check("a failure has a cause", breach(!has_cause && !is_unprotected));
    }
}

/// The files under the prefix that are older than the request.
fn strays<'a>(state: &'a State, request: &'a Request) -> impl Iterator<Item = &'a String> {
    let old = state.objects.iter().filter(|(_, object)| object.since <= request.sent);
    old.map(|(key, _)| key).filter(|key| key.starts_with(&request.spec.prefix()))
}

/// Whether every reply is current, no right is denied, nothing has been lost, and our handler serves every resource.
pub fn is_all_known(state: &State) -> bool {
    state.can_claim()
        && state.sight == Sight::All
        && state.no_ledger == NoLedger::Nobody
        && !(state.is_rough || state.were_tags_undone || state.ledger_lost_at.is_some())
        && state.tenants.iter().all(|it| it.spec.handler == Handler::Ours && it.spec.marking != Marking::Inferred)
}

/// The same, and no outage has kept `request` from learning that a neighbour's stack is gone.
fn is_known_to(state: &State, request: &Request) -> bool {
    is_all_known(state) && !request.missed_a_deletion
}

/// The other tenants that the handler has no proof against, apart from those that `ignore` takes.
fn neighbours(state: &State, me: usize, ignore: impl Fn(usize) -> bool) -> impl Iterator<Item = usize> {
    (0..state.tenants.len()).filter(move |&at| {
        let (other, stack) = (&state.tenants[at], &state.stacks[state.tenants[at].stack]);
        // What a resource has left behind is spared until its stack next deploys.
        let has_departed = !other.never_deleted && stack.status != "DELETE_COMPLETE" && other.stack != NO_STACK;
        let is_own_stacks = other.stack == state.tenants[me].stack && !stack.status.starts_with("DELETE");
        at != me
            && !ignore(at)
            && (other.life != Life::Gone || (has_departed && !(is_own_stacks && stack.status == "UPDATE_IN_PROGRESS")))
    })
}

/// Whether `key` lies under a prefix of which another owner, or a marker, may have the say.
fn is_anothers(state: &State, me: usize, key: &str, ignore: impl Fn(usize) -> bool) -> bool {
    neighbours(state, me, ignore).any(|at| key.starts_with(&state.tenants[at].spec.prefix()))
        || is_declared_by_other(state, me, key)
}

fn is_declared_by_other(state: &State, me: usize, key: &str) -> bool {
    let own = &state.tenants[me];
    let own_tag =
        own.spec.declared_tag(&own.logical_id).filter(|_| own.life != Life::Leaving && own.life != Life::Gone);
    declared_in(&state.tags).any(|(tag, prefix)| Some(tag) != own_tag.as_ref() && key.starts_with(&prefix))
}

/// Whether another owner has ever named `key`, or lacks a manifest that could say that it does not.
fn may_be_needed(state: &State, me: usize, key: &str, ignore: impl Fn(usize) -> bool) -> bool {
    let may_need = |at: usize| {
        let is_settled = |it: &Request| it.tenant == at && it.succeeded && !it.is(RequestType::Delete);
        // An owner that prunes its whole prefix gives a stray its `KeepFor` too.
        let holds = |spec: &Spec| spec.names(key) || (spec.prune == Prune::All && spec.keeps_for(key));
        let is_named = state.requests.iter().any(|it| it.tenant == at && holds(&it.spec));
        is_named || (key.starts_with(&state.tenants[at].spec.prefix()) && !state.requests.iter().any(is_settled))
    };
    let is_served = |tag: &String| {
        let has = |it: &crate::world::Tenant| {
            it.life == Life::Live && it.spec.declared_tag(&it.logical_id).as_ref() == Some(tag)
        };
        state.tenants.iter().any(has)
    };
    neighbours(state, me, ignore).any(may_need)
        || declared_in(&state.tags).any(|(tag, prefix)| key.starts_with(&prefix) && !is_served(tag))
}

/// A file that the Create or Update `number` should have pruned.
fn stale(state: &State, number: usize) -> Option<String> {
    let request = &state.requests[number];
    let (spec, me) = (&request.spec, request.tenant);
    let before = state.requests[..number].iter().enumerate().rfind(|(_, it)| it.tenant == me);
    let before = before.filter(|(_, it)| it.succeeded && it.sender == Sender::Stack);
    let mut unnamed = state.objects.iter().filter(|(key, _)| spec.includes(key) && !spec.names(key));
    let found = unnamed.find(|(key, object)| {
        // Whatever reverses the last Update may be its rollback, which leaves what that one did not add.
        let may_undo = |at, it: &Request| it.old.as_ref() == Some(spec) && object.added_by != Actor::Request(at);
        let was_previous = before.is_some_and(|(at, it)| it.spec.names(key) && !may_undo(at, it));
        let is_stray = spec.prune == Prune::All && !is_anothers(state, me, key, |_| false);
        let must_go = is_stray || (was_previous && !may_be_needed(state, me, key, |_| false));
        must_go && !request.is_leaving(key) && !spec.keeps_previous(key) && !spec.keeps_for(key)
    });
    found.map(|(key, _)| key.clone())
}

/// Whether a Delete of `me` has every reason to delete.
fn is_disposable(state: &State, me: usize) -> bool {
    let (tenant, stack) = (&state.tenants[me], &state.stacks[state.tenants[me].stack]);
    let is_move_that_retains = |it: &Request| it.previous().is_none() && it.old.is_some() && it.spec.retain;
    !tenant.spec.retain
        && tenant.served.is_some()
        && !state.requests_of(me).any(|(_, it)| is_move_that_retains(it))
        && [Some(tenant.stack), stack.root].into_iter().flatten().all(|at| !state.stacks[at].status.contains("ROLLBACK"))
        // The first try may have removed the owner, and a second cannot tell whether that one retained.
        && state.requests.iter().filter(|it| it.tenant == me && it.is(RequestType::Delete)).all(|it| !matches!(it.trouble, Trouble::Twice(_)))
}

/// Whether the Delete of an id that has been replaced may leave files, with a warning.
fn may_keep(state: &State, request: &Request) -> bool {
    let tenant = &state.tenants[request.tenant];
    state.stacks[tenant.stack].rows[&tenant.logical_id].physical_id != tenant.id
        && matches!(request.trouble, Trouble::Denied(_))
}

/// A file that the Delete of `me` should have removed.
fn leftover(state: &State, me: usize, ignore: impl Fn(usize) -> bool + Copy) -> Option<String> {
    let tenant = &state.tenants[me];
    let is_vetoed = may_be_needed(state, me, &tenant.spec.prefix(), ignore);
    let was_by_hand = state.requests.iter().any(|it| it.tenant == me && it.sender != Sender::Stack);
    let must_go = |key: &&String| {
        let is_own = tenant.spec.names(key) && !was_by_hand && !may_be_needed(state, me, key, ignore);
        is_own || (tenant.spec.sweeps(key) && !is_anothers(state, me, key, ignore))
    };
    state.objects.keys().find(must_go).filter(|_| !is_vetoed).cloned()
}

/// `before` is the state in which the deletion of `stack` began.
pub fn check_stack_deletion(before: &State, state: &mut State, stack: usize) {
    let members: Vec<_> = before.stacks[stack].members.values().copied().collect();
    let goes = |at: usize| {
        members.contains(&at) && is_disposable(before, at) && before.tenants[at].spec.marking == Marking::Claimed
    };
    for &me in members.iter().filter(|&&at| goes(at) && is_all_known(before)) {
        let (own, is_plain) = (&before.tenants[me], |at: usize| {
            before.requests.iter().all(|it| it.tenant != at || (it.succeeded && it.sender == Sender::Stack))
        });
        let is_left = |key: &&String| {
            let is_shared = (0..before.tenants.len()).any(|at| {
                !(goes(at) && is_plain(at) && before.tenants[at].spec.includes(key))
                    && before.requests.iter().any(|it| it.tenant == at && it.spec.names(key))
            });
            own.spec.names(key)
                && !is_shared
                && !may_be_needed(before, me, key, goes)
                && !may_be_needed(before, me, &own.spec.prefix(), goes)
        };
        let breach = state.objects.keys().find(is_left).map(|key| format!("{key} of {} is left", own.logical_id));
        state.check("a deleted stack's files go", breach);
    }
}

/// With nothing running, the claims are those of the living.
pub fn check_claims(state: &mut State) {
    if !is_all_known(state) {
        return;
    }
    for (tag, at) in state.claimed().map(|(tag, at)| (tag.clone(), at)).collect::<Vec<_>>() {
        let tenant = &state.tenants[at];
        let breach = (tenant.life != Life::Live && !tenant.never_deleted).then_some(tag);
        let allowance = state.requests_of(at).any(|(_, it)| it.is_overdue).then_some(Allowance::RequestHeld);
        state.check_unless("no claim is left behind", breach, allowance);
    }
    for at in 0..state.tenants.len() {
        let tenant = &state.tenants[at];
        if tenant.life == Life::Live && tenant.spec.marking == Marking::Claimed {
            let breach = state.claimed().all(|(_, owner)| owner != at).then(|| tenant.logical_id.clone());
            state.check("an owner keeps its claim", breach);
        }
    }
}

/// Once every stack has been deleted, nothing of the ledger is left, unless the command line has something to remember.
pub fn check_end(state: &mut State) {
    // A process that is killed while it removes the ledger has already answered for its files.
    let is_orderly = |it: &Request| it.sender == Sender::Stack && !matches!(it.trouble, Trouble::Outage(_));
    if is_all_known(state) && state.requests.iter().all(is_orderly) && state.tenants.iter().all(|it| !it.never_deleted)
    {
        let breach =
            state.ledger.iter().next().map(|(key, (body, _))| format!("{key}: {}", String::from_utf8_lossy(body)));
        state.check("the ledger leaves with the last owner", breach);
    }
}
