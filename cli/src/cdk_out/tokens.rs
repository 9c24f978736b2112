//! Gives a template's intrinsic functions the values that the deployed properties have at the same places.

use serde_json::Value;

use crate::failure::{Failure, Result};
use crate::properties::function_name;
use crate::report::Report;

/// A plan does not depend on these.
const UNUSED: [&str; 4] = ["ServiceToken", "ServiceTimeout", "DestinationBucketArn", "RetainOnDelete"];

/// Without its value, the plan only lacks an invalidation.
const OPTIONAL: [&str; 3] = ["DistributionId", "DistributionPaths", "Invalidations"];

/// Without its value, the files that get it count as changed.
const CONTENT: [&str; 3] = ["SourceMarkers", "Files", "UserMetadata"];

#[derive(Default)]
struct Tokens {
    /// The paths of those that have taken their deployed value.
    taken: Vec<String>,
    /// The paths of those that have none.
    unresolved: Vec<String>,
}

pub fn resolve(properties: &mut Value, deployed: &Value, report: &Report) -> Result<()> {
    let Some(fields) = properties.as_object_mut() else { return Ok(()) };
    fields.retain(|name, _| !UNUSED.contains(&name.as_str()));
    let mut tokens = Tokens::default();
    for (name, value) in fields {
        let before = tokens.unresolved.len();
        tokens.replace(name, value, &deployed[name]);
        for path in &tokens.unresolved[before..] {
            let problem = format!("{path} is a token that the deployed stack has no value for");
            if OPTIONAL.contains(&name.as_str()) {
                *value = Value::Null;
                report.warn(&format!("{problem}, so the plan leaves out its invalidation"));
            } else if CONTENT.contains(&name.as_str()) || path.contains(".Substitute.") {
                report.warn(&format!("{problem}, so the files that get it count as changed"));
            } else {
                return Err(Failure::input(format!("{problem}, and no plan can be made without it")));
            }
        }
    }
    if !tokens.taken.is_empty() {
        report.note(&format!("These tokens are taken to keep their deployed values: {}", tokens.taken.join(", ")));
    }
    Ok(())
}

impl Tokens {
    fn replace(&mut self, path: &str, value: &mut Value, deployed: &Value) {
        if function_name(value).is_some() {
            let (paths, resolved) = match deployed {
                Value::Null => (&mut self.unresolved, "unresolved".into()),
                deployed => (&mut self.taken, deployed.clone()),
            };
            paths.push(path.to_owned());
            *value = resolved;
            return;
        }
        match value {
            Value::Array(items) => items
                .iter_mut()
                .enumerate()
                .for_each(|(at, item)| self.replace(&format!("{path}[{at}]"), item, &deployed[at])),
            Value::Object(fields) => fields
                .iter_mut()
                .for_each(|(name, inner)| self.replace(&format!("{path}.{name}"), inner, &deployed[name])),
            // CloudFormation sends every scalar as a text.
            Value::Bool(_) | Value::Number(_) => *value = value.to_string().into(),
            Value::String(_) | Value::Null => {}
        }
    }
}
