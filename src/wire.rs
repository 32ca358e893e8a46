//! The wire protocol between the gateway and `nh`: headers, JSON bodies and error codes.

use serde::{Deserialize, Serialize};

/// Marks a response as an error from the gateway rather than from the upstream, and holds its code.
pub const ERROR_HEADER: &str = "keyhatch-error";
pub const CALL_ID_HEADER: &str = "keyhatch-call-id";
/// Present when the status alone would mislead: `mock`, or `upstream_error` inside a 200.
pub const OUTCOME_HEADER: &str = "keyhatch-outcome";

/// The token in an `Authorization` value, or an empty string.
pub fn bearer(authorization: &str) -> &str {
    authorization
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map_or("", |(_, token)| token.trim())
}

/// Whether an upstream's response header should be shown to the caller: it is about paging, a location or rate limits.
pub fn is_notable_header(name: &str, value: &str, call_failed: bool) -> bool {
    ["link", "location", "retry-after", "x-next-page", "x-total-count"].contains(&name)
        || name.contains("ratelimit") && (call_failed || value == "0")
}

/// The body of `POST /connector`. `Args` is a parameter so that `nh` can pass arguments on unparsed.
#[derive(Debug, Serialize)]
pub struct ShimRequest<Args> {
    pub verb: Verb,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connector: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Args>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    List,
    Docs,
    Call,
}

/// How a tool's responses are paginated, as the `docs` verb reports it.
#[derive(Debug, Serialize, Deserialize)]
pub struct ToolPaging {
    /// The argument that picks a page.
    pub argument: String,
    pub is_number: bool,
    pub next: NextPage,
    /// More arguments to take from the link to the next page.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<String>,
    /// A JSON Pointer to a page's list.
    pub items: String,
}

/// Where a response has the argument's value for the next page.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NextPage {
    /// In this query parameter of the `Link` header's `next` URL.
    Link(String),
    /// At this JSON Pointer.
    Cursor(String),
}

/// The body of every response that carries [`ERROR_HEADER`].
#[derive(Debug, Serialize, Deserialize)]
pub struct ErrorBody {
    pub error: ErrorDetail,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ErrorDetail {
    /// Text, not [`Code`], so that an old `nh` can show a newer gateway's codes.
    pub code: String,
    pub message: String,
    pub hint: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<String>,
}

macro_rules! codes {
    ($($variant:ident $name:literal $status:literal,)*) => {
        /// The error codes that the gateway returns instead of an upstream's response.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code { $($variant,)* }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub const fn status(self) -> u16 {
                match self { $(Self::$variant => $status,)* }
            }
        }
    };
}

codes! {
    BadRequest "bad_request" 400,
    TokenInvalid "token_invalid" 401,
    TokenExpired "token_expired" 401,
    TokenRevoked "token_revoked" 401,
    NotGranted "not_granted" 403,
    ReadOnly "read_only" 403,
    Constraint "constraint" 403,
    HostNotAllowed "host_not_allowed" 403,
    PrivateAddress "private_address" 403,
    CallCeiling "call_ceiling" 403,
    ApprovalPending "approval_pending" 403,
    ApprovalDenied "approval_denied" 403,
    TooLarge "too_large" 413,
    Misdirected "misdirected" 421,
    InvalidArgs "invalid_args" 422,
    NotConnected "not_connected" 424,
    CredentialFailed "credential_failed" 424,
    HttpOnly "http_only" 426,
    RateLimited "rate_limited" 429,
    UpstreamFailed "upstream_failed" 502,
    TooManyRedirects "too_many_redirects" 502,
    Unavailable "unavailable" 503,
    UpstreamTimeout "upstream_timeout" 504,
}
