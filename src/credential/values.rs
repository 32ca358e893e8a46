//! The values of a credential's fields, by field key.

use std::collections::HashMap;

use super::Fault;
use crate::secret::Secret;

pub type Values = HashMap<String, Secret>;

/// A field's trimmed value, unless it is missing or blank.
pub(super) fn value<'a>(values: &'a Values, key: &str) -> Option<&'a str> {
    values.get(key).map(|value| value.expose().trim()).filter(|value| !value.is_empty())
}

pub(super) fn required<'a>(values: &'a Values, key: &str) -> Result<&'a str, Fault> {
    value(values, key).ok_or_else(|| Fault::refused(format!("the field `{key}` has no value")))
}

pub(super) fn same(a: &Values, b: &Values) -> bool {
    a.len() == b.len() && a.iter().all(|(key, value)| b.get(key).is_some_and(|other| other.expose() == value.expose()))
}
