//! The values of a credential's fields, by field key.

use std::collections::HashMap;

use super::CredentialError;
use crate::secret::Secret;

pub type FieldValues = HashMap<String, Secret>;

/// A field's trimmed value, unless it is missing or blank.
pub(super) fn value<'a>(values: &'a FieldValues, key: &str) -> Option<&'a str> {
    values.get(key).map(|value| value.expose().trim()).filter(|value| !value.is_empty())
}

pub(super) fn required<'a>(values: &'a FieldValues, key: &str) -> Result<&'a str, CredentialError> {
    value(values, key).ok_or_else(|| CredentialError::refused(format!("the field `{key}` has no value")))
}

pub(super) fn values_equal(a: &FieldValues, b: &FieldValues) -> bool {
    a.len() == b.len() && a.iter().all(|(key, value)| b.get(key).is_some_and(|other| other.expose() == value.expose()))
}
