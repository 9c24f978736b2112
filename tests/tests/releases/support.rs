//! What many tests share.

use serde_json::{Value, json};
use testbed::{Props, Resource, Response, Stack, Testbed};

pub const NONE: [&str; 0] = [];
pub const IMMUTABLE: &str = "public, max-age=31536000, immutable";

/// A release in which each file holds its own name.
pub fn files(aws: &Testbed, names: &[&str]) -> Props {
    aws.release(&names.iter().map(|name| (*name, *name)).collect::<Vec<_>>())
}

pub fn single_page_app() -> Value {
    json!([
        { "Match": ["*"], "CacheControl": "no-cache" },
        { "Match": ["assets/*"], "CacheControl": IMMUTABLE, "KeepPrevious": true },
    ])
}

#[track_caller]
pub fn deployed(aws: &Testbed, props: &Props) -> Stack {
    let mut stack = aws.stack("web");
    stack.deploy(props).assert_success();
    stack
}

/// The answer to a Create, with no rollback after it.
#[track_caller]
pub fn create(aws: &Testbed, props: &Props) -> Response {
    aws.stack("web").create_event(&Resource::new("Site", props)).answer()
}

pub fn warnings(stack: &Stack) -> Vec<String> {
    let lines: Vec<Value> = stack.function().logs().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    lines.iter().filter(|line| line["level"] == "WARN").map(|line| line["message"].to_string()).collect()
}
