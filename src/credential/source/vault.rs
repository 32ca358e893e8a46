//! Fetches a credential's fields from the KV v2 engine of Vault or OpenBao.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use http::{HeaderMap, Method};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::fetched_fields::{FetchedFields, field_value};
use super::service::{self, ServiceUrl};
use crate::credential::values::FieldValues;
use crate::credential::{CredentialError, CredentialErrorKind, CredentialLoader};
use crate::egress::FetchedResponse;
use crate::model::credential::SecretRef;
use crate::model::text::quote;

const SERVICE_NAME: &str = "Vault";
const CACHE_TTL: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct SecretPath<'a> {
    mount: &'a str,
    path: &'a str,
}

impl SecretPath<'_> {
    fn quoted(&self) -> String {
        quote(&format!("{}/{}", self.mount, self.path))
    }
}

/// The message does not repeat `reference`, which may be a secret pasted in the wrong place.
pub fn check_vault_reference(reference: &str) -> Result<(), String> {
    parse(reference).map(drop)
}

/// Splits a reference into the secret's path and the key. A mount that itself contains slashes ends at `//`.
fn parse(reference: &str) -> Result<(SecretPath<'_>, &str), String> {
    let wrong = |why| format!("this is not `MOUNT/PATH#KEY`: {why}");
    let (location, key) =
        reference.trim().split_once('#').filter(|(_, key)| !key.is_empty()).ok_or_else(|| wrong("it has no `#KEY`"))?;
    if location.contains("://") {
        return Err(wrong("the server's address belongs in VAULT_ADDR"));
    }
    let location = location.trim_matches('/');
    let (mount, path) = location
        .split_once("//")
        .or(location.split_once('/'))
        .ok_or_else(|| wrong("it needs both a mount and a path"))?;
    if !mount.split('/').chain(path.split('/')).all(service::is_segment) {
        return Err(wrong("a part of its path is empty, `.` or `..`, or holds a control character"));
    }
    Ok((SecretPath { mount, path }, key))
}

/// Reads those of `fields` that are in Vault, and adds them to `values`.
pub(super) async fn fetch(
    access: &CredentialLoader,
    fields: &IndexMap<String, SecretRef>,
    mut values: FieldValues,
) -> Result<FetchedFields, CredentialError> {
    // Read each path once, so that all of its keys come from the same version.
    let mut secrets = HashMap::new();
    for (field, reference) in fields {
        let SecretRef::Vault(reference) = reference else { continue };
        let (location, key) = parse(reference).map_err(CredentialError::refused)?;
        let secret = match secrets.entry(location) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unread) => unread.insert(read(access, location).await?),
        };
        let missing = || {
            CredentialError::refused(format!(
                "{} in {SERVICE_NAME} has no text under {}",
                location.quoted(),
                quote(key)
            ))
        };
        values.insert(field.clone(), secret.get(key).and_then(field_value).ok_or_else(missing)?);
    }
    Ok(FetchedFields { values, ttl: (!secrets.is_empty()).then_some(CACHE_TTL), ..FetchedFields::default() })
}

async fn read(access: &CredentialLoader, location: SecretPath<'_>) -> Result<Map<String, Value>, CredentialError> {
    let (address, headers) = settings()?;
    let segments: Vec<_> =
        ["v1", location.mount, "data", location.path].iter().flat_map(|part| part.split('/')).collect();
    let mut request = address.request(Method::GET, &segments)?;
    request.headers.extend(headers);
    let response = access.egress.fetch(&service::permit(request)).await?;
    if !response.status.is_success() {
        return Err(error_from_response(&response, location));
    }
    match service::parse::<Value>(SERVICE_NAME, &response)?.pointer_mut("/data/data").map(Value::take) {
        Some(Value::Object(secret)) => Ok(secret),
        _ => Err(service::malformed(SERVICE_NAME)),
    }
}

pub(super) fn settings() -> Result<(ServiceUrl, HeaderMap), CredentialError> {
    let address = ServiceUrl::from_env("VAULT_ADDR", None)?;
    let mut headers = HeaderMap::new();
    headers.insert("x-vault-token", service::header_from_env("", "VAULT_TOKEN")?);
    if service::env_var("VAULT_NAMESPACE").is_some() {
        headers.insert("x-vault-namespace", service::header_from_env("", "VAULT_NAMESPACE")?);
    }
    Ok((address, headers))
}

fn error_from_response(response: &FetchedResponse, location: SecretPath<'_>) -> CredentialError {
    let mut error = CredentialError::from_response(SERVICE_NAME, response);
    let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    let cause = match response.status.as_u16() {
        403 => "VAULT_TOKEN is not valid, or its policy does not allow this read",
        404 if body["data"]["metadata"].is_object() => "its latest version was deleted",
        404 if location.path.starts_with("data/") => "write the path as for `vault kv get`, without `data/`",
        404 => "there is no such secret in a KV version 2 engine",
        412 => {
            error.kind = CredentialErrorKind::Unreachable;
            "this node has not caught up yet"
        }
        503 => "it is sealed, or down for maintenance",
        _ => return error,
    };
    error.reason = format!("{} for {}: {cause}", error.reason, location.quoted());
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_names_a_mount_a_path_and_a_key() {
        for (reference, mount, path) in [
            ("secret/app#token", "secret", "app"),
            (" /secret/team/app/#token\n", "secret", "team/app"),
            ("team/kv//ci/app#token", "team/kv", "ci/app"),
        ] {
            assert_eq!(parse(reference), Ok((SecretPath { mount, path }, "token")));
        }
    }

    #[test]
    fn a_wrong_reference_is_refused_and_not_repeated() {
        for reference in ["hvs.x9", "kv/x9", "kv/x9#", "x9#key", "kv/../x9#key", "kv/.\n./x9#key", "https://x9/a#key"] {
            assert!(!check_vault_reference(reference).unwrap_err().contains("x9"));
        }
    }
}
