//! The admin API over HTTP. One table gives both the routes and their OpenAPI description.

mod openapi;
mod request;
mod routes;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, get};
use axum::{Json, Router};
use http::header::{CACHE_CONTROL, ETAG, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, StatusCode};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::openapi::Description;
use self::request::Asked;
use super::keys::{Key, Keys};
use super::{Admin, AdminError, Result};

/// What is known of a route before it has a handler.
#[derive(Clone, Copy)]
struct Route {
    /// Method and path.
    line: &'static str,
    /// The `operationId`.
    name: &'static str,
    summary: &'static str,
    /// The lesser key that also opens it.
    also: Option<Key>,
    status: StatusCode,
    paged: bool,
    /// Whether it obeys `If-Match` and `If-None-Match`.
    conditional: bool,
}

struct Api {
    admin: Admin,
    keys: Arc<Keys>,
    paths: BTreeMap<&'static str, MethodRouter>,
    description: Description,
}

pub fn router(admin: Admin, keys: Arc<Keys>) -> anyhow::Result<Router> {
    let mut api = Api { admin, keys, paths: BTreeMap::new(), description: Description::new() };
    routes::add_all(&mut api)?;
    let description = Json(api.description.finish());
    let router = api.paths.into_iter().fold(Router::new(), |router, (path, methods)| router.route(path, methods));
    Ok(router
        .route("/api/openapi.json", get(description))
        .fallback(async || AdminError::new(404, "not_found", "there is no such route", "See /api/openapi.json."))
        .method_not_allowed_fallback(async || AdminError {
            status: 405,
            ..AdminError::bad_request("this route has no such method")
        }))
}

impl Api {
    /// An answer of `()` or `None` is a 204.
    fn add<Query, Body, Answer, Done>(
        &mut self,
        route: Route,
        handler: fn(Admin, Asked<Query, Body>) -> Done,
    ) -> anyhow::Result<()>
    where
        Query: DeserializeOwned + JsonSchema + Send + 'static,
        Body: DeserializeOwned + JsonSchema + Send + 'static,
        Answer: Serialize + JsonSchema,
        Done: Future<Output = Result<Answer>> + Send + 'static,
    {
        let (method, path) = route.line.split_once(' ').unwrap_or_default();
        self.description.add::<Query, Body, Answer>(method, path, route);
        let (admin, keys) = (self.admin.clone(), self.keys.clone());
        let serve = async move |request: Request| {
            let author = keys.admit(request.headers(), route.also)?;
            let asked = Asked::read(author, request, route).await?;
            // In a task of its own, so that a client that hangs up cannot leave a change half made.
            let answer = tokio::spawn(async move { handler(admin, asked).await.map(|answer| json!(answer)) }).await;
            Ok::<_, AdminError>(respond(route.status, answer.map_err(anyhow::Error::from)??))
        };
        let methods = self.paths.remove(path).unwrap_or_default();
        self.paths.insert(path, methods.on(MethodFilter::try_from(method.parse::<Method>()?)?, serve));
        Ok(())
    }
}

fn respond(status: StatusCode, answer: Value) -> Response {
    let etag = answer["etag"].as_str().and_then(|etag| HeaderValue::from_str(etag).ok());
    let mut response =
        if answer.is_null() { StatusCode::NO_CONTENT.into_response() } else { (status, Json(answer)).into_response() };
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
