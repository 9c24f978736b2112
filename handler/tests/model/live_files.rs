//! The first promise, by checks that know nothing of the handler: the files of live resources exist.

use crate::allowance;
use crate::world::{Life, Sender, State};

pub const PROMISES: [&str; 2] = ["when all is quiet, every live file exists", "no event deletes another owner's key"];

/// Who last changed a key.
#[derive(Clone, Copy, PartialEq)]
pub enum Actor {
    Request(usize),
    /// A person, who may overwrite what they like.
    Hand,
}

/// When all is quiet, every live resource's files exist, with its bytes. A key that it shares, or has shared since it
/// last deployed, may hold the other owner's.
pub fn check_when_quiet(state: &mut State) {
    for at in (0..state.tenants.len()).filter(|&at| state.tenants[at].life == Life::Live).collect::<Vec<_>>() {
        let tenant = &state.tenants[at];
        for (key, text) in tenant.live().files().filter(|(key, _)| !tenant.lost.contains(key)).collect::<Vec<_>>() {
            let found = state.objects.get(&key).map(|object| &object.text);
            let request = match state.last_actor.get(&key) {
                Some(&Actor::Request(number)) => Some(&state.requests[number]),
                _ => None,
            };
            let is_whole = found == Some(&text) || (found.is_some() && request.is_none_or(|it| it.tenant != at));
            let breach = (!is_whole).then(|| format!("{key} of {} is {found:?}", state.tenants[at].logical_id));
            let allowance = request.filter(|_| !is_whole).and_then(|request| allowance::for_harm(state, request, at));
            state.tenants[at].lost.extend(breach.as_ref().map(|_| key));
            state.check_unless(PROMISES[0], breach, allowance);
        }
    }
}

/// No event deletes a key that another live owner's release names. An owner with a request under way is judged once
/// all is quiet, since it may yet write the key or drop it.
pub fn check_delete(state: &mut State, number: usize, key: &str) {
    for at in 0..state.tenants.len() {
        let (request, tenant) = (&state.requests[number], &state.tenants[at]);
        let is_at_work = state.running.iter().any(|&running| state.requests[running].tenant == at);
        let is_settled = tenant.life == Life::Live && !is_at_work && !tenant.is_changing;
        if at == request.tenant || !is_settled || !key.starts_with(&tenant.spec.prefix()) {
            continue;
        }
        let is_needed = tenant.live().names(key) && !tenant.lost.contains(key);
        let breach = is_needed.then(|| format!("#{number} deletes {key} of {}", tenant.logical_id));
        let allowance = breach.as_ref().and_then(|_| allowance::for_harm(state, request, at));
        state.tenants[at].lost.insert(key.to_owned());
        state.check_unless(PROMISES[1], breach, allowance);
    }
}

pub fn note_write(state: &mut State, actor: Actor, key: &str) {
    if let Actor::Request(number) = actor {
        state.requests[number].changes += 1;
        let request = &state.requests[number];
        if request.sender == Sender::Stack {
            state.tenants[request.tenant].in_grace.remove(key);
        }
    }
    state.last_actor.insert(key.to_owned(), actor);
}
