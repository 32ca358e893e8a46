//! Registers each route with axum and in the OpenAPI description, and turns handler results into responses.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, any, get};
use axum::{Json, Router};
use http::header::{CACHE_CONTROL, ETAG, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, StatusCode};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::openapi::OpenApiBuilder;
use super::request::ApiRequest;
use super::route_spec::RouteSpec;
use crate::admin::keys::AdminKeys;
use crate::admin::{Admin, AdminError, Result};

pub(super) struct ApiBuilder {
    admin: Admin,
    keys: Arc<AdminKeys>,
    paths: BTreeMap<&'static str, MethodRouter>,
    description: OpenApiBuilder,
}

impl ApiBuilder {
    pub fn new(admin: Admin, keys: Arc<AdminKeys>) -> Self {
        Self { admin, keys, paths: BTreeMap::new(), description: OpenApiBuilder::new() }
    }

    pub fn finish(self) -> Router {
        let description = Json(self.description.finish());
        let router = self.paths.into_iter().fold(Router::new(), |router, (path, methods)| router.route(path, methods));
        let no_route = async || AdminError::new(404, "not_found", "there is no such route", "See /api/openapi.json.");
        // Any address outside `/api/` is the console's.
        router
            .route("/api/openapi.json", get(description))
            .route("/api/{*rest}", any(no_route))
            .method_not_allowed_fallback(async || AdminError {
                status: 405,
                ..AdminError::bad_request("this route has no such method")
            })
    }

    /// Registers a route. A handler that returns `()` or `None` produces a 204.
    pub fn add<Query, Body, Output, Fut>(
        &mut self,
        route: RouteSpec,
        handler: fn(Admin, ApiRequest<Query, Body>) -> Fut,
    ) -> anyhow::Result<()>
    where
        Query: DeserializeOwned + JsonSchema + Send + 'static,
        Body: DeserializeOwned + JsonSchema + Send + 'static,
        Output: Serialize + JsonSchema + 'static,
        Fut: Future<Output = Result<Output>> + Send + 'static,
    {
        self.add_raw::<Query, Body, Output, _>(route, move |admin, request| {
            let output = handler(admin, request);
            async move { output.await.map(|output| respond(route.status, json!(output))) }
        })
    }

    /// Registers a route whose handler makes the response itself. Its body must be an `Output`.
    pub fn add_raw<Query, Body, Output, Fut>(
        &mut self,
        route: RouteSpec,
        handler: impl Fn(Admin, ApiRequest<Query, Body>) -> Fut + Copy + Send + Sync + 'static,
    ) -> anyhow::Result<()>
    where
        Query: DeserializeOwned + JsonSchema + Send + 'static,
        Body: DeserializeOwned + JsonSchema + Send + 'static,
        Output: JsonSchema,
        Fut: Future<Output = Result<Response>> + Send + 'static,
    {
        let (method, path) = route.method_and_path.split_once(' ').unwrap_or_default();
        self.description.add::<Query, Body, Output>(method, path, route);
        let (admin, keys) = (self.admin.clone(), self.keys.clone());
        let serve = move |request: Request| async move {
            let author = keys.authenticate(request.headers(), route.extra_role)?;
            let request = ApiRequest::read(author, request, route).await?;
            // The handler runs in its own task, so that a client disconnect cannot cancel it halfway through a change.
            crate::task::run(handler(admin, request)).await?
        };
        let methods = self.paths.remove(path).unwrap_or_default();
        self.paths.insert(path, methods.on(MethodFilter::try_from(method.parse::<Method>()?)?, serve));
        Ok(())
    }
}

fn respond(status: StatusCode, output: Value) -> Response {
    let etag = output["etag"].as_str().and_then(|etag| HeaderValue::from_str(etag).ok());
    let mut response =
        if output.is_null() { StatusCode::NO_CONTENT.into_response() } else { (status, Json(output)).into_response() };
    response.headers_mut().extend(etag.map(|etag| (ETAG, etag)));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

impl IntoResponse for AdminError {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::BAD_REQUEST);
        let mut response =
            (status, [(crate::wire::ERROR_HEADER, self.code)], Json(json!({"error": self}))).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
