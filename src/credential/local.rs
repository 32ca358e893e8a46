//! Reads the fields that need no network request: those in files, in environment variables or encrypted in the store.

use std::collections::HashMap;

use super::CredentialError;
use super::values::FieldValues;
use crate::config::{Pins, read_secret};
use crate::model::credential::{CredentialSource, SecretRef};
use crate::policy::Account;
use crate::secret::Secret;
use crate::store::MasterKey;

/// Reads the account's fields that are in local files and environment variables.
pub(super) fn read_local(account: &Account, pins: &Pins) -> Result<FieldValues, CredentialError> {
    let CredentialSource::Fields(fields) = &account.source else { return Ok(FieldValues::new()) };
    let local =
        fields.iter().filter(|(_, reference)| !matches!(reference, SecretRef::Vault(_) | SecretRef::Command(_)));
    local
        .map(|(key, reference)| {
            let value = read_secret(reference, pins);
            Ok((key.clone(), value.map_err(|error| CredentialError::refused(format!("{error:#}")))?))
        })
        .collect()
}

pub(super) fn decrypt_fields(master: &MasterKey, context: &str, sealed: &[u8]) -> Result<FieldValues, CredentialError> {
    let opened = master.open(context, sealed).map_err(|error| CredentialError::refused(error.to_string()))?;
    let fields: HashMap<String, String> =
        serde_json::from_slice(&opened).map_err(|_| CredentialError::refused("its stored fields are malformed"))?;
    Ok(fields.into_iter().map(|(key, value)| (key, Secret::new(value))).collect())
}
