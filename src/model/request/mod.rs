//! An outbound HTTP request. What policy checks is exactly what is sent, except that the credential is added.

mod body_stream;
mod query_string;

use bytes::Bytes;
use http::{HeaderMap, Method};
use url::Url;

pub use self::body_stream::{BodyPiece, BodyStream};
pub use self::query_string::{QueryString, encode};
use crate::model::approval::HeldRequest;
use crate::model::host::Origin;
use crate::model::route::is_get_or_head;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub method: Method,
    pub origin: Origin,
    /// Percent-encoded, with no dot segment.
    pub path: String,
    pub query: QueryString,
    pub headers: HeaderMap,
    /// The whole body, or only its start if `body_stream` streams the remainder.
    pub body: Bytes,
    pub body_stream: Option<BodyStream>,
}

impl Request {
    pub fn to_origin(method: Method, origin: Origin) -> Self {
        let (query, headers) = (QueryString::default(), HeaderMap::new());
        Self { method, origin, path: String::new(), query, headers, body: Bytes::new(), body_stream: None }
    }

    pub fn to_url(method: Method, url: &Url) -> Result<Self, String> {
        let query = QueryString::encoded(url.query().unwrap_or_default());
        Ok(Self { path: url.path().into(), query, ..Self::to_origin(method, Origin::of(url)?) })
    }

    /// Rebuilds the request line of a held write. The result has no headers and no body.
    pub fn from_held(held: &HeldRequest) -> Option<Self> {
        let request = Self::to_url(held.method.parse().ok()?, &held.url.parse().ok()?).ok()?;
        // Take the path and query from the stored text, because the URL parser normalises them.
        let target = held.url.strip_prefix(&request.origin.to_string())?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Some(Self { path: path.into(), query: QueryString::encoded(query), ..request })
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
        is_get_or_head(&self.method) && self.body_stream.is_none()
    }

    /// `None` for a body that is streamed with no stated length.
    pub fn body_length(&self) -> Option<u64> {
        self.body_stream.as_ref().map_or(Some(self.body.len() as u64), |rest| rest.length)
    }

    pub fn has_body(&self) -> bool {
        self.body_length() != Some(0)
    }

    /// Rejects a body on a GET or HEAD, because many servers leave it unread and parse it as the next request. A blank
    /// body or `{}`, which some clients send, is removed instead. Call it only if no tool declares a body.
    pub fn reject_get_body(&mut self) -> Result<(), String> {
        if is_get_or_head(&self.method) {
            if self.body_stream.is_some() || !matches!(self.body.trim_ascii(), b"" | b"{}") {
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

/// Headers that describe one connection, and so never cross the gateway.
pub fn is_hop_by_hop(name: &str) -> bool {
    matches!(name, "connection" | "keep-alive" | "te" | "trailer" | "transfer-encoding" | "upgrade" | "http2-settings")
        || name.starts_with("proxy-")
}
