//! Reading a guest's request body into memory, in whole or in part, within its workspace's memory limit.

use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::Version;

use super::GuestSession;
use crate::gateway::{Reservation, request_memory};
use crate::model::refusal::Refusal;
use crate::model::request::BodyPiece;
use crate::protocol::{ErrorKind, ReusableTimer};
use crate::wire::Code;

const READ_TIMEOUT: Duration = Duration::from_secs(120);

/// Reads the whole body, for the doors whose request is one JSON message.
pub(super) async fn read_whole(session: &mut GuestSession, limit: usize) -> Result<Bytes, Refusal> {
    let too_large =
        || Refusal::new(Code::TooLarge, format!("the request is larger than {limit} bytes"), "Send less in one call.");
    // HTTP/1.0 has no chunked encoding, so a truncated response would look complete.
    if session.head.version < Version::HTTP_11 {
        return Err(Refusal::new(Code::BadRequest, "this door needs HTTP/1.1", "Use HTTP/1.1."));
    }
    if session.declared_length.is_some_and(|length| length > limit as u64) {
        return Err(too_large());
    }
    let (body, is_whole) = read_prefix(session, limit, None).await?;
    if is_whole { Ok(body) } else { Err(too_large()) }
}

/// Reads until the body ends, exceeds `limit`, or pauses for `max_pause`.
/// Returns the bytes read, and whether they are the whole body.
pub(super) async fn read_prefix(
    session: &mut GuestSession,
    limit: usize,
    max_pause: Option<Duration>,
) -> Result<(Bytes, bool), Refusal> {
    let read = async {
        let (declared, mut body) = (session.declared_length, BodyBuffer::new(session.declared_length, limit));
        session.charge_head()?;
        loop {
            let chunk = match max_pause {
                Some(pause) => tokio::time::timeout(pause, next_chunk(session)).await,
                None => Ok(next_chunk(session).await),
            };
            let Ok(chunk) = chunk else { return Ok((Bytes::from_owner(body), false)) };
            let Some(chunk) = chunk? else { break };
            if Some(chunk.len() as u64) == declared && chunk.len() <= limit {
                return request_memory::charge(chunk.len()).map(|()| (chunk, true));
            }
            body.push(&chunk)?;
            if body.len() > limit {
                return Ok((Bytes::from_owner(body), false));
            }
        }
        Ok((Bytes::from_owner(body), true))
    };
    ReusableTimer::default()
        .timeout(READ_TIMEOUT, read.map(Ok))
        .await
        .unwrap_or_else(|_| Err(Refusal::incomplete_body()))
}

/// A buffer whose capacity is charged to its workspace's memory limit until it is dropped.
pub(super) struct BodyBuffer {
    bytes: Vec<u8>,
    /// The declared length is reserved at once, so that concurrent bodies do not each get a part and then all fail.
    expected: usize,
    limit: usize,
    memory: Reservation,
}

impl BodyBuffer {
    /// The capacity grows past `limit` only as far as the pushed bytes require.
    pub fn new(declared: Option<u64>, limit: usize) -> Self {
        let expected = declared.map_or(0, |length| length.min(limit as u64) as usize);
        Self { bytes: Vec::new(), expected, limit, memory: request_memory::reservation() }
    }

    pub fn push(&mut self, chunk: &[u8]) -> Result<(), Refusal> {
        let needed = self.bytes.len() + chunk.len();
        if needed > self.bytes.capacity() {
            let capacity = needed.max(self.expected).max(self.limit.min(2 * self.bytes.capacity()));
            self.memory.resize(capacity)?;
            self.bytes.reserve_exact(capacity - self.bytes.len());
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }
}

impl std::ops::Deref for BodyBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl AsRef<[u8]> for BodyBuffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

pub(super) async fn next_chunk(session: &mut GuestSession) -> BodyPiece {
    session.read_body().await.map_err(|error| match error.kind {
        ErrorKind::TooLarge => {
            Refusal::new(Code::TooLarge, "the request's trailers or chunk extensions are too large", "Leave them out.")
        }
        _ => Refusal::incomplete_body(),
    })
}
