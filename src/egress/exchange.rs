//! One request and its response, over HTTP/1.1 or HTTP/2.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, HOST, TRANSFER_ENCODING, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use pingora_core::protocols::Stream;
use pingora_core::protocols::http::client::HttpSession;
use pingora_core::{Error, ErrorType};
use pingora_http::RequestHeader;

use super::Failure;
use super::dial::Dialer;
use super::pool::{Lease, Pool};
use crate::config::Timeouts;
use crate::connector::{Request, Rest};
use crate::model::refusal::Refusal;
use crate::policy::Purpose;
use crate::wire::Code;

const DEFAULT_USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("keyhatch/", env!("CARGO_PKG_VERSION")));
const MOST_INTERIM_RESPONSES: usize = 16;
const MOST_STALE_CONNECTIONS: usize = 3;

/// Not yet scrubbed.
pub(super) struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: RawBody,
}

pub(super) struct RawBody {
    lease: Option<Box<Lease>>,
    /// Bytes still due, where the upstream said.
    pub remaining: Option<u64>,
    pub trailers: Option<Box<HeaderMap>>,
}

/// Only a GET or HEAD that reads is ever sent again, and only when a pooled connection turns out to be stale.
pub(super) async fn run(
    dialer: &Dialer,
    request: Request,
    mutating: bool,
    purpose: Purpose,
) -> Result<Response, Failure> {
    let repeatable = !mutating && request.is_repeatable();
    let upgrades = request.is_upgrade();
    let lease =
        async |pool: Arc<Pool>| if upgrades { Box::pin(pool.lease_for_upgrade()).await } else { pool.lease().await };
    let mut attempts = 0;
    loop {
        let connected = dialer.connect(&request.origin, purpose, lease).await;
        let mut lease = connected.map_err(|refusal| Failure { refusal, sent: attempts > 0 })?;
        let head = head(&request, &lease.session, purpose).ok_or_else(|| {
            Refusal::new(
                Code::InvalidArgs,
                "the request's URL is malformed or too long",
                "Shorten or correct the arguments.",
            )
        })?;
        attempts += 1;
        let sent = send(&mut lease.session, head, &request, dialer.timeouts()).await;
        if let (Ok(()), Some(rest)) = (&sent, &request.rest) {
            let streamed = Box::pin(send_rest(&mut lease, rest, dialer.timeouts())).await;
            streamed.map_err(|refusal| Failure { refusal, sent: true })?;
        }
        let answered = async {
            sent?;
            // pingora times each read apart, which an upstream could stretch for ever.
            let head = read_head(&mut lease.session, upgrades, dialer.timeouts());
            let head = tokio::time::timeout(dialer.timeouts().answer.0, head).await;
            head.unwrap_or_else(|_| Err(Error::new(ErrorType::ReadTimedout)))
        };
        match answered.await {
            Ok(()) => return Response::new(lease, &request.method).map_err(|refusal| Failure { refusal, sent: true }),
            Err(error) if repeatable && lease.reused && !is_timeout(&error) && attempts <= MOST_STALE_CONNECTIONS => {}
            Err(error) => return Err(Failure { refusal: broke(&lease, &error, "before it answered"), sent: true }),
        }
    }
}

fn head(request: &Request, session: &HttpSession, purpose: Purpose) -> Option<Box<RequestHeader>> {
    let mut head = http::Request::new(()).into_parts().0;
    head.method = request.method.clone();
    if matches!(session, HttpSession::H2(_)) {
        head.uri = request.url().try_into().ok()?;
    } else {
        head.uri = request.target().try_into().ok()?;
        head.headers.reserve(request.headers.len() + 4);
        head.headers.insert(HOST, request.origin.authority().try_into().ok()?);
    }
    head.headers.extend(request.headers.iter().map(|(name, value)| (name.clone(), value.clone())));
    if purpose != Purpose::Anonymous {
        head.headers.entry(USER_AGENT).or_insert(DEFAULT_USER_AGENT);
        head.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
    match request.rest.as_ref().map_or(Some(request.body.len() as u64), |rest| rest.length) {
        Some(0) if !matches!(request.method, Method::POST | Method::PUT | Method::PATCH) => None,
        Some(length) => head.headers.insert(CONTENT_LENGTH, length.into()),
        None if matches!(session, HttpSession::H2(_)) => None,
        None => head.headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked")),
    };
    Some(Box::new(head.into()))
}

async fn send(
    session: &mut HttpSession,
    head: Box<RequestHeader>,
    Request { body, rest, .. }: &Request,
    timeouts: &Timeouts,
) -> Result<(), Box<Error>> {
    session.set_write_timeout(Some(timeouts.send.0));
    match session {
        HttpSession::H2(h2) => h2.write_request_header(head, body.is_empty() && rest.is_none())?,
        _ => session.write_request_header(head).await?,
    }
    if !body.is_empty() {
        Box::pin(write(session, body.clone(), rest.is_none())).await?;
    }
    Ok(())
}

/// Whether the upstream still listens. One may refuse a large body and stop reading, and its answer is then worth
/// more than our write error.
async fn write(session: &mut HttpSession, piece: Bytes, last: bool) -> Result<bool, Box<Error>> {
    let mut written = if piece.is_empty() { Ok(()) } else { session.write_request_body(piece, last).await };
    if last && written.is_ok() {
        written = session.finish_request_body().await;
    }
    match written {
        Err(error) if is_timeout(&error) => Err(error),
        written => Ok(written.is_ok()),
    }
}

/// A body that the guest cuts short is never ended, so the upstream cannot take it for whole.
async fn send_rest(lease: &mut Lease, rest: &Rest, timeouts: &Timeouts) -> Result<(), Refusal> {
    let mut pieces = rest.take();
    loop {
        let next = tokio::time::timeout(timeouts.send.0, pieces.recv()).await.ok().flatten();
        let piece = next.unwrap_or_else(|| Err(Refusal::body_cut_short()))?;
        let last = piece.is_none();
        let written = write(&mut lease.session, piece.unwrap_or_default(), last).await;
        if !written.map_err(|error| broke(lease, &error, "during the upload"))? || last {
            return Ok(());
        }
    }
}

async fn read_head(session: &mut HttpSession, upgrades: bool, timeouts: &Timeouts) -> Result<(), Box<Error>> {
    session.set_read_timeout(None);
    for _ in 0..MOST_INTERIM_RESPONSES {
        session.read_response_header().await?;
        let status = session.response_header().map(|head| head.status);
        let switches = status == Some(StatusCode::SWITCHING_PROTOCOLS);
        if !status.is_some_and(|status| status.is_informational()) || switches && upgrades {
            session.set_read_timeout(Some(timeouts.idle.0));
            return Ok(());
        }
        // HTTP/2 hands over no interim response, and pingora panics if asked for a second head.
        if switches || session.as_http1().is_none() {
            break;
        }
    }
    Err(Error::new(ErrorType::InvalidHTTPHeader))
}

impl Response {
    fn new(lease: Box<Lease>, method: &Method) -> Result<Self, Refusal> {
        let head = lease.session.response_header().ok_or_else(|| failed("the upstream sent no answer".into()))?;
        let (status, headers) = (head.status, head.headers.clone());
        let remaining = if method == Method::HEAD || matches!(status.as_u16(), 204 | 304) {
            Some(0)
        } else if headers.contains_key(TRANSFER_ENCODING) {
            None
        } else {
            headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok())
        };
        Ok(Self { status, headers, body: RawBody { lease: Some(lease), remaining, trailers: None } })
    }
}

impl RawBody {
    pub fn is_done(&self) -> bool {
        self.lease.is_none()
    }

    /// The next piece. The connection goes back to the pool with the last. pingora reads trailers in HTTP/2 alone.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        let Some(lease) = &mut self.lease else { return Ok(None) };
        let piece = lease.session.read_response_body().await;
        let piece = piece.map_err(|error| broke(lease, &error, "in the middle of its answer"))?;
        let length = piece.as_ref().map_or(0, Bytes::len) as u64;
        self.remaining = self.remaining.map(|remaining| remaining.saturating_sub(length));
        if piece.is_none() && self.remaining.is_some_and(|remaining| remaining > 0) {
            return Err(failed("the upstream's answer is shorter than it said".into()));
        }
        if let (None, HttpSession::H2(h2)) = (&piece, &mut lease.session) {
            let trailers = Box::pin(h2.read_trailers()).await;
            let trailers = trailers.map_err(|error| broke(lease, &error, "in its trailers"))?;
            self.trailers = trailers.map(Box::new);
        }
        // An HTTP/2 stream that was reset also counts as done, so only its length or its end can be believed.
        let complete = self.remaining == Some(0) || lease.session.as_http1().is_some();
        if (piece.is_none() || complete && lease.session.response_done())
            && let Some(lease) = self.lease.take()
        {
            lease.release();
        }
        Ok(piece)
    }

    /// After a 101: what came with the head, and the connection.
    pub fn into_upgraded(self) -> Option<(Bytes, Stream)> {
        let mut session = self.lease?.take_http1()?;
        let early = session.read_body_bytes().now_or_never().and_then(|read| read.ok()?);
        Some((early.unwrap_or_default(), session.into_inner()))
    }

    /// Reads a short body to its end, so that its connection can be used again.
    pub async fn discard(mut self) {
        if self.remaining.is_some_and(|remaining| remaining <= 16 * 1024) {
            let drain = async { while let Ok(Some(_)) = self.next().await {} };
            tokio::time::timeout(Duration::from_millis(100), drain).await.ok();
        }
    }
}

fn is_timeout(error: &Error) -> bool {
    matches!(error.etype, ErrorType::ReadTimedout | ErrorType::WriteTimedout)
}

/// Uses the error's type alone: its text can quote what the upstream sent, which may be the secret.
fn broke(lease: &Lease, error: &Error, when: &str) -> Refusal {
    if is_timeout(error) {
        lease.distrust();
        return Refusal::new(Code::UpstreamTimeout, format!("the upstream went silent {when}"), "Try again later.");
    }
    failed(format!("the upstream failed {when} ({})", error.etype.as_str()))
}

pub(super) fn failed(message: String) -> Refusal {
    Refusal::new(Code::UpstreamFailed, message, "Try again later.")
}
