//! Uploads a request's body, concurrently with reading the response.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use pingora_core::protocols::Stream;
use pingora_core::protocols::http::v1::client::HttpSession as Http1Session;
use pingora_core::protocols::http::v2;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Mutex, mpsc, watch};

use crate::model::refusal::Refusal;
use crate::model::request::{BodyPiece, BodyStream, Request};
use crate::protocol::{Error, ErrorKind, Http1Stream};

/// How much of a streamed body is kept for a retry, in case an HTTP/2 server refuses the stream. A refusal arrives
/// within one round trip, so little has been sent by then.
pub const MAX_REPLAY_BYTES: usize = 1 << 20;
/// The timeout applies to each write, so a large body is written in parts.
const MAX_WRITE_BYTES: usize = 256 * 1024;
/// The upload is abandoned if the upstream has sent its whole response and then reads nothing for this long.
const STALL_TIMEOUT_AFTER_RESPONSE: Duration = Duration::from_secs(3);

pub(super) enum BodyWriter {
    Http1 { session: Box<Http1Session>, stream: Http1Stream<Stream> },
    Http2(h2::SendStream<Bytes>),
}

/// A request's body, kept across retries.
pub(super) struct BodySource {
    start: Bytes,
    streamed: Option<Arc<Mutex<StreamedBody>>>,
}

struct StreamedBody {
    rest: BodyStream,
    /// `None` until the first piece is requested from the guest.
    pieces: Option<mpsc::Receiver<BodyPiece>>,
    /// A copy of everything received from `pieces`, for a retry. `None` once the body can no longer be replayed.
    replay_buffer: Option<Vec<u8>>,
    has_ended: bool,
}

pub(super) enum UploadError {
    /// The guest did not send a whole body, or sent one that is refused.
    Guest(Refusal),
    Timeout,
}

pub struct BodyUpload {
    sending: Pin<Box<dyn Future<Output = Result<(), UploadError>> + Send>>,
    response_ended: watch::Sender<bool>,
}

impl BodySource {
    pub fn new(request: &Request) -> Self {
        let streamed = |rest| StreamedBody { rest, pieces: None, replay_buffer: Some(Vec::new()), has_ended: false };
        Self {
            start: request.body.clone(),
            streamed: request.body_stream.clone().map(|rest| Arc::new(streamed(rest).into())),
        }
    }

    /// Whether the body can be sent again. Drop the previous upload first, since it holds the lock.
    pub fn can_replay(&self) -> bool {
        self.streamed.as_ref().is_none_or(|streamed| streamed.try_lock().is_ok_and(|rest| rest.replay_buffer.is_some()))
    }

    /// `timeout` applies to each write, and to each wait for a piece from the guest.
    pub fn upload(&self, writer: BodyWriter, timeout: Duration) -> BodyUpload {
        let (start, streamed, (response_ended, ended)) =
            (self.start.clone(), self.streamed.clone(), watch::channel(false));
        let mut sender = BodySender { writer, timeout, response_ended: ended };
        let sending = async move {
            let Some(streamed) = streamed else { return sender.send(start, true).await.map(drop) };
            let mut streamed = streamed.lock().await;
            let replayed = Bytes::from(streamed.replay_buffer.clone().unwrap_or_default());
            if matches!(sender.writer, BodyWriter::Http1 { .. }) {
                streamed.replay_buffer = None;
            }
            let mut is_reading = sender.send(start, false).await? && sender.send(replayed, false).await?;
            // If the guest truncates the body, no end marker is sent, so the upstream cannot mistake it for complete.
            while is_reading {
                let piece = streamed.next(timeout).await.map_err(UploadError::Guest)?;
                let is_last = piece.is_none();
                is_reading = sender.send(piece.unwrap_or_default(), is_last).await? && !is_last;
            }
            Ok(())
        };
        BodyUpload { sending: Box::pin(sending), response_ended }
    }
}

impl StreamedBody {
    async fn next(&mut self, timeout: Duration) -> BodyPiece {
        if self.has_ended {
            return Ok(None);
        }
        let pieces = self.pieces.get_or_insert_with(|| self.rest.take());
        let next = tokio::time::timeout(timeout, pieces.recv()).await.ok().flatten();
        let piece = next.unwrap_or_else(|| Err(Refusal::incomplete_body()))?;
        let bytes = piece.as_deref().unwrap_or_default();
        self.replay_buffer.take_if(|taken| taken.len() + bytes.len() > MAX_REPLAY_BYTES);
        self.replay_buffer.iter_mut().for_each(|taken| taken.extend_from_slice(bytes));
        self.has_ended = piece.is_none();
        Ok(piece)
    }
}

impl BodyUpload {
    /// Runs until the whole body is sent or the upstream stops reading. Cancel safe.
    pub(super) async fn run(&mut self) -> Result<(), UploadError> {
        self.sending.as_mut().await
    }

    /// Sends the rest of the body after the response has ended, since a server may respond first and read afterwards.
    /// Errors are ignored: the response is valid either way.
    pub async fn finish(mut self) {
        self.response_ended.send_replace(true);
        self.run().await.ok();
    }
}

struct BodySender {
    writer: BodyWriter,
    timeout: Duration,
    response_ended: watch::Receiver<bool>,
}

impl BodySender {
    /// Returns whether the upstream is still reading. A write error is not returned, because an upstream may reject a
    /// body and stop reading, and its response then says more than the error.
    async fn send(&mut self, mut bytes: Bytes, is_last: bool) -> Result<bool, UploadError> {
        loop {
            let part = bytes.split_to(bytes.len().min(MAX_WRITE_BYTES));
            let stalled = async {
                self.response_ended.wait_for(|ended| *ended).await.ok();
                tokio::time::sleep(STALL_TIMEOUT_AFTER_RESPONSE).await;
            };
            let written = tokio::select! {
                biased;
                written = self.writer.write(part, is_last && bytes.is_empty()) => written,
                () = tokio::time::sleep(self.timeout) => return Err(UploadError::Timeout),
                () = stalled => Err(Error::new(ErrorKind::Timeout, "it responded and then stopped reading")),
            };
            if let Err(error) = &written {
                tracing::debug!(cause = %error.cause, "an upstream did not read the whole request body");
            }
            if written.is_err() || bytes.is_empty() {
                return Ok(written.is_ok());
            }
        }
    }
}

impl BodyWriter {
    async fn write(&mut self, piece: Bytes, is_last: bool) -> Result<(), Error> {
        match self {
            Self::Http1 { session, stream } => {
                // An empty chunk would end the body.
                if !piece.is_empty() {
                    session.write_body(&piece).await?;
                }
                if is_last {
                    session.finish_body().await?;
                }
                Ok(stream.flush().await?)
            }
            Self::Http2(_) if piece.is_empty() && !is_last => Ok(()),
            Self::Http2(stream) => Ok(v2::write_body(stream, piece, is_last, None).await?),
        }
    }
}
