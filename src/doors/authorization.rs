//! Parsing a guest's `Authorization` header.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::header::AUTHORIZATION;

use super::GuestSession;

pub(super) fn bearer_token(session: &GuestSession) -> &str {
    crate::wire::bearer(
        session.head.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()).unwrap_or_default(),
    )
}

/// The user and password of a `Basic` header value.
pub(super) fn basic_credentials(authorization: &str) -> Option<[String; 2]> {
    let (_, encoded) = authorization.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
    let pair = String::from_utf8(BASE64.decode(encoded.trim()).ok()?).ok()?;
    pair.split_once(':').map(|(user, password)| [user.into(), password.into()])
}
