//! Where a credential's fields come from.

mod nango;
mod resolver;
mod service;
mod vault;

use std::collections::HashMap;
use std::time::Duration;

pub use self::nango::Nango;
pub use self::vault::check_vault_reference;
use super::injection::Values;
use super::{Access, Fault};
use crate::config::read_secret;
use crate::connector::{Auth, Scheme};
use crate::model::credential::{SecretRef, Source};
use crate::model::json::scalar_text;
use crate::policy::Account;
use crate::secret::Secret;
use crate::store::MasterKey;

#[derive(Default)]
pub(super) struct Found {
    pub values: Values,
    /// An access token that a broker has minted already.
    pub token: Option<Secret>,
    /// How long this may be kept. Without one, until the configuration changes.
    pub ttl: Option<Duration>,
    pub scopes: Option<Vec<String>>,
}

/// `force` asks a broker for a new token, even if it thinks that the old one is good.
pub(super) async fn fetch(access: &Access, account: &Account, force: bool) -> Result<Found, Fault> {
    let found = match &account.source {
        Source::Fields(fields) => vault::fetch(access, fields, access.keyring.local_values(account)?).await?,
        Source::Stored { context, sealed } => {
            Found { values: unseal(&access.keyring.master, context, sealed)?, ..Found::default() }
        }
        Source::Resolver => resolver::fetch(access, account).await?,
        Source::Nango(connection) => Nango::new(access)?.fetch(account, connection, force).await?,
    };
    // A broker's token makes up for the fields that one would be minted from, and for no other.
    let needed = account.auth.fields().iter().filter(|field| field.required);
    let mut needed = needed.filter(|field| found.token.is_none() || is_sent(&account.auth, &field.key));
    match needed.find(|field| !found.values.contains_key(&field.key)) {
        Some(field) => Err(Fault::refused(format!("its source gave no value for the field `{}`", field.key))),
        None => Ok(found),
    }
}

pub(super) fn unseal(master: &MasterKey, context: &str, sealed: &[u8]) -> Result<Values, Fault> {
    let opened = master.open(context, sealed).map_err(|error| Fault::refused(error.to_string()))?;
    let fields: HashMap<String, String> =
        serde_json::from_slice(&opened).map_err(|_| Fault::refused("its stored fields are malformed"))?;
    Ok(fields.into_iter().map(|(key, value)| (key, Secret::new(value))).collect())
}

fn is_sent(auth: &Auth, key: &str) -> bool {
    let mut templates: Vec<_> = auth.headers.iter().map(|(_, template)| template).collect();
    templates.extend(auth.query.iter().map(|(_, template)| template));
    if let Scheme::Basic { username, password } = &auth.scheme {
        templates.extend([username, password]);
    }
    templates.iter().any(|template| template.slots().any(|slot| slot == key))
}

/// A value in a vault's JSON, unless it is empty, null or nested.
fn field_value(value: &serde_json::Value) -> Option<Secret> {
    scalar_text(value).map(|text| Secret::typed(&text)).filter(|secret| !secret.expose().is_empty())
}

/// The fields that are in this machine's files and variables.
pub(super) fn read_local(account: &Account) -> Result<Values, Fault> {
    let Source::Fields(fields) = &account.source else { return Ok(Values::new()) };
    let local = fields.iter().filter(|(_, reference)| !matches!(reference, SecretRef::Vault(_)));
    local
        .map(|(key, reference)| {
            Ok((key.clone(), read_secret(reference).map_err(|error| Fault::refused(format!("{error:#}")))?))
        })
        .collect()
}

/// Why the files or variables that an account needs cannot be read, if so.
pub fn local_fault(account: &Account) -> Option<String> {
    let of_service = match &account.source {
        Source::Nango(connection) => Nango::integration_of(connection).and(nango::settings()).err(),
        Source::Fields(fields) if fields.values().any(|reference| matches!(reference, SecretRef::Vault(_))) => {
            vault::settings().err()
        }
        _ => None,
    };
    read_local(account).err().or(of_service).map(|fault| fault.reason)
}
