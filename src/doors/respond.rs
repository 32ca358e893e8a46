//! Writing answers to a guest. Each function gives `None` if the connection must be dropped.

use bytes::Bytes;
use http::header::{
    CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, PROXY_AUTHENTICATE, RETRY_AFTER, TRANSFER_ENCODING, UPGRADE,
    WWW_AUTHENTICATE,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Version};
use pingora_core::protocols::http::ServerSession;
use serde::Serialize;

use super::{Next, body};
use crate::gateway::{Refused, Reply};
use crate::model::record::{Door, Outcome};
use crate::model::refusal::Refusal;
use crate::wire;

const CALL_ID: HeaderName = HeaderName::from_static(wire::CALL_ID_HEADER);
const ERROR: HeaderName = HeaderName::from_static(wire::ERROR_HEADER);
const OUTCOME: HeaderName = HeaderName::from_static(wire::OUTCOME_HEADER);
const BASIC: HeaderValue = HeaderValue::from_static("Basic realm=\"keyhatch\"");

pub(super) async fn refusal(session: &mut ServerSession, door: Door, refused: Refused) -> Option<Next> {
    let (status, headers) = refusal_head(door, &refused)?;
    Box::pin(json(session, status, headers, &refused.refusal.into_body())).await
}

pub(super) fn refusal_head(door: Door, Refused { call_id, refusal }: &Refused) -> Option<(StatusCode, HeaderMap)> {
    let (status, mut headers) = error_head(door, refusal)?;
    headers.insert(CALL_ID, call_id.try_into().ok()?);
    Some((status, headers))
}

pub(super) fn error_head(door: Door, refusal: &Refusal) -> Option<(StatusCode, HeaderMap)> {
    let mut headers = HeaderMap::new();
    headers.insert(ERROR, HeaderValue::from_static(refusal.code.as_str()));
    headers.extend(refusal.retry_after.map(|wait| (RETRY_AFTER, wait.as_secs().into())));
    let status = match (refusal.code.status(), door) {
        (401, Door::Proxy) => {
            headers.insert(PROXY_AUTHENTICATE, BASIC);
            407
        }
        (401, _) => {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            if door == Door::BaseUrl {
                headers.append(WWW_AUTHENTICATE, BASIC);
            }
            401
        }
        (status, _) => status,
    };
    Some((StatusCode::from_u16(status).ok()?, headers))
}

pub(super) async fn json(
    session: &mut ServerSession,
    status: StatusCode,
    headers: HeaderMap,
    body: &impl Serialize,
) -> Option<Next> {
    whole(session, status, headers, "application/json", serde_json::to_vec(body).ok()?.into()).await
}

pub(super) async fn whole(
    session: &mut ServerSession,
    status: StatusCode,
    mut headers: HeaderMap,
    content_type: &'static str,
    body: Bytes,
) -> Option<Next> {
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    headers.insert(CONTENT_LENGTH, body.len().into());
    write_head(session, status, headers).await?;
    // In HTTP/1.1 there may be no head to ask, and pingora itself leaves the body out.
    if !session.is_http2() || session.req_header().method != Method::HEAD {
        session.write_response_body(body, true).await.ok()?;
    }
    Some(Next::Finish)
}

/// If the upstream fails in mid-body, the connection is dropped short of the length or last chunk that it promised.
pub(super) async fn reply(session: &mut ServerSession, reply: &mut Reply) -> Option<()> {
    let mut headers = std::mem::take(&mut reply.headers);
    headers.insert(CALL_ID, std::mem::take(&mut reply.call_id).try_into().ok()?);
    if reply.status.is_success() && reply.outcome != Outcome::Ok {
        headers.insert(OUTCOME, HeaderValue::from_static(reply.outcome.as_str()));
    }
    if reply.status == StatusCode::SWITCHING_PROTOCOLS {
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
        return write_head(session, reply.status, headers).await;
    }
    let (is_head, version) = (session.req_header().method == Method::HEAD, session.req_header().version);
    match reply.length() {
        _ if is_head || matches!(reply.status.as_u16(), 204 | 304) => None,
        Some(length) => headers.insert(CONTENT_LENGTH, length.into()),
        None if version == Version::HTTP_11 => headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked")),
        None => None,
    };
    write_head(session, reply.status, headers).await?;
    loop {
        let piece = if reply.has_arrived() {
            reply.next().await
        } else {
            tokio::select! {
                biased;
                piece = reply.next() => piece,
                () = body::left(session) => return None,
            }
        };
        match piece.ok()? {
            Some(piece) if is_head || piece.is_empty() => {}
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
