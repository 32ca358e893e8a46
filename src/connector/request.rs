//! An outbound HTTP request. What policy checks is exactly what is sent, except that the credential is added.

use bytes::Bytes;
use http::{HeaderMap, Method};
use url::Url;

use super::{Query, Rest};
use crate::model::host::Origin;
use crate::model::route::only_fetches;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub method: Method,
    pub origin: Origin,
    /// Percent-encoded, with no dot segment.
    pub path: String,
    pub query: Query,
    pub headers: HeaderMap,
    /// The whole body, or only its start if `body_stream` streams the remainder.
    pub body: Bytes,
    pub rest: Option<Rest>,
}

impl Request {
    pub fn to_origin(method: Method, origin: Origin) -> Self {
        let (query, headers) = (Query::default(), HeaderMap::new());
        Self { method, origin, path: String::new(), query, headers, body: Bytes::new(), rest: None }
    }

    pub fn to_url(method: Method, url: &Url) -> Result<Self, String> {
        let query = Query::encoded(url.query().unwrap_or_default());
        Ok(Self { path: url.path().into(), query, ..Self::to_origin(method, Origin::of(url)?) })
    }

    /// A header's value, or an empty string if it is missing or not text.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// Whether it opens a WebSocket.
    pub fn is_upgrade(&self) -> bool {
        self.headers.contains_key(http::header::UPGRADE)
    }

    /// Whether the method and body allow a retry. The caller must also check that the tool is not a write.
    pub fn is_repeatable(&self) -> bool {
        only_fetches(&self.method) && self.rest.is_none()
    }

    /// `None` for a body that is streamed with no stated length.
    pub fn body_length(&self) -> Option<u64> {
        self.rest.as_ref().map_or(Some(self.body.len() as u64), |rest| rest.length)
    }

    pub fn has_body(&self) -> bool {
        self.body_length() != Some(0)
    }

    /// Rejects a body on a GET or HEAD, because many servers leave it unread and parse it as the next request. A blank
    /// body or `{}`, which some clients send, is removed instead. Call it only if no tool declares a body.
    pub fn drop_fetch_body(&mut self) -> Result<(), String> {
        if only_fetches(&self.method) {
            if self.rest.is_some() || !matches!(self.body.trim_ascii(), b"" | b"{}") {
                return Err(format!("a {} takes no body, unless a tool declares one", self.method));
            }
            self.body.clear();
        }
        Ok(())
    }

    /// Path and query.
    pub fn target(&self) -> String {
        match self.query.as_str() {
            "" => self.path.clone(),
            query => format!("{}?{query}", self.path),
        }
    }

    pub fn url(&self) -> String {
        format!("{}{}", self.origin, self.target())
    }
}
