//! What the proxy and base-URL doors share: reads a guest's own request, makes the call and streams the response.

use std::pin::pin;
use std::time::Duration;

use super::decompress::decompress;
use super::upload::{BODY_PREFIX_BYTES, BodyForwarder, UPLOAD_WINDOW_BYTES};
use super::{
    GuestSession, NextAction, Shutdown, body, git_refusal, respond, wait_for_eof_or_shutdown, wait_for_shutdown,
};
use crate::connector::BodyNeed;
use crate::egress::{AfterBody, MAX_REPLAY_BYTES};
use crate::gateway::{CallContext, Gateway, Refused, Reply, request_memory};
use crate::model::request::Request;
use crate::model::route::is_get_or_head;
use crate::policy::{self, CallRequest, Caller, Destination};

/// A body known to be this short is read even if no rule needs it, so that it is sent together with its head.
const SHORT_BODY_BYTES: u64 = 64 * 1024;
/// A guest that sends nothing for this long may be waiting for the response to what it has sent.
const MAX_PAUSE: Duration = Duration::from_millis(250);
/// The most memory that a streamed body uses: the guest's HTTP/2 window, and the replay buffer.
const UPLOAD_BUFFER_BYTES: usize = UPLOAD_WINDOW_BYTES as usize + MAX_REPLAY_BYTES;

pub(super) struct Relay<'a> {
    pub gateway: &'a Gateway,
    pub shutdown: &'a Shutdown,
}

/// What has been read of a request's body, and the feed that streams the rest.
struct IncomingBody<'a> {
    caller: &'a Caller,
    start: bytes::Bytes,
    feed: Option<BodyForwarder<'a>>,
}

impl Relay<'_> {
    /// `request` has no body yet. `adjust` may change the response's head.
    pub async fn serve(
        self,
        context: CallContext,
        session: &mut GuestSession,
        request: Request,
        destination: Destination,
        adjust: impl FnOnce(&mut Reply),
    ) -> Option<NextAction> {
        let (door, caller) = (context.door, context.caller.clone());
        let mut body = IncomingBody { caller: &caller, start: bytes::Bytes::new(), feed: None };
        let called = self.call(context, session, request, destination, &mut body).await;
        let IncomingBody { start, feed: mut upload, .. } = body;
        let mut reply = match called {
            Ok(reply) => reply,
            Err(refused) if git_refusal::is_git_client(session) => {
                return Box::pin(git_refusal::refusal(session, door, refused, &start)).await;
            }
            Err(refused) => return respond::refusal(session, door, refused).await,
        };
        // A response may stream for minutes.
        drop(start);
        adjust(&mut reply);
        respond::reply((self.gateway, &caller.claims), session, &mut reply, upload.as_mut()).await?;
        match reply.take_ending() {
            Some(AfterBody::WebSocket(socket)) => {
                return Some(NextAction::WebSocket(Box::new((socket, reply, caller.clone()))));
            }
            Some(AfterBody::Trailers(trailers)) => session.write_trailers(trailers)?,
            None => {}
        }
        if let Some((accepted, feed)) = reply.take_upload().zip(upload.as_mut()) {
            session.write(bytes::Bytes::new(), true).await?;
            let feed = async {
                feed.run(session).await;
                std::future::pending().await
            };
            tokio::select! { () = Box::pin(accepted.finish()) => {}, () = Box::pin(feed) => {} }
        }
        Some(NextAction::Finish)
    }

    async fn call(
        &self,
        context: CallContext,
        session: &mut GuestSession,
        request: Request,
        destination: Destination,
        body: &mut IncomingBody<'_>,
    ) -> Result<Reply, Refused> {
        let Self { gateway, shutdown } = self;
        let (length, mut is_whole, mut search_rest) =
            (session.declared_length, session.declared_length == Some(0), false);
        let read = async {
            let (mut raw, need) =
                policy::match_head(context.authority(), context.claims(), request, destination, !is_whole)?;
            session.charge_head()?;
            let max_bytes = context.config().limits.max_args_bytes.0;
            if !is_whole && let Some(limit) = read_ahead_limit(&raw.request, need, length, max_bytes) {
                let max_pause = (need == BodyNeed::Scan).then_some(MAX_PAUSE);
                (body.start, is_whole) = body::read_prefix(session, limit, max_pause).await?;
                (raw.request.body, search_rest) =
                    (body.start.clone(), max_pause.is_some() && body.start.len() <= limit);
            }
            if is_whole && raw.needs_decompression(context.authority(), context.claims()) {
                Box::pin(decompress(&mut raw.request, max_bytes)).await?;
            }
            let max = UPLOAD_BUFFER_BYTES + if search_rest { BODY_PREFIX_BYTES } else { 0 };
            let buffered = if is_whole { 0 } else { length.map_or(max, |length| length.min(max as u64) as usize) };
            request_memory::charge(buffered).map(|()| Box::new(raw))
        };
        let mut raw = match read.await {
            Ok(raw) => raw,
            Err(refusal) => return Err(gateway.refuse(context.door, Some(context.claims()), refusal).await),
        };
        if is_whole {
            return gateway
                .call(context, CallRequest::Raw(raw), pin!(wait_for_eof_or_shutdown(session, shutdown)))
                .await;
        }

        let upload = body.feed.insert(BodyForwarder::new(body.caller, &mut raw.request, length, search_rest));
        let feed = async {
            upload.run(session).await;
            std::future::pending().await
        };
        let give_up = pin!(wait_for_shutdown(shutdown));
        let called = Box::pin(gateway.call(context, CallRequest::Raw(raw), give_up));
        tokio::select! { biased; called = called => called, never = feed => never }
    }
}

/// How much of a body to read before its request is decided, if any.
fn read_ahead_limit(request: &Request, need: BodyNeed, length: Option<u64>, max_bytes: usize) -> Option<usize> {
    match need {
        BodyNeed::Whole => length.is_none_or(|length| length <= max_bytes as u64).then_some(max_bytes),
        BodyNeed::Start | BodyNeed::Scan => Some(BODY_PREFIX_BYTES),
        // A GET's body must be empty, and only the end of a chunked body shows that.
        BodyNeed::Nothing if length.is_none() && is_get_or_head(&request.method) => Some(SHORT_BODY_BYTES as usize),
        BodyNeed::Nothing => length.filter(|length| *length <= SHORT_BODY_BYTES).map(|length| length as usize),
    }
}
