//! The metadata of one API route.

use http::StatusCode;

use crate::admin::keys::KeyRole;

/// Everything about a route except its handler.
#[derive(Clone, Copy)]
pub(super) struct RouteSpec {
    /// For example, `GET /api/workspaces/{id}`.
    pub method_and_path: &'static str,
    /// The `operationId`.
    pub operation_id: &'static str,
    pub summary: &'static str,
    /// A less privileged key that may call the route, besides the admin key.
    pub extra_role: Option<KeyRole>,
    pub status: StatusCode,
    pub paged: bool,
    /// Whether the route supports `If-Match` and `If-None-Match`.
    pub conditional: bool,
}

pub(super) fn route(method_and_path: &'static str, operation_id: &'static str, summary: &'static str) -> RouteSpec {
    RouteSpec {
        method_and_path,
        operation_id,
        summary,
        extra_role: None,
        status: StatusCode::OK,
        paged: false,
        conditional: false,
    }
}

impl RouteSpec {
    pub fn paged(self) -> Self {
        Self { paged: true, ..self }
    }

    pub fn conditional(self) -> Self {
        Self { conditional: true, ..self }
    }

    pub fn status_created(self) -> Self {
        Self { status: StatusCode::CREATED, ..self }
    }

    pub fn also_allow(self, key: KeyRole) -> Self {
        Self { extra_role: Some(key), ..self }
    }
}
