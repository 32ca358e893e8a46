//! What a credential source returns.

use std::time::Duration;

use crate::credential::values::FieldValues;
use crate::model::json::scalar_text;
use crate::secret::Secret;

#[derive(Default)]
pub(in crate::credential) struct FetchedFields {
    pub values: FieldValues,
    /// An access token that a broker has minted already.
    pub token: Option<Secret>,
    /// How long this may be cached. `None` means until the configuration changes.
    pub ttl: Option<Duration>,
    pub scopes: Option<Vec<String>>,
}

/// Converts a JSON value from a secret store to a secret, unless it is empty, null or nested.
pub(super) fn field_value(value: &serde_json::Value) -> Option<Secret> {
    scalar_text(value).map(|text| Secret::trimmed(&text)).filter(|secret| !secret.expose().is_empty())
}
