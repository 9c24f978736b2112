//! YAML in which a number stays as it was typed: the version `1.10` must not be deployed as `1.1`.
//!
//! The parser gives a scalar's own text only to a reader that asks for a string, and a reader cannot ask what comes
//! next. So the document is read twice: once for its shape, and again for the texts.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_norway::{Mapping, Value};

pub fn parse(text: &str) -> Result<Value, serde_norway::Error> {
    let shape: Value = serde_norway::from_str(text)?;
    let mut document = AsTyped(&shape).deserialize(serde_norway::Deserializer::from_str(text))?;
    document.apply_merge()?;
    Ok(document)
}

struct AsTyped<'a>(&'a Value);

impl<'de> DeserializeSeed<'de> for AsTyped<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        match self.0 {
            Value::Number(_) => String::deserialize(input).map(Value::String),
            Value::Sequence(_) => input.deserialize_seq(self),
            Value::Mapping(_) => input.deserialize_map(self),
            other => IgnoredAny::deserialize(input).map(|_| other.clone()),
        }
    }
}

impl<'de> Visitor<'de> for AsTyped<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        for shape in self.0.as_sequence().into_iter().flatten() {
            items.extend(input.next_element_seed(AsTyped(shape))?);
        }
        Ok(Value::Sequence(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut pairs = Mapping::new();
        for (name, value) in self.0.as_mapping().into_iter().flatten() {
            pairs.extend(input.next_entry_seed(AsTyped(name), AsTyped(value))?);
        }
        Ok(Value::Mapping(pairs))
    }
}
