//! Translates Nango's error responses. Their text is never passed on, as it can contain the connection's secrets.

use std::time::Duration;

use serde_json::Value;

use crate::credential::{Fault, FaultKind};
use crate::egress::Fetched;

pub(super) const SERVICE_NAME: &str = "Nango";

pub(super) fn fault(answer: &Fetched) -> Fault {
    let mut fault = Fault::of_answer(SERVICE_NAME, answer);
    if let FaultKind::Throttled(Some(wait)) = &mut fault.kind {
        // Nango rounds `Retry-After` down, even to 0.
        *wait = wait.saturating_add(Duration::from_secs(1));
    }
    let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
    let cause = match (answer.status.as_u16(), body["error"]["code"].as_str().unwrap_or_default()) {
        // Nango uses one code for both causes. If it is an outage, a retry after the back-off recovers.
        (_, "invalid_credentials") => "it cannot refresh the token: the user withdrew consent, or the provider is down",
        (_, "unknown_provider_config") => "it has no such integration",
        (_, "resource_capped") => "its plan allows no more connections",
        (_, "invalid_body") => "it has no such integration, or refuses a tag",
        (404, "not_found") => "it has no such connection",
        (401, _) => "NANGO_SECRET_KEY is not one of its secret keys",
        (403, "forbidden") => "NANGO_SECRET_KEY lacks a scope",
        (429, _) => "the Nango account is over its rate limit",
        _ => return fault,
    };
    fault.reason = format!("{}: {cause}", fault.reason);
    fault
}
