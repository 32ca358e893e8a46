//! Writing responses to a guest. Each function returns `None` if the connection must be dropped.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_TYPE, PROXY_AUTHENTICATE, RETRY_AFTER, UPGRADE, USER_AGENT, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use serde::Serialize;

use super::request_head::head_memory_bytes;
use super::upload::BodyForwarder;
use super::{GuestSession, NextAction, client_refusal};
use crate::gateway::{Gateway, Refused, Reply, request_memory};
use crate::model::record::{Door, Outcome};
use crate::model::refusal::Refusal;
use crate::policy::Claims;
use crate::protocol::has_body;
use crate::wire;

const CALL_ID_HEADER: HeaderName = HeaderName::from_static(wire::CALL_ID_HEADER);
const ERROR_HEADER: HeaderName = HeaderName::from_static(wire::ERROR_HEADER);
const OUTCOME_HEADER: HeaderName = HeaderName::from_static(wire::OUTCOME_HEADER);
/// A write that blocks for this long means that the guest has stopped reading.
const STALL_THRESHOLD: Duration = Duration::from_millis(50);
const BASIC_CHALLENGE: HeaderValue = HeaderValue::from_static("Basic realm=\"keyhatch\"");

pub(super) async fn refusal(session: &mut GuestSession, door: Door, refused: Refused) -> Option<NextAction> {
    let (status, headers) = refusal_head(door, &refused)?;
    Box::pin(error(session, status, headers, refused.refusal)).await
}

pub(super) async fn error(
    session: &mut GuestSession,
    status: StatusCode,
    headers: HeaderMap,
    refusal: Refusal,
) -> Option<NextAction> {
    session.reason_phrase = Some(client_refusal::reason_phrase(status, &refusal));
    let body = client_refusal::body(refusal, session.header(USER_AGENT));
    json(session, status, headers, &body).await
}

pub(super) fn refusal_head(door: Door, Refused { call_id, refusal }: &Refused) -> Option<(StatusCode, HeaderMap)> {
    let (status, mut headers) = error_head(door, refusal)?;
    headers.insert(CALL_ID_HEADER, call_id.try_into().ok()?);
    Some((status, headers))
}

pub(super) fn error_head(door: Door, refusal: &Refusal) -> Option<(StatusCode, HeaderMap)> {
    let mut headers = HeaderMap::new();
    headers.insert(ERROR_HEADER, HeaderValue::from_static(refusal.code.as_str()));
    headers.extend(refusal.retry_after.map(|wait| (RETRY_AFTER, wait.as_secs().into())));
    let status = match (refusal.code.status(), door) {
        (401, Door::Proxy) => {
            headers.insert(PROXY_AUTHENTICATE, BASIC_CHALLENGE);
            407
        }
        (401, _) => {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            if door == Door::BaseUrl {
                headers.append(WWW_AUTHENTICATE, BASIC_CHALLENGE);
            }
            401
        }
        (status, _) => status,
    };
    Some((StatusCode::from_u16(status).ok()?, headers))
}

pub(super) async fn json(
    session: &mut GuestSession,
    status: StatusCode,
    headers: HeaderMap,
    body: &impl Serialize,
) -> Option<NextAction> {
    with_body(session, status, headers, "application/json", serde_json::to_vec(body).ok()?.into()).await
}

pub(super) async fn with_body(
    session: &mut GuestSession,
    status: StatusCode,
    mut headers: HeaderMap,
    content_type: &'static str,
    body: Bytes,
) -> Option<NextAction> {
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    session.write_head(status, headers, Some(body.len() as u64)).await?;
    session.write(body, true).await.map(|()| NextAction::Finish)
}

/// If the upstream fails in mid-body, the connection is dropped before the declared length or the last chunk, so that
/// the guest can tell that the response is truncated.
pub(super) async fn reply(
    (gateway, claims): (&Gateway, &Claims),
    session: &mut GuestSession,
    reply: &mut Reply,
    upload: Option<&mut BodyForwarder<'_>>,
) -> Option<()> {
    let mut headers = std::mem::take(&mut reply.headers);
    if !reply.has_arrived() {
        request_memory::charge(head_memory_bytes(&headers, 0)).inspect_err(|refusal| reply.abort(refusal)).ok()?;
    }
    headers.insert(CALL_ID_HEADER, std::mem::take(&mut reply.call_id).try_into().ok()?);
    let status_misleads =
        if reply.outcome == Outcome::Ok { reply.status == StatusCode::SEE_OTHER } else { reply.status.is_success() };
    if status_misleads {
        headers.insert(OUTCOME_HEADER, HeaderValue::from_static(reply.outcome.as_str()));
    }
    if reply.status == StatusCode::SWITCHING_PROTOCOLS {
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    }
    let length = reply.length().filter(|_| has_body(reply.status, &session.head.method));
    session.write_head(reply.status, headers, length).await?;
    if reply.has_arrived() {
        return stream_body(session, reply, upload).await;
    }
    let basis = reply.basis.clone();
    let revoked =
        Box::pin(gateway.tokens.wait_until_revoked(claims, |authority| basis.is_still_granted(authority, claims)));
    let refusal = tokio::select! {
        biased;
        refusal = revoked => refusal,
        sent = Box::pin(stream_body(session, reply, upload)) => return sent,
    };
    reply.abort(&refusal);
    None
}

async fn stream_body(
    session: &mut GuestSession,
    reply: &mut Reply,
    mut upload: Option<&mut BodyForwarder<'_>>,
) -> Option<()> {
    loop {
        let chunk = if reply.has_arrived() {
            reply.next().await
        } else {
            let left = async {
                if let Some(upload) = &mut upload {
                    session.flush().await?;
                    upload.run(session).await;
                }
                session.wait_for_disconnect().await;
                Some(())
            };
            tokio::select! {
                biased;
                chunk = reply.next() => chunk,
                _ = Box::pin(left) => return None,
            }
        };
        match chunk {
            Ok(Some(chunk)) if reply.is_spent() => return session.write(chunk, true).await,
            Ok(Some(chunk)) => write_charged(session, reply, chunk).await?,
            Ok(None) => return Some(()),
            Err(_) => return Box::pin(session.flush()).await.and(None),
        }
    }
}

/// While the guest is not reading, the response backs up in memory, which is charged to its workspace. A response
/// that exceeds the limit is aborted, so that the responses that are being read can continue.
async fn write_charged(session: &mut GuestSession, reply: &mut Reply, chunk: Bytes) -> Option<()> {
    let backlog = chunk.len() + reply.backlog_bytes();
    let stalled = async {
        tokio::time::sleep(STALL_THRESHOLD).await;
        match request_memory::reserve(backlog) {
            Ok(_memory) => std::future::pending().await,
            Err(refusal) => refusal,
        }
    };
    let refusal = tokio::select! {
        biased;
        written = session.write(chunk, false) => return written,
        refusal = stalled => refusal,
    };
    reply.abort(&refusal);
    None
}
