//! CloudFront's invalidations.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::SystemTime;

use serde::Deserialize;

use crate::front::{Call, Service, error_reply};
use crate::sync::Locked;
use crate::wire::{Reply, element, iso_time, reply};

/// When the invalidations of a distribution complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// After this many GetInvalidation calls have answered `InProgress`.
    AfterPolls(usize),
    /// Not until the distribution is given another `Completion`.
    Never,
}

#[derive(Clone, Debug)]
pub struct Invalidation {
    pub id: String,
    pub distribution: String,
    pub paths: Vec<String>,
    pub caller_reference: String,
    /// How often GetInvalidation has asked for it.
    pub polls: usize,
}

#[derive(Default)]
pub struct CloudFront {
    distributions: Mutex<BTreeMap<String, Completion>>,
    invalidations: Mutex<Vec<Invalidation>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Batch {
    caller_reference: String,
    paths: Paths,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Paths {
    quantity: usize,
    #[serde(default)]
    items: Items,
}

#[derive(Default, Deserialize)]
struct Items {
    #[serde(default, rename = "Path")]
    paths: Vec<String>,
}

impl CloudFront {
    /// Adds a distribution, or changes when its invalidations complete, open ones included.
    pub fn set_distribution(&self, id: &str, completion: Completion) {
        self.distributions.locked().insert(id.to_owned(), completion);
    }

    pub fn remove_distribution(&self, id: &str) {
        self.distributions.locked().remove(id);
    }

    pub fn invalidations(&self) -> Vec<Invalidation> {
        self.invalidations.locked().clone()
    }

    pub(crate) fn serve(&self, call: &Call) -> Reply {
        let completion = self.distributions.locked().get(&call.key).copied();
        let result = match completion {
            None => Err((404, "NoSuchDistribution")),
            Some(_) if call.is("CreateInvalidation") => self.create(call),
            Some(completion) => self.poll(call, completion),
        };
        result.unwrap_or_else(|(status, code)| error_reply(Service::CloudFront, status, code, code))
    }

    fn create(&self, call: &Call) -> Result<Reply, (u16, &'static str)> {
        let Batch { caller_reference, paths: Paths { quantity, items: Items { paths } } } =
            call.xml_body().ok_or((400, "MalformedXML"))?;
        if quantity != paths.len() {
            return Err((400, "InconsistentQuantities"));
        }
        let valid = |path: &String| {
            path.starts_with(['/', '#']) && path.len() <= 4000 && path.chars().all(|c| c.is_ascii_graphic())
        };
        if paths.is_empty() || !paths.iter().all(valid) {
            return Err((400, "InvalidArgument"));
        }
        let mut all = self.invalidations.locked();
        match all
            .iter()
            .find(|earlier| earlier.distribution == call.key && earlier.caller_reference == caller_reference)
        {
            Some(earlier) if earlier.paths == paths => Ok(describe(201, earlier, false)),
            Some(_) => Err((409, "InvalidationBatchAlreadyExists")),
            None => {
                let id = format!("I{:013}", all.len() + 1);
                let new = Invalidation { id, distribution: call.key.clone(), paths, caller_reference, polls: 0 };
                let created = describe(201, &new, false);
                all.push(new);
                Ok(created)
            }
        }
    }

    fn poll(&self, call: &Call, completion: Completion) -> Result<Reply, (u16, &'static str)> {
        let mut all = self.invalidations.locked();
        let found =
            all.iter_mut().find(|known| known.distribution == call.key && Some(&known.id) == call.query.get("Id"));
        let invalidation = found.ok_or((404, "NoSuchInvalidation"))?;
        invalidation.polls += 1;
        let completed = matches!(completion, Completion::AfterPolls(polls) if invalidation.polls > polls);
        Ok(describe(200, invalidation, completed))
    }
}

fn describe(status: u16, invalidation: &Invalidation, completed: bool) -> Reply {
    let body = format!(
        "<Invalidation>{}{}{}<InvalidationBatch><Paths>{}<Items>{}</Items></Paths>{}</InvalidationBatch></Invalidation>",
        element("Id", &invalidation.id),
        element("Status", if completed { "Completed" } else { "InProgress" }),
        element("CreateTime", &iso_time(SystemTime::now())),
        element("Quantity", &invalidation.paths.len().to_string()),
        invalidation.paths.iter().map(|path| element("Path", path)).collect::<String>(),
        element("CallerReference", &invalidation.caller_reference),
    );
    reply(status, "text/xml", body)
}
