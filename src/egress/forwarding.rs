//! Plain HTTP through a parent proxy that refuses `CONNECT` to its port: the proxy is sent the request itself.

use http::header::{CACHE_CONTROL, CONTENT_TYPE, PROXY_AUTHORIZATION};
use http::{HeaderMap, HeaderValue, StatusCode};
use pingora_http::RequestHeader;

use crate::model::request::Request;
use crate::policy::Purpose;
use crate::secret::Secret;

#[derive(Debug)]
pub(super) struct Forwarding {
    /// What `CONNECT` would have named: the checked address, unless the proxy resolves names.
    pub target: String,
    pub authorization: Option<Secret>,
}

impl Forwarding {
    /// Addresses `head` to the proxy, with an absolute URL.
    pub fn address(&self, head: &mut RequestHeader, request: &Request, purpose: Purpose) -> Option<()> {
        let authority = self.target.strip_suffix(":80").unwrap_or(&self.target);
        head.set_raw_path(format!("http://{authority}{}", request.target()).as_bytes()).ok()?;
        if let Some(authorization) = &self.authorization {
            head.insert_header(PROXY_AUTHORIZATION, HeaderValue::try_from(authorization.expose()).ok()?).ok()?;
        }
        // The proxy may have a cache, and does not know every header that a credential can be in.
        if purpose != Purpose::Anonymous {
            head.append_header(CACHE_CONTROL, "no-cache, no-store").ok()?;
        }
        Some(())
    }

    /// Whether a response could be the proxy's own error page, which may quote the request and so its password.
    pub fn may_quote_password(&self, status: StatusCode, headers: &HeaderMap) -> bool {
        let is_json = headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        self.authorization.is_some() && status.as_u16() >= 400 && !is_json
    }
}
