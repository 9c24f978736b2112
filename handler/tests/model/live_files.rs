//! The first promise, by checks that know nothing of the handler: the files of live resources exist.

use crate::allowance::{self, Allowance};
use crate::world::{Life, State};

pub const PROMISES: [&str; 2] = ["when all is quiet, every live file exists", "no event deletes another owner's key"];

/// Who last changed a key.
#[derive(Clone, Copy)]
pub enum Actor {
    Request(usize),
    /// A person, who may overwrite what they like.
    Hand,
}

/// When all is quiet, every live resource's files exist, with its bytes. A key that it shares, or has shared since it
/// last deployed, may hold the other owner's.
pub fn check_when_quiet(state: &mut State) {
    for at in (0..state.tenants.len()).filter(|&at| state.tenants[at].life == Life::Live).collect::<Vec<_>>() {
        for (key, text) in state.tenants[at].spec.files().collect::<Vec<_>>() {
            let (found, actor) = (state.objects.get(&key).map(|object| &object.text), state.last_actor.get(&key));
            let is_whole = match actor {
                _ if found == Some(&text) || state.tenants[at].lost.contains(&key) => true,
                Some(Actor::Hand) => true,
                Some(&Actor::Request(number)) => found.is_some() && state.requests[number].tenant != at,
                None => false,
            };
            let breach = (!is_whole).then(|| format!("{key} of {} is {found:?}", state.tenants[at].logical_id));
            let allowance = breach.as_ref().and(actor.copied()).and_then(|actor| excuse(state, actor, at, &key));
            state.tenants[at].lost.extend(breach.as_ref().map(|_| key));
            state.check_unless(PROMISES[0], breach, allowance);
        }
    }
}

/// No event deletes a key that another live owner's release names. An owner with a request under way is judged once
/// all is quiet, since it may yet write the key or drop it.
pub fn check_delete(state: &mut State, number: usize, key: &str) {
    let request = &state.requests[number];
    let relies_on_it = |at: &usize| {
        let tenant = &state.tenants[*at];
        let is_at_work = state.running.iter().any(|&running| state.requests[running].tenant == *at);
        // One that an update is removing has lost its declared marker, and lives on only if that update rolls back.
        let is_undeclared =
            tenant.spec.declared_tag(&tenant.logical_id).is_some_and(|tag| !state.tags.contains_key(&tag));
        let is_settled = tenant.life == Life::Live && !is_at_work && !tenant.is_changing && !is_undeclared;
        *at != request.tenant && is_settled && tenant.spec.names(key) && !tenant.lost.contains(key)
    };
    let victims: Vec<_> = (0..state.tenants.len()).filter(relies_on_it).collect();
    if victims.is_empty() {
        state.check(PROMISES[1], None);
    }
    for victim in victims {
        let breach = format!("#{number} deletes {key} of {}", state.tenants[victim].logical_id);
        let allowance = excuse(state, Actor::Request(number), victim, key);
        state.tenants[victim].lost.insert(key.to_owned());
        state.check_unless(PROMISES[1], Some(breach), allowance);
    }
}

/// A write replaces the object's tags. If the writer could not know of another owner of the key, then whoever comes
/// later cannot either.
pub fn note_write(state: &mut State, actor: Actor, key: &str) {
    let is_other = |at: usize| !matches!(actor, Actor::Request(number) if state.requests[number].tenant == at);
    let others = (0..state.tenants.len()).filter(|&at| state.tenants[at].life != Life::Gone && is_other(at));
    let mut others = others.filter(|&at| state.tenants[at].spec.names(key));
    let obscured = others.find_map(|at| match actor {
        Actor::Request(number) if state.requests[number].is_by_cdk() => Some(Allowance::OtherHandler),
        Actor::Request(number) => allowance::for_harm(state, &state.requests[number], at),
        Actor::Hand => None,
    });
    state.obscured.extend(obscured.map(|allowance| (key.to_owned(), allowance)));
    if matches!(actor, Actor::Hand) {
        // The file is the person's now, until its owner deploys again.
        state.tenants.iter_mut().for_each(|tenant| tenant.lost.extend([key.to_owned()]));
    }
    state.last_actor.insert(key.to_owned(), actor);
}

fn excuse(state: &State, actor: Actor, victim: usize, key: &str) -> Option<Allowance> {
    let Actor::Request(number) = actor else { return None };
    let request = &state.requests[number];
    let by_cdk = request.is_by_cdk().then_some(Allowance::OtherHandler);
    by_cdk.or(allowance::for_harm(state, request, victim)).or(state.obscured.get(key).copied())
}
