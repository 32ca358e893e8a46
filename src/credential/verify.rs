//! Checks whether a credential works, by sending its connector's `verify` request.

use http::HeaderMap;
use http::header::RETRY_AFTER;
use serde::Serialize;

use super::{Fault, FaultKind};
use crate::egress::{Authenticator, Egress};
use crate::policy::{Account, Permit};

const LONGEST_ANSWER: usize = 1 << 20;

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

impl From<Fault> for Verified {
    fn from(Fault { kind, reason }: Fault) -> Self {
        match kind {
            FaultKind::Refused => Self::Refused(reason),
            FaultKind::Throttled(_) => Self::Throttled(reason),
            FaultKind::Unreachable => Self::CouldNotCheck(reason),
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
    let mut answer = match egress.send(&Permit::for_verify(declared), Some(credential)).await {
        Ok(answer) => answer,
        Err(failure) => return Verified::CouldNotCheck(failure.refusal.to_string()),
    };
    let summary = format!("{} answered {}", declared.request.origin, answer.status);
    match answer.status.as_u16() {
        429 => Verified::Throttled(summary),
        403 if says_throttled(&answer.headers) => Verified::Throttled(summary),
        status if declared.refused.contains(&status) => Verified::Refused(summary),
        200..300 => match (&account.connector.error_when, answer.body.read_ahead(LONGEST_ANSWER).await) {
            (_, Err(refusal)) => Verified::CouldNotCheck(refusal.to_string()),
            (Some(rule), Ok(Some(body))) if rule.holds(body) => {
                Verified::Refused(format!("{summary}, with an error in the body"))
            }
            _ => Verified::Ok,
        },
        _ => Verified::CouldNotCheck(summary),
    }
}

/// Some providers throttle with the status that otherwise means a bad credential.
fn says_throttled(headers: &HeaderMap) -> bool {
    headers.contains_key(RETRY_AFTER) || headers.get("x-ratelimit-remaining").is_some_and(|remaining| remaining == "0")
}
