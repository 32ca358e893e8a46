//! Parsing an API request. Bodies and queries are validated like configuration files: all errors are reported at once.

use axum::extract::{FromRequestParts, RawPathParams, Request};
use http::header::{IF_MATCH, IF_NONE_MATCH};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::route_spec::RouteSpec;
use crate::admin::body::{MAX_BODY_BYTES, read_body};
use crate::admin::workspaces::RESPONSE_ONLY_KEYS;
use crate::admin::{AdminError, Paging, Precondition, Result};
use crate::audit::Author;
use crate::config::Document;
use crate::model::json::parse_strict;

/// The query or body type of a route that takes none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

pub(super) struct ApiRequest<Query = Nothing, Body = Nothing> {
    pub author: Author,
    /// The first path parameter.
    pub id: String,
    /// The second path parameter.
    pub inner_id: String,
    pub query: Query,
    pub paging: Paging,
    pub body: Body,
    pub condition: Precondition,
}

impl<Query: DeserializeOwned + JsonSchema, Body: DeserializeOwned + JsonSchema> ApiRequest<Query, Body> {
    pub async fn read(author: Author, request: Request, route: RouteSpec) -> Result<Self> {
        let (mut head, body) = request.into_parts();
        let path = RawPathParams::from_request_parts(&mut head, &())
            .await
            .map_err(|_| AdminError::bad_request("the path is not UTF-8"))?;
        let mut ids = path.iter().map(|(_, value)| value.to_string());
        let (id, inner_id) = (ids.next().unwrap_or_default(), ids.next().unwrap_or_default());

        let pairs = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned();
        let (paging, query): (Vec<_>, Vec<_>) =
            pairs.partition(|(name, _)| route.paged && matches!(name.as_str(), "limit" | "after"));

        let bytes = read_body(body, MAX_BODY_BYTES).await?;
        let mut body = match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii() {
            b"" => Value::Object(Map::new()),
            text => parse_strict(text)
                .map_err(|error| AdminError::bad_request(format!("the body is not acceptable JSON: {error}")))?,
        };
        if route.method_and_path.starts_with("PUT /api/workspaces/") {
            drop_response_only_keys(&mut body, inner_id.is_empty().then_some(&id));
        }

        let header = |name| {
            let lines: Vec<_> =
                head.headers.get_all(name).iter().map(|line| String::from_utf8_lossy(line.as_bytes())).collect();
            (!lines.is_empty()).then(|| lines.join(","))
        };
        let condition = Precondition { if_match: header(IF_MATCH), if_none_match: header(IF_NONE_MATCH) };
        // A client that sends a precondition relies on it, so refuse the change instead of ignoring the header.
        if condition.is_set() && !route.conditional && !head.method.is_safe() {
            return Err(AdminError::bad_request("this route takes neither `If-Match` nor `If-None-Match`"));
        }
        Ok(Self {
            query: parse_query(query)?,
            paging: parse_query(paging)?,
            body: Document::from_json("body", &body).into_typed()?,
            condition,
            author,
            id,
            inner_id,
        })
    }
}

/// Query values are untyped, so any that parses as a number or boolean is passed as one. String fields convert it back.
fn parse_query<T: DeserializeOwned + JsonSchema>(pairs: Vec<(String, String)>) -> Result<T> {
    let typed = |text: String| {
        text.parse::<Value>()
            .ok()
            .filter(|value| (value.is_u64() || value.is_boolean()) && *value.to_string() == text)
            .unwrap_or(text.into())
    };
    let object = pairs.into_iter().map(|(name, value)| (name, typed(value))).collect();
    Document::from_json("query", &object).into_typed().map_err(|errors| AdminError {
        status: 400,
        code: "bad_request",
        ..errors.into()
    })
}

fn drop_response_only_keys(body: &mut Value, workspace: Option<&String>) {
    let Value::Object(fields) = body else { return };
    fields.retain(|key, value| {
        !(RESPONSE_ONLY_KEYS.contains(&key.as_str()) || key == "id" && workspace.is_some_and(|id| value == id))
    });
    if let Some(Value::Array(grants)) = fields.get_mut("connectors") {
        grants.iter_mut().for_each(|grant| drop_response_only_keys(grant, None));
    }
}
