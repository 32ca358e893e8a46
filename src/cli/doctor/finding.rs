//! The result of one of `doctor`'s checks.

use std::fmt::Display;

use serde::Serialize;

use crate::credential::Validity;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CheckStatus {
    Ok,
    Warning,
    Failed,
    Skipped,
}

#[derive(Serialize)]
pub(super) struct Finding {
    pub check: &'static str,
    /// The host, port or credential, where a check has several.
    pub subject: Option<String>,
    pub status: CheckStatus,
    pub detail: String,
    /// What to do about it.
    pub hint: Option<String>,
}

/// A check's name and subject, from which its [`Finding`] is built.
#[derive(Clone, Copy)]
pub(super) struct Check<'a>(pub &'static str, pub Option<&'a str>);

impl Check<'_> {
    pub fn ok(self, detail: impl Display) -> Finding {
        self.finding(CheckStatus::Ok, detail, None)
    }

    pub fn warning(self, detail: impl Display, hint: &str) -> Finding {
        self.finding(CheckStatus::Warning, detail, Some(hint))
    }

    pub fn failed(self, detail: impl Display, hint: &str) -> Finding {
        self.finding(CheckStatus::Failed, detail, Some(hint))
    }

    pub fn finding(self, status: CheckStatus, detail: impl Display, hint: Option<&str>) -> Finding {
        let (Self(check, subject), detail) = (self, format!("{detail:#}"));
        Finding { check, subject: subject.map(String::from), status, detail, hint: hint.map(String::from) }
    }

    pub fn validity_finding(self, validity: Validity, hint: &str) -> Finding {
        let now = jiff::Timestamp::now();
        match validity.error_at(now) {
            Some(error) => self.failed(error, &format!("Check this machine's clock. {hint}")),
            None if validity.expires_soon(now) => self.warning(format!("it expires at {}", validity.until), hint),
            None => self.ok(format!("valid until {}", validity.until)),
        }
    }
}
