//! Reading a guest's request body: its start into memory, and the rest as the upstream takes it.

use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::Version;

use super::Session;
use crate::connector::Piece;
use crate::gateway::Visitor;
use crate::model::refusal::Refusal;
use crate::protocol::{Alarm, ErrorKind};
use crate::wire::Code;

const READ_TIMEOUT: Duration = Duration::from_secs(120);
/// A body up to this long is not counted against its workspace's memory, so small calls go on when that is used up.
pub(super) const UNCOUNTED: usize = 64 * 1024;

/// For a door whose requests are messages.
pub(super) async fn read_whole(session: &mut Session, limit: usize) -> Result<Bytes, Refusal> {
    let too_large =
        || Refusal::new(Code::TooLarge, format!("the request is larger than {limit} bytes"), "Send less in one call.");
    // In HTTP/1.0 an answer that was cut short looks like a whole one.
    if session.head.version < Version::HTTP_11 {
        return Err(Refusal::new(Code::BadRequest, "this door needs HTTP/1.1", "Use HTTP/1.1."));
    }
    if session.length.is_some_and(|length| length > limit as u64) {
        return Err(too_large());
    }
    let (body, is_whole) = read_start(session, limit).await?;
    if is_whole { Ok(body) } else { Err(too_large()) }
}

/// Reads until the body ends or has passed `limit`. Gives what was read, and whether that is all.
pub(super) async fn read_start(session: &mut Session, limit: usize) -> Result<(Bytes, bool), Refusal> {
    let read = async {
        let (declared, mut body) = (session.length, Vec::new());
        while let Some(piece) = next(session).await? {
            if Some(piece.len() as u64) == declared && piece.len() <= limit.min(UNCOUNTED) {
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
    Alarm::default().within(READ_TIMEOUT, read.map(Ok)).await.unwrap_or_else(|_| Err(Refusal::body_cut_short()))
}

pub(super) async fn next(session: &mut Session) -> Piece {
    session.read_body().await.map_err(|error| match error.kind {
        ErrorKind::TooLarge => {
            Refusal::new(Code::TooLarge, "the request's trailers or chunk extensions are too large", "Leave them out.")
        }
        _ => Refusal::body_cut_short(),
    })
}
