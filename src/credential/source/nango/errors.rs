//! Translates Nango's error responses. Their text is never passed on, as it can contain the connection's secrets.

use std::time::Duration;

use serde_json::Value;

use crate::credential::{CredentialError, CredentialErrorKind};
use crate::egress::FetchedResponse;

pub(super) const SERVICE_NAME: &str = "Nango";

pub(super) fn from_response(response: &FetchedResponse) -> CredentialError {
    let mut error = CredentialError::from_response(SERVICE_NAME, response);
    if let CredentialErrorKind::Throttled(Some(wait)) = &mut error.kind {
        // Nango rounds `Retry-After` down, even to 0.
        *wait = wait.saturating_add(Duration::from_secs(1));
    }
    let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    let cause = match (response.status.as_u16(), body["error"]["code"].as_str().unwrap_or_default()) {
        // Nango uses one code for both causes. If it is an outage, a retry after the back-off recovers.
        (_, "invalid_credentials") => "it cannot refresh the token: the user withdrew consent, or the provider is down",
        (_, "unknown_provider_config") => "it has no such integration",
        (_, "resource_capped") => "its plan allows no more connections",
        (_, "invalid_body") => "it has no such integration, or refuses a tag",
        (404, "not_found") => "it has no such connection",
        (401, _) => "NANGO_SECRET_KEY is not one of its secret keys",
        (403, "forbidden") => "NANGO_SECRET_KEY lacks a scope",
        (429, _) => "the Nango account is over its rate limit",
        _ => return error,
    };
    error.reason = format!("{}: {cause}", error.reason);
    error
}
