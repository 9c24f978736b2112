//! The order of one resource's requests. Lambda may deliver an event late, or twice, and CloudFormation does not stop
//! one that it has cancelled.

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::cloud::{Event, short_hash};

/// So many earlier requests, and ids that have left, are remembered.
const KEPT: usize = 8;

/// A resource of a stack, under whichever physical id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Resource {
    pub stack: String,
    pub logical_id: String,
}

impl Resource {
    pub fn of(event: &Event) -> Self {
        Self { stack: event.stack_id.clone(), logical_id: event.logical_resource_id.clone() }
    }

    pub fn key(&self) -> String {
        short_hash([&self.stack, &self.logical_id], 16)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Requests {
    /// When the newest request of any type was sent, in seconds since the epoch.
    pub latest: u64,
    /// The newest Create or Update, unless the id that it made has been deleted.
    #[serde(skip_serializing_if = "is_default")]
    pub newest: Option<Request>,
    pub newest_sent: u64,
    /// The digest of the properties that the newest Update had left, if the id that it made has been deleted.
    #[serde(skip_serializing_if = "is_default")]
    moved_back_to: String,
    /// The ids of the requests before it. They order requests that come without a time.
    #[serde(skip_serializing_if = "is_default")]
    earlier: Vec<String>,
    /// The hashes of its physical ids that have been deleted.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) left: Vec<String>,
    /// For each request that was continued: its id, the number of an invocation, and which of two twins has run it.
    #[serde(skip_serializing_if = "is_default")]
    turns: Vec<(String, u32, bool)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Request {
    pub id: String,
    /// Digests of its old properties, which a Create lacks, and of its new ones.
    pub from: String,
    pub to: String,
    pub direction: Direction,
    #[serde(skip_serializing_if = "is_default")]
    pub answer: Option<Answered>,
}

impl Request {
    pub fn of(event: &Event) -> Self {
        let digest = |mut properties: serde_json::Value| {
            properties.sort_all_objects();
            if properties.is_null() { String::new() } else { short_hash([properties.to_string()], 16) }
        };
        let (from, to) = (digest(event.old_resource_properties.clone()), digest(event.resource_properties.clone()));
        Self { id: event.request_key(), from, to, ..Self::default() }
    }
}

/// Whether an Update is CloudFormation's rollback of the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    Forward,
    Rollback,
    /// It reverses a request that was sent at this time, and succeeded. A person may have done that too. The second time is
    /// that request's [`Answered::next_update`].
    Reverses(u64, i64),
    #[default]
    Unknown,
}

/// An answer without its texts, which may name files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Answered {
    pub id: String,
    /// A success has the numbers of the files that were written, unchanged and deleted.
    pub counts: Option<[u64; 3]>,
    /// A reply that shows a stack update from before this time tells nothing about the next request.
    #[serde(default)]
    pub next_update: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    Work(Direction),
    Repeated(Answered),
    Overtaken,
}

impl Requests {
    /// Takes in a Create or an Update that was `sent` at that time.
    pub fn admit(&mut self, request: &Request, sent: u64) -> Admission {
        match &self.newest {
            Some(newest) if newest.id == request.id => {
                newest.answer.clone().map_or(Admission::Work(newest.direction), Admission::Repeated)
            }
            _ if sent < self.latest || self.earlier.contains(&request.id) => Admission::Overtaken,
            _ => {
                let direction = self.direction_of(request);
                self.replace_newest(Some(Request { direction, ..request.clone() }));
                (self.latest, self.newest_sent, self.moved_back_to) = (sent, sent, String::new());
                Admission::Work(direction)
            }
        }
    }

    /// Takes in a Delete. It needs no order, since an id that has been deleted never comes back.
    /// Returns whether it is the newest request.
    pub fn admit_delete(&mut self, id: &str, physical_id: &str, sent: u64) -> bool {
        if sent < self.latest || self.earlier.iter().any(|earlier| earlier == id) {
            return false;
        }
        let answered = self.newest.as_ref().and_then(|newest| Some((&newest.answer.as_ref()?.id, &newest.from)));
        if answered.is_none_or(|(made, _)| made == physical_id) {
            self.moved_back_to = answered.map(|(_, from)| from.clone()).unwrap_or_default();
            self.replace_newest(None);
        }
        self.latest = sent;
        keep(&mut self.earlier, id.to_owned());
        true
    }

    pub fn answer(&mut self, id: &str, answer: &Answered) {
        self.newest.iter_mut().filter(|newest| newest.id == id).for_each(|newest| newest.answer = Some(answer.clone()));
    }

    /// When the reply to a self-invoke is lost it is sent again, marked, so an invocation may have a twin. Returns whether
    /// this one is the first of the two. A retry of the first is so too.
    pub fn take_turn(&mut self, id: &str, invocation: u32, is_marked: bool) -> bool {
        if let Some(turn) = self.turns.iter().find(|turn| turn.0 == id && turn.1 == invocation) {
            return turn.2 == is_marked;
        }
        // A chain has up to 15 invocations.
        self.turns.drain(..self.turns.len().saturating_sub(2 * KEPT));
        self.turns.push((id.to_owned(), invocation, is_marked));
        true
    }

    pub fn note_left(&mut self, hash: &str) {
        keep(&mut self.left, hash.to_owned());
    }

    fn replace_newest(&mut self, request: Option<Request>) {
        if let Some(replaced) = std::mem::replace(&mut self.newest, request) {
            keep(&mut self.earlier, replaced.id);
        }
    }

    fn direction_of(&self, request: &Request) -> Direction {
        if request.from.is_empty() || request.from == request.to || request.from == self.moved_back_to {
            return Direction::Forward;
        }
        let Some(last) = &self.newest else {
            return if request.to == self.moved_back_to { Direction::Rollback } else { Direction::Unknown };
        };
        let has_succeeded = last.answer.as_ref().is_some_and(|answer| answer.counts.is_some());
        match (&request.from, &request.to) {
            // CloudFormation never rolls back a rollback.
            (from, _) if *from == last.to && has_succeeded && last.direction == Direction::Rollback => {
                Direction::Forward
            }
            (from, to) if (from, to) == (&last.to, &last.from) && has_succeeded => {
                Direction::Reverses(self.newest_sent, last.answer.as_ref().map_or(0, |it| it.next_update))
            }
            (from, to) if (from, to) == (&last.to, &last.from) => Direction::Rollback,
            (from, to) if (from, to) == (&last.from, &last.to) && !has_succeeded => last.direction,
            // It undoes an Update that never got here.
            (_, to) if *to == last.to && has_succeeded => Direction::Rollback,
            (from, _) if *from == last.to => Direction::Forward,
            _ => Direction::Unknown,
        }
    }
}

fn keep(list: &mut Vec<String>, item: String) {
    if !list.contains(&item) {
        list.drain(..list.len().saturating_sub(KEPT - 1));
        list.push(item);
    }
}
