//! Fetches a credential's fields from the host, through the `credential_resolver` webhook.

use std::time::Duration;

use http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::fetched_fields::{FetchedFields, field_value};
use super::service;
use crate::credential::{CredentialError, CredentialLoader, signed_post};
use crate::policy::Account;

const SERVICE_NAME: &str = "`credential_resolver`";
const DEFAULT_TTL: Duration = Duration::from_secs(60);
const MAX_TTL: Duration = Duration::from_secs(24 * 3600);

#[derive(Deserialize)]
struct ResolverResponse {
    fields: Map<String, Value>,
    ttl: Option<f64>,
}

pub(super) async fn fetch(access: &CredentialLoader, account: &Account) -> Result<FetchedFields, CredentialError> {
    let hook = access.config.credential_resolver.clone();
    let hook = hook.ok_or_else(|| CredentialError::refused(format!("the configuration has no {SERVICE_NAME}")))?;
    let body = json!({"credential": account.reference, "connector": account.connector.id, "actor": account.actor});
    let (config, id) = (access.config.clone(), format!("msg_{:032x}", rand::random::<u128>()));
    let signed = tokio::task::spawn_blocking(move || signed_post(&hook, &config.pins, &id, body.to_string())).await;
    let permit = signed
        .map_err(|_| CredentialError::unreachable("the gateway is stopping"))?
        .map_err(|error| CredentialError::refused(format!("cannot sign for {SERVICE_NAME}: {error:#}")))?;

    let response = access.egress.fetch(&permit).await?;
    let ResolverResponse { fields, ttl } = match response.status {
        status if status.is_success() => service::parse(SERVICE_NAME, &response)?,
        StatusCode::NOT_FOUND => {
            return Err(CredentialError::refused(format!("{SERVICE_NAME} answered 404: it no longer resolves")));
        }
        _ => return Err(CredentialError::from_response(SERVICE_NAME, &response)),
    };
    // A host that computes the TTL from an expiry time may send a negative one.
    let ttl = ttl.map_or(DEFAULT_TTL, |ttl| Duration::from_secs_f64(ttl.clamp(0.0, MAX_TTL.as_secs_f64())));
    let declared = account.auth.fields().iter();
    let values = declared.filter_map(|field| Some((field.key.clone(), field_value(fields.get(&field.key)?)?)));
    Ok(FetchedFields { values: values.collect(), ttl: Some(ttl), ..FetchedFields::default() })
}
