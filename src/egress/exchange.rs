//! Sends one request, with retries, and reads its response, over HTTP/1.1 or HTTP/2.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_ENCODING;
use http::{HeaderMap, StatusCode};
use pingora_core::protocols::Stream;

use super::dial::Dialer;
use super::endpoint::Endpoint;
use super::error::{SendError, upstream_failed};
use super::http2::Http2Limits;
use super::pooled_connection::{PooledConnection, ResponseHead};
use super::upload::{BodySource, BodyUpload, UploadError};
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::policy::{Permit, Purpose};
use crate::protocol::{Error, ErrorKind, Http1Stream, ReusableTimer};
use crate::wire::Code;

/// How many times a request is sent again after the server has said that it did not process it. A server that
/// takes fewer requests on a connection than are waiting can turn the same one away several times in a row.
const MAX_UNPROCESSED_RETRIES: usize = 10;
/// The combined size of pingora's read buffer and ours.
const READ_BUFFERS_BYTES: usize = 128 * 1024;
const TYPICAL_FRAME_BYTES: usize = 16 * 1024;

/// A response that has not been decoded or scrubbed yet.
pub(super) struct RawResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: RawBody,
}

pub(super) struct RawBody {
    waiter: ResponseWaiter,
    connection: Option<PooledConnection>,
    /// The longest wait between two pieces of the body.
    timeout: Duration,
    /// A moving average of the size of a piece.
    piece_bytes: usize,
    /// The bytes still to come, if the upstream stated a length.
    pub remaining: Option<u64>,
    pub trailers: Option<Box<HeaderMap>>,
    /// Whether the caller will finish the upload, through [`Self::take_upload`]. Otherwise [`Self::next`] finishes it
    /// before it returns the last piece.
    pub hands_over_upload: bool,
}

/// Waits for the upstream, and keeps the upload going meanwhile.
struct ResponseWaiter {
    upload: Option<BodyUpload>,
    timer: ReusableTimer,
    status: Option<StatusCode>,
}

enum ExchangeError {
    Guest(Refusal),
    Upstream(Error, &'static str),
}

/// A request is sent again if the server says that it did not process it. A GET or HEAD that reads is also sent once
/// more, on a new connection, if a pooled one fails before the response's head.
pub(super) async fn run(dialer: &Dialer, permit: &Permit, request: &Request) -> Result<RawResponse, SendError> {
    let (timeouts, purpose, source) = (dialer.timeouts(), permit.purpose(), BodySource::new(request));
    let mut tenant = permit.tenant().filter(|_| !request.is_upgrade());
    let http2 = if purpose == Purpose::Anonymous { Http2Limits::EXCLUSIVE } else { Http2Limits::SHARED };
    let (mut sent, mut refusals) = (false, 0);
    loop {
        let acquire =
            |endpoint: Arc<Endpoint>| PooledConnection::acquire(endpoint.peer(tenant, http2, request.is_upgrade()));
        let connected = dialer.connect(&request.origin, permit, acquire).await;
        let mut connection = connected.map_err(|refusal| SendError { refusal, sent })?;
        let head = connection.build_head(request, purpose).ok_or_else(|| {
            let message = "the request's URL is malformed or too long";
            Refusal::new(Code::InvalidArgs, message, "Shorten or correct the arguments.")
        })?;
        let mut waiter = ResponseWaiter { upload: None, timer: connection.take_timer(), status: None };
        let responded = async {
            const WHEN: &str = "before it responded";
            let writer = waiter.wait(timeouts.send.0, WHEN, connection.send_head(head, request.has_body())).await?;
            waiter.upload = writer.map(|writer| source.upload(writer, timeouts.send.0));
            waiter.wait(timeouts.answer(permit.connector_timeout()), WHEN, connection.read_head(request)).await
        };
        let (error, when) = match responded.await {
            Ok(ResponseHead { status, mut headers, length: mut remaining }) => {
                waiter.status = Some(status);
                let forwarding = connection.peer.endpoint.dial_path.forwarding();
                if forwarding.is_some() && status == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
                    let hint = "Nothing was sent. The operator can check the password in `egress.parent_proxy`.";
                    let refusal = Refusal::new(Code::UpstreamFailed, "the parent proxy answered 407", hint);
                    return Err(SendError { refusal, sent });
                }
                let is_withheld = forwarding.is_some_and(|proxy| proxy.may_quote_password(status, &headers));
                if is_withheld {
                    headers.remove(CONTENT_ENCODING);
                    (remaining, waiter.upload) = (Some(0), None);
                }
                let body = RawBody {
                    waiter,
                    connection: (!is_withheld).then_some(connection),
                    timeout: timeouts.idle(permit.connector_timeout()),
                    piece_bytes: TYPICAL_FRAME_BYTES,
                    remaining,
                    trailers: None,
                    hands_over_upload: false,
                };
                return Ok(RawResponse { status, headers, body });
            }
            Err(ExchangeError::Guest(refusal)) => return Err(SendError { refusal, sent: true }),
            Err(ExchangeError::Upstream(error, when)) => (error, when),
        };
        drop(waiter);
        let refusal = connection_failed(&connection, &error, when);
        if error.kind == ErrorKind::Unprocessed {
            refusals += 1;
            if refusals > MAX_UNPROCESSED_RETRIES || !source.can_replay() {
                let hint = "It did not process the request, so it is safe to try again later.".into();
                return Err(SendError { refusal: Refusal { hint, ..refusal }, sent });
            }
        } else if permit.is_repeatable() && connection.is_reused && error.kind != ErrorKind::Timeout {
            (sent, tenant) = (true, None);
        } else {
            return Err(SendError { refusal, sent: true });
        }
    }
}

impl ResponseWaiter {
    /// `timeout` counts from the end of the upload, which has timeouts of its own.
    async fn wait<T>(
        &mut self,
        timeout: Duration,
        when: &'static str,
        read: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, ExchangeError> {
        let mut read = pin!(read);
        if let Some(upload) = &mut self.upload {
            let uploaded = tokio::select! {
                read = &mut read => return read.map_err(|error| ExchangeError::Upstream(error, when)),
                uploaded = upload.run() => uploaded,
            };
            self.upload = None;
            match (uploaded, self.status) {
                (Err(UploadError::Timeout), None) => {
                    return Err(ExchangeError::Upstream(Error::timeout(), "during the upload"));
                }
                // After an error status, a client may stop uploading and must still get the rest of the response.
                (Err(UploadError::Guest(refusal)), status) if status.is_none_or(|status| status.is_success()) => {
                    return Err(ExchangeError::Guest(refusal));
                }
                _ => {}
            }
        }
        self.timer.timeout(timeout, read).await.map_err(|error| ExchangeError::Upstream(error, when))
    }
}

impl RawBody {
    pub fn is_done(&self) -> bool {
        self.connection.is_none()
    }

    /// Estimates how much memory the response will buffer if the caller stops reading it.
    pub fn backlog_bytes(&self) -> usize {
        let http2 =
            self.connection.as_ref().filter(|connection| connection.is_http2()).map(|connection| connection.peer.http2);
        READ_BUFFERS_BYTES + http2.map_or(0, |limits| limits.backlog_bytes(self.remaining, self.piece_bytes))
    }

    /// Reads the next piece of the body. After the last one, the connection returns to the pool.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        let Self { waiter, connection: Some(connection), timeout, piece_bytes, remaining, trailers, hands_over_upload } =
            self
        else {
            return Ok(None);
        };
        let piece = waiter.wait(*timeout, "in the middle of its response", connection.read_body()).await;
        let piece = piece.map_err(|error| error.into_refusal(connection))?;
        let length = piece.as_ref().map_or(0, Bytes::len) as u64;
        *piece_bytes = (*piece_bytes * 7 + length as usize) / 8;
        *remaining = remaining.map(|remaining| remaining.saturating_sub(length));
        if piece.is_none() && connection.is_http2() {
            let read = Box::pin(waiter.wait(*timeout, "in its trailers", connection.read_trailers())).await;
            *trailers = read.map_err(|error| error.into_refusal(connection))?.map(Box::new);
        }
        if piece.is_some() && !connection.has_ended() {
            return Ok(piece);
        }
        if remaining.is_some_and(|remaining| remaining > 0) {
            return Err(upstream_failed("the upstream's response is shorter than its `Content-Length`".into()));
        }
        waiter.upload.take_if(|_| !waiter.status.is_some_and(|status| status.is_success()));
        if let Some(upload) = waiter.upload.take_if(|_| !*hands_over_upload) {
            Box::pin(upload.finish()).await;
        }
        if let Some(connection) = self.connection.take() {
            connection.release(std::mem::take(&mut self.waiter.timer));
        }
        Ok(piece)
    }

    /// Takes the unfinished upload, if the upstream responded with success before it ended. Call it after the last
    /// piece.
    pub fn take_upload(&mut self) -> Option<BodyUpload> {
        self.waiter.upload.take()
    }

    /// Takes over the connection after a 101 response.
    pub fn into_upgraded(self) -> Option<Http1Stream<Stream>> {
        self.connection?.into_upgraded()
    }

    /// Reads a short body to its end, so that its connection can be used again.
    pub async fn discard(mut self) {
        if self.remaining.is_some_and(|remaining| remaining <= 16 * 1024) {
            let drain = async { while let Ok(Some(_)) = self.next().await {} };
            tokio::time::timeout(Duration::from_millis(100), drain).await.ok();
        }
    }
}

impl ExchangeError {
    fn into_refusal(self, connection: &PooledConnection) -> Refusal {
        match self {
            Self::Guest(refusal) => refusal,
            Self::Upstream(error, when) => connection_failed(connection, &error, when),
        }
    }
}

fn connection_failed(connection: &PooledConnection, error: &Error, when: &str) -> Refusal {
    tracing::debug!(origin = %connection.peer, when, cause = %error.cause, "an upstream's connection broke");
    // After a timeout the connection may have died silently, and every later stream on it would time out too.
    if matches!(error.kind, ErrorKind::Timeout | ErrorKind::Unprocessed) {
        connection.retire();
    }
    if error.kind == ErrorKind::Timeout {
        return Refusal::new(Code::UpstreamTimeout, format!("the upstream timed out {when}"), "Try again later.");
    }
    upstream_failed(format!("the upstream failed {when} ({error})"))
}
