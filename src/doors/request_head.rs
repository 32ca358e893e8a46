//! The head of a guest's request: its method, target and headers.

use std::time::Duration;

use bytes::Bytes;
use http::uri::Authority;
use http::{HeaderMap, Method, Version};
use pingora_http::RequestHeader;

/// How long an idle connection may take to send the whole head of its next request.
pub(super) const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
pub(super) const LARGE_HEAD_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub(super) struct RequestHead {
    pub method: Method,
    /// The request target, exactly as it was sent.
    pub target: Bytes,
    /// HTTP/2's `:authority`.
    pub authority: Option<Authority>,
    pub version: Version,
    pub headers: HeaderMap,
}

impl From<&RequestHeader> for RequestHead {
    fn from(head: &RequestHeader) -> Self {
        Self {
            method: head.method.clone(),
            target: Bytes::copy_from_slice(head.raw_path()),
            authority: head.uri.authority().filter(|_| head.version == Version::HTTP_2).cloned(),
            version: head.version,
            headers: head.headers.clone(),
        }
    }
}

/// Memory held by the copies of a large head. A small head counts as zero: the fixed cost of a connection covers it.
pub(super) fn head_memory_bytes(headers: &HeaderMap, first_line: usize) -> usize {
    let bytes = first_line + headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum::<usize>();
    if bytes > LARGE_HEAD_BYTES { 3 * bytes } else { 0 }
}
