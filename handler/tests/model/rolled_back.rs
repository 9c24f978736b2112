//! A rollback by hand stays live: through an update that keeps the withdrawn build, and through one that fails.

use bucket_deployer::cloud::RequestType;
use serde_json::Value;

use crate::allowance::Allowance;
use crate::cli;
use crate::spec::{Handler, Prune, Spec, one_in};
use crate::stack::Operation;
use crate::world::{Life, Request, Sender, Sight, State, World};

/// A rollback that the command has put on record.
#[derive(Clone)]
pub struct Standing {
    pub live: Spec,
    template: Spec,
    /// The number of the command.
    by: usize,
    /// An update has published a new build since.
    is_ended: bool,
}

/// New builds, a rollback by hand, and then updates of which some keep the build.
pub async fn steps(world: &World, stack: usize, troubled: bool) {
    let update = async |keeps_build: bool, troubled| {
        let mut template = world.state().template(stack);
        for spec in template.values_mut().filter(|spec| spec.handler == Handler::Ours) {
            match keeps_build {
                true => spec.continue_on_error ^= true,
                false => world.random(|rng| spec.edit(rng)),
            }
        }
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        Operation { world, stack, parallel: false, troubled }.deploy(&template).await;
    };
    update(false, false).await;
    cli::as_owner(world, stack, false).await;
    for _ in 0..2 {
        update(world.random(|rng| one_in(rng, 2)), troubled).await;
    }
}

/// A command may die just after this write, so only the write tells whether its rollback counts.
pub fn note_index(state: &mut State, number: usize, old: Option<&[u8]>, new: &[u8]) {
    let request = &state.requests[number];
    let logs = |body: &[u8]| serde_json::from_slice::<Value>(body).ok().map(|index| index["Logs"].clone());
    let records = |body: &[u8]| Some(logs(body)?.as_object()?.values().map(|it| it["Records"].clone()).collect());
    let Some(template) = request.old.clone().filter(|_| matches!(request.sender, Sender::ByHand(_))) else { return };
    let (old, new): (Vec<_>, Vec<_>) = (old.and_then(records).unwrap_or_default(), records(new).unwrap_or_default());
    if new.iter().any(|name| !old.contains(name)) {
        let (live, tenant) =
            (Some(request.spec.clone()).filter(|it| *it != template), &mut state.tenants[request.tenant]);
        tenant.standing = live.clone().map(|live| Standing { live, template, by: number, is_ended: false });
        tenant.rolled_back_to = live;
    }
}

/// The handler says that it keeps the live release, so that is what the request is judged by from now on.
pub fn note_warning(state: &mut State, number: usize, warning: &str) {
    let request = state.requests[number].clone();
    if warning.contains("left as the failed update had them") {
        let allowance = excuse(state, &request);
        state.check_unless(OUTLASTS, Some(format!("#{number}: {warning}")), allowance);
        state.tenants[request.tenant].lost.extend(request.spec.files().map(|(key, _)| key));
    }
    if !warning.contains("stays rolled back") || request.keeps_live() {
        return;
    }
    let standing = state.tenants[request.tenant].standing.clone();
    let is_right = standing.is_some() && (request.in_rollback || state.sight == Sight::None);
    state.check("only a failed update is undone to a rollback by hand", (!is_right).then(|| format!("#{number}")));
    if let Some(Standing { live, .. }) = standing {
        let prune = match (live.prune, request.spec.prune) {
            (Prune::Off, _) | (_, Prune::Off) => Prune::Off,
            (Prune::All, Prune::All) => Prune::All,
            _ => Prune::Deployed,
        };
        let is_copy = |it: &&mut Request| it.sender == Sender::Stack && it.event.request_id == request.event.request_id;
        for copy in state.requests.iter_mut().filter(is_copy) {
            (copy.spec, copy.instead_of) = (Spec { prune, ..live.clone() }, Some(request.spec.clone()));
        }
    }
}

const OUTLASTS: &str = "a rollback by hand outlasts a failed update";

/// Judges a Create or an Update that has succeeded. Returns whether it has kept a rollback by hand.
pub fn check_success(state: &mut State, number: usize) -> bool {
    let request = &state.requests[number].clone();
    let Some(standing) = state.tenants[request.tenant].standing.clone() else { return false };
    let allowance = excuse(state, request);
    if request.in_rollback && state.tenants[request.tenant].spec == standing.template {
        state.check_unless(OUTLASTS, (!request.keeps_live()).then(|| format!("#{number} does not keep it")), allowance);
    } else if !request.in_rollback && !request.keeps_live() && !standing.is_ended {
        let is_withdrawn =
            is_build_of(&request.spec, &standing.template) && !is_build_of(&request.spec, &standing.live);
        let breach = is_withdrawn.then(|| format!("#{number} succeeds"));
        state.check_unless("no update publishes a withdrawn build", breach, allowance);
    }
    let tenant = &mut state.tenants[request.tenant];
    if request.keeps_live() {
        tenant.rolled_back_to = Some(standing.live.clone());
    }
    // Once the template's release has been published again, there is nothing to go back to.
    let is_over = !request.keeps_live() && request.spec == standing.template;
    tenant.standing = Some(Standing { is_ended: !request.keeps_live(), ..standing }).filter(|_| !is_over);
    request.keeps_live()
}

pub fn check_refusal(state: &mut State, number: usize) {
    let request = &state.requests[number];
    let has_cause = state.tenants.iter().any(|tenant| {
        let is_near = tenant.stack == state.tenants[request.tenant].stack && tenant.life != Life::Gone;
        is_near && tenant.standing.as_ref().is_some_and(|it| is_build_of(&request.spec, &it.template))
    });
    let is_wrong = !has_cause || request.in_rollback || request.is(RequestType::Delete) || request.changes > 0;
    state.check("only a withdrawn build is refused for a rollback", is_wrong.then(|| format!("#{number}")));
}

fn is_build_of(spec: &Spec, other: &Spec) -> bool {
    spec.properties("")["SourceObjectKeys"] == other.properties("")["SourceObjectKeys"]
}

/// Why the ledger may not tell `request` of the rollback.
fn excuse(state: &State, request: &Request) -> Option<Allowance> {
    let since = state.requests[state.tenants[request.tenant].standing.as_ref()?.by].sent;
    let was_lost = state.ledger_lost_at.is_some_and(|lost| lost >= since);
    was_lost.then_some(Allowance::OtherHandler).or(crate::allowance::for_disorder(state, request))
}
