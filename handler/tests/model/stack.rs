//! CloudFormation: a stack's operations, with their rollbacks and cleanups.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bucket_deployer::cloud::{Delivery, Event, RequestType, StackResource};
use fastrand::Rng;
use futures::future::join_all;
use tokio::time::{Instant, sleep, timeout_at};

use crate::lambda::deliver;
use crate::liveness;
use crate::spec::{Spec, one_in, pick};
use crate::world::{Life, Request, Sender, State, Tenant, Trouble, World};

pub type Template = BTreeMap<String, Spec>;

pub struct Operation<'a> {
    pub world: &'a World,
    pub stack: usize,
    pub parallel: bool,
    pub troubled: bool,
}

/// What a forward request did to a logical id.
struct Change {
    before: Option<(usize, Spec)>,
    after: usize,
    spec: Spec,
    succeeded: bool,
}

impl Operation<'_> {
    pub async fn deploy(&self, template: &Template) {
        let (members, creating) = {
            let state = &mut *self.world.state();
            let creating = state.stacks[self.stack].status.is_empty();
            (state.stacks[self.stack].members.clone(), creating)
        };
        let old = self.world.state().template(self.stack);
        self.set_root(if creating { "CREATE_IN_PROGRESS" } else { "UPDATE_IN_PROGRESS" });
        self.enter(if creating { "CREATE_IN_PROGRESS" } else { "UPDATE_IN_PROGRESS" }).await;
        self.declare(template);

        let cancel_after = self.world.random(|rng| {
            if self.troubled && one_in(rng, 5) { pick(rng, &[1, 1, 16]) * rng.u64(..900) } else { 1 << 30 }
        });
        let cancel_at = Instant::now() + Duration::from_millis(cancel_after);
        let changed = template.iter().filter(|(name, spec)| old.get(*name) != Some(spec));
        let changes = self.each(changed.map(|(name, spec)| self.change(name, spec, cancel_at))).await;
        let changes: Vec<_> = changes.into_iter().flatten().collect();
        let sibling_fails = self.world.random(|rng| one_in(rng, 5)) || Instant::now() >= cancel_at;
        if sibling_fails || changes.iter().any(|change| !change.succeeded) {
            return self.roll_back(&old, changes, creating).await;
        }

        let mut leaving: Vec<_> =
            members.iter().filter(|(name, _)| !template.contains_key(*name)).map(|m| *m.1).collect();
        {
            let state = &mut *self.world.state();
            state.tenants.iter_mut().filter(|it| it.stack == self.stack).for_each(|it| it.is_changing = false);
            state.stacks[self.stack].members.retain(|name, _| template.contains_key(name));
            for Change { before, after, spec, .. } in changes {
                state.stacks[self.stack].members.insert(state.tenants[after].logical_id.clone(), after);
                if let Some((before, _)) = before.filter(|(before, _)| *before != after) {
                    state.tenants[before].moved_retaining = spec.retain;
                    leaving.push(before);
                }
            }
        }
        if !creating {
            self.clean_up("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", leaving).await;
        }
        self.enter(if creating { "CREATE_COMPLETE" } else { "UPDATE_COMPLETE" }).await;
        // A nested stack that was made with success is simply deleted when something else in its root fails.
        if creating && self.world.state().stacks[self.stack].root.is_some() && self.world.random(|rng| one_in(rng, 3)) {
            self.set_root("ROLLBACK_IN_PROGRESS");
            return self.delete_members().await;
        }
        self.set_root(if creating { "CREATE_COMPLETE" } else { "UPDATE_COMPLETE" });
    }

    pub async fn delete(&self) {
        self.set_root("DELETE_IN_PROGRESS");
        self.delete_members().await;
    }

    fn set_root(&self, status: &'static str) {
        let state = &mut *self.world.state();
        if let Some(root) = state.stacks[self.stack].root {
            state.note_with(|| format!("the root of stack{} {status}", self.stack));
            state.stacks[root].set_status(status, None);
        }
    }

    async fn delete_members(&self) {
        let members = self.world.state().stacks[self.stack].members.values().copied().collect();
        self.clean_up("DELETE_IN_PROGRESS", members).await;
        self.enter("DELETE_COMPLETE").await;
    }

    async fn change(&self, name: &str, spec: &Spec, cancel_at: Instant) -> Option<Change> {
        self.stagger().await;
        if Instant::now() >= cancel_at {
            return None;
        }
        let (mut change, request) = {
            let state = &mut *self.world.state();
            let before = state.stacks[self.stack].members.get(name).map(|&at| (at, state.tenants[at].spec.clone()));
            let after = match &before {
                Some((at, old)) if old.prefix() == spec.prefix() => *at,
                _ => state.add_tenant(self.stack, name, spec),
            };
            (state.tenants[after].spec, state.tenants[after].is_changing) = (spec.clone(), true);
            let id = before.as_ref().and_then(|(at, _)| state.tenants[*at].id.clone());
            let (kind, status) = match before {
                Some(_) => (RequestType::Update, "UPDATE_IN_PROGRESS"),
                None => (RequestType::Create, "CREATE_IN_PROGRESS"),
            };
            state.set_row(after, id.clone(), status);
            let request = state.request(kind, after, id, before.clone().map(|(_, old)| old), self.troubled);
            (Change { before, after, spec: spec.clone(), succeeded: false }, request)
        };
        let (given, creates) = (request.event.physical_resource_id.clone(), request.is(RequestType::Create));
        let answered = timeout_at(cancel_at, deliver(self.world, request)).await.ok();

        let state = &mut *self.world.state();
        if let Some((number, answer)) = &answered {
            liveness::check_answer(state, *number, answer);
            change.succeeded = answer.result.is_ok();
            if let Some((before, _)) = change.before.as_ref().filter(|_| change.succeeded) {
                let is_right = (given.as_ref() == Some(&answer.id)) == (*before == change.after);
                state
                    .check("a move gets a new id, and no other update does", (!is_right).then(|| format!("#{number}")));
            }
        }
        let id = answered.map(|(_, answer)| answer.id).or(given.clone());
        let status = match (creates, change.succeeded) {
            (true, true) => "CREATE_COMPLETE",
            (true, false) => "CREATE_FAILED",
            (false, true) => "UPDATE_COMPLETE",
            (false, false) => "UPDATE_FAILED",
        };
        state.set_row(change.after, id.clone(), status);
        let tenant = &mut state.tenants[change.after];
        if tenant.life == Life::Arriving {
            tenant.life = if change.succeeded { Life::Live } else { Life::Leaving };
            tenant.id = id.filter(|id| Some(id) != given.as_ref());
        }
        Some(change)
    }

    async fn roll_back(&self, old: &Template, changes: Vec<Change>, creating: bool) {
        let is_new = |change: &&Change| change.before.as_ref().is_none_or(|(before, _)| *before != change.after);
        let mut leaving = Vec::new();
        for change in changes.iter().filter(is_new) {
            let tenant = &mut self.world.state().tenants[change.after];
            tenant.life = Life::Leaving;
            if change.before.is_none() || tenant.id.is_some() {
                leaving.push(change.after);
            } else {
                tenant.life = Life::Gone;
            }
        }
        if creating {
            self.clean_up("ROLLBACK_IN_PROGRESS", leaving).await;
            return self.enter("ROLLBACK_COMPLETE").await;
        }
        self.enter("UPDATE_ROLLBACK_IN_PROGRESS").await;
        self.declare(old);
        leaving.extend(self.each(changes.iter().map(|change| self.undo(change))).await.into_iter().flatten());
        self.world.state().tenants.iter_mut().filter(|it| it.stack == self.stack).for_each(|it| it.is_changing = false);
        self.clean_up("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", leaving).await;
        self.enter("UPDATE_ROLLBACK_COMPLETE").await;
    }

    /// Returns the tenant of an id that the rollback's own Update has replaced.
    async fn undo(&self, change: &Change) -> Option<usize> {
        let (tenant, spec) = change.before.clone()?;
        self.stagger().await;
        let request = {
            let state = &mut *self.world.state();
            state.tenants[tenant].spec = spec;
            let id = state.tenants[tenant].id.clone();
            if tenant != change.after && change.succeeded && state.rng.bool() {
                state.set_row(tenant, id, "UPDATE_COMPLETE");
                return None;
            }
            state.set_row(tenant, id.clone(), "UPDATE_IN_PROGRESS");
            state.request(RequestType::Update, tenant, id, Some(change.spec.clone()), false)
        };
        let (number, answer) = deliver(self.world, request).await;
        let state = &mut *self.world.state();
        liveness::check_answer(state, number, &answer);
        state.set_row(tenant, Some(answer.id.clone()), "UPDATE_COMPLETE");
        let replaced = state.tenants[tenant].id.replace(answer.id.clone()).filter(|id| *id != answer.id)?;
        let former = Tenant { id: Some(replaced), spec: change.spec.clone(), ..state.tenants[tenant].clone() };
        state.tenants.push(former);
        Some(state.tenants.len() - 1)
    }

    async fn clean_up(&self, status: &'static str, leaving: Vec<usize>) {
        leaving.iter().for_each(|&tenant| self.world.state().tenants[tenant].life = Life::Leaving);
        self.enter(status).await;
        self.each(leaving.iter().map(|&tenant| self.remove(tenant))).await;
        let stack = &mut self.world.state().stacks[self.stack];
        stack.edit_rows().retain(|_, row| row.status != "DELETE_COMPLETE" || !status.contains("CLEANUP"));
    }

    async fn remove(&self, tenant: usize) {
        self.stagger().await;
        let Tenant { id, logical_id, .. } = self.world.state().tenants[tenant].clone();
        // The row of a replaced resource goes on showing the id that survives.
        let has_row = self.world.state().stacks[self.stack].rows[&logical_id].physical_id == id;
        let id = id.or_else(|| Some(format!("stack{}-{logical_id}-1A2B3C", self.stack)));
        let show = |status| has_row.then(|| self.world.state().set_row(tenant, id.clone(), status));
        show("DELETE_IN_PROGRESS");
        for troubled in [self.troubled, false] {
            let request = self.world.state().request(RequestType::Delete, tenant, id.clone(), None, troubled);
            let (number, answer) = deliver(self.world, request).await;
            liveness::check_answer(&mut self.world.state(), number, &answer);
            if answer.result.is_ok() {
                break;
            }
        }
        show("DELETE_COMPLETE");
        self.world.state().tenants[tenant].life = Life::Gone;
    }

    async fn each<T>(&self, steps: impl Iterator<Item = impl Future<Output = T>>) -> Vec<T> {
        let mut steps: Vec<_> = steps.collect();
        self.world.random(|rng| rng.shuffle(&mut steps));
        if self.parallel {
            return join_all(steps).await;
        }
        let mut results = Vec::new();
        for step in steps {
            results.push(step.await);
        }
        results
    }

    async fn stagger(&self) {
        let longest = self.world.random(|rng| pick(rng, &[2, 50, 400]));
        sleep(Duration::from_millis(self.world.random(|rng| rng.u64(..longest)))).await;
    }

    /// A new phase takes CloudFormation a second.
    async fn enter(&self, status: &'static str) {
        {
            let state = &mut *self.world.state();
            state.note_with(|| format!("stack{} {status}", self.stack));
            let updated = Some(state.clock()).filter(|_| status == "UPDATE_IN_PROGRESS");
            state.stacks[self.stack].set_status(status, updated);
        }
        sleep(Duration::from_secs(1)).await;
    }

    /// The bucket gets its template's tags before the resources that depend on it are touched.
    fn declare(&self, template: &Template) {
        if !self.world.state().stacks[self.stack].holds_bucket {
            return;
        }
        let state = &mut *self.world.state();
        let tags: Vec<_> = template.iter().filter_map(|(name, spec)| spec.declared_tag(name)).collect();
        state.note_with(|| format!("declared: {tags:?}"));
        state.edit_tags(|all| {
            all.retain(|_, value| value != "true");
            all.extend(tags.into_iter().map(|tag| (tag, "true".to_owned())));
        });
    }
}

impl State {
    pub fn template(&self, stack: usize) -> Template {
        self.stacks[stack].members.iter().map(|(name, &at)| (name.clone(), self.tenants[at].spec.clone())).collect()
    }

    pub fn add_tenant(&mut self, stack: usize, name: &str, spec: &Spec) -> usize {
        self.tenants.push(Tenant {
            stack,
            logical_id: name.to_owned(),
            id: None,
            spec: spec.clone(),
            rolled_back_to: None,
            standing: None,
            life: Life::Arriving,
            born: Instant::now(),
            served: None,
            moved_retaining: false,
            never_deleted: false,
            is_changing: false,
            is_forgotten: false,
            lost: Default::default(),
            in_grace: Default::default(),
        });
        self.tenants.len() - 1
    }

    fn set_row(&mut self, tenant: usize, physical_id: Option<String>, status: &str) {
        let (Tenant { stack, logical_id, spec, .. }, updated) = (&self.tenants[tenant], Some(self.clock()));
        let (resource_type, status) = (spec.resource_type().to_owned(), status.to_owned());
        let row = StackResource { logical_id: logical_id.clone(), physical_id, resource_type, status, updated };
        let (stack, logical_id) = (*stack, logical_id.clone());
        self.stacks[stack].edit_rows().insert(logical_id, row);
    }

    pub fn request(
        &mut self,
        kind: RequestType,
        at: usize,
        id: Option<String>,
        old: Option<Spec>,
        troubled: bool,
    ) -> Request {
        let Tenant { stack, logical_id, spec, .. } = &self.tenants[at];
        let event = Event {
            request_type: kind,
            request_id: format!("request-{}", self.requests.len()),
            stack_id: self.stacks[*stack].id.clone(),
            logical_resource_id: logical_id.clone(),
            resource_type: spec.resource_type().to_owned(),
            physical_resource_id: id,
            resource_properties: spec.properties(logical_id),
            old_resource_properties: old.as_ref().map(|old| old.properties(logical_id)).unwrap_or_default(),
            delivery: Delivery { sent: Some(self.clock() as u64), ..Delivery::default() },
        };
        Request {
            sender: Sender::Stack,
            event: Arc::new(event),
            tenant: at,
            old_tenant: self.stacks[*stack].members.get(logical_id).copied().unwrap_or(at),
            spec: spec.clone(),
            old,
            in_rollback: [Some(*stack), self.stacks[*stack].root.filter(|_| kind == RequestType::Delete)]
                .into_iter()
                .flatten()
                .any(|at| self.stacks[at].status.contains("ROLLBACK")),
            trouble: if troubled { trouble(&mut self.rng) } else { Trouble::None },
            sent: Instant::now(),
            is_late_copy: false,
            instead_of: None,
            alone: true,
            saw_marker_of: Default::default(),
            saw_own_declared: false,
            readings: 0,
            forgotten: Default::default(),
            is_overdue: false,
            missed_a_deletion: false,
            succeeded: false,
            logged_reason: None,
            write_was_denied: false,
            changes: 0,
        }
    }
}

fn trouble(rng: &mut Rng) -> Trouble {
    let (call, longest) = (rng.u32(..28), pick(rng, &[600, 4_000, 15_000, 90_000]));
    let millis = rng.u64(..longest);
    match rng.u8(..18) {
        0 => Trouble::Denied(pick(rng, &["a.js", ".html"])),
        1 => Trouble::Outage(call),
        2 | 3 => Trouble::Stall { call, millis },
        4 | 5 => Trouble::Crash { call, retried: rng.bool() },
        6 => Trouble::ShortTimeout(rng.u64(400..900)),
        7 | 8 => Trouble::Twice(millis),
        9 => Trouble::Late(millis),
        10 => Trouble::Held { change: rng.u32(..4), millis },
        _ => Trouble::None,
    }
}
