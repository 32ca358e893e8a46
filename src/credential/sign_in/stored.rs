//! Loads an account that signed in.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::client::configured_secret;
use crate::config::Config;
use crate::connector::FIRST_TOKEN;
use crate::credential::CredentialError;
use crate::credential::mint::MintedToken;
use crate::credential::source::FetchedFields;
use crate::credential::values::{FieldValues, required};
use crate::model::credential::SignIn;
use crate::policy::Account;

const MAX_CACHE_TTL: Duration = Duration::from_secs(24 * 3600);

/// Adds the operator's client secret to the stored `values`, since no credential holds a copy of it.
pub(in crate::credential) fn fetch_signed_in(
    config: &Config,
    account: &Account,
    sign_in: &SignIn,
    mut values: FieldValues,
) -> Result<FetchedFields, CredentialError> {
    let scopes = sign_in.scopes.clone();
    if !values.contains_key("refresh_token") {
        let expired =
            || CredentialError::refused("its token has expired and cannot be renewed, so it must connect again");
        let ttl = sign_in.expires_at.map(|at| time_until(at).ok_or_else(expired)).transpose()?;
        let (token, ttl) = (values.get(FIRST_TOKEN).cloned(), ttl.map(|ttl| ttl.min(MAX_CACHE_TTL)));
        return Ok(FetchedFields { values, token, ttl, scopes });
    }
    if sign_in.has_configured_client {
        let token_url = account.auth.declared.token_url.as_deref().unwrap_or_default();
        let secret = configured_secret(config, &account.connector.id, required(&values, "client_id")?, token_url)?;
        values.extend(secret.map(|secret| ("client_secret".into(), secret)));
    }
    Ok(FetchedFields { values, scopes, ..FetchedFields::default() })
}

/// The access token that the sign-in itself gave, until it is due for renewal.
pub(in crate::credential) fn first_token(sign_in: &SignIn, values: &FieldValues) -> Option<MintedToken> {
    let renew_at = Instant::now().checked_add(time_until(sign_in.renew_at)?)?;
    Some(MintedToken { token: values.get(FIRST_TOKEN)?.clone(), renew_at, scopes: None })
}

fn time_until(time: Timestamp) -> Option<Duration> {
    time.duration_since(Timestamp::now()).try_into().ok()
}
