//! One request and its response, over HTTP/1.1 or HTTP/2.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};

use super::Failure;
use super::dial::Dialer;
use super::lease::{Head, Lease};
use super::pool::{Pool, Socket};
use crate::connector::{Request, Rest};
use crate::model::refusal::Refusal;
use crate::policy::Purpose;
use crate::protocol::{Fault, ResponseHead};
use crate::wire::Code;

const MOST_STALE_CONNECTIONS: usize = 3;

/// Not yet scrubbed.
pub(super) struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: RawBody,
}

pub(super) struct RawBody {
    lease: Option<Lease>,
    /// Between two pieces.
    patience: Duration,
    /// Bytes still due, where the upstream said.
    pub remaining: Option<u64>,
    pub trailers: Option<Box<HeaderMap>>,
}

/// Only a GET or HEAD that reads is ever sent again, and only when a pooled connection turns out to be stale.
pub(super) async fn run(
    dialer: &Dialer,
    request: &Request,
    mutating: bool,
    purpose: Purpose,
) -> Result<Response, Failure> {
    let (repeatable, upgrades, timeouts) =
        (!mutating && request.is_repeatable(), request.is_upgrade(), dialer.timeouts());
    let lease = async |pool: Arc<Pool>| if upgrades { pool.lease_for_upgrade().await } else { pool.lease().await };
    let mut attempts = 0;
    loop {
        let connected = dialer.connect(&request.origin, purpose, lease).await;
        let mut lease = connected.map_err(|refusal| Failure { refusal, sent: attempts > 0 })?;
        let head = lease.head(request, purpose).ok_or_else(|| {
            Refusal::new(
                Code::InvalidArgs,
                "the request's URL is malformed or too long",
                "Shorten or correct the arguments.",
            )
        })?;
        attempts += 1;
        let sent = send(&mut lease, head, request, timeouts.send.0).await;
        if let (Ok(()), Some(rest)) = (sent, &request.rest) {
            let streamed = Box::pin(send_rest(&mut lease, rest, timeouts.send.0)).await;
            streamed.map_err(|refusal| Failure { refusal, sent: true })?;
        }
        let answered = match sent {
            Ok(()) => lease.read_head(request, timeouts.answer.0).await,
            Err(fault) => Err(fault),
        };
        match answered {
            Ok((ResponseHead { status, headers, .. }, remaining)) => {
                let body = RawBody { lease: Some(lease), patience: timeouts.idle.0, remaining, trailers: None };
                return Ok(Response { status, headers, body });
            }
            Err(fault)
                if repeatable && lease.is_reused && fault != Fault::Late && attempts <= MOST_STALE_CONNECTIONS => {}
            Err(fault) => return Err(Failure { refusal: broke(&lease, fault, "before it answered"), sent: true }),
        }
    }
}

async fn send(
    lease: &mut Lease,
    head: Head,
    Request { body, rest, .. }: &Request,
    patience: Duration,
) -> Result<(), Fault> {
    lease.begin(head, !body.is_empty() || rest.is_some())?;
    match body.is_empty() {
        true => lease.flush(patience).await,
        false => write(lease, body.clone(), rest.is_none(), patience).await.map(drop),
    }
}

/// Whether the upstream still listens. One may refuse a large body and stop reading, and its answer is then worth
/// more than our write error.
async fn write(lease: &mut Lease, piece: Bytes, is_last: bool, patience: Duration) -> Result<bool, Fault> {
    match lease.write(piece, is_last, patience).await {
        Err(Fault::Late) => Err(Fault::Late),
        written => Ok(written.is_ok()),
    }
}

/// A body that the guest cuts short is never ended, so the upstream cannot take it for whole.
async fn send_rest(lease: &mut Lease, rest: &Rest, patience: Duration) -> Result<(), Refusal> {
    let mut pieces = rest.take();
    loop {
        let next = tokio::time::timeout(patience, pieces.recv()).await.ok().flatten();
        let piece = next.unwrap_or_else(|| Err(Refusal::body_cut_short()))?;
        let is_last = piece.is_none();
        let written = write(lease, piece.unwrap_or_default(), is_last, patience).await;
        if !written.map_err(|fault| broke(lease, fault, "during the upload"))? || is_last {
            return Ok(());
        }
    }
}

impl RawBody {
    pub fn is_done(&self) -> bool {
        self.lease.is_none()
    }

    /// The next piece. The connection goes back to the pool with the last.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        let Some(lease) = &mut self.lease else { return Ok(None) };
        let piece = lease.read_body(self.patience).await;
        let piece = piece.map_err(|fault| broke(lease, fault, "in the middle of its answer"))?;
        let length = piece.as_ref().map_or(0, Bytes::len) as u64;
        self.remaining = self.remaining.map(|remaining| remaining.saturating_sub(length));
        if piece.is_none() {
            if self.remaining.is_some_and(|remaining| remaining > 0) {
                return Err(failed("the upstream's answer is shorter than it said".into()));
            }
            let trailers = Box::pin(lease.read_trailers(self.patience)).await;
            self.trailers = trailers.map_err(|fault| broke(lease, fault, "in its trailers"))?.map(Box::new);
        }
        if (piece.is_none() || lease.has_ended(self.remaining == Some(0)))
            && let Some(lease) = self.lease.take()
        {
            lease.release();
        }
        Ok(piece)
    }

    /// After a 101: the connection, and what came with the head.
    pub fn into_upgraded(self) -> Option<(Socket, Bytes)> {
        self.lease?.into_upgraded()
    }

    /// Reads a short body to its end, so that its connection can be used again.
    pub async fn discard(mut self) {
        if self.remaining.is_some_and(|remaining| remaining <= 16 * 1024) {
            let drain = async { while let Ok(Some(_)) = self.next().await {} };
            tokio::time::timeout(Duration::from_millis(100), drain).await.ok();
        }
    }
}

fn broke(lease: &Lease, fault: Fault, when: &str) -> Refusal {
    if fault == Fault::Late {
        lease.distrust();
        return Refusal::new(Code::UpstreamTimeout, format!("the upstream went silent {when}"), "Try again later.");
    }
    failed(format!("the upstream failed {when} ({fault})"))
}

pub(super) fn failed(message: String) -> Refusal {
    Refusal::new(Code::UpstreamFailed, message, "Try again later.")
}
