//! Writing answers to a guest. Each function gives `None` if the connection must be dropped.

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, EXPECT, RETRY_AFTER, TRANSFER_ENCODING, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Version};
use pingora_core::protocols::http::ServerSession;
use serde::Serialize;

use crate::gateway::{Refused, Reply};
use crate::model::record::Outcome;
use crate::wire;

const CALL_ID: HeaderName = HeaderName::from_static(wire::CALL_ID_HEADER);
const ERROR: HeaderName = HeaderName::from_static(wire::ERROR_HEADER);
const OUTCOME: HeaderName = HeaderName::from_static(wire::OUTCOME_HEADER);

pub(super) fn expects_continue(session: &ServerSession) -> bool {
    session.get_header_bytes(EXPECT).eq_ignore_ascii_case(b"100-continue")
}

pub(super) async fn refusal(session: &mut ServerSession, Refused { call_id, refusal }: Refused) -> Option<()> {
    let status = StatusCode::from_u16(refusal.code.status()).ok()?;
    let mut headers = HeaderMap::new();
    headers.insert(ERROR, HeaderValue::from_static(refusal.code.as_str()));
    headers.insert(CALL_ID, call_id.try_into().ok()?);
    headers.extend(refusal.retry_after.map(|wait| (RETRY_AFTER, wait.as_secs().into())));
    if status == StatusCode::UNAUTHORIZED {
        headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    Box::pin(json(session, status, headers, &refusal.into_body())).await
}

pub(super) async fn json(
    session: &mut ServerSession,
    status: StatusCode,
    mut headers: HeaderMap,
    body: &impl Serialize,
) -> Option<()> {
    let body = Bytes::from(serde_json::to_vec(body).ok()?);
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(CONTENT_LENGTH, body.len().into());
    write_head(session, status, headers).await?;
    session.write_response_body(body, true).await.ok()
}

/// If the upstream fails in mid-body, the connection is dropped short of the length or last chunk that it promised.
pub(super) async fn reply(session: &mut ServerSession, reply: &mut Reply) -> Option<()> {
    let mut headers = std::mem::take(&mut reply.headers);
    headers.insert(CALL_ID, std::mem::take(&mut reply.call_id).try_into().ok()?);
    if reply.status.is_success() && reply.outcome != Outcome::Ok {
        headers.insert(OUTCOME, HeaderValue::from_static(reply.outcome.as_str()));
    }
    match reply.length() {
        _ if matches!(reply.status.as_u16(), 204 | 304) => None,
        Some(length) => headers.insert(CONTENT_LENGTH, length.into()),
        None => headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked")),
    };
    write_head(session, reply.status, headers).await?;
    loop {
        let piece = if reply.has_arrived() {
            reply.next().await
        } else {
            tokio::select! {
                biased;
                piece = reply.next() => piece,
                _ = session.read_body_or_idle(true) => return None,
            }
        };
        match piece.ok()? {
            Some(piece) => session.write_response_body(piece, false).await.ok()?,
            None => return Some(()),
        }
    }
}

async fn write_head(session: &mut ServerSession, status: StatusCode, headers: HeaderMap) -> Option<()> {
    let mut head = http::Response::new(()).into_parts().0;
    (head.status, head.version, head.headers) = (status, Version::HTTP_11, headers);
    session.write_response_header(Box::new(head.into())).await.ok()
}
