//! Checks whether a credential works, by sending its connector's `verify` request.

use http::HeaderMap;
use http::header::RETRY_AFTER;
use serde::Serialize;

use super::{CredentialError, CredentialErrorKind};
use crate::egress::{Authenticator, Egress};
use crate::policy::{Account, Permit};

const MAX_RESPONSE_BYTES: usize = 1 << 20;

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

    /// Whether a stored `failed_check` is the reason for a refusal, rather than the text of an inconclusive result.
    pub fn is_refusal_note(note: &str) -> bool {
        [Self::Throttled, Self::CouldNotCheck]
            .iter()
            .all(|result| !note.starts_with(&result(String::new()).to_string()))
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

pub(super) async fn verify(egress: &Egress, account: &Account, credential: &dyn Authenticator) -> Verified {
    let Some(declared) = &account.auth.verify else { return Verified::Undeclared };
    let mut response = match egress.send(&Permit::for_verify(declared), Some(credential)).await {
        Ok(response) => response,
        Err(failure) => return Verified::CouldNotCheck(failure.refusal.to_string()),
    };
    let summary = format!("{} answered {}", declared.request().origin, response.status);
    match response.status.as_u16() {
        429 => Verified::Throttled(summary),
        403 if is_rate_limited(&response.headers) => Verified::Throttled(summary),
        status if declared.refused_statuses.contains(&status) => Verified::Refused(summary),
        200..300 => match (&account.connector.error_when, response.body.read_ahead(MAX_RESPONSE_BYTES).await) {
            (_, Err(refusal)) => Verified::CouldNotCheck(refusal.to_string()),
            (Some(rule), Ok(Some(body))) if rule.matches(body) => {
                Verified::Refused(format!("{summary}, with an error in the body"))
            }
            _ => Verified::Ok,
        },
        _ => Verified::CouldNotCheck(summary),
    }
}

/// Some providers throttle with the status that otherwise means a bad credential.
fn is_rate_limited(headers: &HeaderMap) -> bool {
    headers.contains_key(RETRY_AFTER) || headers.get("x-ratelimit-remaining").is_some_and(|remaining| remaining == "0")
}
