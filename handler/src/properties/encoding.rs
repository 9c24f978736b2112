//! How a marker's value is written into a file. JSON is spelled as Python's `json.dumps` spells it, so that a file has
//! the same bytes as under the CDK's handler.

use serde_json::Value;

super::scalars::choice! {
    Encoding { Literal = "LITERAL", UnquotedJson = "UNQUOTED_JSON_VALUE", Json = "JSON_VALUE", Yaml = "YAML_STRING" }
}

impl Encoding {
    /// Returns `None` if this encoding takes only a text and `value` is none.
    pub fn encode(self, value: &Value) -> Option<String> {
        match (self, value) {
            (Self::Literal, Value::String(text)) => Some(text.clone()),
            (Self::Yaml, Value::String(text)) if is_plain_yaml(text) => Some(text.clone()),
            (Self::UnquotedJson, Value::String(text)) => Some(escape(text)),
            (Self::Yaml, Value::String(_)) | (Self::Json | Self::UnquotedJson, _) => Some(json(value)),
            (Self::Literal | Self::Yaml, _) => None,
        }
    }
}

/// Whether YAML reads `text`, unquoted, as that same string.
fn is_plain_yaml(text: &str) -> bool {
    const KEYWORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        && !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(text))
}

fn json(value: &Value) -> String {
    match value {
        Value::String(text) => format!("\"{}\"", escape(text)),
        Value::Array(items) => format!("[{}]", items.iter().map(json).collect::<Vec<_>>().join(", ")),
        Value::Object(pairs) => {
            let pairs = pairs.iter().map(|(key, value)| format!("\"{}\": {}", escape(key), json(value)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}

/// The inside of a JSON string, in printable ASCII.
fn escape(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    let mut escaped = String::with_capacity(quoted.len());
    for c in quoted[1..quoted.len() - 1].chars() {
        if c <= '~' {
            escaped.push(c);
        } else {
            escaped.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    escaped
}
