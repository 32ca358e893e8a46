//! One request of a guest's and the answer to it, in either version of HTTP.

use std::future::poll_fn;
use std::time::Duration;

use bytes::Bytes;
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use http::header::{AsHeaderName, CONNECTION, CONTENT_LENGTH, DATE, EXPECT};
use http::{HeaderMap, HeaderValue, StatusCode, Version};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimePrinter;

use super::socket::GuestSocket;
use crate::protocol::{Alarm, Fault, Framing, HeadWriter, Http1, RequestHead, has_body, http2};

/// A method that gives `None` means that the connection or stream must be dropped.
pub(super) struct Session {
    pub head: RequestHead,
    /// The body's, unless it comes in chunks or frames of no stated sum.
    pub length: Option<u64>,
    /// Whether an HTTP/1.1 connection will carry another request.
    pub stays_open: bool,
    /// For the guest to take one piece of the answer.
    pub patience: Duration,
    pub alarm: Alarm,
    pub channel: Channel,
    progress: Progress,
}

pub(super) enum Channel {
    Http1(Http1<GuestSocket>),
    Http2 { body: RecvStream, respond: SendResponse<Bytes>, answer: Option<SendStream<Bytes>> },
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
    pub fn new(channel: Channel) -> Self {
        let (head, patience, alarm) = Default::default();
        Self { head, length: Some(0), stays_open: false, patience, alarm, channel, progress: Progress::Silent }
    }

    /// Gives false unless every reader would agree on where the body ends.
    pub fn begin(&mut self, head: RequestHead) -> bool {
        let framing = head.framing();
        self.length = match (&mut self.channel, framing) {
            (Channel::Http2 { body, .. }, _) if !head.headers.contains_key(CONTENT_LENGTH) => {
                body.is_end_stream().then_some(0)
            }
            (_, Some(Framing::Length(length))) => Some(length),
            _ => None,
        };
        if let (Channel::Http1(connection), Some(framing)) = (&mut self.channel, framing) {
            connection.expect_body(framing);
        }
        (self.stays_open, self.head, self.progress) = (head.keeps_alive(), head, Progress::Silent);
        framing.is_some()
    }

    /// Lets go of the request, while the connection waits for the next.
    pub fn rest(&mut self) {
        (self.head, self.progress) = (RequestHead::default(), Progress::Silent);
    }

    /// Empty if it is missing.
    pub fn header(&self, name: impl AsHeaderName) -> &[u8] {
        self.head.headers.get(name).map_or(b"", HeaderValue::as_bytes)
    }

    pub fn has_read_body(&self) -> bool {
        match &self.channel {
            Channel::Http1(connection) => connection.has_read_body(),
            Channel::Http2 { body, .. } => body.is_end_stream(),
        }
    }

    pub async fn read_body(&mut self) -> Result<Option<Bytes>, Fault> {
        if self.progress == Progress::Silent
            && self.expects_continue()
            && let Channel::Http1(connection) = &mut self.channel
        {
            self.progress = Progress::ToldToContinue;
            connection.queue_head(HeadWriter::response(StatusCode::CONTINUE), Framing::ENDED);
            connection.flush().await?;
        }
        self.channel.read_body().await
    }

    /// Drops the rest of the request's body.
    pub async fn drain(&mut self, patience: Duration) -> Option<()> {
        self.alarm.within(patience, self.channel.drain()).await.ok()
    }

    /// Ends when the guest has left. What it still sends of its body is dropped.
    pub async fn left(&mut self) {
        // Whoever listens has nothing more to say for now, as when an upstream has sent only its head.
        if self.channel.flush().await.is_err() || self.channel.drain().await.is_err() {
            return;
        }
        match &mut self.channel {
            Channel::Http1(connection) => connection.closed().await,
            Channel::Http2 { answer: Some(answer), .. } => drop(poll_fn(|cx| answer.poll_reset(cx)).await),
            Channel::Http2 { respond, .. } => drop(poll_fn(|cx| respond.poll_reset(cx)).await),
        }
    }

    /// `headers` say nothing of framing, but for the length in an answer to a HEAD.
    pub fn answer(&mut self, status: StatusCode, mut headers: HeaderMap, length: Option<u64>) -> Option<()> {
        let has_body = has_body(status, &self.head.method);
        if !headers.contains_key(DATE) {
            let now = DateTimePrinter::new().timestamp_to_rfc9110_string(&Timestamp::now()).ok()?;
            headers.insert(DATE, now.try_into().ok()?);
        }
        // A guest that was refused before it sent its body may send it or not, so nothing can follow.
        self.stays_open &= self.has_read_body() || !self.expects_continue();
        match &mut self.channel {
            Channel::Http1(connection) => {
                let unknown =
                    if self.head.version == Version::HTTP_11 { Framing::Chunked } else { Framing::UntilClose };
                let framing = length.map(Framing::Length).or(has_body.then_some(unknown));
                self.stays_open &= framing != Some(Framing::UntilClose);
                let mut head = HeadWriter::response(status);
                headers.iter().for_each(|(name, value)| head.add(name, value));
                framing.into_iter().for_each(|framing| head.declare(framing));
                if status != StatusCode::SWITCHING_PROTOCOLS {
                    head.add(&CONNECTION, if self.stays_open { &KEEP_ALIVE } else { &CLOSE });
                }
                connection.queue_head(head, framing.filter(|_| has_body).unwrap_or(Framing::ENDED));
                self.progress = if has_body { Progress::Answering } else { Progress::AnsweringBare };
            }
            Channel::Http2 { respond, answer, .. } => {
                headers.extend(length.map(|length| (CONTENT_LENGTH, length.into())));
                let mut head = http::Response::new(());
                (*head.status_mut(), *head.headers_mut()) = (status, headers);
                *answer = Some(respond.send_response(head, !has_body).ok()?);
                self.progress = if has_body { Progress::Answering } else { Progress::Answered };
            }
        }
        Some(())
    }

    /// A piece of an answer that can have no body is dropped.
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
        self.alarm.within(self.patience, self.channel.write_body(piece, is_last)).await.ok()
    }

    /// They pass in HTTP/2 alone.
    pub fn write_trailers(&mut self, trailers: HeaderMap) -> Option<()> {
        if let (Channel::Http2 { answer: Some(answer), .. }, Progress::Answering) = (&mut self.channel, self.progress) {
            self.progress = Progress::Answered;
            answer.send_trailers(trailers).ok()?;
        }
        Some(())
    }

    /// Sends the answer's head, though no body may ever follow.
    pub async fn flush(&mut self) -> Option<()> {
        self.alarm.within(self.patience, self.channel.flush()).await.ok()
    }

    fn expects_continue(&self) -> bool {
        self.head.version == Version::HTTP_11 && self.header(EXPECT).eq_ignore_ascii_case(b"100-continue")
    }
}

static KEEP_ALIVE: HeaderValue = HeaderValue::from_static("keep-alive");
static CLOSE: HeaderValue = HeaderValue::from_static("close");

impl Channel {
    async fn read_body(&mut self) -> Result<Option<Bytes>, Fault> {
        match self {
            Self::Http1(connection) => connection.read_body().await,
            Self::Http2 { body, .. } => http2::read_body(body).await,
        }
    }

    async fn drain(&mut self) -> Result<(), Fault> {
        while self.read_body().await?.is_some() {}
        Ok(())
    }

    async fn write_body(&mut self, piece: Bytes, is_last: bool) -> Result<(), Fault> {
        match self {
            Self::Http1(connection) => connection.write_body(&piece, is_last).await,
            Self::Http2 { answer, .. } => {
                http2::write_body(answer.as_mut().ok_or(Fault::Closed)?, piece, is_last).await
            }
        }
    }

    async fn flush(&mut self) -> Result<(), Fault> {
        if let Self::Http1(connection) = self { connection.flush().await } else { Ok(()) }
    }
}
