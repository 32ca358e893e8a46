//! A request as it is checked, and so as it is sent, but for the credential.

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
    /// All of it, unless there is a `rest`.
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

    /// Empty if it is missing or not text.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// Whether it opens a WebSocket.
    pub fn is_upgrade(&self) -> bool {
        self.headers.contains_key(http::header::UPGRADE)
    }

    /// Whether it could be sent again, were it no write.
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

    /// For a request for which no tool declares a body. Many servers leave that of a GET or HEAD unread, and then take it
    /// for a request. Some clients send `{}` for nothing.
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
