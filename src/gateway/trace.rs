//! The W3C `traceparent` of the request that a task is serving, for every record that the request leads to.

use http::HeaderMap;
use tokio::task::futures::TaskLocalFuture;

const LENGTH: usize = 55;

tokio::task_local! {
    static TRACE: Trace;
}

#[derive(Clone, Copy)]
pub struct Trace(Option<[u8; LENGTH]>);

impl Trace {
    pub fn of(headers: &HeaderMap) -> Self {
        let mut values = headers.get_all("traceparent").iter();
        let only = values.next().filter(|_| values.next().is_none());
        Self(only.and_then(|value| parse(value.as_bytes())))
    }

    pub fn scope<F: Future>(self, request: F) -> TaskLocalFuture<Self, F> {
        TRACE.scope(self, request)
    }
}

pub(super) fn current() -> Option<String> {
    TRACE.try_with(|trace| trace.0.map(|bytes| String::from_utf8_lossy(&bytes).into())).ok().flatten()
}

/// Accepts version 00 only, so that a record holds nothing of the guest's but hex digits.
fn parse(value: &[u8]) -> Option<[u8; LENGTH]> {
    let value: [u8; LENGTH] = value.try_into().ok()?;
    let is_hex = |digits: &[u8]| digits.iter().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    let is_id = |digits: &[u8]| is_hex(digits) && digits.iter().any(|digit| *digit != b'0');
    let is_valid = value.starts_with(b"00-")
        && (value[35], value[52]) == (b'-', b'-')
        && is_id(&value[3..35])
        && is_id(&value[36..52])
        && is_hex(&value[53..]);
    is_valid.then_some(value)
}
