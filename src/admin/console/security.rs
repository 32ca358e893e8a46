//! Middleware for every console route: `Host` and `Origin` checks, and security headers on the response.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::header::{CACHE_CONTROL, HOST, ORIGIN};
use http::{HeaderMap, HeaderValue, Method};
use url::{Host, Url};

use super::page::{self, Layout};
use super::state::Console;
use crate::admin::{AdminError, Result};

const SECURITY_HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    // The URL of a `/connect` page contains a secret.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin-allow-popups"),
    ("cross-origin-resource-policy", "same-origin"),
];

/// The origin at which the browser reached the console, such as `http://localhost:3100`.
#[derive(Clone, Default)]
pub(super) struct ConsoleOrigin(pub String);

pub(super) async fn security_middleware(
    State(console): State<Arc<Console>>,
    mut request: Request,
    next: Next,
) -> Response {
    let config = console.admin.registry.current().snapshot.config.clone();
    let mut response = match check_host_and_origin(
        request.method(),
        request.headers(),
        config.tls.admin_scheme(),
        config.admin_url().as_ref(),
    ) {
        Ok(origin) => {
            request.extensions_mut().insert(origin);
            next.run(request).await
        }
        Err(error) => page::error_page(Layout::default(), error),
    };
    let headers = response.headers_mut();
    for (name, value) in SECURITY_HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

fn check_host_and_origin(
    method: &Method,
    headers: &HeaderMap,
    scheme: &str,
    admin_url: Option<&Url>,
) -> Result<ConsoleOrigin> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let requested = Url::parse(&format!("{scheme}://{}", text(HOST.as_str()).unwrap_or_default())).ok();
    // Any other name could be DNS rebinding: an attacker's name that resolves here, so that their script reads pages.
    let own = match (&requested, admin_url) {
        (Some(requested), _)
            if matches!(requested.host(), Some(Host::Ipv4(_) | Host::Ipv6(_) | Host::Domain("localhost"))) =>
        {
            requested
        }
        (Some(requested), Some(named)) if requested.host() == named.host() => named,
        _ => {
            let hint = "Open it at `localhost`, or set `admin_url` in the configuration to the address that you use.";
            return Err(AdminError::new(421, "misdirected", "the console is not served at this host name", hint));
        }
    };
    let (own, named) = (own.origin().ascii_serialization(), admin_url.map(|url| url.origin().ascii_serialization()));
    // A proxy may have put its own `Host` in place of the browser's.
    let origin = text(ORIGIN.as_str()).unwrap_or(&own);
    let is_ours = (origin == own || Some(origin) == named.as_deref())
        && text("sec-fetch-site").is_none_or(|site| site == "same-origin" || site == "none");
    if method == Method::POST && !is_ours {
        let hint = "If this is the console behind a proxy, set `admin_url` to its address.";
        return Err(AdminError::new(403, "forbidden", "this form was sent from another site", hint));
    }
    Ok(ConsoleOrigin(if method == Method::POST { origin.into() } else { own }))
}
