//! Checks whether a credential works, by sending its connector's `verify` request.

use std::time::Duration;

use http::HeaderMap;
use http::header::RETRY_AFTER;
use serde::Serialize;
use serde_json::Value;

use super::{CredentialError, CredentialErrorKind};
use crate::connector::VerifyRequest;
use crate::egress::{Authenticator, Egress};
use crate::policy::{Account, Permit};

const MAX_RESPONSE_BYTES: usize = 1 << 20;
/// A person is waiting, and a connector's own timeout may be minutes.
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_NAME_CHARS: usize = 120;

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(tag = "result", content = "reason", rename_all = "snake_case")]
pub enum Verified {
    Ok,
    /// The connector declares no `verify`.
    Undeclared,
    Refused(String),
    Throttled(String),
    CouldNotCheck(String),
}

impl Verified {
    /// Whether the provider, or the source, gave no verdict.
    pub fn is_inconclusive(&self) -> bool {
        matches!(self, Self::Throttled(_) | Self::CouldNotCheck(_))
    }

    /// Why there was no verdict, if there was none.
    pub fn outage(&self) -> Option<String> {
        if let Self::Throttled(why) | Self::CouldNotCheck(why) = self { Some(why.clone()) } else { None }
    }
}

impl From<CredentialError> for Verified {
    fn from(CredentialError { kind, reason }: CredentialError) -> Self {
        match kind {
            CredentialErrorKind::Refused | CredentialErrorKind::NeedsLogin => Self::Refused(reason),
            CredentialErrorKind::Throttled(_) => Self::Throttled(reason),
            CredentialErrorKind::Unreachable => Self::CouldNotCheck(reason),
        }
    }
}

impl std::fmt::Display for Verified {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Ok => write!(f, "ok"),
            Self::Undeclared => write!(f, "readable, and not checked: its connector declares no `verify`"),
            Self::Refused(why) => write!(f, "refused: {why}"),
            Self::Throttled(why) => write!(f, "throttled: {why}"),
            Self::CouldNotCheck(why) => write!(f, "could not check: {why}"),
        }
    }
}

/// Also returns the account's name, if the check passes and its response has one.
pub(super) async fn verify(
    egress: &Egress,
    account: &Account,
    credential: &dyn Authenticator,
) -> (Verified, Option<String>) {
    let Some(declared) = &account.auth.verify else { return (Verified::Undeclared, None) };
    match tokio::time::timeout(TIMEOUT, send(egress, account, declared, credential)).await {
        Ok(Ok(name)) => (Verified::Ok, name),
        Ok(Err(failure)) => (failure, None),
        Err(_) => {
            let why = format!("{} did not answer within {} s", declared.request().origin, TIMEOUT.as_secs());
            (Verified::CouldNotCheck(why), None)
        }
    }
}

async fn send(
    egress: &Egress,
    account: &Account,
    declared: &VerifyRequest,
    credential: &dyn Authenticator,
) -> Result<Option<String>, Verified> {
    let sent = egress.send(&Permit::for_verify(declared), Some(credential)).await;
    let mut response = sent.map_err(|failure| Verified::CouldNotCheck(failure.refusal.to_string()))?;
    let summary = format!("{} answered {}", declared.request().origin, response.status);
    match response.status.as_u16() {
        429 => Err(Verified::Throttled(summary)),
        403 if is_rate_limited(&response.headers) => Err(Verified::Throttled(summary)),
        status if declared.refused_statuses.contains(&status) => Err(Verified::Refused(summary)),
        200..300 => match (&account.connector.error_when, response.body.read_ahead(MAX_RESPONSE_BYTES).await) {
            (_, Err(refusal)) => Err(Verified::CouldNotCheck(refusal.to_string())),
            (Some(rule), Ok(Some(body))) if rule.matches(body) => {
                Err(Verified::Refused(format!("{summary}, with an error in the body")))
            }
            (_, Ok(body)) => Ok(body.and_then(|body| account_name(body, &declared.account_pointers))),
        },
        _ => Err(Verified::CouldNotCheck(summary)),
    }
}

/// `body` has been scrubbed, like every response.
fn account_name(body: &[u8], pointers: &[String]) -> Option<String> {
    pointers.first()?;
    let body: Value = serde_json::from_slice(body).ok()?;
    let parts = Vec::from_iter(pointers.iter().filter_map(|pointer| body.pointer(pointer)?.as_str()));
    let name: String = parts.join(", ").chars().filter(|c| !c.is_control()).take(MAX_NAME_CHARS).collect();
    (!name.trim().is_empty()).then_some(name)
}

/// Some providers throttle with the status that otherwise means a bad credential.
fn is_rate_limited(headers: &HeaderMap) -> bool {
    headers.contains_key(RETRY_AFTER) || headers.get("x-ratelimit-remaining").is_some_and(|remaining| remaining == "0")
}
