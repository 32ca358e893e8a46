//! Reads the fields that need no network request: those in files, in environment variables or encrypted in the store.

use std::collections::HashMap;

use super::Fault;
use super::values::Values;
use crate::config::read_secret;
use crate::model::credential::{SecretRef, Source};
use crate::policy::Account;
use crate::secret::Secret;
use crate::store::MasterKey;

/// Reads the account's fields that are in local files and environment variables.
pub(super) fn read_local(account: &Account) -> Result<Values, Fault> {
    let Source::Fields(fields) = &account.source else { return Ok(Values::new()) };
    let local = fields.iter().filter(|(_, reference)| !matches!(reference, SecretRef::Vault(_)));
    local
        .map(|(key, reference)| {
            Ok((key.clone(), read_secret(reference).map_err(|error| Fault::refused(format!("{error:#}")))?))
        })
        .collect()
}

pub(super) fn unseal(master: &MasterKey, context: &str, sealed: &[u8]) -> Result<Values, Fault> {
    let opened = master.open(context, sealed).map_err(|error| Fault::refused(error.to_string()))?;
    let fields: HashMap<String, String> =
        serde_json::from_slice(&opened).map_err(|_| Fault::refused("its stored fields are malformed"))?;
    Ok(fields.into_iter().map(|(key, value)| (key, Secret::new(value))).collect())
}
