//! The metadata of one API route.

use http::StatusCode;

use crate::admin::keys::Key;

/// Everything about a route except its handler.
#[derive(Clone, Copy)]
pub(super) struct Route {
    /// For example, `GET /api/workspaces/{id}`.
    pub line: &'static str,
    /// The `operationId`.
    pub name: &'static str,
    pub summary: &'static str,
    /// A less privileged key that may call the route, besides the admin key.
    pub also: Option<Key>,
    pub status: StatusCode,
    pub paged: bool,
    /// Whether the route supports `If-Match` and `If-None-Match`.
    pub conditional: bool,
}

pub(super) fn route(line: &'static str, name: &'static str, summary: &'static str) -> Route {
    Route { line, name, summary, also: None, status: StatusCode::OK, paged: false, conditional: false }
}

impl Route {
    pub fn paged(self) -> Self {
        Self { paged: true, ..self }
    }

    pub fn conditional(self) -> Self {
        Self { conditional: true, ..self }
    }

    pub fn creating(self) -> Self {
        Self { status: StatusCode::CREATED, ..self }
    }

    pub fn or(self, key: Key) -> Self {
        Self { also: Some(key), ..self }
    }
}
