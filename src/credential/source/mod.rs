//! Fetches a credential's fields from their source: files, variables, programs, the store, Vault, Nango or a resolver.

mod command;
mod fetched_fields;
mod login_file;
mod nango;
mod resolver;
mod service;
mod vault;

pub(super) use self::fetched_fields::FetchedFields;
pub use self::login_file::SavedLogin;
pub use self::nango::Nango;
pub use self::vault::check_vault_reference;
use super::local::{decrypt_fields, read_local};
use super::sign_in::fetch_signed_in;
use super::{CredentialError, CredentialLoader};
use crate::config::Pins;
use crate::connector::{Auth, AuthScheme};
use crate::model::credential::{CredentialSource, SecretRef};
use crate::policy::Account;
use crate::secret::Secret;

/// `force` asks a broker for a new token, even if it thinks that the old one is good.
pub(super) async fn fetch(
    access: &CredentialLoader,
    account: &Account,
    force: bool,
) -> Result<FetchedFields, CredentialError> {
    let mut found = match &account.source {
        CredentialSource::Fields(fields) => {
            let (local, timeout) =
                (access.keyring.local_values(account)?, access.config.limits.credential_command_timeout);
            vault::fetch(access, fields, command::fetch(fields, timeout, local).await?).await?
        }
        CredentialSource::Stored { context, sealed, sign_in } => {
            let values = decrypt_fields(&access.keyring.master, context, sealed)?;
            match sign_in {
                Some(sign_in) => fetch_signed_in(&access.config, account, sign_in, values)?,
                None => FetchedFields { values, ..FetchedFields::default() },
            }
        }
        CredentialSource::Login(login) => login_file::fetch(login, account.fields.first().map_or("", String::as_str))?,
        CredentialSource::Resolver => resolver::fetch(access, account).await?,
        CredentialSource::Nango(connection) => Nango::new(access)?.fetch(account, connection, force).await?,
    };
    confirm_host(account, &mut found)?;
    // A broker's token replaces only the fields that are used for minting. Fields that are sent are still required.
    let needed = account.auth.fields().iter().filter(|field| field.required);
    let mut needed = needed.filter(|field| found.token.is_none() || is_sent(&account.auth, &field.key));
    match needed.find(|field| !found.values.contains_key(&field.key)) {
        Some(field) => Err(CredentialError::refused(format!("its source gave no value for the field `{}`", field.key))),
        None => Ok(found),
    }
}

/// Secrets go only to the host that their source names. It may name none only if the operator chose the host.
fn confirm_host(account: &Account, found: &mut FetchedFields) -> Result<(), CredentialError> {
    let Some(field) = &account.connector.host_field else { return Ok(()) };
    let is_confirmed = match found.values.get(field.key()) {
        Some(given) => field.parse(given.expose()) == field.value,
        None => !field.is_untrusted,
    };
    let value = field.value.as_ref().filter(|_| is_confirmed).ok_or_else(|| {
        CredentialError::refused(format!("its source does not give the same `{}` as the credential", field.key()))
    })?;
    found.values.insert(field.key().into(), Secret::new(value.to_string()));
    Ok(())
}

fn is_sent(auth: &Auth, key: &str) -> bool {
    let mut templates: Vec<_> = auth.headers.iter().map(|(_, template)| template).collect();
    templates.extend(auth.query.iter().map(|(_, template)| template));
    if let AuthScheme::Basic { username, password } = &auth.scheme {
        templates.extend([username, password]);
    }
    templates.iter().any(|template| template.placeholders().any(|slot| slot == key))
}

/// Why the files, variables or programs that an account needs cannot be used, if so.
pub fn local_source_error(account: &Account) -> Option<String> {
    let of_service = match &account.source {
        CredentialSource::Nango(connection) => Nango::integration_of(connection).and(nango::settings()).err(),
        CredentialSource::Fields(fields) => {
            let uses_vault = fields.values().any(|reference| matches!(reference, SecretRef::Vault(_)));
            command::check(fields).err().or_else(|| uses_vault.then(vault::settings)?.err())
        }
        _ => None,
    };
    read_local(account, &Pins::default()).err().or(of_service).map(|error| error.reason)
}
