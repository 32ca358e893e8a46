//! Reads a body from a pingora HTTP/1.1 client or server session.

use bytes::{Bytes, BytesMut};
use futures_util::FutureExt;
use pingora_core::protocols::http::v1::{client, server};

use super::Error;

/// Chunks that arrive together are passed on together, up to this size: each piece costs a system call.
const MAX_JOINED_BYTES: usize = 16 * 1024;

pub trait Http1Body {
    fn read(&mut self) -> impl Future<Output = pingora_core::Result<Option<Bytes>>> + Send;
    fn is_done(&mut self) -> bool;
}

/// Remembers a read error, because after one pingora reports the body as done, as if it were complete.
#[derive(Default)]
pub struct BodyReader {
    error: Option<Error>,
    is_done: bool,
}

impl BodyReader {
    pub fn new(has_body: bool) -> Self {
        Self { error: None, is_done: !has_body }
    }

    /// Whether all of the body has been read.
    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Reads the next piece, which is never empty. Cancel safe.
    pub async fn read(&mut self, session: &mut impl Http1Body) -> Result<Option<Bytes>, Error> {
        let mut piece = Bytes::new();
        while !self.is_done && self.error.is_none() && piece.len() < MAX_JOINED_BYTES {
            let read = if piece.is_empty() { Some(session.read().await) } else { session.read().now_or_never() };
            match read {
                None => break,
                Some(Err(error)) => self.error = Some(error.into()),
                Some(Ok(more)) => {
                    self.is_done = more.is_none() || session.is_done();
                    piece = join(piece, more.unwrap_or_default());
                }
            }
        }
        match &self.error {
            Some(error) if piece.is_empty() => Err(error.clone()),
            _ => Ok(Some(piece).filter(|piece| !piece.is_empty())),
        }
    }
}

fn join(first: Bytes, second: Bytes) -> Bytes {
    if first.is_empty() {
        return second;
    }
    let mut joined = BytesMut::from(first);
    joined.extend_from_slice(&second);
    joined.freeze()
}

impl Http1Body for server::HttpSession {
    fn read(&mut self) -> impl Future<Output = pingora_core::Result<Option<Bytes>>> + Send {
        self.read_body_bytes()
    }

    fn is_done(&mut self) -> bool {
        self.is_body_done()
    }
}

impl Http1Body for client::HttpSession {
    fn read(&mut self) -> impl Future<Output = pingora_core::Result<Option<Bytes>>> + Send {
        self.read_body_bytes()
    }

    fn is_done(&mut self) -> bool {
        self.is_body_done()
    }
}
