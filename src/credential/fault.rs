//! Why a credential cannot be used.

use std::time::Duration;

use crate::model::refusal::Refusal;
use crate::wire::Code;

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    /// For the operator, and never for a guest. It holds no secret and no text of a provider's but an error code.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    /// It will not work until a person mends it.
    Refused,
    /// With how long to wait, where the provider said.
    Throttled(Option<Duration>),
    /// It may work at the next try.
    Unreachable,
}

impl Fault {
    pub fn refused(reason: impl Into<String>) -> Self {
        Self { kind: FaultKind::Refused, reason: reason.into() }
    }

    pub fn unreachable(reason: impl Into<String>) -> Self {
        Self { kind: FaultKind::Unreachable, reason: reason.into() }
    }

    /// By the status of an answer that is not a success, from `who`.
    pub fn of_answer(who: &str, answer: &crate::egress::Fetched) -> Self {
        let wait = answer.headers.get(http::header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let kind = match answer.status.as_u16() {
            429 => FaultKind::Throttled(wait.map(Duration::from_secs)),
            408 | 500.. => FaultKind::Unreachable,
            _ => FaultKind::Refused,
        };
        Self { kind, reason: format!("{who} answered {}", answer.status) }
    }
}

/// The way out failed on the gateway's own request.
impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::unreachable(refusal.to_string())
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        let hint = match fault.kind {
            FaultKind::Refused => {
                "Nothing was sent. Tell the user that the account needs attention; the gateway's log has the cause."
            }
            _ => "Nothing was sent. Try again in a minute.",
        };
        Self::new(Code::CredentialFailed, "the connected account's credential cannot be had", hint)
    }
}
