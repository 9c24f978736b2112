//! One invocation's work on one event. `deploy` tells the story of a Create or an Update, and `delete` that of a Delete.

mod arrival;
mod checkpoint;
mod claim;
mod conclude;
mod delete;
mod deploy;
mod ids;
mod order;
mod response;
mod restore;
mod rolled_back;
mod run;
mod site;
mod workers;

use serde::{Deserialize, Serialize};
use tokio::time::timeout_at;

pub use self::checkpoint::Checkpoint;
pub use self::ids::failure_id;
use self::ids::success_id;
use self::response::WARNINGS;
#[cfg(feature = "aws")]
pub(crate) use self::response::left_out_warning;
pub use self::response::{Answer, Attributes};
pub use self::restore::adapt;
pub use self::rolled_back::{etag_of, name_of, names_of};
use self::run::Run;
pub use self::workers::work_on;
use crate::cloud::{Event, RequestType, WAIT_TYPE};
use crate::run::{Context, Error, Warnings, lock};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ending {
    Answered(Answer),
    /// Time ran out.
    Paused {
        /// Where another invocation can go on; `None` if this one made no progress.
        cursor: Option<Box<Checkpoint>>,
        /// The id for a failure, if the work cannot go on.
        failure_id: String,
        /// A success that will do instead of that failure.
        fallback: Option<Answer>,
    },
    /// The invocation was asked for twice, and its twin does the work and answers.
    LeftToTwin,
}

/// Works on `event` from `checkpoint`, which is the default one for a first invocation.
pub async fn handle(cx: &Context, event: &Event, checkpoint: Checkpoint) -> Ending {
    let (cx, warnings) = Warnings::collect(cx, checkpoint.before_writes.warnings.clone());
    let run = Run::new(&cx, &warnings, event, checkpoint.clone());
    let work = async {
        let attributes = match event.request_type {
            RequestType::Delete if event.resource_type == WAIT_TYPE => Attributes::new(),
            _ if event.resource_type == WAIT_TYPE => run.wait_for_others().await?,
            _ if run.is_second_twin().await => return Ok(None),
            _ if event.resource_type == crate::site::RESOURCE_TYPE => Box::pin(site::handle(&run)).await?,
            RequestType::Delete => delete::delete(&run).await?,
            RequestType::Create | RequestType::Update => deploy::deploy(&run).await?,
        };
        Ok(Some(attributes))
    };
    let result = timeout_at(cx.deadline.drop_at, Box::pin(work)).await.unwrap_or(Err(Error::OutOfTime));
    let now = run.checkpoint();
    let success = |mut attributes: Attributes| {
        attributes.insert(WARNINGS.to_owned(), warnings.text().into());
        Answer { id: success_id(event, &now), result: Ok(attributes) }
    };
    match result {
        Ok(Some(attributes)) => Ending::Answered(success(attributes)),
        Ok(None) => Ending::LeftToTwin,
        Err(Error::OutOfTime) => Ending::Paused {
            failure_id: failure_id(event, &now),
            fallback: lock(&run.fallback).take().map(success),
            cursor: (now.is_past(&checkpoint) || lock(&run.order).is_waiting || event.resource_type == WAIT_TYPE)
                .then(|| Box::new(now.clone())),
        },
        Err(error) => Ending::Answered(Answer { id: failure_id(event, &now), result: Err(error.to_string()) }),
    }
}
