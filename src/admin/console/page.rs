//! What all pages share: the layout, rendering, redirects, the error page and the static assets.

use std::sync::{Arc, LazyLock};

use askama::Template;
use axum::extract::Path;
use axum::response::{Html, IntoResponse, Redirect, Response};
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use sha2::{Digest, Sha256};

use super::session::ConsoleSession;
use super::text;
use crate::admin::precondition::STALE_READ_HINT;
use crate::admin::readiness::{Readiness, Status};
use crate::admin::{AdminError, Result};
use crate::model::text::hex;

const ASSETS: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", include_str!("assets/console.css")),
    ("console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// A content hash in each asset's URL, so that browsers can cache assets indefinitely.
static ASSETS_VERSION: LazyLock<String> = LazyLock::new(|| {
    let digest = Sha256::digest(ASSETS.map(|(_, _, text)| text).concat());
    hex(&digest[..6])
});

/// A URL selects one of these by name, and so cannot put its own text on a page.
const NOTICES: &[(&str, &str)] = &[
    ("host_allowed", "Allowed for the rest of this command."),
    ("created", "Workspace created."),
    ("saved", "Saved. It applies from the next call."),
    ("unchanged", "There was nothing to save."),
    ("edited", "Workspace saved."),
    ("deleted", "Workspace deleted."),
    ("revoked", "Grant revoked."),
    ("links-revoked", "Every connect link and approval link of this workspace is revoked."),
    ("accepted", "Suggestion accepted."),
    ("dismissed", "Suggestion dismissed."),
    ("verified", "The provider accepted the credential."),
    ("stored", "Saved. This connector has no way to check it."),
    ("account-removed", "Account removed."),
    ("signed_in", "The account is connected."),
    ("attached", "Connection changed."),
    ("approved", "Approved. It goes through once, when the agent sends it."),
    ("approved-unsent", "Approved, but the agent has stopped waiting. Nothing is sent until it asks again."),
    ("approved-for-command", "Approved, for the rest of the command."),
    ("sent", "Approved and sent."),
    ("denied", "Denied."),
];

/// Notices that something did not work, which get no tick.
const WARNINGS: &[(&str, &str)] = &[
    ("unverified", "Saved, but it could not be checked yet."),
    ("check-refused", "The check failed: the credential was refused."),
    ("check-inconclusive", "It could not be checked. The gateway will keep trying."),
    ("check-undeclared", "The credential can be read, but this connector has no way to check it."),
];

/// The data for the layout around a page's content (`base.html`). Without a session, it has no navigation.
#[derive(Clone, Default)]
pub(super) struct Layout {
    pub session: Option<Arc<ConsoleSession>>,
    /// The path's first segment.
    pub section: String,
    pub notice: Option<&'static str>,
    /// The number of pending approvals.
    pub pending: u32,
    /// The token of the approval link that the page was opened with, once it is known to be valid.
    pub approval_link: Option<String>,
}

impl Layout {
    pub fn new(session: Option<Arc<ConsoleSession>>, path: &str, done: &str) -> Self {
        let notice = NOTICES.iter().chain(WARNINGS).find(|(name, _)| *name == done).map(|(_, notice)| *notice);
        Self { session, section: path.split('/').nth(1).unwrap_or_default().into(), notice, ..Self::default() }
    }

    pub fn is_by_link(&self) -> bool {
        self.approval_link.is_some()
    }

    /// The address of an approval's page, or of the inbox if `id` is empty.
    pub fn approvals_url(&self, id: &str) -> String {
        let slash = if id.is_empty() { "" } else { "/" };
        match &self.approval_link {
            Some(token) => format!("/approve{slash}{id}?link={token}"),
            None => format!("/approvals{slash}{id}"),
        }
    }

    pub fn has_warning(&self) -> bool {
        WARNINGS.iter().any(|(_, warning)| Some(*warning) == self.notice)
    }

    /// The name that the person gave when signing in.
    pub fn person(&self) -> &str {
        self.session.as_ref().map_or("", |session| &session.author.by)
    }

    pub fn is_admin(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.is_admin())
    }

    pub fn csrf(&self) -> &str {
        self.session.as_ref().map_or("", |session| &session.csrf)
    }

    pub fn assets_version(&self) -> &str {
        &ASSETS_VERSION
    }
}

impl Status {
    /// The name of the status's icon and CSS class.
    pub(super) fn css_class(&self) -> &'static str {
        match self.readiness {
            Readiness::Connected if self.is_keyless => "keyless",
            Readiness::Connected => "connected",
            Readiness::CouldNotCheck => "unsure",
            Readiness::Granted => "granted",
            Readiness::Error => "error",
        }
    }

    pub(super) fn is_unchecked(&self) -> bool {
        self.readiness == Readiness::Connected && self.reason.is_some() && !self.is_keyless
    }

    pub(super) fn label(&self) -> &'static str {
        match self.readiness {
            Readiness::Connected if self.is_keyless => "Calls with no key",
            Readiness::Connected => "Connected",
            Readiness::CouldNotCheck => "Could not check",
            Readiness::Granted => "Granted, not connected",
            Readiness::Error => "Error",
        }
    }
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ErrorPage {
    layout: Layout,
    error: AdminError,
}

pub(super) fn render(page: impl Template) -> Result<Response> {
    let failed = |error: askama::Error| {
        AdminError::new(500, "unavailable", format!("the page cannot be rendered: {error}"), "Try again.")
    };
    Ok(Html(page.render().map_err(failed)?).into_response())
}

/// Redirects to `address` after a change. `notice` is a name from `NOTICES`.
pub(super) fn redirect_with_notice(address: &str, notice: &str) -> Result<Response> {
    let separator = if address.contains('?') { '&' } else { '?' };
    Ok(Redirect::to(&format!("{address}{separator}done={notice}")).into_response())
}

/// `console.js` copies the message from this page into the submitted form, so that the user's input is not lost.
pub(super) fn error_page(layout: Layout, error: AdminError) -> Response {
    let mut error = super::field_errors::in_any_form(error);
    // These two hints are written for API clients, so replace them with hints for a browser.
    match error.code {
        "precondition_failed" if error.hint == STALE_READ_HINT => {
            error.hint = "Reload the page to see its current state.".into()
        }
        "not_found" => error.hint = "It may have been removed. Reload the page, or go back.".into(),
        _ => {}
    }
    let status = StatusCode::from_u16(error.status).unwrap_or(StatusCode::BAD_REQUEST);
    (status, render(ErrorPage { layout: Layout { notice: None, ..layout }, error })).into_response()
}

pub(super) async fn asset(Path(name): Path<String>) -> Response {
    match ASSETS.into_iter().find(|(own, ..)| *own == name) {
        Some((_, kind, text)) => {
            ([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=31536000, immutable")], text).into_response()
        }
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
