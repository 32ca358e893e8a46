//! `/mcp`: a token's tools as an MCP server, over Streamable HTTP. It keeps no state between requests.

mod event_stream;
mod message;
mod result;
mod tool_list;
mod tools;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ALLOW, ORIGIN};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::Instant;

use self::event_stream::EventStream;
use self::message::{PostBody, RpcError, RpcRequest, VersionFamily};
use super::{GuestSession, NextAction, Shutdown, authorization, body, respond, wait_for_eof_or_shutdown};
use crate::catalog::Generation;
use crate::gateway::{CallContext, Gateway, ProgressSender, Refused, request_memory};
use crate::model::footprint::{footprint, max_footprint, text_length};
use crate::model::json::parse_strict;
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::policy::{self, Caller, Intent};
use crate::wire::Code;

/// Clients commonly time out after a minute, and the model would then never learn that the write awaits approval.
const MAX_APPROVAL_WAIT: Duration = Duration::from_secs(45);

const INSTRUCTIONS: &str = "These tools act on the user's accounts. Credentials are added outside your sandbox: you do \
    not have them, and should not look or ask for them. If a call is refused, follow its hint.";

/// Handles one `POST` from an authenticated caller.
struct McpHandler<'a> {
    gateway: &'a Gateway,
    caller: Arc<Caller>,
    /// The first tool request takes it, so that a slow response does not keep a replaced generation's connections open.
    context: Option<CallContext>,
    session: &'a mut GuestSession,
    shutdown: &'a Shutdown,
    approval_deadline: Instant,
    /// Set if the client asked for progress. A batch gets none.
    stream: Option<EventStream>,
}

pub(super) async fn serve(
    gateway: &Gateway,
    generation: Arc<Generation>,
    session: &mut GuestSession,
    shutdown: &Shutdown,
) -> Option<NextAction> {
    let mut context = match authenticate(gateway, generation, session).await {
        Ok(context) => context,
        Err(refused) => return respond::refusal(session, Door::Mcp, refused).await,
    };
    // Clients try GET for a stream of notifications, and DELETE to end a session. Neither is recorded as a refusal.
    if session.head.method != Method::POST {
        let allowed = HeaderMap::from_iter([(ALLOW, HeaderValue::from_static("POST"))]);
        return respond::with_body(session, StatusCode::METHOD_NOT_ALLOWED, allowed, "text/plain", Bytes::new()).await;
    }
    let post = read_post(&context, session).await.and_then(|post| gateway.tokens.recheck(&mut context).map(|()| post));
    let stream = match &post {
        Ok(PostBody::One(Ok(Some(request)))) => EventStream::for_request(request, &session.head.headers),
        _ => None,
    };
    let mut handler = McpHandler {
        stream,
        gateway,
        caller: context.caller.clone(),
        context: Some(context),
        session,
        shutdown,
        approval_deadline: Instant::now() + MAX_APPROVAL_WAIT,
    };
    let handled = match post {
        Ok(post) => handler.handle_post(post).await?,
        Err(refusal) => Err(refusal),
    };
    let handled = match handled {
        Ok(handled) => Ok(handled),
        Err(refusal) => Err(handler.refuse(refusal).await),
    };
    let stream = handler.stream.take().filter(|stream| stream.has_started);
    // The guest may read slowly, and must not keep a replaced generation's connections open.
    drop(handler);
    if let Some(stream) = stream {
        let response = handled.map(|(_, response)| response.unwrap_or_default());
        return stream.finish(session, response.map_err(|refused| refused.refusal)).await;
    }
    let (status, response) = match handled {
        Ok(handled) => handled,
        Err(refused) => return respond::refusal(session, Door::Mcp, refused).await,
    };
    match response {
        Some(response) => respond::json(session, status, HeaderMap::new(), &response).await,
        None => respond::with_body(session, StatusCode::ACCEPTED, HeaderMap::new(), "text/plain", Bytes::new()).await,
    }
}

async fn authenticate(
    gateway: &Gateway,
    generation: Arc<Generation>,
    session: &GuestSession,
) -> Result<CallContext, Refused> {
    // Only browsers send `Origin`, and no web page may use this door.
    if session.head.headers.get(ORIGIN).is_some() {
        let hint = "Use a client that sends no `Origin` header.";
        let refusal = Refusal::new(Code::HostNotAllowed, "this door takes no request from a web page", hint);
        return Err(gateway.refuse(Door::Mcp, None, refusal).await);
    }
    gateway.authenticate(generation, Door::Mcp, authorization::bearer_token(session)).await
}

async fn read_post(context: &CallContext, session: &mut GuestSession) -> Result<PostBody, Refusal> {
    let body = body::read_whole(session, context.config().limits.max_args_bytes.0).await?;
    let memory = request_memory::reservation();
    memory.grow_by_at_most(max_footprint(&body))?;
    let parsed = parse_strict(&body);
    memory.resize(parsed.as_ref().map_or(0, footprint))?;
    request_memory::keep(memory);
    Ok(PostBody::parse(parsed, &session.head.headers))
}

impl McpHandler<'_> {
    /// `None` means that the guest has disconnected.
    async fn handle_post(&mut self, post: PostBody) -> Option<Result<(StatusCode, Option<Value>), Refusal>> {
        let (messages, is_batch) = match post {
            PostBody::One(message) => (vec![message], false),
            PostBody::Batch(messages) => (messages, true),
        };
        let (mut status, mut responses) = (StatusCode::OK, Vec::new());
        for message in messages {
            let response;
            (status, response) = self.handle_message(message).await?;
            let Some(response) = response else { continue };
            // The response and its serialised form stay in memory until the guest has read them.
            if let Err(refusal) = request_memory::charge(footprint(&response) + text_length(&response)) {
                let hint = "The call was made, but its result is lost. If it was a write, do not send it again.".into();
                return Some(Err(Refusal { hint, ..refusal }));
            }
            responses.push(response);
        }
        Some(Ok(if is_batch {
            (StatusCode::OK, (!responses.is_empty()).then(|| responses.into()))
        } else {
            (status, responses.pop())
        }))
    }

    /// A notification gets no response. The outer `None` means that the guest has disconnected.
    async fn handle_message(
        &mut self,
        message: Result<Option<RpcRequest>, RpcError>,
    ) -> Option<(StatusCode, Option<Value>)> {
        let mut request = match message {
            Ok(Some(request)) => request,
            Ok(None) => return Some((StatusCode::ACCEPTED, None)),
            Err(error) => {
                self.refuse(Refusal::new(Code::BadRequest, &error.message, "")).await;
                return Some((error.status, Some(error.into_response())));
            }
        };
        let result = match (request.method.as_str(), request.family) {
            ("initialize", VersionFamily::Handshake) => {
                let version = message::negotiate_version(&request.params["protocolVersion"]);
                self.server_description([("protocolVersion", version.into()), ("serverInfo", message::server_info())])
            }
            ("server/discover", VersionFamily::Stateless) => {
                self.server_description([("supportedVersions", message::STATELESS_VERSIONS.into())])
            }
            ("ping", VersionFamily::Handshake) => json!({}),
            ("tools/list", _) => json!({"tools": self.list_tools().await}),
            ("tools/call", _) => self.call_tool(request.params.take()).await?,
            _ => {
                let error = request.unknown_method();
                return Some((error.status, Some(error.into_response())));
            }
        };
        Some((StatusCode::OK, Some(request.into_response(result))))
    }

    fn server_description<const N: usize>(&self, version_fields: [(&str, Value); N]) -> Value {
        let instructions: Vec<&str> = [INSTRUCTIONS].into_iter().chain(self.caller.claims.mode().note()).collect();
        let common = [("capabilities", json!({"tools": {}})), ("instructions", instructions.join(" ").into())];
        version_fields.into_iter().chain(common).collect()
    }

    async fn refuse(&self, refusal: Refusal) -> Refused {
        self.gateway.refuse(Door::Mcp, Some(&self.caller.claims), refusal).await
    }

    /// A later message of a batch gets a new context.
    fn take_context(&mut self) -> CallContext {
        self.context.take().unwrap_or_else(|| self.gateway.context_for(Door::Mcp, self.caller.clone()))
    }

    /// Makes the call through the gateway, relays its progress, and buffers its response.
    async fn send(
        &mut self,
        mut context: CallContext,
        intent: Intent,
    ) -> Option<Result<result::BufferedResponse, Refused>> {
        let Self { gateway, caller, session, shutdown, approval_deadline, stream, .. } = self;
        let (gateway, grant, tool) = (*gateway, intent.grant.clone(), intent.tool.clone());
        let is_still_granted = || {
            let mut now = gateway.context_for(Door::Mcp, caller.clone());
            gateway.tokens.recheck(&mut now).is_ok()
                && policy::find_tool(now.authority(), now.claims(), &grant, &tool).is_ok()
        };
        let (sender, mut updates) = ProgressSender::channel();
        context.progress = stream.is_some().then_some(sender);
        let (has_left, has_ended) = (Notify::new(), Notify::new());
        let call = async {
            let give_up = pin!(async {
                tokio::time::timeout_at(*approval_deadline, has_left.notified()).await.ok();
            });
            let reply = gateway.call(context, intent, give_up).await;
            has_ended.notify_one();
            reply
        };
        // This alone uses the session while the call runs. If a write fails, the call still runs to its end.
        let relay = async {
            let mut is_there = true;
            loop {
                tokio::select! {
                    biased;
                    Some(update) = updates.recv() => {
                        if let Some(stream) = stream.as_mut().filter(|_| is_still_granted()) {
                            stream.write_progress(session, update).await?;
                        }
                    }
                    () = has_ended.notified() => return Some(()),
                    () = wait_for_eof_or_shutdown(session, shutdown), if is_there => {
                        is_there = false;
                        has_left.notify_one();
                    }
                }
            }
        };
        let (reply, relayed) = tokio::join!(call, relay);
        relayed?;
        match reply {
            Ok(reply) => tokio::select! {
                biased;
                gathered = result::buffer_response(reply) => Some(gathered),
                () = session.wait_for_disconnect() => None,
            },
            Err(refused) => Some(Err(refused)),
        }
    }
}
