//! Reads a properties file into the form in which CloudFormation would send it.

mod text;
mod yaml;

use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value};
use serde_norway::Value as Yaml;

use crate::failure::{Failure, Result};

/// CloudFormation's limit on a whole template.
const MAX_BYTES: u64 = 1_000_000;

pub fn read(path: &Path) -> Result<Map<String, Value>> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Failure::unreadable(path, error))? as u64 > MAX_BYTES {
        return Err(Failure::unreadable(path, "it is larger than 1 MB, the limit of a template"));
    }
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let parsed = text::decode(&bytes).and_then(|text| parse(&text, extension == "yaml" || extension == "yml"));
    parsed.map_err(|problem| Failure::unreadable(path, problem))
}

fn parse(text: &str, named_yaml: bool) -> std::result::Result<Map<String, Value>, String> {
    if text.trim_start().starts_with("```") {
        return Err("it starts with a Markdown code fence. Remove the lines with ```".to_owned());
    }
    // Broken JSON is often valid YAML with another meaning, so it gets no second chance. YAML's `Value` holds both,
    // because it refuses a name that is given twice.
    let document = match text.trim_start().starts_with(['{', '/']).then(|| serde_json::from_str::<Yaml>(text)) {
        Some(Ok(document)) => document,
        Some(Err(error)) if !named_yaml => return Err(json_problem(text, &error)),
        _ => yaml::parse(text).map_err(|error| yaml_problem(text, &error))?,
    };
    match to_json(document)? {
        Value::Object(map) if map.contains_key("Resources") => {
            Err("it is a whole template. Give the Properties of the one resource".to_owned())
        }
        Value::Object(mut map) if map.contains_key("Type") && map.contains_key("Properties") => {
            match map.remove("Properties") {
                Some(Value::Object(properties)) => Ok(properties),
                _ => Err("its Properties are not a map".to_owned()),
            }
        }
        Value::Object(map) => Ok(map),
        Value::Null => Err("it holds no properties. Write {} if that is meant".to_owned()),
        _ => Err("expected a map of properties, such as `Exclude: [\"*.map\"]`".to_owned()),
    }
}

fn json_problem(text: &str, error: &serde_json::Error) -> String {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let hint = match line.get(error.column().saturating_sub(1)..).and_then(|rest| rest.chars().next()) {
        Some('/' | '#') => ". JSON has no comments: remove it, or write YAML",
        Some('\'' | '“' | '”' | '‘' | '’') => ". JSON takes straight double quotes only",
        _ => "",
    };
    format!("invalid JSON: {error}{hint}")
}

fn yaml_problem(text: &str, error: &serde_norway::Error) -> String {
    let line = error.location().and_then(|at| text.lines().nth(at.line().saturating_sub(1))).unwrap_or_default();
    let message = error.to_string();
    let hint = if line.chars().take_while(|c| c.is_whitespace()).any(|c| c == '\t') {
        ". YAML is indented with spaces, not tabs"
    } else if message.contains("alias") || message.contains("unknown anchor") {
        ". Put quotes around a pattern that starts with *"
    } else {
        ""
    };
    let odd_space = text.lines().position(|line| line.contains('\u{a0}')).filter(|_| hint.is_empty());
    let odd_space =
        odd_space.map(|at| format!(". Line {} has a no-break space, which YAML takes for a letter", at + 1));
    format!("invalid YAML: {message}{hint}{}", odd_space.unwrap_or_default())
}

/// Scalars become texts, and a short form such as `!Ref X` its long one.
fn to_json(value: Yaml) -> std::result::Result<Value, String> {
    Ok(match value {
        Yaml::Null => Value::Null,
        Yaml::Bool(flag) => flag.to_string().into(),
        Yaml::Number(number) => number.to_string().into(),
        Yaml::String(text) => text.into(),
        Yaml::Sequence(items) => Value::Array(items.into_iter().map(to_json).collect::<std::result::Result<_, _>>()?),
        Yaml::Mapping(pairs) => {
            let pair = |(name, value)| match to_json(name)? {
                Value::String(name) => Ok((name, to_json(value)?)),
                _ => Err("a name is not a text. Put quotes around one such as {{NAME}} or null".to_owned()),
            };
            Value::Object(pairs.into_iter().map(pair).collect::<std::result::Result<_, _>>()?)
        }
        Yaml::Tagged(tagged) => {
            let tag = tagged.tag.to_string();
            let name = if tag == "!Ref" { "Ref".to_owned() } else { tag.replacen('!', "Fn::", 1) };
            Value::Object(Map::from_iter([(name, Value::Null)]))
        }
    })
}

/// The path and name of the first intrinsic function in `value`.
pub fn intrinsic<'a>(path: &str, value: &'a Value) -> Option<(String, &'a str)> {
    match value {
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(at, item)| intrinsic(&format!("{path}[{at}]"), item))
        }
        Value::Object(map) => match function_name(value) {
            Some(function) => Some((path.to_owned(), function)),
            None => map.iter().find_map(|(name, inner)| intrinsic(&format!("{path}.{name}"), inner)),
        },
        _ => None,
    }
}

/// The name of the intrinsic function that `value` is, if it is one.
pub fn function_name(value: &Value) -> Option<&str> {
    let name = value.as_object().filter(|map| map.len() == 1)?.keys().next()?;
    (name == "Ref" || name.starts_with("Fn::")).then_some(name)
}
