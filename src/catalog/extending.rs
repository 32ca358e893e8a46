//! Completes a declaration with the built-in connector that it `extends`.

use serde::Deserialize;
use serde_json::Value;

use super::built_in::BUILT_IN;
use crate::connector::Declaration;
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{quote, suggest};

/// `own` need not extend anything. Returns `None` only after reporting a problem.
pub(super) fn resolve(own: &Value, problems: &mut Problems) -> Option<Declaration> {
    let parse = |value: &Value, problems: &mut Problems| {
        let report = |error: serde_json::Error| problems.add(KeyPath::default(), error.to_string(), "Correct it.");
        Declaration::deserialize(value).map_err(report).ok()
    };
    let declared = parse(own, problems)?;
    let Some(extends) = &declared.extends else { return Some(declared) };
    let base = BUILT_IN.iter().find(|each| each.id == extends.connector);
    let base = base.and_then(|base| serde_json::from_str::<Value>(base.json).ok());
    let (Value::Object(own), Some(Value::Object(base))) = (own, base) else {
        let message = format!("there is no built-in connector {}", quote(&extends.connector));
        let hint = suggest(&extends.connector, BUILT_IN.iter().map(|each| each.id));
        problems.add(KeyPath::default().name("extends").name("connector"), message, hint);
        return None;
    };
    parse(&extends.merge(own.clone(), base), problems)
}
