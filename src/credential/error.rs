//! The error that says why a credential cannot be used.

use std::time::Duration;

use crate::model::refusal::Refusal;
use crate::wire::Code;

#[derive(Clone, Debug)]
pub struct CredentialError {
    pub kind: CredentialErrorKind,
    /// Shown to the operator, and to a guest only for `NeedsLogin`. It contains no secret, and no provider text other than an error code.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CredentialErrorKind {
    /// A permanent failure, which a person must fix.
    Refused,
    /// The user of a run must log in again, and reads that in the agent's output.
    NeedsLogin,
    /// Rate limited, with the time to wait if the provider gave one.
    Throttled(Option<Duration>),
    /// A transient failure, so a retry may succeed.
    Unreachable,
}

impl CredentialError {
    pub fn refused(reason: impl Into<String>) -> Self {
        Self { kind: CredentialErrorKind::Refused, reason: reason.into() }
    }

    pub fn unreachable(reason: impl Into<String>) -> Self {
        Self { kind: CredentialErrorKind::Unreachable, reason: reason.into() }
    }

    /// Classifies an unsuccessful response by its status. `server` is the name to use in the message.
    pub fn from_response(server: &str, response: &crate::egress::FetchedResponse) -> Self {
        let wait = response.headers.get(http::header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let kind = match response.status.as_u16() {
            429 => CredentialErrorKind::Throttled(wait.map(Duration::from_secs)),
            408 | 500.. => CredentialErrorKind::Unreachable,
            _ => CredentialErrorKind::Refused,
        };
        Self { kind, reason: format!("{server} answered {}", response.status) }
    }
}

impl std::fmt::Display for CredentialError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&crate::model::text::visible(&self.reason))
    }
}

impl std::error::Error for CredentialError {}

/// Converts an egress error from one of the gateway's own requests.
impl From<Refusal> for CredentialError {
    fn from(refusal: Refusal) -> Self {
        Self::unreachable(refusal.to_string())
    }
}

impl From<CredentialError> for Refusal {
    fn from(error: CredentialError) -> Self {
        let hint = match error.kind {
            CredentialErrorKind::Refused => {
                "Nothing was sent. Tell the user that the account needs attention; the gateway's log has the cause."
            }
            CredentialErrorKind::NeedsLogin => {
                return Self::new(Code::CredentialFailed, error.reason, "Nothing was sent. Tell the user.")
                    .recorded_whole();
            }
            _ => "Nothing was sent. Try again in a minute.",
        };
        Self::new(Code::CredentialFailed, "the connected account's credential is unavailable", hint)
    }
}
