//! Create, update and delete of a whole stack, in CloudFormation's order, with rollback and cleanup.

use super::event::stringified;
use super::{Event, Exchange, Outcome, Resource, Response, Stack, Template};
use crate::sync::Locked;

/// A resource that has a physical id, with the properties that a Delete for that id would carry.
#[derive(Clone)]
pub(super) struct Live {
    pub resource: Resource,
    pub physical_id: String,
}

/// A Create or an Update that was answered.
struct Change {
    old: Option<Live>,
    new: Live,
    succeeded: bool,
}

impl Change {
    fn has_new_id(&self) -> bool {
        self.old.as_ref().is_none_or(|old| old.physical_id != self.new.physical_id)
    }
}

impl Stack {
    /// Creates the stack, or updates it. A resource whose properties are unchanged gets no event.
    pub fn deploy(&mut self, template: impl Into<Template>) -> Outcome {
        let template = template.into();
        let mut run = Run::start(self, template.parallel);
        let previous = self.template.clone();
        self.set_status(if previous.is_some() { "UPDATE_IN_PROGRESS" } else { "CREATE_IN_PROGRESS" });
        self.retag(previous.as_ref(), &template);
        let changes = run.apply(&template);

        if template.sibling_fails || changes.iter().any(|change| !change.succeeded) {
            let status = run.roll_back(previous.as_ref(), &template, &changes);
            return run.finish(status);
        }
        let newest = |resource: &Resource| {
            let mut known = changes.iter().map(|change| &change.new).chain(&self.live);
            known.find(|live| live.resource.logical_id == resource.logical_id).cloned()
        };
        let live: Vec<Live> = template.resources.iter().filter_map(newest).collect();
        let outcome = if previous.is_some() {
            self.set_status("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS");
            let same =
                |a: &Live, b: &Live| a.physical_id == b.physical_id && a.resource.logical_id == b.resource.logical_id;
            run.clean_up(self.live.iter().rev().filter(|old| !live.iter().any(|new| same(old, new))), &live);
            run.finish("UPDATE_COMPLETE")
        } else {
            run.finish("CREATE_COMPLETE")
        };
        (self.live, self.template) = (live, Some(template));
        outcome
    }

    /// Deletes the stack, last resource first. The buckets and their declared tags stay.
    pub fn delete(&mut self) -> Outcome {
        let order: Vec<String> = self.live.iter().rev().map(|live| live.resource.logical_id.clone()).collect();
        self.delete_in_order(&order.iter().map(String::as_str).collect::<Vec<_>>())
    }

    pub fn delete_in_order(&mut self, logical_ids: &[&str]) -> Outcome {
        let named = |id: &&str| self.live.iter().find(|live| live.resource.logical_id == *id);
        let order: Vec<&Live> = logical_ids.iter().filter_map(named).collect();
        assert_eq!(order.len(), self.live.len(), "name each resource of the stack once");
        let mut run = Run::start(self, self.template.as_ref().is_some_and(|template| template.parallel));
        self.set_status("DELETE_IN_PROGRESS");
        let left = run.delete_all(&order);
        let outcome = run.finish(if left.is_empty() { "DELETE_COMPLETE" } else { "DELETE_FAILED" });
        self.live = left;
        outcome
    }

    /// Changes the tags that the templates declare, and leaves all others.
    fn retag(&self, from: Option<&Template>, to: &Template) {
        for (bucket, key, _) in from.iter().flat_map(|from| &from.tags).filter(|tag| !to.tags.contains(tag)) {
            self.front.edit_tags(bucket, &|tags| drop(tags.remove(key)));
        }
        let system = |bucket: &String| {
            [("stack-id", &*self.id), ("stack-name", &*self.name), ("logical-id", "Bucket")]
                .map(|(name, value)| (bucket.clone(), format!("aws:cloudformation:{name}"), value.to_owned()))
        };
        for (bucket, key, value) in to.own_buckets.iter().flat_map(system).chain(to.tags.iter().cloned()) {
            self.front.edit_tags(&bucket, &|tags| drop(tags.insert(key.clone(), value.clone())));
        }
    }
}

/// One operation in progress.
struct Run<'a> {
    stack: &'a Stack,
    /// How many events go out at once.
    width: usize,
    first_call: usize,
    exchanges: Vec<Exchange>,
}

impl<'a> Run<'a> {
    fn start(stack: &'a Stack, parallel: bool) -> Self {
        let first_call = stack.front.calls.locked().len();
        Self { stack, width: if parallel { usize::MAX } else { 1 }, first_call, exchanges: Vec::new() }
    }

    fn finish(self, status: &str) -> Outcome {
        self.stack.set_status(status);
        let calls = self.stack.front.calls.locked()[self.first_call..].to_vec();
        Outcome { status: status.to_owned(), exchanges: self.exchanges, calls }
    }

    /// Sends the events together. `answered` runs as each answer comes, while the others are still at work.
    fn exchange(&mut self, events: Vec<Event>, answered: impl Fn(usize, &Response) + Sync) -> Vec<Response> {
        let answer = |(index, event): (usize, &Event)| {
            let response = event.answer();
            answered(index, &response);
            response
        };
        let responses: Vec<Response> = std::thread::scope(|scope| {
            let waits: Vec<_> = events.iter().enumerate().map(|event| scope.spawn(move || answer(event))).collect();
            waits.into_iter().map(|wait| wait.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        });
        let pairs = events.into_iter().zip(responses.clone());
        self.exchanges.extend(pairs.map(|(event, response)| Exchange { event: event.json, response }));
        responses
    }

    /// Sends the Creates and Updates, until one fails.
    fn apply(&mut self, template: &Template) -> Vec<Change> {
        let old_of =
            |new: &Resource| self.stack.live.iter().find(|live| live.resource.logical_id == new.logical_id).cloned();
        let steps: Vec<_> = (template.resources.iter().map(|new| (old_of(new), new.clone())))
            .filter(|(old, new)| {
                old.as_ref().is_none_or(|old| stringified(&old.resource.properties) != stringified(&new.properties))
            })
            .collect();
        self.change_all(&steps)
    }

    fn change_all(&mut self, steps: &[(Option<Live>, Resource)]) -> Vec<Change> {
        let stack = self.stack;
        let mut changes = Vec::new();
        for batch in steps.chunks(self.width) {
            let verb = |old: &Option<Live>| if old.is_some() { "UPDATE" } else { "CREATE" };
            let begin = |(old, new): &(Option<Live>, Resource)| {
                stack.set_resource(
                    new,
                    old.as_ref().map(|old| &*old.physical_id),
                    &format!("{}_IN_PROGRESS", verb(old)),
                );
                match old {
                    Some(old) => stack.update_event(&old.physical_id, &old.resource, new),
                    None => stack.create_event(new),
                }
            };
            let responses = self.exchange(batch.iter().map(begin).collect(), |index, response| {
                let (old, new) = &batch[index];
                stack.set_resource(new, Some(response.physical_id()), &end_status(verb(old), response));
                if !response.is_success() {
                    stack.explain(&new.logical_id, response.reason());
                }
            });
            changes.extend(batch.iter().cloned().zip(responses).map(|((old, resource), response)| {
                let new = Live { resource, physical_id: response.physical_id().to_owned() };
                Change { old, new, succeeded: response.is_success() }
            }));
            if changes.iter().any(|change| !change.succeeded) {
                break;
            }
        }
        changes
    }

    fn roll_back(&mut self, previous: Option<&Template>, failed: &Template, changes: &[Change]) -> &'static str {
        let stack = self.stack;
        let made: Vec<&Live> =
            changes.iter().rev().filter(|change| change.has_new_id()).map(|change| &change.new).collect();
        let Some(previous) = previous else {
            stack.set_status("ROLLBACK_IN_PROGRESS");
            return if self.delete_all(&made).is_empty() { "ROLLBACK_COMPLETE" } else { "ROLLBACK_FAILED" };
        };
        stack.set_status("UPDATE_ROLLBACK_IN_PROGRESS");
        stack.retag(Some(failed), previous);
        let mut steps = Vec::new();
        for change in changes {
            let Some(old) = &change.old else { continue };
            if !change.has_new_id() || failed.updates_replaced {
                let swapped = Live { resource: change.new.resource.clone(), physical_id: old.physical_id.clone() };
                steps.push((Some(swapped), old.resource.clone()));
            } else {
                // The others keep the row that the failed operation left, until their own Update begins.
                stack.set_resource(&old.resource, Some(&old.physical_id), "UPDATE_COMPLETE");
            }
        }
        let restored = self.change_all(&steps);
        if restored.iter().any(|change| !change.succeeded) {
            return "UPDATE_ROLLBACK_FAILED";
        }
        assert!(!restored.iter().any(Change::has_new_id), "a rollback's Update must keep the physical id");
        stack.set_status("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS");
        self.clean_up(made.into_iter(), &stack.live);
        "UPDATE_ROLLBACK_COMPLETE"
    }

    /// The Deletes of a cleanup phase. A replaced resource stays listed under its surviving id. Failures are abandoned.
    fn clean_up<'b>(&mut self, leaving: impl Iterator<Item = &'b Live>, staying: &[Live]) {
        let stack = self.stack;
        let removed = |old: &Live| !staying.iter().any(|live| live.resource.logical_id == old.resource.logical_id);
        for batch in leaving.collect::<Vec<_>>().chunks(self.width) {
            let begin = |old: &&Live| {
                if removed(old) {
                    stack.set_resource(&old.resource, Some(&old.physical_id), "DELETE_IN_PROGRESS");
                }
                stack.delete_event(&old.physical_id, &old.resource)
            };
            self.exchange(batch.iter().map(begin).collect(), |index, _| {
                if removed(batch[index]) {
                    stack.unlist_resource(&batch[index].resource.logical_id);
                }
            });
        }
    }

    /// The Deletes of a stack that is going. Returns the resources whose Delete failed.
    fn delete_all(&mut self, order: &[&Live]) -> Vec<Live> {
        let stack = self.stack;
        let mut left = Vec::new();
        for batch in order.chunks(self.width) {
            let begin = |live: &&Live| {
                stack.set_resource(&live.resource, Some(&live.physical_id), "DELETE_IN_PROGRESS");
                stack.delete_event(&live.physical_id, &live.resource)
            };
            let responses = self.exchange(batch.iter().map(begin).collect(), |index, response| {
                stack.set_resource(
                    &batch[index].resource,
                    Some(&batch[index].physical_id),
                    &end_status("DELETE", response),
                );
            });
            left.extend(
                batch.iter().zip(responses).filter(|(_, it)| !it.is_success()).map(|(live, _)| Live::clone(live)),
            );
        }
        left
    }
}

fn end_status(verb: &str, response: &Response) -> String {
    format!("{verb}_{}", if response.is_success() { "COMPLETE" } else { "FAILED" })
}
