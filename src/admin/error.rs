//! The error type of admin operations, with its HTTP status and error code.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::config::Diagnostics;
use crate::model::problem::Problems;
use crate::model::text::{quote, visible};

pub(super) type Result<T, E = AdminError> = std::result::Result<T, E>;

#[derive(Debug, Serialize, JsonSchema)]
pub struct AdminError {
    #[serde(skip)]
    pub status: u16,
    pub code: &'static str,
    pub message: String,
    pub hint: String,
    /// With the code `declaration`: every error in the body.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<KeyFault>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct KeyFault {
    key: String,
    message: String,
    pub hint: String,
    #[serde(skip)]
    form_hint: Option<&'static str>,
}

impl AdminError {
    pub(super) fn new(status: u16, code: &'static str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), hint: hint.into(), errors: Vec::new() }
    }

    pub(super) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(400, "bad_request", message, "See /api/openapi.json.")
    }

    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new(422, "invalid_args", message, "Nothing was changed.")
    }

    pub(super) fn not_found(what: &str, id: &str) -> Self {
        Self::new(404, "not_found", format!("there is no {what} {}", quote(id)), "List them to see what there is.")
    }

    pub(super) fn conflict(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(409, "conflict", message, hint)
    }

    pub(super) fn defined_in_file(what: &str, id: &str) -> Self {
        let message = format!("the {what} {} is defined in the configuration file, and is read-only here", quote(id));
        Self::new(409, "read_only", message, "Change it in the file.")
    }

    /// Rewrites each error of a `declaration`, given its key, message and hint for a form, as a message and a hint.
    pub(super) fn reword(self, reword: impl Fn(&str, &str, &str) -> (String, String)) -> Self {
        if self.errors.is_empty() {
            return self;
        }
        Self::declaration(self.errors.iter().map(|error| {
            let (message, hint) = reword(&error.key, &error.message, error.form_hint.unwrap_or(&error.hint));
            KeyFault { key: String::new(), message, hint, form_hint: None }
        }))
    }

    fn declaration(errors: impl Iterator<Item = KeyFault>) -> Self {
        const MAX_ERRORS: usize = 100;
        let errors: Vec<_> = errors.take(MAX_ERRORS).collect();
        let (message, hint) = errors.first().map(|first| (first.to_string(), first.hint.clone())).unwrap_or_default();
        Self { errors, ..Self::new(422, "declaration", message, hint) }
    }
}

impl From<Problems> for AdminError {
    fn from(problems: Problems) -> Self {
        Self::declaration(problems.0.into_iter().map(|p| KeyFault {
            key: p.key.to_string(),
            message: p.message,
            hint: p.hint,
            form_hint: p.form_hint,
        }))
    }
}

impl From<Diagnostics> for AdminError {
    fn from(errors: Diagnostics) -> Self {
        Self::declaration(errors.0.into_iter().map(|d| KeyFault {
            key: d.key,
            message: d.message,
            hint: d.hint,
            form_hint: None,
        }))
    }
}

/// In admin operations, an `anyhow::Error` comes only from the store or from a key that does not match it.
impl From<anyhow::Error> for AdminError {
    fn from(error: anyhow::Error) -> Self {
        Self::new(503, "unavailable", format!("the store cannot be used: {error:#}"), "Try again in a few seconds.")
    }
}

impl fmt::Display for KeyFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.key, if self.key.is_empty() { "" } else { ": " }, self.message)
    }
}

impl fmt::Display for AdminError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}\n  hint: {}", self.code, visible(&self.message), visible(&self.hint))?;
        self.errors
            .iter()
            .skip(1)
            .try_for_each(|error| write!(f, "\n{}\n  hint: {}", visible(&error.to_string()), visible(&error.hint)))
    }
}

impl std::error::Error for AdminError {}
