//! One request from a guest and its response, over HTTP/1.1 or HTTP/2.

use std::time::Duration;

use bytes::Bytes;
use http::header::{AsHeaderName, CONTENT_LENGTH, EXPECT, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderValue, StatusCode, Version};
use pingora_core::protocols::http::{v1, v2};
use pingora_http::ResponseHeader;
use tokio::io::AsyncWriteExt;

use super::request_head::RequestHead;
use super::socket::GuestSocket;
use crate::gateway::request_memory;
use crate::model::refusal::Refusal;
use crate::protocol::{BodyReader, Error, Http1Stream, ReusableTimer, has_body};

const PROBE_INTERVAL: Duration = Duration::from_secs(1);

/// When a method returns `None`, the connection or stream must be dropped.
pub(super) struct GuestSession {
    pub head: RequestHead,
    /// The length of the request body. `None` if it is chunked, or comes over HTTP/2 with no `Content-Length`.
    pub declared_length: Option<u64>,
    /// Whether an HTTP/1.1 connection will carry another request.
    pub keep_alive: bool,
    /// How long one write of the response may block.
    pub write_timeout: Duration,
    pub timer: ReusableTimer,
    pub channel: GuestChannel,
    /// Memory held by a large request head, here and in pingora, that has not been charged to a workspace yet.
    pub uncharged_head_bytes: usize,
    /// In place of the usual text after the status of an HTTP/1.1 response. Printable ASCII only.
    pub reason_phrase: Option<String>,
    progress: ResponseProgress,
    /// Whether the response uses chunked encoding.
    is_chunked: bool,
}

#[expect(clippy::large_enum_variant, reason = "there is one for each request, and a box would cost an allocation")]
pub(super) enum GuestChannel {
    Http1 { session: v1::server::HttpSession, stream: Http1Stream<GuestSocket>, body: BodyReader },
    Http2(v2::server::HttpSession),
}

#[derive(Clone, Copy, PartialEq)]
enum ResponseProgress {
    NotStarted,
    ContinueSent,
    HeadSent,
    /// The head has been written, and this response cannot have a body.
    BodylessHeadSent,
    Finished,
}

impl GuestSession {
    pub fn new(channel: GuestChannel, timer: ReusableTimer) -> Self {
        let (head, timeout) = Default::default();
        Self {
            head,
            declared_length: Some(0),
            keep_alive: false,
            write_timeout: timeout,
            timer,
            channel,
            progress: ResponseProgress::NotStarted,
            is_chunked: false,
            uncharged_head_bytes: 0,
            reason_phrase: None,
        }
    }

    /// Charges the head's memory to the guest's workspace. Call it once the workspace is known.
    pub fn charge_head(&mut self) -> Result<(), Refusal> {
        request_memory::charge(std::mem::take(&mut self.uncharged_head_bytes))
    }

    /// Returns an empty value if the header is missing.
    pub fn header(&self, name: impl AsHeaderName) -> &[u8] {
        self.head.headers.get(name).map_or(b"", HeaderValue::as_bytes)
    }

    pub fn has_read_body(&self) -> bool {
        match &self.channel {
            GuestChannel::Http1 { body, .. } => body.is_done(),
            GuestChannel::Http2(session) => session.is_body_done(),
        }
    }

    /// Cancel safe: no data is lost if the future is dropped.
    pub async fn read_body(&mut self) -> Result<Option<Bytes>, Error> {
        if self.expects_continue()
            && let GuestChannel::Http1 { session, stream, .. } = &mut self.channel
        {
            if self.progress == ResponseProgress::NotStarted {
                self.progress = ResponseProgress::ContinueSent;
                session.write_continue_response().await?;
            }
            stream.flush().await?;
        }
        self.channel.read_body().await.inspect_err(log_error)
    }

    /// Reads and discards the rest of the request body.
    pub async fn drain(&mut self, timeout: Duration) -> Option<()> {
        ok_or_log(self.timer.timeout(timeout, self.channel.drain()).await)
    }

    /// Completes when the guest disconnects or half-closes, which cannot be told apart without writing.
    /// Discards the rest of the request body.
    pub async fn wait_for_eof(&mut self) {
        self.channel.eof().await.ok();
    }

    /// Completes only when the guest can no longer receive a response. Discards the rest of the request body.
    pub async fn wait_for_disconnect(&mut self) {
        if ok_or_log(self.channel.eof().await).is_some() && ok_or_log(self.probe_disconnect().await).is_some() {
            std::future::pending().await
        }
    }

    /// After EOF, fails if the guest has fully closed the connection: the first write triggers a TCP reset, and the
    /// second reports it. It writes leading zeros of the next chunk's size, the only bytes that change nothing.
    async fn probe_disconnect(&mut self) -> Result<(), Error> {
        if let (GuestChannel::Http1 { stream, .. }, true) = (&mut self.channel, self.is_chunked) {
            for _ in 0..2 {
                tokio::time::sleep(PROBE_INTERVAL).await;
                stream.write_all(b"0").await?;
                stream.flush().await?;
            }
        }
        Ok(())
    }

    /// `headers` must have no framing headers, except `Content-Length` in a response to a HEAD. In HTTP/1.1 the head
    /// is buffered until the next write or flush.
    pub async fn write_head(&mut self, status: StatusCode, mut headers: HeaderMap, length: Option<u64>) -> Option<()> {
        let has_body = has_body(status, &self.head.method);
        // A guest that still expects `100 Continue` may or may not send its body, so the connection cannot be reused.
        self.keep_alive &= self.has_read_body() || !self.expects_continue();
        match length {
            Some(length) => drop(headers.insert(CONTENT_LENGTH, length.into())),
            None if !has_body || self.head.version == Version::HTTP_2 => {}
            None if self.head.version == Version::HTTP_11 => drop(headers.insert(TRANSFER_ENCODING, CHUNKED.clone())),
            None => self.keep_alive = false,
        }
        self.is_chunked = headers.contains_key(TRANSFER_ENCODING);
        let (mut head, ()) = http::Response::new(()).into_parts();
        (head.status, head.headers) = (status, headers);
        let mut head: Box<ResponseHeader> = Box::new(head.into());
        if let Some(phrase) = self.reason_phrase.take() {
            head.set_reason_phrase(Some(&phrase)).ok()?;
        }
        match &mut self.channel {
            GuestChannel::Http1 { session, .. } => {
                self.progress = if has_body { ResponseProgress::HeadSent } else { ResponseProgress::BodylessHeadSent };
                session.set_server_keepalive(self.keep_alive.then_some(0));
                self.keep_alive = session.will_keepalive();
                let written = async { Ok(session.write_response_header(head).await?) };
                ok_or_log(self.timer.timeout(self.write_timeout, written).await)
            }
            GuestChannel::Http2(session) => {
                self.progress = if has_body { ResponseProgress::HeadSent } else { ResponseProgress::Finished };
                ok_or_log(session.write_response_header(head, !has_body).map_err(Error::from))
            }
        }
    }

    /// Discards `chunk` if the response cannot have a body.
    pub async fn write(&mut self, chunk: Bytes, is_last: bool) -> Option<()> {
        let chunk = match self.progress {
            ResponseProgress::HeadSent => chunk,
            ResponseProgress::BodylessHeadSent => Bytes::new(),
            ResponseProgress::Finished => return Some(()),
            ResponseProgress::NotStarted | ResponseProgress::ContinueSent => return None,
        };
        if is_last {
            self.progress = ResponseProgress::Finished;
        }
        ok_or_log(self.timer.timeout(self.write_timeout, self.channel.write_body(chunk, is_last)).await)
    }

    /// Trailers are sent only over HTTP/2, and are dropped in HTTP/1.1.
    pub fn write_trailers(&mut self, trailers: HeaderMap) -> Option<()> {
        if let (GuestChannel::Http2(session), ResponseProgress::HeadSent) = (&mut self.channel, self.progress) {
            self.progress = ResponseProgress::Finished;
            ok_or_log(session.write_trailers(trailers).map_err(Error::from))?;
        }
        Some(())
    }

    /// Sends a buffered response head now, since the body may be slow to start or never come.
    pub async fn flush(&mut self) -> Option<()> {
        ok_or_log(self.timer.timeout(self.write_timeout, self.channel.flush()).await)
    }

    fn expects_continue(&self) -> bool {
        self.head.version == Version::HTTP_11 && self.header(EXPECT).eq_ignore_ascii_case(b"100-continue")
    }
}

static CHUNKED: HeaderValue = HeaderValue::from_static("chunked");

impl GuestChannel {
    async fn read_body(&mut self) -> Result<Option<Bytes>, Error> {
        match self {
            Self::Http1 { session, body, .. } => body.read(session).await,
            Self::Http2(session) => Ok(session.read_body_bytes().await?),
        }
    }

    async fn drain(&mut self) -> Result<(), Error> {
        while self.read_body().await?.is_some() {}
        Ok(())
    }

    /// Waits for the guest to close. Returns `Ok` for a half-close, which HTTP/2 does not have.
    async fn eof(&mut self) -> Result<(), Error> {
        // Flush first: the caller has nothing more to write for now, as when an upstream has sent only its head.
        self.flush().await?;
        // Ignore errors: a refused guest may stop in the middle of its body, and still read the refusal.
        self.drain().await.ok();
        match self {
            Self::Http1 { stream, .. } => stream.eof().await,
            Self::Http2(session) => session.read_body_or_idle(true).await.map(drop).map_err(Error::from),
        }
    }

    async fn write_body(&mut self, chunk: Bytes, is_last: bool) -> Result<(), Error> {
        match self {
            Self::Http1 { session, stream, .. } => {
                // An empty chunk would end the body.
                if !chunk.is_empty() {
                    session.write_body(&chunk).await?;
                }
                if is_last {
                    session.finish_body().await?;
                }
                Ok(stream.flush().await?)
            }
            Self::Http2(session) => Ok(session.write_body(chunk, is_last).await?),
        }
    }

    async fn flush(&mut self) -> Result<(), Error> {
        if let Self::Http1 { stream, .. } = self { Ok(stream.flush().await?) } else { Ok(()) }
    }
}

pub(super) fn log_error(error: &Error) {
    tracing::debug!(cause = %error.cause, "a guest's connection broke");
}

pub(super) fn ok_or_log<T>(result: Result<T, Error>) -> Option<T> {
    result.inspect_err(log_error).ok()
}
