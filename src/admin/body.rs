//! Reading a request's body, within a size and a time.

use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};

use super::{AdminError, Result};

pub(super) const LONGEST_BODY: usize = 4 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) async fn read_body(body: Body, longest: usize) -> Result<Bytes> {
    let too_large =
        || AdminError::new(413, "too_large", format!("the body did not end within {longest} bytes"), "Send less.");
    tokio::time::timeout(TIMEOUT, to_bytes(body, longest)).await.ok().and_then(Result::ok).ok_or_else(too_large)
}
