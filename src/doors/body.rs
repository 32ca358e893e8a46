//! Reading a guest's request body: its start into memory, and the rest as the upstream takes it.

use std::time::Duration;

use bytes::Bytes;
use http::Version;
use http::header::{CONTENT_LENGTH, EXPECT, TRANSFER_ENCODING};
use pingora_core::protocols::http::ServerSession;
use tokio::sync::mpsc;

use crate::connector::Piece;
use crate::gateway::Visitor;
use crate::model::refusal::Refusal;
use crate::policy::Caller;
use crate::wire::Code;

const READ_TIMEOUT: Duration = Duration::from_secs(120);
/// A body up to this long is not counted against its workspace's memory, so small calls go on when that is used up.
pub(super) const UNCOUNTED: usize = 64 * 1024;
/// More than a token's signature, which may lie across two pieces.
const SEAM: usize = 64;

/// Whether every reader would agree on where the body ends.
pub(super) fn is_framed_clearly(session: &ServerSession) -> bool {
    let head = session.req_header();
    let values = |name| head.headers.get_all(name).iter().map(|value| value.as_bytes());
    let (mut encodings, mut lengths) = (values(TRANSFER_ENCODING), values(CONTENT_LENGTH));
    match (encodings.next(), encodings.next(), lengths.next(), lengths.next()) {
        (None, _, None, _) => true,
        (None, _, Some(length), None) => length.iter().all(u8::is_ascii_digit) && declared_length(session).is_some(),
        // pingora has taken out any `Content-Length` that came with it.
        (Some(encoding), None, None, _) => {
            let raw = session.to_h1_raw().to_ascii_lowercase();
            encoding.eq_ignore_ascii_case(b"chunked")
                && head.version == Version::HTTP_11
                && memchr::memmem::find(&raw, b"\ncontent-length:").is_none()
        }
        _ => false,
    }
}

pub(super) fn declared_length(session: &ServerSession) -> Option<u64> {
    session.get_header(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

pub(super) fn expects_continue(session: &ServerSession) -> bool {
    session.get_header_bytes(EXPECT).eq_ignore_ascii_case(b"100-continue")
}

/// For a door whose requests are messages.
pub(super) async fn read_whole(session: &mut ServerSession, limit: usize) -> Result<Bytes, Refusal> {
    let too_large =
        || Refusal::new(Code::TooLarge, format!("the request is larger than {limit} bytes"), "Send less in one call.");
    // In HTTP/1.0 an answer that was cut short looks like a whole one.
    if session.req_header().version < Version::HTTP_11 {
        return Err(Refusal::new(Code::BadRequest, "this door needs HTTP/1.1", "Use HTTP/1.1."));
    }
    if declared_length(session).is_some_and(|length| length > limit as u64) {
        return Err(too_large());
    }
    let (body, is_whole) = read_start(session, limit).await?;
    if is_whole { Ok(body) } else { Err(too_large()) }
}

/// Reads until the body ends or has passed `limit`. Gives what was read, and whether that is all.
pub(super) async fn read_start(session: &mut ServerSession, limit: usize) -> Result<(Bytes, bool), Refusal> {
    let read = async {
        let (declared, mut body) = (declared_length(session), Vec::new());
        while let Some(piece) = next(session).await? {
            if Some(piece.len() as u64) == declared && piece.len() <= limit {
                return Ok((piece, true));
            }
            if body.len() + piece.len() > UNCOUNTED {
                Visitor::buffer(piece.len())?;
            }
            body.extend_from_slice(&piece);
            if body.len() > limit {
                return Ok((body.into(), false));
            }
        }
        Ok((body.into(), true))
    };
    tokio::time::timeout(READ_TIMEOUT, read).await.unwrap_or_else(|_| Err(Refusal::body_cut_short()))
}

/// `start` is what was read before.
pub(super) async fn pump(session: &mut ServerSession, caller: &Caller, start: &[u8], pieces: mpsc::Sender<Piece>) {
    let mut seam = start[start.len().saturating_sub(SEAM)..].to_vec();
    loop {
        let piece = next(session).await.and_then(|piece| {
            let bytes = piece.as_deref().unwrap_or_default();
            seam.extend(&bytes[..bytes.len().min(SEAM)]);
            if caller.find_token(&seam).or(caller.find_token(bytes)).is_some() {
                return Err(Refusal::own_token());
            }
            seam.extend(&bytes[bytes.len().saturating_sub(SEAM).max(bytes.len().min(SEAM))..]);
            seam.drain(..seam.len().saturating_sub(SEAM));
            Ok(piece)
        });
        let goes_on = matches!(piece, Ok(Some(_)));
        if pieces.send(piece).await.is_err() || !goes_on {
            return;
        }
    }
}

async fn next(session: &mut ServerSession) -> Piece {
    if session.response_written().is_none() && expects_continue(session) {
        Box::pin(session.write_continue_response()).await.map_err(|_| Refusal::body_cut_short())?;
    }
    session.read_request_body().await.map_err(|_| Refusal::body_cut_short())
}

/// Ends when the guest has left. What it still sends of its body is dropped.
pub(super) async fn left(session: &mut ServerSession) {
    while !session.is_body_done() {
        match session.read_request_body().await {
            Ok(Some(_)) => {}
            Ok(None) => break,
            Err(_) => return,
        }
    }
    session.read_body_or_idle(true).await.ok();
}
