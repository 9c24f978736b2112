//! DescribeStacks and ListStackResources.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::SystemTime;

use crate::front::{Call, Service, error_reply};
use crate::rough::{History, Rough};
use crate::sync::Locked;
use crate::wire::{Reply, element, iso_time, reply};

const PAGE: usize = 100;

#[derive(Default)]
pub(crate) struct Stacks(Mutex<BTreeMap<String, History<StackState>>>);

#[derive(Clone)]
pub(super) struct StackState {
    pub name: String,
    pub status: String,
    pub created: SystemTime,
    pub updated: Option<SystemTime>,
    pub parent: Option<String>,
    pub resources: BTreeMap<String, ResourceState>,
}

#[derive(Clone)]
pub(super) struct ResourceState {
    pub kind: String,
    pub physical_id: Option<String>,
    pub status: String,
    pub updated: SystemTime,
}

impl Stacks {
    pub(super) fn add(&self, id: &str, name: &str) {
        let state = StackState {
            name: name.to_owned(),
            status: "CREATE_IN_PROGRESS".into(),
            created: SystemTime::now(),
            updated: None,
            parent: None,
            resources: BTreeMap::new(),
        };
        self.0.locked().insert(id.to_owned(), History::new(state));
    }

    pub(super) fn forget(&self, id: &str) {
        self.0.locked().remove(id);
    }

    /// `None` for a stack that was forgotten.
    pub(super) fn with<T>(&self, id: &str, action: impl FnOnce(&mut StackState) -> T) -> Option<T> {
        let mut stacks = self.0.locked();
        let history = stacks.get_mut(id)?;
        let mut state = history.current().clone();
        let result = action(&mut state);
        history.set(state);
        Some(result)
    }

    pub fn serve(&self, call: &Call, rough: Option<&Rough>) -> Reply {
        let refuse = |code, message: &str| error_reply(Service::CloudFormation, 400, code, message);
        let stacks = self.0.locked();
        // A deleted stack is found only by its id.
        let named = |(id, history): &(&String, &History<StackState>)| {
            let stack = history.current();
            **id == call.key || (stack.name == call.key && stack.status != "DELETE_COMPLETE")
        };
        let Some((id, history)) = stacks.iter().find(named) else {
            return refuse("ValidationError", &format!("Stack with id {} does not exist", call.key));
        };
        let stale = rough.and_then(|rough| rough.stale(history));
        let stack = stale.as_ref().unwrap_or(history.current());
        let result = match &*call.operation {
            "DescribeStacks" => stack.describe(id, root_of(&stacks, history.current())),
            "ListStackResources" => stack.list(call.query.get("NextToken").and_then(|token| token.parse().ok())),
            _ => return refuse("InvalidAction", "The stand-in does not know this call"),
        };
        reply(200, "text/xml", format!("<{0}Response><{0}Result>{result}</{0}Result></{0}Response>", call.operation))
    }
}

fn root_of<'a>(stacks: &'a BTreeMap<String, History<StackState>>, stack: &'a StackState) -> Option<&'a str> {
    std::iter::successors(stack.parent.as_deref(), |id| stacks.get(*id)?.current().parent.as_deref()).last()
}

fn optional(name: &str, text: Option<&str>) -> String {
    text.map(|text| element(name, text)).unwrap_or_default()
}

impl StackState {
    fn describe(&self, id: &str, root: Option<&str>) -> String {
        let fields = [
            element("StackId", id),
            element("StackName", &self.name),
            element("StackStatus", &self.status),
            element("CreationTime", &iso_time(self.created)),
            optional("LastUpdatedTime", self.updated.map(iso_time).as_deref()),
            optional("ParentId", self.parent.as_deref()),
            optional("RootId", root),
        ];
        format!("<Stacks><member>{}</member></Stacks>", fields.concat())
    }

    fn list(&self, from: Option<usize>) -> String {
        let from = from.unwrap_or(0);
        let member = |(logical_id, resource): (&String, &ResourceState)| {
            let fields = [
                element("LogicalResourceId", logical_id),
                optional("PhysicalResourceId", resource.physical_id.as_deref()),
                element("ResourceType", &resource.kind),
                element("ResourceStatus", &resource.status),
                element("LastUpdatedTimestamp", &iso_time(resource.updated)),
            ];
            format!("<member>{}</member>", fields.concat())
        };
        let members: String = self.resources.iter().skip(from).take(PAGE).map(member).collect();
        let next = (from + PAGE < self.resources.len()).then(|| (from + PAGE).to_string());
        format!("<StackResourceSummaries>{members}</StackResourceSummaries>{}", optional("NextToken", next.as_deref()))
    }
}
