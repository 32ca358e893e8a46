//! The pages for an address that the console does not have, or that only takes a form.

use std::sync::Arc;

use axum::response::Response;
use http::HeaderMap;

use super::page::{Layout, error_page};
use super::state::Console;
use crate::admin::AdminError;

pub(super) async fn no_such_page(console: Arc<Console>, headers: HeaderMap) -> Response {
    let error = AdminError::new(404, "no_such_page", "there is no page at this address", "Check the address.");
    error_page(layout(&console, &headers).await, error)
}

pub(super) async fn wrong_method(console: Arc<Console>, headers: HeaderMap) -> Response {
    let error =
        AdminError::new(405, "bad_request", "this address cannot be opened in this way", "Go back, and reload.");
    error_page(layout(&console, &headers).await, error)
}

async fn layout(console: &Console, headers: &HeaderMap) -> Layout {
    Layout::new(console.sessions.find(headers).await.ok().flatten(), "", "")
}
