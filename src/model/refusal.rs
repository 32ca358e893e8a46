//! The error that the gateway returns for a call that it refuses or cannot complete.

use std::fmt;
use std::time::Duration;

use super::text::{shorten, without_quotes};
use crate::wire::{Code, ErrorBody, ErrorDetail};

const MAX_REASON_BYTES: usize = 512;

/// Every field but `recorded` is shown to the guest.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub code: Code,
    /// Text from a guest or an upstream must be in backticks, or else be left out of the record with `recorded_as`.
    pub message: String,
    /// What a model should do next.
    pub hint: String,
    pub retry_after: Option<Duration>,
    pub approval_id: Option<String>,
    /// What the call's record says. By default, that is the message without anything that it quotes.
    pub recorded: Option<Box<str>>,
}

impl Refusal {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into(), retry_after: None, approval_id: None, recorded: None }
    }

    pub fn recorded_as(self, reason: impl Into<Box<str>>) -> Self {
        Self { recorded: Some(reason.into()), ..self }
    }

    /// For a message that quotes only the configuration, or what the record has anyway.
    pub fn recorded_whole(self) -> Self {
        Self { recorded: Some(self.message.as_str().into()), ..self }
    }

    pub fn recorded_reason(&self) -> String {
        let reason = self.recorded.as_deref().map_or_else(|| without_quotes(&self.message), String::from);
        shorten(&reason, MAX_REASON_BYTES).into()
    }

    pub fn store_down() -> Self {
        Self::new(
            Code::Unavailable,
            "the gateway cannot reach its store, so it sends nothing",
            "Try again in a few seconds.",
        )
    }

    pub fn incomplete_body() -> Self {
        Self::new(Code::BadRequest, "the request's body is malformed, cut short or too slow", "Send it again, whole.")
    }

    pub fn token_in_args() -> Self {
        let hint = "Remove it. The gateway adds the real credential, and the token is for the gateway alone.";
        Self::new(Code::InvalidArgs, "the arguments hold this command's call token", hint)
    }

    pub fn into_body(self) -> ErrorBody {
        let Self { code, message, hint, approval_id, .. } = self;
        ErrorBody { error: ErrorDetail { code: code.as_str().into(), message, hint, approval_id } }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code.as_str(), self.message)
    }
}

impl std::error::Error for Refusal {}
