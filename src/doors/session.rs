//! One request of a guest's and the response to it, in either version of HTTP.

use std::time::Duration;

use bytes::Bytes;
use http::header::{AsHeaderName, CONTENT_LENGTH, EXPECT, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderValue, StatusCode, Version};
use pingora_core::protocols::http::{v1, v2};
use tokio::io::AsyncWriteExt;

use super::request_head::RequestHead;
use super::socket::GuestSocket;
use crate::gateway::Visitor;
use crate::model::refusal::Refusal;
use crate::protocol::{Alarm, BodyReader, Error, Http1Stream, has_body};

const PROBE_INTERVAL: Duration = Duration::from_secs(1);

/// A method that gives `None` means that the connection or stream must be dropped.
pub(super) struct Session {
    pub head: RequestHead,
    /// The body's, unless it comes in chunks or frames of no stated sum.
    pub length: Option<u64>,
    /// Whether an HTTP/1.1 connection will carry another request.
    pub stays_open: bool,
    /// For the guest to take one piece of the response.
    pub patience: Duration,
    pub alarm: Alarm,
    pub channel: Channel,
    /// What pingora and we hold of a large head.
    pub uncounted_bytes: usize,
    progress: Progress,
    /// Whether the response is.
    is_chunked: bool,
}

#[expect(clippy::large_enum_variant, reason = "there is one for each request, and a box would cost an allocation")]
pub(super) enum Channel {
    Http1 { session: v1::server::HttpSession, stream: Http1Stream<GuestSocket>, body: BodyReader },
    Http2(v2::server::HttpSession),
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Silent,
    ToldToContinue,
    Answering,
    /// The head has been given, and no body may follow it.
    AnsweringBare,
    Answered,
}

impl Session {
    pub fn new(channel: Channel, alarm: Alarm) -> Self {
        let (head, patience) = Default::default();
        Self {
            head,
            length: Some(0),
            stays_open: false,
            patience,
            alarm,
            channel,
            progress: Progress::Silent,
            is_chunked: false,
            uncounted_bytes: 0,
        }
    }

    /// Once the guest's workspace is known.
    pub fn count_head(&mut self) -> Result<(), Refusal> {
        Visitor::buffer(std::mem::take(&mut self.uncounted_bytes))
    }

    /// Empty if it is missing.
    pub fn header(&self, name: impl AsHeaderName) -> &[u8] {
        self.head.headers.get(name).map_or(b"", HeaderValue::as_bytes)
    }

    pub fn has_read_body(&self) -> bool {
        match &self.channel {
            Channel::Http1 { body, .. } => body.is_done(),
            Channel::Http2(session) => session.is_body_done(),
        }
    }

    /// Nothing is lost if this is cancelled.
    pub async fn read_body(&mut self) -> Result<Option<Bytes>, Error> {
        if self.expects_continue()
            && let Channel::Http1 { session, stream, .. } = &mut self.channel
        {
            if self.progress == Progress::Silent {
                self.progress = Progress::ToldToContinue;
                session.write_continue_response().await?;
            }
            stream.flush().await?;
        }
        self.channel.read_body().await.inspect_err(log)
    }

    /// Drops the rest of the request's body.
    pub async fn drain(&mut self, timeout: Duration) -> Option<()> {
        logged(self.alarm.within(timeout, self.channel.drain()).await)
    }

    /// Ends when the guest has left, or has closed its half of the connection. Those two look alike until we write.
    /// What it still sends of its body is dropped.
    pub async fn closed(&mut self) {
        self.channel.eof().await.ok();
    }

    /// Ends only when the guest can no longer get a response. What it still sends of its body is dropped.
    pub async fn left(&mut self) {
        if logged(self.channel.eof().await).is_some() && logged(self.probe().await).is_some() {
            std::future::pending().await
        }
    }

    /// Fails if a guest that has closed its half has closed the other too. The first write draws a reset from it, and the
    /// second finds that. Leading zeros of the next chunk's size are all that can be written without a meaning.
    async fn probe(&mut self) -> Result<(), Error> {
        if let (Channel::Http1 { stream, .. }, true) = (&mut self.channel, self.is_chunked) {
            for _ in 0..2 {
                tokio::time::sleep(PROBE_INTERVAL).await;
                stream.write_all(b"0").await?;
                stream.flush().await?;
            }
        }
        Ok(())
    }

    /// `headers` say nothing of framing, but for the length in a response to a HEAD. In HTTP/1.1 the head goes out with
    /// the next write or flush.
    pub async fn answer(&mut self, status: StatusCode, mut headers: HeaderMap, length: Option<u64>) -> Option<()> {
        let has_body = has_body(status, &self.head.method);
        // A guest that was refused before it sent its body may send it or not, so nothing can follow.
        self.stays_open &= self.has_read_body() || !self.expects_continue();
        match length {
            Some(length) => drop(headers.insert(CONTENT_LENGTH, length.into())),
            None if !has_body || self.head.version == Version::HTTP_2 => {}
            None if self.head.version == Version::HTTP_11 => drop(headers.insert(TRANSFER_ENCODING, CHUNKED.clone())),
            None => self.stays_open = false,
        }
        self.is_chunked = headers.contains_key(TRANSFER_ENCODING);
        let (mut head, ()) = http::Response::new(()).into_parts();
        (head.status, head.headers) = (status, headers);
        let head = Box::new(head.into());
        match &mut self.channel {
            Channel::Http1 { session, .. } => {
                self.progress = if has_body { Progress::Answering } else { Progress::AnsweringBare };
                session.set_server_keepalive(self.stays_open.then_some(0));
                self.stays_open = session.will_keepalive();
                let written = async { Ok(session.write_response_header(head).await?) };
                logged(self.alarm.within(self.patience, written).await)
            }
            Channel::Http2(session) => {
                self.progress = if has_body { Progress::Answering } else { Progress::Answered };
                logged(session.write_response_header(head, !has_body).map_err(Error::from))
            }
        }
    }

    /// A piece of a response that can have no body is dropped.
    pub async fn write(&mut self, piece: Bytes, is_last: bool) -> Option<()> {
        let piece = match self.progress {
            Progress::Answering => piece,
            Progress::AnsweringBare => Bytes::new(),
            Progress::Answered => return Some(()),
            Progress::Silent | Progress::ToldToContinue => return None,
        };
        if is_last {
            self.progress = Progress::Answered;
        }
        logged(self.alarm.within(self.patience, self.channel.write_body(piece, is_last)).await)
    }

    /// They pass in HTTP/2 alone.
    pub fn write_trailers(&mut self, trailers: HeaderMap) -> Option<()> {
        if let (Channel::Http2(session), Progress::Answering) = (&mut self.channel, self.progress) {
            self.progress = Progress::Answered;
            logged(session.write_trailers(trailers).map_err(Error::from))?;
        }
        Some(())
    }

    /// Sends the response's head, though no body may ever follow.
    pub async fn flush(&mut self) -> Option<()> {
        logged(self.alarm.within(self.patience, self.channel.flush()).await)
    }

    fn expects_continue(&self) -> bool {
        self.head.version == Version::HTTP_11 && self.header(EXPECT).eq_ignore_ascii_case(b"100-continue")
    }
}

static CHUNKED: HeaderValue = HeaderValue::from_static("chunked");

impl Channel {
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

    /// `Ok` for a half-close, which HTTP/2 does not have.
    async fn eof(&mut self) -> Result<(), Error> {
        // Whoever listens has nothing more to say for now, as when an upstream has sent only its head.
        self.flush().await?;
        // A guest that is being refused may stop in the middle of its body, and still read why.
        self.drain().await.ok();
        match self {
            Self::Http1 { stream, .. } => stream.eof().await,
            Self::Http2(session) => session.read_body_or_idle(true).await.map(drop).map_err(Error::from),
        }
    }

    async fn write_body(&mut self, piece: Bytes, is_last: bool) -> Result<(), Error> {
        match self {
            Self::Http1 { session, stream, .. } => {
                // An empty chunk would end the body.
                if !piece.is_empty() {
                    session.write_body(&piece).await?;
                }
                if is_last {
                    session.finish_body().await?;
                }
                Ok(stream.flush().await?)
            }
            Self::Http2(session) => Ok(session.write_body(piece, is_last).await?),
        }
    }

    async fn flush(&mut self) -> Result<(), Error> {
        if let Self::Http1 { stream, .. } = self { Ok(stream.flush().await?) } else { Ok(()) }
    }
}

pub(super) fn log(error: &Error) {
    tracing::debug!(cause = %error.cause, "a guest's connection broke");
}

pub(super) fn logged<T>(result: Result<T, Error>) -> Option<T> {
    result.inspect_err(log).ok()
}
