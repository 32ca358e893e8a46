//! Header and parameter names that a guest may not set.

use std::borrow::Cow;

use http::HeaderName;

use crate::model::request::is_hop_by_hop;

/// Headers that the gateway sets itself, whatever a declaration says.
pub(super) fn is_managed(name: &str) -> bool {
    is_hop_by_hop(name)
        || matches!(name, "host" | "content-length" | "accept-encoding" | "expect")
        || name.starts_with("keyhatch-")
}

/// Range headers. Partial responses could each hold a fragment of a secret, too short for the scrubber to recognise.
pub(super) fn is_range(name: &str) -> bool {
    matches!(name, "range" | "if-range" | "request-range")
}

/// Headers that make a server act on another method or path than the one that was checked.
pub(super) fn is_override(name: &str) -> bool {
    matches!(
        name,
        "x-http-method-override"
            | "x-http-method"
            | "x-method-override"
            | "x-original-method"
            | "x-original-url"
            | "x-original-uri"
            | "x-rewrite-url"
            | "forwarded"
    ) || name.starts_with("x-forwarded-")
}

/// CGI-style servers read `_` as `-`.
pub(super) fn cgi_normalised(name: &HeaderName) -> Cow<'_, str> {
    if name.as_str().contains('_') { name.as_str().replace('_', "-").into() } else { name.as_str().into() }
}

/// Why a guest may not send this undeclared header, or `None` if it may.
pub(super) fn guest_header_error(name: &HeaderName) -> Option<&'static str> {
    let name = cgi_normalised(name);
    if is_managed(&name) {
        Some("the gateway sets this header")
    } else if is_override(&name) {
        Some("this header would change the method or target")
    } else if name == "cookie" || is_credential_name(&name) {
        Some(GUEST_CREDENTIAL_ERROR)
    } else {
        None
    }
}

/// Why a guest may not send this undeclared query parameter, or `None` if it may.
pub(super) fn guest_query_error(name: &str) -> Option<&'static str> {
    if is_method_parameter(name) {
        Some("this parameter would change the method")
    } else {
        is_credential_name(&to_header_form(name)).then_some(GUEST_CREDENTIAL_ERROR)
    }
}

pub(super) fn is_method_parameter(name: &str) -> bool {
    is_method_field(name) || is_override(to_header_form(name).trim_start_matches('$'))
}

fn to_header_form(parameter: &str) -> String {
    base_name(parameter).to_lowercase().replace('_', "-")
}

/// The field by which web frameworks let a POST act as another method.
pub(super) fn is_method_field(name: &str) -> bool {
    // PHP reads `.` and a space in a name as `_`.
    base_name(name).replace(['.', ' '], "_").eq_ignore_ascii_case("_method")
}

/// `name` without a `[…]` suffix: many servers let `a[]` replace `a`.
pub(super) fn base_name(name: &str) -> &str {
    name.split_once('[').map_or(name, |(base, _)| base)
}

fn is_credential_name(name: &str) -> bool {
    const SUFFIXES: [&str; 8] = [
        "authorization",
        "api-key",
        "apikey",
        "access-token",
        "auth-token",
        "private-token",
        "security-token",
        "client-secret",
    ];
    SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

const GUEST_CREDENTIAL_ERROR: &str = "the gateway adds the credential, and sends no other";
