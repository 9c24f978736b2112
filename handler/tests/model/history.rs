//! One random history: stacks come, change and go on one bucket, while people put files and tags there by hand.

use std::time::Duration;

use fastrand::Rng;
use tokio::time::{Instant, sleep};

use crate::lambda::deliver;
use crate::liveness;
use crate::spec::{Handler, NAMES, PREFIXES, Spec, folder, one_in, pick};
use crate::stack::{Operation, Template};
use crate::world::{Life, Request, Sight, Stack, State, TagApi, Trouble, World};

const STEPS: usize = 8;

pub async fn run(seed: u64) -> State {
    let world = World::new(beginning(seed));
    let troubled = world.random(|rng| !one_in(rng, 3));
    for _ in 0..STEPS {
        by_hand(&mut world.state());
        let stack = choose_stack(&mut world.state());
        match world.random(|rng| rng.u8(..12)) {
            0 | 1 => delete_in_several_orders(&world, stack).await,
            2 => late_copy(&world).await,
            3 if world.random(|rng| one_in(rng, 3)) => force_delete(&mut world.state(), stack),
            3..6 => {
                let other = choose_stack(&mut world.state());
                tokio::join!(operate(&world, stack, troubled), async {
                    if other != stack {
                        sleep(Duration::from_millis(world.random(|rng| rng.u64(..1_500)))).await;
                        operate(&world, other, troubled).await;
                    }
                });
            }
            _ => operate(&world, stack, troubled).await,
        }
        world.settle().await;
        liveness::check_claims(&mut world.state());
    }
    let stacks = world.state().stacks.len();
    for stack in 0..stacks {
        delete_in_several_orders(&world, stack).await;
    }
    world.state().clone()
}

fn beginning(seed: u64) -> State {
    use TagApi::{Denied, PerKey, ReadOnly, WholeSet};
    let mut rng = Rng::with_seed(seed);
    let mut state = State {
        epoch: Instant::now(),
        tag_api: pick(&mut rng, &[PerKey, PerKey, PerKey, PerKey, WholeSet, WholeSet, ReadOnly, Denied]),
        sight: pick(&mut rng, &[Sight::All, Sight::All, Sight::Own, Sight::None]),
        page_size: pick(&mut rng, &[2, 5, 1_000]),
        rng,
        objects: Default::default(),
        deleted: Default::default(),
        tags: Default::default(),
        claims: Default::default(),
        stacks: Vec::new(),
        tenants: Vec::new(),
        requests: Vec::new(),
        running: Vec::new(),
        log: Vec::new(),
        violation: None,
        checks: Default::default(),
    };
    let first = add_stack(&mut state);
    if state.rng.bool() {
        state.stacks[first].holds_bucket = true;
        state.tags.insert("aws:cloudformation:stack-id".to_owned(), state.stacks[first].id.clone());
    }
    state.note(format!("tags: {:?}, stacks in sight: {:?}, {:?}", state.tag_api, state.sight, state.tags));
    state
}

fn add_stack(state: &mut State) -> usize {
    let number = state.stacks.len();
    let id = format!("arn:aws:cloudformation:us-east-1:123456789012:stack/stack{number}/{number}");
    state.stacks.push(Stack { id, ..Stack::default() });
    number
}

fn exists(stack: &Stack) -> bool {
    !["", "DELETE_COMPLETE", "ROLLBACK_COMPLETE"].contains(&stack.status)
}

fn choose_stack(state: &mut State) -> usize {
    let usable = (0..state.stacks.len()).filter(|&at| exists(&state.stacks[at]) || state.stacks[at].status.is_empty());
    let usable: Vec<_> = usable.collect();
    if usable.is_empty() || (usable.len() < 3 && one_in(&mut state.rng, 4)) {
        return add_stack(state);
    }
    pick(&mut state.rng, &usable)
}

fn by_hand(state: &mut State) {
    if state.rng.bool() {
        let key = folder(pick(&mut state.rng, &PREFIXES)) + pick(&mut state.rng, &[NAMES[1], "upload.png", "old.log"]);
        state.note(format!("someone puts {key}"));
        state.write(&key, "by a hand".to_owned(), Default::default(), None);
    }
    let tag = pick(&mut state.rng, &["team", "cost centre", "cr-owned-by"]);
    state.tags.insert(tag.to_owned(), state.rng.u8(..).to_string());
}

async fn operate(world: &World, stack: usize, troubled: bool) {
    sleep(Duration::from_secs(1)).await;
    let operation = Operation { world, stack, parallel: world.random(Rng::bool), troubled };
    if world.random(|rng| one_in(rng, 10)) && exists(&world.state().stacks[stack]) {
        return operation.delete().await;
    }
    let template = next_template(&mut world.state(), stack);
    operation.deploy(&template).await;
}

fn next_template(state: &mut State, stack: usize) -> Template {
    let (old, holds_bucket) = (state.template(stack), state.stacks[stack].holds_bucket);
    let mut names = (0..).map(|number| format!("S{stack}R{}N{number}", state.requests.len()));
    let (rng, mut template) = (&mut state.rng, Template::new());
    for (name, mut spec) in old {
        match rng.u8(..10) {
            0 => continue,
            // A new logical id at the same place: a rename, or a change of construct in either direction.
            1 | 2 => {
                let successor = Spec::random(rng, holds_bucket);
                let typed_prefix =
                    if spec.typed_prefix.contains('(') { successor.typed_prefix } else { spec.typed_prefix };
                template.extend(names.next().map(|name| (name, Spec { typed_prefix, ..successor })));
                continue;
            }
            3..8 if spec.handler != Handler::Cdk => spec.edit(rng),
            _ => {}
        }
        template.insert(name, spec);
    }
    let added = if template.is_empty() { rng.usize(1..4) } else { usize::from(template.len() < 4 && one_in(rng, 3)) };
    template.extend(names.take(added).map(|name| (name, Spec::random(rng, holds_bucket))));
    template
}

/// Deletes the stack in copies of the world as well, one by one and all at once.
async fn delete_in_several_orders(world: &World, stack: usize) {
    let before = world.state().clone();
    if !exists(&before.stacks[stack]) {
        return;
    }
    let delete = async |world: &World, parallel| {
        Operation { world, stack, parallel, troubled: false }.delete().await;
        let state = &mut *world.state();
        liveness::check_stack_deletion(&before, state, stack);
        liveness::check_claims(state);
        state.objects.keys().cloned().collect::<Vec<_>>()
    };
    let first = delete(world, false).await;
    let members = before.stacks[stack].members.values().map(|&at| &before.tenants[at]);
    // An id of the CDK's does not tell where its resource was.
    let all_known = members.clone().all(|tenant| tenant.spec.handler == Handler::Ours);
    let promised = all_known && before.sight != Sight::None && before.can_claim();
    for parallel in [false, true].into_iter().filter(|_| members.len() > 1) {
        let copy = World::new(State { rng: world.random(Rng::fork), log: Vec::new(), ..before.clone() });
        let keys = delete(&copy, parallel).await;
        let (copy, state) = (copy.state(), &mut *world.state());
        let differs = (promised && keys != first).then(|| format!("{first:?} against {keys:?}"));
        let breach = copy.violation.clone().or(differs);
        if breach.is_some() {
            state.note(format!("in another order:\n{}", copy.log.join("\n")));
        }
        state.check("any order of Deletes gives one result", breach);
    }
}

/// Lambda delivers an old event again.
async fn late_copy(world: &World) {
    let request = {
        let state = &mut *world.state();
        let ours: Vec<_> = state.requests.iter().filter(|request| request.spec.handler == Handler::Ours).collect();
        let Some(&request) = state.rng.choice(&ours).filter(|_| state.sight != Sight::None) else { return };
        Request { trouble: Trouble::None, ..request.clone() }
    };
    sleep(Duration::from_secs(60)).await;
    deliver(world, request).await;
}

/// The stack goes without a Delete for any resource.
fn force_delete(state: &mut State, stack: usize) {
    state.note(format!("stack{stack} is deleted by force"));
    state.stacks[stack].status = "DELETE_COMPLETE";
    for tenant in state.tenants.iter_mut().filter(|tenant| tenant.stack == stack) {
        (tenant.life, tenant.may_leave_claim) = (Life::Gone, true);
    }
}
