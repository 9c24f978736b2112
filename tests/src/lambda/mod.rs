//! Lambda: functions that run as local processes, asynchronous invocation, and layers.

mod config;
mod function;
mod layers;
pub mod process;
mod sandbox;

use std::sync::Mutex;

pub use self::config::{FunctionConfig, Program};
pub use self::function::{Ending, Function, Invocation};
pub(crate) use self::layers::LAYER_FOLDER;
pub use self::layers::LAYER_SIGNATURE;
use crate::front::{Call, Service, error_reply};
use crate::sync::Locked;
use crate::wire::{Reply, reply};

const MAX_ASYNC_PAYLOAD: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Lambda {
    pub functions: Mutex<Vec<Function>>,
    pub layers: layers::Layers,
}

impl Lambda {
    pub fn is_busy(&self) -> bool {
        self.functions.locked().iter().any(Function::is_busy)
    }

    pub fn serve(&self, call: &Call) -> Reply {
        if call.is("GetLayerVersionByArn") {
            return self.layers.describe(&call.key);
        }
        let refuse = |status, code, message| error_reply(Service::Lambda, status, code, message);
        let Some(function) = self.functions.locked().iter().find(|function| function.arn() == call.key).cloned() else {
            return refuse(404, "ResourceNotFoundException", "Function not found");
        };
        if call.header("x-amz-invocation-type") != Some("Event") {
            return refuse(400, "InvalidParameterValueException", "The stand-in invokes only asynchronously");
        }
        if call.body.len() > MAX_ASYNC_PAYLOAD {
            return refuse(413, "RequestTooLargeException", "The payload is over 1 MB");
        }
        let Ok(payload) = serde_json::from_slice(&call.body) else {
            return refuse(400, "InvalidRequestContentException", "The payload is not JSON");
        };
        function.invoke_async(payload);
        reply(202, "application/json", String::new())
    }
}
