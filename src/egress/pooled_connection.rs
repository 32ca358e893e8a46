//! An upstream HTTP/1.1 connection or HTTP/2 stream, borrowed from the pool for one request.

use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{ACCEPT_ENCODING, CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, Version};
use pingora_core::protocols::Stream;
use pingora_core::protocols::http::client::HttpSession;
use pingora_core::protocols::http::v1::client::HttpSession as Http1Session;
use pingora_core::protocols::http::v2::client::Http2Session;
use pingora_core::upstreams::peer::Peer as _;
use pingora_http::RequestHeader;
use tokio::io::AsyncWriteExt;

use super::dial_path::ConnectError;
use super::endpoint::Peer;
use super::http2::MAX_HEAD_BYTES;
use super::upload::BodyWriter;
use crate::model::request::Request;
use crate::policy::Purpose;
use crate::protocol::{BodyReader, Error, ErrorKind, Http1Stream, LineLimits, ReusableTimer, StreamAdapter};
use crate::protocol::{content_length, had_content_length, has_body, header_tokens, keeps_alive};

/// Shorter than most servers' idle timeout, so that a server rarely closes a connection just as a write is sent.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// The limit for HTTP/2, where a response could otherwise overflow a `HeaderMap`. pingora limits HTTP/1.1 to 256.
const MAX_HEADERS: usize = 1024;
const MAX_INTERIM_RESPONSES: usize = 15;
static DEFAULT_USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("keyhatch/", env!("CARGO_PKG_VERSION")));

/// Dropping it closes the connection, or resets the stream.
pub(super) struct PooledConnection {
    channel: Box<UpstreamSession>,
    pub peer: Peer,
    pub is_reused: bool,
}

#[expect(clippy::large_enum_variant, reason = "it is boxed")]
enum UpstreamSession {
    Http1 { session: Http1Session, stream: Http1Stream<Stream>, body: BodyReader, is_reusable: bool },
    Http2(Http2Session),
    Released,
}

pub(super) struct ResponseHead {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The length of the body, if the upstream stated it.
    pub length: Option<u64>,
}

impl PooledConnection {
    /// Takes a connection from the pool, or else opens one.
    pub async fn acquire(peer: Peer) -> Result<Self, ConnectError> {
        let connector = &peer.endpoint.connectors.http;
        if let Some(stream) = connector.transport().reused_stream(&peer).await {
            return Ok(Self::new(HttpSession::H1(Http1Session::new(stream)), peer, true));
        }
        // An error means that the pooled connection has closed.
        if let Ok(Some(session)) = connector.reused_http_session(&peer).await {
            return Ok(Self::new(HttpSession::H2(session), peer, true));
        }
        // Boxed, so that the handshake's state does not enlarge every call's future.
        let connected = Box::pin(tokio::time::timeout(peer.endpoint.timeout, peer.endpoint.connect(&peer))).await;
        Ok(Self::new(connected.unwrap_or(Err(ConnectError::Timeout))?, peer, false))
    }

    fn new(session: HttpSession, peer: Peer, is_reused: bool) -> Self {
        let channel = match session {
            HttpSession::H1(session) => {
                let (session, stream) = match StreamAdapter::find_http1(session.stream()) {
                    Some(stream) => (session, stream),
                    None => {
                        let (id, stream) = (session.stream().id(), Http1Stream::new(session.into_inner()));
                        (Http1Session::new(StreamAdapter::http1(stream.clone(), id)), stream)
                    }
                };
                UpstreamSession::Http1 { session, stream, body: BodyReader::new(false), is_reusable: false }
            }
            HttpSession::H2(session) => UpstreamSession::Http2(session),
            HttpSession::Custom(()) => UpstreamSession::Released,
        };
        Self { channel: channel.into(), peer, is_reused }
    }

    pub fn is_http2(&self) -> bool {
        matches!(*self.channel, UpstreamSession::Http2(_))
    }

    /// Takes the connection's reusable timer. [`Self::release`] puts it back.
    pub fn take_timer(&self) -> ReusableTimer {
        if let UpstreamSession::Http1 { stream, .. } = &*self.channel {
            stream.swap_timer(ReusableTimer::default())
        } else {
            ReusableTimer::default()
        }
    }

    /// Builds the request head. Returns `None` if the request's URL cannot be sent.
    pub fn build_head(&self, request: &Request, purpose: Purpose) -> Option<Box<RequestHeader>> {
        let (mut head, ()) = http::Request::new(()).into_parts();
        let target = if self.is_http2() { request.url() } else { request.target() };
        if !request.path.starts_with('/') || target.contains('#') {
            return None;
        }
        (head.method, head.uri) = (request.method.clone(), Uri::try_from(target).ok()?);
        let headers = &mut head.headers;
        headers.reserve(request.headers.len() + 5);
        if !self.is_http2() {
            headers.insert(HOST, self.peer.endpoint.host.clone()?);
        }
        request.headers.iter().for_each(|(name, value)| _ = headers.append(name, value.clone()));
        if purpose != Purpose::Anonymous {
            headers.entry(USER_AGENT).or_insert_with(|| DEFAULT_USER_AGENT.clone());
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        match request.body_length() {
            Some(0) if !matches!(request.method, Method::POST | Method::PUT | Method::PATCH) => None,
            Some(length) => headers.insert(CONTENT_LENGTH, length.into()),
            None if self.is_http2() => None,
            None => headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked")),
        };
        // A server that responds without reading the body would parse it as the next request, and a client cannot tell
        // whether it was read. So an HTTP/1.1 connection is closed after a request with a body.
        if !self.is_http2() && request.has_body() {
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }
        let mut head: Box<RequestHeader> = Box::new(head.into());
        if let Some(forwarding) = self.peer.endpoint.dial_path.forwarding() {
            forwarding.address(&mut head, request, purpose)?;
        }
        Some(head)
    }

    /// Returns a writer if the request has a body. In HTTP/1.1 the head is then sent with the body's first write.
    pub async fn send_head(&mut self, head: Box<RequestHeader>, has_body: bool) -> Result<Option<BodyWriter>, Error> {
        match &mut *self.channel {
            // A session cannot read while it writes, so a second session writes the body.
            UpstreamSession::Http1 { stream, .. } if has_body => {
                let mut session = Box::new(Http1Session::new(StreamAdapter::http1(stream.clone(), 0)));
                session.write_request_header(head).await?;
                Ok(Some(BodyWriter::Http1 { session, stream: stream.clone() }))
            }
            UpstreamSession::Http1 { session, stream, .. } => {
                session.write_request_header(head).await?;
                stream.flush().await?;
                Ok(None)
            }
            UpstreamSession::Http2(session) => {
                session.write_request_header(head, !has_body).map_err(|error| match Error::from(error) {
                    // The stream was never opened.
                    Error { kind: ErrorKind::Closed, cause } => Error::new(ErrorKind::Unprocessed, cause),
                    other => other,
                })?;
                Ok(session.take_request_body_writer().filter(|_| has_body).map(BodyWriter::Http2))
            }
            UpstreamSession::Released => Err(released_error()),
        }
    }

    pub async fn read_head(&mut self, to: &Request) -> Result<ResponseHead, Error> {
        match &mut *self.channel {
            UpstreamSession::Http1 { session, stream, body, is_reusable } => {
                read_final_head(session, stream, to).await?;
                let head = session.resp_header().ok_or_else(released_error)?;
                let (status, headers) = (head.status, head.headers.clone());
                let coding = header_tokens(&headers, TRANSFER_ENCODING).last();
                let is_chunked = coding.is_some_and(|coding| coding.eq_ignore_ascii_case(b"chunked"));
                // pingora does not skip a trailing empty list item, and so would not decode the body as chunked.
                if headers
                    .get_all(TRANSFER_ENCODING)
                    .iter()
                    .any(|value| value.as_bytes().trim_ascii().last().is_none_or(|last| *last == b','))
                {
                    return Err(Error::new(ErrorKind::Malformed, "`Transfer-Encoding` ends with an empty item"));
                }
                let (has_body, length) = (has_body(status, &to.method), content_length(&headers));
                let has_clear_end = match (has_body, coding) {
                    (true, None) => length.is_some(),
                    (true, Some(_)) => {
                        is_chunked
                            && head.version == Version::HTTP_11
                            && !had_content_length(&session.get_headers_raw_bytes())
                    }
                    // Some servers send the body that they announce even when the status or method forbids one.
                    (false, None) => length.map_or(to.method != Method::HEAD, |length| length == 0),
                    (false, Some(_)) => false,
                };
                *is_reusable = has_clear_end && keeps_alive(head.version, &headers) && !to.has_body();
                let length = if has_body { length } else { Some(0) };
                stream.set_limits(if has_body && is_chunked { LineLimits::CHUNKED } else { LineLimits::NONE });
                *body = BodyReader::new(length != Some(0));
                Ok(ResponseHead { status, headers, length })
            }
            UpstreamSession::Http2(session) => {
                session.read_response_header().await?;
                let head = session.response_header().ok_or_else(released_error)?;
                if head.status.is_informational() {
                    return Err(Error::new(ErrorKind::Malformed, "no final response followed an interim one"));
                }
                let length = if has_body(head.status, &to.method) { content_length(&head.headers) } else { Some(0) };
                Ok(ResponseHead { status: head.status, headers: check_header_count(head.headers.clone())?, length })
            }
            UpstreamSession::Released => Err(released_error()),
        }
    }

    pub async fn read_body(&mut self) -> Result<Option<Bytes>, Error> {
        match &mut *self.channel {
            UpstreamSession::Http1 { session, body, .. } => body.read(session).await,
            UpstreamSession::Http2(session) => Ok(session.read_response_body().await?),
            UpstreamSession::Released => Err(released_error()),
        }
    }

    /// Call it after the body has ended. Only HTTP/2 trailers are read.
    pub async fn read_trailers(&mut self) -> Result<Option<HeaderMap>, Error> {
        let UpstreamSession::Http2(session) = &mut *self.channel else { return Ok(None) };
        session.read_trailers().await?.map(check_header_count).transpose()
    }

    /// Whether nothing can follow the last piece that was read.
    pub fn has_ended(&self) -> bool {
        match &*self.channel {
            UpstreamSession::Http1 { body, .. } => body.is_done(),
            UpstreamSession::Http2(session) => session.response_finished(),
            UpstreamSession::Released => true,
        }
    }

    /// Returns the connection to the pool. Call it only after the whole response has been read. pingora drops the
    /// connection if extra bytes have arrived.
    pub fn release(mut self, timer: ReusableTimer) {
        if !self.is_http2()
            && self.peer.is_pooled
            && let UpstreamSession::Http1 { mut session, stream, is_reusable: true, .. } = self.take()
        {
            stream.swap_timer(timer);
            session.respect_keepalive();
            // `reuse` waits only to shut down a connection that is not reusable, and dropping it closes that too.
            if let Some(Some(reusable)) = session.reuse().now_or_never() {
                let transport = self.peer.endpoint.connectors.http.transport();
                transport.release_stream(reusable, self.peer.reuse_hash(), Some(IDLE_TIMEOUT));
            }
        }
    }

    /// Stops new streams from being opened on this HTTP/2 connection.
    pub fn retire(&self) {
        if let UpstreamSession::Http2(session) = &*self.channel {
            session.conn.mark_shutdown();
        }
    }

    /// Takes over the connection after a 101 response.
    pub fn into_upgraded(mut self) -> Option<Http1Stream<Stream>> {
        if let UpstreamSession::Http1 { stream, .. } = &mut *self.channel { Some(stream.clone()) } else { None }
    }

    fn take(&mut self) -> UpstreamSession {
        std::mem::replace(&mut *self.channel, UpstreamSession::Released)
    }
}

/// An HTTP/2 stream must be released to the connector however it ends, or the connector never frees the connection.
impl Drop for PooledConnection {
    fn drop(&mut self) {
        if !self.peer.is_pooled {
            self.retire();
        }
        if let UpstreamSession::Http2(session) = self.take()
            && tokio::runtime::Handle::try_current().is_ok()
        {
            self.peer.endpoint.connectors.http.release_http_session(session, &self.peer, Some(IDLE_TIMEOUT));
        }
    }
}

async fn read_final_head(session: &mut Http1Session, stream: &Http1Stream<Stream>, to: &Request) -> Result<(), Error> {
    for _ in 0..=MAX_INTERIM_RESPONSES {
        stream.set_limits(LineLimits::response_head(MAX_HEAD_BYTES));
        session.read_response().await?;
        match session.get_status() {
            Some(StatusCode::SWITCHING_PROTOCOLS) if !to.is_upgrade() => break,
            Some(status) if status.is_informational() && status != StatusCode::SWITCHING_PROTOCOLS => {}
            _ => return Ok(()),
        }
    }
    Err(Error::new(ErrorKind::Malformed, "an unrequested upgrade, or too many interim responses"))
}

fn check_header_count(headers: HeaderMap) -> Result<HeaderMap, Error> {
    if headers.len() > MAX_HEADERS { Err(Error::new(ErrorKind::TooLarge, "too many headers")) } else { Ok(headers) }
}

fn released_error() -> Error {
    Error::new(ErrorKind::Closed, "the connection was released")
}
