//! What a message's headers say about its body and its connection.

use http::header::{CONNECTION, CONTENT_LENGTH};
use http::{HeaderMap, HeaderName, Method, StatusCode, Version};

/// Whether a response has a body, whatever its headers say.
pub fn has_body(status: StatusCode, method: &Method) -> bool {
    method != Method::HEAD && !matches!(status.as_u16(), ..200 | 204 | 304)
}

/// The items of a header that holds a list.
pub fn header_tokens(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let values = headers.get_all(name).into_iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    values.map(<[u8]>::trim_ascii).filter(|token| !token.is_empty())
}

/// Assumes that pingora has accepted the head, so that all `Content-Length` values are numeric and equal.
pub fn content_length(headers: &HeaderMap) -> Option<u64> {
    str::from_utf8(header_tokens(headers, CONTENT_LENGTH).next()?).ok()?.parse().ok()
}

/// pingora removes a `Content-Length` that comes with `Transfer-Encoding`, so only the raw head shows it.
pub fn had_content_length(raw_head: &[u8]) -> bool {
    let mut names = raw_head.split(|byte| *byte == b'\n').filter_map(|line| line.split(|byte| *byte == b':').next());
    names.any(|name| name.trim_ascii().eq_ignore_ascii_case(b"content-length"))
}

/// Whether the connection may be reused. Unlike pingora, this reads every `Connection` header, not just the first.
pub fn keeps_alive(version: Version, headers: &HeaderMap) -> bool {
    let says = |word: &[u8]| header_tokens(headers, CONNECTION).any(|token| token.eq_ignore_ascii_case(word));
    !says(b"close") && (version == Version::HTTP_11 || says(b"keep-alive"))
}
