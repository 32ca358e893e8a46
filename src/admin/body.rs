//! Reading a request body, with a size limit and a timeout.

use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};

use super::{AdminError, Result};

pub(super) const MAX_BODY_BYTES: usize = 4 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) async fn read_body(body: Body, max_bytes: usize) -> Result<Bytes> {
    let too_large = || {
        let message = format!("the body is incomplete or larger than {max_bytes} bytes");
        AdminError::new(413, "too_large", message, "Send less.")
    };
    tokio::time::timeout(READ_TIMEOUT, to_bytes(body, max_bytes)).await.ok().and_then(Result::ok).ok_or_else(too_large)
}
