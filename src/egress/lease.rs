//! A connection to an upstream, or a stream on one, for the length of one request.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use h2::client::ResponseFuture;
use h2::{RecvStream, SendStream};
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, HOST, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Version};

use super::multiplexed::Slot;
use super::pool::{Pool, Socket};
use crate::connector::Request;
use crate::policy::Purpose;
use crate::protocol::{Alarm, Fault, Framing, HeadWriter, Http1, ResponseHead, content_length, has_body, http2};

pub(super) const LONGEST_HEAD: usize = 1 << 20;
const MOST_INTERIM_RESPONSES: usize = 15;
static DEFAULT_USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("keyhatch/", env!("CARGO_PKG_VERSION")));
static IDENTITY: HeaderValue = HeaderValue::from_static("identity");

/// Dropping it closes the connection, or resets the stream.
pub(super) struct Lease {
    channel: Box<Channel>,
    pool: Arc<Pool>,
    pub is_reused: bool,
    is_reusable: bool,
}

pub(super) struct Channel {
    wire: Wire,
    alarm: Alarm,
}

#[expect(clippy::large_enum_variant, reason = "the whole channel is boxed")]
enum Wire {
    Http1(Http1<Socket>),
    Http2(Stream),
}

struct Stream {
    request: Option<(ResponseFuture, SendStream<Bytes>)>,
    answer: Option<RecvStream>,
    /// Last, so that the stream is reset before its connection counts as idle.
    slot: Slot,
}

/// A request's head, in the form that its lease sends.
pub(super) enum Head {
    Http1(HeadWriter, Framing),
    Http2(Box<http::Request<()>>),
}

impl Channel {
    pub fn http1(connection: Http1<Socket>) -> Box<Self> {
        Box::new(Self { wire: Wire::Http1(connection), alarm: Alarm::default() })
    }

    pub fn http2(slot: Slot) -> Box<Self> {
        Box::new(Self { wire: Wire::Http2(Stream { request: None, answer: None, slot }), alarm: Alarm::default() })
    }

    pub fn is_quiet(&mut self) -> bool {
        if let Wire::Http1(connection) = &mut self.wire { connection.is_quiet() } else { false }
    }
}

impl Lease {
    pub fn new(channel: Box<Channel>, pool: Arc<Pool>, is_reused: bool) -> Self {
        Self { channel, pool, is_reused, is_reusable: false }
    }

    /// `None` if the request's URL cannot be sent.
    pub fn head(&self, request: &Request, purpose: Purpose) -> Option<Head> {
        let framing = match request.rest.as_ref().map_or(Some(request.body.len() as u64), |rest| rest.length) {
            Some(0) if !matches!(request.method, Method::POST | Method::PUT | Method::PATCH) => None,
            length => Some(length.map_or(Framing::Chunked, Framing::Length)),
        };
        if let Wire::Http1(_) = self.channel.wire {
            let mut head = HeadWriter::request(&request.method, &request.path, request.query.as_str())?;
            head.add(&HOST, self.pool.host.as_ref()?);
            each_header(request, purpose, |name, value| head.add(name, value));
            framing.into_iter().for_each(|framing| head.declare(framing));
            return Some(Head::Http1(head, framing.unwrap_or(Framing::ENDED)));
        }
        let head = http::Request::builder().method(&request.method).uri(request.url()).version(Version::HTTP_2);
        let mut head = head.body(()).ok()?;
        each_header(request, purpose, |name, value| _ = head.headers_mut().append(name, value.clone()));
        if let Some(Framing::Length(length)) = framing {
            head.headers_mut().insert(CONTENT_LENGTH, length.into());
        }
        Some(Head::Http2(head.into()))
    }

    /// In HTTP/1.1 it goes out with the first write, which must follow.
    pub fn begin(&mut self, head: Head, has_body: bool) -> Result<(), Fault> {
        match (&mut self.channel.wire, head) {
            (Wire::Http1(connection), Head::Http1(head, framing)) => connection.queue_head(head, framing),
            (Wire::Http2(stream), Head::Http2(head)) => {
                stream.request = Some(stream.slot.sender.send_request(*head, !has_body)?);
            }
            _ => return Err(Fault::Malformed),
        }
        Ok(())
    }

    pub async fn write(&mut self, piece: Bytes, is_last: bool, patience: Duration) -> Result<(), Fault> {
        let Channel { wire, alarm } = &mut *self.channel;
        let write = async {
            match wire {
                Wire::Http1(connection) => connection.write_body(&piece, is_last).await,
                Wire::Http2(Stream { request: Some((_, body)), .. }) => http2::write_body(body, piece, is_last).await,
                Wire::Http2(_) => Err(Fault::Closed),
            }
        };
        alarm.within(patience, write).await
    }

    pub async fn flush(&mut self, patience: Duration) -> Result<(), Fault> {
        let Channel { wire: Wire::Http1(connection), alarm } = &mut *self.channel else { return Ok(()) };
        alarm.within(patience, connection.flush()).await
    }

    /// The answer's head, and the length of its body where the upstream said.
    pub async fn read_head(&mut self, to: &Request, patience: Duration) -> Result<(ResponseHead, Option<u64>), Fault> {
        let Channel { wire, alarm } = &mut *self.channel;
        match wire {
            Wire::Http1(connection) => {
                let mut head = alarm.within(patience, read_final_head(connection, to)).await?;
                let (framing, is_reusable) = head.framing(&to.method)?;
                connection.expect_body(framing);
                self.is_reusable = is_reusable && !to.is_upgrade();
                Ok((head, if let Framing::Length(length) = framing { Some(length) } else { None }))
            }
            Wire::Http2(stream) => {
                let (answer, _) = stream.request.as_mut().ok_or(Fault::Closed)?;
                let (head, body) = alarm.within(patience, async { Ok(answer.await?.into_parts()) }).await?;
                if head.status.is_informational() {
                    return Err(Fault::Malformed);
                }
                stream.answer = Some(body);
                let length = if has_body(head.status, &to.method) { content_length(&head.headers)? } else { Some(0) };
                Ok((ResponseHead { status: head.status, version: head.version, headers: head.headers }, length))
            }
        }
    }

    pub async fn read_body(&mut self, patience: Duration) -> Result<Option<Bytes>, Fault> {
        let Channel { wire, alarm } = &mut *self.channel;
        let read = async {
            match wire {
                Wire::Http1(connection) => connection.read_body().await,
                Wire::Http2(stream) => http2::read_body(stream.answer.as_mut().ok_or(Fault::Closed)?).await,
            }
        };
        alarm.within(patience, read).await
    }

    /// After the body. They are read in HTTP/2 alone.
    pub async fn read_trailers(&mut self, patience: Duration) -> Result<Option<HeaderMap>, Fault> {
        let Channel { wire: Wire::Http2(Stream { answer: Some(answer), .. }), alarm } = &mut *self.channel else {
            return Ok(None);
        };
        alarm.within(patience, async { Ok(answer.trailers().await?) }).await
    }

    /// Whether nothing can follow the last piece that was read. `is_all_due` is what the body's length says.
    pub fn has_ended(&self, is_all_due: bool) -> bool {
        match &self.channel.wire {
            Wire::Http1(connection) => connection.has_read_body(),
            // A stream that was reset also counts as ended, so only its length can be believed.
            Wire::Http2(stream) => is_all_due && stream.answer.as_ref().is_some_and(RecvStream::is_end_stream),
        }
    }

    /// For one whose answer has been read to its end.
    pub fn release(mut self) {
        if let Wire::Http1(connection) = &mut self.channel.wire
            && self.is_reusable
            && connection.is_at_rest()
        {
            self.pool.keep_idle(self.channel);
        }
    }

    /// After a time-out. The connection may be dead without a word, and every later stream on it would wait in vain.
    pub fn distrust(&self) {
        if let Wire::Http2(stream) = &self.channel.wire {
            stream.slot.retire_connection();
        }
    }

    /// After a 101: the connection, and what came with the head.
    pub fn into_upgraded(self) -> Option<(Socket, Bytes)> {
        if let Wire::Http1(connection) = self.channel.wire { Some(connection.into_parts()) } else { None }
    }
}

/// The request's own, and what the gateway says of itself.
fn each_header(request: &Request, purpose: Purpose, mut add: impl FnMut(&HeaderName, &HeaderValue)) {
    let is_ours = purpose != Purpose::Anonymous;
    let passed = request.headers.iter().filter(|(name, _)| !is_ours || *name != ACCEPT_ENCODING);
    passed.for_each(|(name, value)| add(name, value));
    if is_ours {
        if !request.headers.contains_key(USER_AGENT) {
            add(&USER_AGENT, &DEFAULT_USER_AGENT);
        }
        add(&ACCEPT_ENCODING, &IDENTITY);
    }
}

async fn read_final_head(connection: &mut Http1<Socket>, to: &Request) -> Result<ResponseHead, Fault> {
    for _ in 0..=MOST_INTERIM_RESPONSES {
        let head = connection.read_head(LONGEST_HEAD, ResponseHead::take).await?;
        match head.status {
            StatusCode::SWITCHING_PROTOCOLS if to.is_upgrade() => return Ok(head),
            StatusCode::SWITCHING_PROTOCOLS => break,
            status if status.is_informational() => {}
            _ => return Ok(head),
        }
    }
    Err(Fault::Malformed)
}
