//! A request as it is checked, and so as it is sent, but for the credential.

use bytes::Bytes;
use http::{HeaderMap, Method};
use url::Url;

use super::Query;
use crate::model::host::Origin;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub method: Method,
    pub origin: Origin,
    /// Percent-encoded, with no dot segment.
    pub path: String,
    pub query: Query,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    pub fn to_url(method: Method, url: &Url) -> Result<Self, String> {
        Ok(Self {
            method,
            origin: Origin::of(url)?,
            path: url.path().into(),
            query: Query::encoded(url.query().unwrap_or_default()),
            headers: HeaderMap::new(),
            body: Bytes::new(),
        })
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
