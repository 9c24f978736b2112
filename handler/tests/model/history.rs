//! One random history: stacks come, change and go on one bucket, while people and other tools work there too.

use std::time::Duration;

use fastrand::Rng;
use tokio::time::{Instant, sleep};

use crate::lambda::deliver;
use crate::live_files::{self, Actor};
use crate::spec::{Handler, NAMES, PREFIXES, Spec, TOP_NAMES, folder, one_in, pick};
use crate::stack::{Operation, Template};
use crate::world::{Life, NO_STACK, NoLedger, Request, Sender, Sight, Stack, State, TagApi, Trouble, World};
use crate::{cli, liveness, rolled_back};

pub async fn run(seed: u64, is_told: bool) -> State {
    let world = World::new(beginning(seed, is_told));
    let (steps, troubled, meddled) = world.random(|rng| (rng.usize(2..=8), !one_in(rng, 3), one_in(rng, 3)));
    for _ in 0..steps {
        by_hand(&mut world.state());
        let stack = choose_stack(&mut world.state());
        match world.random(|rng| rng.u8(..14)) {
            0 => delete_in_several_orders(&world, stack).await,
            1 if world.random(|rng| one_in(rng, 3)) => force_delete(&mut world.state(), stack),
            2 => beside(&world, stack, troubled, meddled).await,
            3..9 => drop(tokio::join!(operate(&world, stack, troubled), beside(&world, stack, troubled, meddled))),
            13 if exists(&world.state().stacks[stack]) => rolled_back::steps(&world, stack, troubled).await,
            _ => operate(&world, stack, troubled).await,
        }
        // Work that nobody waits for may go on into the next step.
        if world.random(|rng| !one_in(rng, 4)) {
            quiet(&world).await;
        }
    }
    quiet(&world).await;
    let stacks = world.state().stacks.len();
    for stack in 0..stacks {
        delete_in_several_orders(&world, stack).await;
    }
    liveness::check_end(&mut world.state());
    world.into_state()
}

async fn quiet(world: &World) {
    world.settle().await;
    live_files::check_when_quiet(&mut world.state());
    liveness::check_claims(&mut world.state());
    sleep(Duration::from_secs(world.random(|rng| pick(rng, &[1, 1, 45])))).await;
}

/// What goes on just before an operation of `stack`, or during it.
async fn beside(world: &World, stack: usize, troubled: bool, meddled: bool) {
    let (what, delay) = world.random(|rng| (rng.u8(..if meddled { 13 } else { 10 }), rng.u64(..3_000)));
    // A command reads its stack while that is still idle.
    sleep(Duration::from_millis(if what < 3 { delay / 4 } else { delay })).await;
    match what {
        0..3 => cli::as_owner(world, stack, troubled).await,
        3 => cli::deploy(world, troubled).await,
        4 | 5 => late_copy(world).await,
        6..10 => {
            let other = choose_stack(&mut world.state());
            if other != stack {
                operate(world, other, troubled).await;
            }
        }
        _ => meddle(&mut world.state()),
    }
}

fn beginning(seed: u64, is_told: bool) -> State {
    use TagApi::{Denied, PerKey, ReadOnly, WholeSet};
    let mut rng = Rng::with_seed(seed);
    // Half of the histories have every right.
    let is_limited = rng.bool();
    let no_ledger = [NoLedger::Nobody, NoLedger::Nobody, NoLedger::Nobody, NoLedger::FirstStack, NoLedger::Everybody];
    let mut state = State {
        epoch: Instant::now(),
        tag_api: if is_limited {
            pick(&mut rng, &[PerKey, PerKey, WholeSet, WholeSet, ReadOnly, Denied])
        } else {
            PerKey
        },
        sight: if is_limited { pick(&mut rng, &[Sight::All, Sight::All, Sight::Own, Sight::None]) } else { Sight::All },
        no_ledger: if is_limited { pick(&mut rng, &no_ledger) } else { NoLedger::Nobody },
        is_rough: seed % 2 == 1,
        is_crowded: one_in(&mut rng, 6),
        page_size: pick(&mut rng, &[2, 5, 1_000]),
        has_other_handlers: one_in(&mut rng, 3),
        rng,
        objects: Default::default(),
        last_actor: Default::default(),
        ledger: Default::default(),
        ledger_lost_at: None,
        writes: 0,
        past_tags: Default::default(),
        were_tags_undone: false,
        allowed: Default::default(),
        tags: Default::default(),
        claims: Default::default(),
        stacks: vec![Stack { is_root: true, ..Stack::default() }],
        tenants: Vec::new(),
        requests: Vec::new(),
        running: Vec::new(),
        in_flight: 0,
        has_workers: seed % 8 >= 6,
        executions: Vec::new(),
        is_told,
        log: Vec::new(),
        violation: None,
        checks: Default::default(),
    };
    let command_line = Spec::random(&mut state.rng, false, false);
    state.add_tenant(NO_STACK, "", &command_line);
    state.tenants[NO_STACK].life = Life::Gone;
    let first = add_stack(&mut state);
    if state.rng.bool() {
        state.stacks[first].holds_bucket = true;
        state.tags.insert("aws:cloudformation:stack-id".to_owned(), state.stacks[first].id.clone());
    }
    let State { tag_api, sight, no_ledger, is_rough, .. } = state;
    let fillers = if state.is_crowded { state.rng.usize(44..51) } else { 0 };
    state.note_with(|| {
        format!(
            "tags: {tag_api:?}, in sight: {sight:?}, no ledger: {no_ledger:?}, rough: {is_rough}, {fillers} other tags"
        )
    });
    state.tags.extend((0..fillers).map(|number| (format!("other-{number}"), String::new())));
    state
}

fn add_stack(state: &mut State) -> usize {
    let add = |state: &mut State, stack: Stack| {
        let number = state.stacks.len();
        let id = format!("arn:aws:cloudformation:us-east-1:123456789012:stack/stack{number}/{number}");
        state.stacks.push(Stack { id, ..stack });
        number
    };
    let root = one_in(&mut state.rng, 5).then(|| add(state, Stack { is_root: true, ..Stack::default() }));
    add(state, Stack { root, ..Stack::default() })
}

/// Another tool resets the bucket's tags, or deletes or damages the ledger.
fn meddle(state: &mut State) {
    let victim = state.rng.choice(state.ledger.keys().cloned().collect::<Vec<_>>());
    match (state.rng.u8(..6), victim) {
        (0 | 1, _) => {
            state.note_with(|| "someone resets the tags".to_owned());
            state.were_tags_undone = true;
            return state.edit_tags(|tags| tags.retain(|key, _| key.starts_with("aws:")));
        }
        (2, Some(key)) => drop(state.ledger.remove(&key)),
        (3, Some(key)) => {
            state.writes += 1;
            let (body, etag) = state.ledger.get_mut(&key).unwrap();
            (*body, *etag) = (body.slice(..body.len() / 2), state.writes);
        }
        _ => state.ledger.clear(),
    }
    state.note_with(|| "someone damages or deletes the ledger".to_owned());
    state.forget();
}

fn exists(stack: &Stack) -> bool {
    !["", "DELETE_COMPLETE", "ROLLBACK_COMPLETE"].contains(&stack.status)
}

fn choose_stack(state: &mut State) -> usize {
    let usable = (0..state.stacks.len()).filter(|&at| exists(&state.stacks[at]) || state.stacks[at].status.is_empty());
    let usable: Vec<_> = usable.filter(|&at| !state.stacks[at].is_root).collect();
    if usable.is_empty() || (usable.len() < 3 && one_in(&mut state.rng, 4)) {
        return add_stack(state);
    }
    pick(&mut state.rng, &usable)
}

fn by_hand(state: &mut State) {
    if state.rng.bool() && state.running.is_empty() {
        let key = folder(pick(&mut state.rng, &PREFIXES)) + pick(&mut state.rng, &[NAMES[1], "upload.png", "old.log"]);
        state.note_with(|| format!("someone puts {key}"));
        state.write(&key, "by a hand".to_owned(), Default::default(), Actor::Hand);
    }
    let (tag, value) = (pick(&mut state.rng, &["team", "cost centre", "cr-owned-by"]), state.rng.u8(..).to_string());
    if !state.is_crowded {
        state.edit_tags(|tags| drop(tags.insert(tag.to_owned(), value)));
    } else if one_in(&mut state.rng, 6) {
        state.note_with(|| "someone frees a tag".to_owned());
        let freed = state.tags.keys().find(|key| key.starts_with("other-")).cloned();
        state.edit_tags(|tags| drop(freed.map(|key| tags.remove(&key))));
    }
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
    let (old, holds_bucket, others) =
        (state.template(stack), state.stacks[stack].holds_bucket, state.has_other_handlers);
    let mut names = (0..).map(|number| format!("S{stack}R{}N{number}", state.requests.len()));
    let (rng, mut template) = (&mut state.rng, Template::new());
    for (name, mut spec) in old {
        match rng.u8(..10) {
            0 => continue,
            // A new logical id at the same place: a rename, or a change of construct in either direction.
            1 | 2 => {
                let successor = Spec::random(rng, holds_bucket, others);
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
    if one_in(rng, 4) {
        hand_over_a_key(rng, &mut template);
    }
    let added = if template.is_empty() { rng.usize(1..4) } else { usize::from(template.len() < 4 && one_in(rng, 3)) };
    template.extend(names.take(added).map(|name| (name, Spec::random(rng, holds_bucket, others))));
    template
}

/// One resource takes over a name from another, at the same prefix.
fn hand_over_a_key(rng: &mut Rng, template: &mut Template) {
    let mut ours: Vec<_> = template.values_mut().filter(|spec| spec.handler == Handler::Ours).collect();
    rng.shuffle(&mut ours);
    let [giver, taker, ..] = &mut ours[..] else { return };
    let lowest = giver.release.0 & giver.release.0.wrapping_neg();
    if (giver.release.0 - lowest) & TOP_NAMES != 0 && !giver.typed_prefix.contains('(') {
        giver.release.0 -= lowest;
        (taker.release, taker.typed_prefix) = ((taker.release.0 | lowest, giver.release.1), giver.typed_prefix);
    }
}

/// Deletes the stack in copies of the world as well, one by one and all at once.
async fn delete_in_several_orders(world: &World, stack: usize) {
    if !exists(&world.state().stacks[stack]) || world.state().stacks[stack].is_root {
        return;
    }
    world.settle().await;
    let before = world.state().clone();
    let began = before.clock();
    let delete = async |world: &World, parallel| {
        Operation { world, stack, parallel, troubled: false }.delete().await;
        world.settle().await;
        let state = &mut *world.state();
        live_files::check_when_quiet(state);
        liveness::check_stack_deletion(&before, state, stack);
        liveness::check_claims(state);
        state.objects.keys().cloned().collect::<Vec<_>>()
    };
    let first = delete(world, world.random(Rng::bool)).await;
    if before.stacks[stack].members.len() > 1 && liveness::is_all_known(&before) {
        let copy = World::new(State { rng: world.random(Rng::fork), log: Vec::new(), ..before.clone() });
        let keys = delete(&copy, copy.random(Rng::bool)).await;
        let (copy, state) = (copy.into_state(), &mut *world.state());
        // The copy runs later, and a file whose grace period ends in between may go there alone.
        let is_comparable = !before.grace_ends().any(|end| (began..=state.clock()).contains(&end));
        let breach =
            copy.violation.clone().or((keys != first && is_comparable).then(|| format!("{first:?} against {keys:?}")));
        if breach.is_some() {
            state.note_with(|| format!("in another order:\n{}", copy.log.join("\n")));
        }
        state.check("any order of Deletes gives one result", breach);
    }
}

/// Lambda delivers an old event again.
async fn late_copy(world: &World) {
    let request = {
        let state = &mut *world.state();
        let is_answered =
            |(at, it): &(usize, &Request)| it.sender == Sender::Stack && !it.is_by_cdk() && !state.running.contains(at);
        let answered: Vec<_> = state.requests.iter().enumerate().filter(is_answered).map(|(_, it)| it).collect();
        let Some(&request) = state.rng.choice(&answered) else { return };
        let (trouble, is_overdue, write_was_denied, readings) = (Trouble::None, false, false, 0);
        Request {
            trouble,
            spec: request.instead_of.clone().unwrap_or(request.spec.clone()),
            instead_of: None,
            is_late_copy: true,
            succeeded: false,
            is_overdue,
            missed_a_deletion: false,
            write_was_denied,
            readings,
            ..request.clone()
        }
    };
    deliver(world, request).await;
}

/// The stack goes without a Delete for any resource.
fn force_delete(state: &mut State, stack: usize) {
    state.note_with(|| format!("stack{stack} is deleted by force"));
    state.stacks[stack].set_status("DELETE_COMPLETE", None);
    for tenant in state.tenants.iter_mut().filter(|tenant| tenant.stack == stack) {
        (tenant.life, tenant.never_deleted) = (Life::Gone, true);
    }
}
