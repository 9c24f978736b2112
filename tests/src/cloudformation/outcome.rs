//! What happened in one stack operation.

use serde_json::Value;

use super::Response;
use crate::front::{Call, written_keys};

#[derive(Clone, Debug)]
pub struct Exchange {
    pub event: Value,
    pub response: Response,
}

#[derive(Debug)]
pub struct Outcome {
    /// The stack's final status.
    pub status: String,
    /// In the order of sending: rollback and cleanup included.
    pub exchanges: Vec<Exchange>,
    /// Every request that the testbed saw meanwhile.
    pub calls: Vec<Call>,
}

impl Outcome {
    /// Asserts that nothing failed or rolled back, cleanup included.
    #[track_caller]
    pub fn assert_success(self) -> Self {
        self.assert_answers_succeeded(0);
        assert!(!self.status.contains("ROLLBACK"), "the stack ended in {}", self.status);
        self
    }

    /// Asserts that an event failed with these words in its reason, and that every later one succeeded.
    #[track_caller]
    pub fn assert_failed(self, words: &[&str]) -> Self {
        let Some(index) = self.exchanges.iter().position(|exchange| !exchange.response.is_success()) else {
            panic!(
                "expected a failure, got {:?}",
                self.exchanges.iter().map(|it| &it.response.body).collect::<Vec<_>>()
            );
        };
        self.exchanges[index].response.assert_failed(words);
        self.assert_answers_succeeded(index + 1);
        self
    }

    /// Asserts a rollback in which every event succeeded, as after `Template::then_a_sibling_fails`.
    #[track_caller]
    pub fn assert_rolled_back(self) -> Self {
        self.assert_answers_succeeded(0);
        assert!(self.status.ends_with("ROLLBACK_COMPLETE"), "the stack ended in {}", self.status);
        self
    }

    /// The answer to the first event.
    #[track_caller]
    pub fn response(&self) -> &Response {
        &self.exchanges.first().expect("no event was sent").response
    }

    /// The answer to the first event for this resource.
    #[track_caller]
    pub fn response_of(&self, logical_id: &str) -> &Response {
        let exchange = self.exchanges.iter().find(|exchange| exchange.event["LogicalResourceId"] == logical_id);
        &exchange.expect("no event was sent for that resource").response
    }

    /// The events as `Create Site`, `Delete Old` and so on.
    pub fn events(&self) -> Vec<String> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let name = |event: &Value| format!("{} {}", text(&event["RequestType"]), text(&event["LogicalResourceId"]));
        self.exchanges.iter().map(|exchange| name(&exchange.event)).collect()
    }

    /// The keys that were written, sorted, and once for each write.
    pub fn written(&self) -> Vec<String> {
        written_keys(&self.calls)
    }

    pub fn calls_to(&self, operation: &str) -> Vec<&Call> {
        self.calls.iter().filter(|call| call.is(operation)).collect()
    }

    #[track_caller]
    fn assert_answers_succeeded(&self, from: usize) {
        for (name, exchange) in self.events().iter().zip(&self.exchanges).skip(from) {
            assert!(exchange.response.is_success(), "{name} failed: {}", exchange.response.reason());
        }
    }
}
