//! Lenient parsing of stored JSON that holds a guest's values, so that no single row can break a listing.

use indexmap::IndexMap;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

/// Common parsers stop at 128 levels, and a page of a listing adds a few around what is stored.
pub const MAX_DEPTH: usize = 120;

/// How deeply arrays and objects nest in `json`. It does not recurse, so any depth can be measured.
pub fn depth(json: &str) -> usize {
    let (mut level, mut deepest, mut in_string, mut is_escaped) = (0_usize, 0, false, false);
    for byte in json.bytes() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => (level, deepest) = (level + 1, deepest.max(level + 1)),
            b']' | b'}' if !in_string => level = level.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

/// Parses a call's record. A corrupt one becomes a placeholder marked `damaged`, so that it stays in listings.
pub fn record(json: &str) -> Value {
    object(json).unwrap_or_else(|| json!({"damaged": true, "outcome": "unknown", "resource": {}, "count": 1}))
}

/// Parses a record or an approval. A `resource` value that cannot be parsed is returned as a string.
pub fn object(json: &str) -> Option<Value> {
    parse(json, MAX_DEPTH).filter(Value::is_object).or_else(|| {
        let field = |(name, raw): (String, &RawValue)| {
            let value = if name == "resource" { resource(raw.get()) } else { parse(raw.get(), MAX_DEPTH - 1) };
            Some((name, value?))
        };
        fields(json)?.into_iter().map(field).collect::<Option<Map<_, _>>>().map(Value::Object)
    })
}

/// Splits an object into its fields, and leaves the values unparsed.
pub fn fields(json: &str) -> Option<IndexMap<String, &RawValue>> {
    serde_json::from_str(json).ok()
}

fn resource(json: &str) -> Option<Value> {
    let value = |raw: &RawValue| parse(raw.get(), MAX_DEPTH - 2).unwrap_or_else(|| raw.get().into());
    Some(Value::Object(fields(json)?.into_iter().map(|(name, raw)| (name, value(raw))).collect()))
}

fn parse(json: &str, max_depth: usize) -> Option<Value> {
    serde_json::from_str(json).ok().filter(|_| depth(json) <= max_depth)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_in_strings_do_not_count() {
        assert_eq!([r#""[[""#, r#"{"a\"[":["\\",[]],"b":{}}"#].map(depth), [0, 3]);
    }

    #[test]
    fn a_resource_that_nests_too_deeply_is_read_as_text() {
        for levels in [119, 128] {
            let deep = "[".repeat(levels) + &"]".repeat(levels);
            let read = record(&format!(r#"{{"id":"a","resource":{{"deep":{deep},"list":[1]}}}}"#));
            assert_eq!(read, json!({"id": "a", "resource": {"deep": deep, "list": [1]}}));
        }
        assert!(["", "7", "{"].iter().all(|text| record(text)["damaged"] == true));
    }
}
