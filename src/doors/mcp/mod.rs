//! `/mcp`: a token's tools as an MCP server, over Streamable HTTP. It keeps no state between requests.

mod message;
mod offer;
mod result;
mod tools;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ALLOW, ORIGIN};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::{Value, json};
use tokio::time::Instant;

use self::message::{Era, Fault, Post, Request};
use super::{Next, Session, Shutdown, authorization, body, left_or_stopping, respond};
use crate::catalog::Generation;
use crate::gateway::{CallContext, Gateway, Refused, request_memory};
use crate::model::footprint::{footprint, max_footprint, text_length};
use crate::model::json::parse_strict;
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::policy::Intent;
use crate::wire::Code;

/// Clients commonly time out after a minute, and the model would then never learn that the write awaits approval.
const LONGEST_HOLD: Duration = Duration::from_secs(45);

const INSTRUCTIONS: &str = "These tools act on the user's accounts. Credentials are added outside your sandbox: you do \
    not have them, and should not look or ask for them. If a call is refused, follow its hint.";

/// Handles one `POST` from an authenticated caller.
struct Visit<'a> {
    gateway: &'a Gateway,
    context: CallContext,
    session: &'a mut Session,
    shutdown: &'a Shutdown,
    holds_until: Instant,
}

pub(super) async fn serve(
    gateway: &Gateway,
    generation: Arc<Generation>,
    session: &mut Session,
    shutdown: &Shutdown,
) -> Option<Next> {
    let mut context = match admit(gateway, generation, session).await {
        Ok(context) => context,
        Err(refused) => return respond::refusal(session, Door::Mcp, refused).await,
    };
    // Clients try GET for a stream of notifications, and DELETE to end a session. Neither is recorded as a refusal.
    if session.head.method != Method::POST {
        let allowed = HeaderMap::from_iter([(ALLOW, HeaderValue::from_static("POST"))]);
        return respond::whole(session, StatusCode::METHOD_NOT_ALLOWED, allowed, "text/plain", Bytes::new()).await;
    }
    let post = read(&context, session).await.and_then(|post| gateway.tokens.recheck(&mut context).map(|()| post));
    let mut handler = Visit { gateway, context, session, shutdown, holds_until: Instant::now() + LONGEST_HOLD };
    let handled = match post {
        Ok(post) => handler.answer_all(post).await?,
        Err(refusal) => Err(refusal),
    };
    let handled = match handled {
        Ok(handled) => Ok(handled),
        Err(refusal) => Err(handler.refuse(refusal).await),
    };
    // The guest may read slowly, and must not keep a replaced generation's connections open.
    drop(handler);
    let (status, answer) = match handled {
        Ok(handled) => handled,
        Err(refused) => return respond::refusal(session, Door::Mcp, refused).await,
    };
    match answer {
        Some(answer) => respond::json(session, status, HeaderMap::new(), &answer).await,
        None => respond::whole(session, StatusCode::ACCEPTED, HeaderMap::new(), "text/plain", Bytes::new()).await,
    }
}

async fn admit(gateway: &Gateway, generation: Arc<Generation>, session: &Session) -> Result<CallContext, Refused> {
    // Only browsers send `Origin`, and no web page may use this door.
    if session.head.headers.get(ORIGIN).is_some() {
        let hint = "Use a client that sends no `Origin` header.";
        let refusal = Refusal::new(Code::HostNotAllowed, "this door takes no request from a web page", hint);
        return Err(gateway.refuse(Door::Mcp, None, refusal).await);
    }
    gateway.authenticate(generation, Door::Mcp, authorization::bearer(session)).await
}

async fn read(context: &CallContext, session: &mut Session) -> Result<Post, Refusal> {
    let body = body::read_whole(session, context.config().limits.max_args_bytes.0).await?;
    let memory = request_memory::reservation();
    memory.grow_by_at_most(max_footprint(&body))?;
    let parsed = parse_strict(&body);
    memory.resize(parsed.as_ref().map_or(0, footprint))?;
    request_memory::keep(memory);
    Ok(Post::read(parsed, &session.head.headers))
}

impl Visit<'_> {
    /// `None` means that the guest has disconnected.
    async fn answer_all(&mut self, post: Post) -> Option<Result<(StatusCode, Option<Value>), Refusal>> {
        let (messages, is_batch) = match post {
            Post::One(message) => (vec![message], false),
            Post::Batch(messages) => (messages, true),
        };
        let (mut status, mut responses) = (StatusCode::OK, Vec::new());
        for message in messages {
            let answer;
            (status, answer) = self.answer(message).await?;
            let Some(answer) = answer else { continue };
            // The response and its serialised form stay in memory until the guest has read them.
            if let Err(refusal) = request_memory::charge(footprint(&answer) + text_length(&answer)) {
                let hint = "The call was made, but its result is lost. If it was a write, do not send it again.".into();
                return Some(Err(Refusal { hint, ..refusal }));
            }
            responses.push(answer);
        }
        Some(Ok(if is_batch {
            (StatusCode::OK, (!responses.is_empty()).then(|| responses.into()))
        } else {
            (status, responses.pop())
        }))
    }

    /// A notification gets no response. The outer `None` means that the guest has disconnected.
    async fn answer(&mut self, message: Result<Option<Request>, Fault>) -> Option<(StatusCode, Option<Value>)> {
        let mut request = match message {
            Ok(Some(request)) => request,
            Ok(None) => return Some((StatusCode::ACCEPTED, None)),
            Err(fault) => {
                self.refuse(Refusal::new(Code::BadRequest, &fault.message, "")).await;
                return Some((fault.status, Some(fault.into_answer())));
            }
        };
        let result = match (request.method.as_str(), request.era) {
            ("initialize", Era::Handshake) => {
                let version = message::agree_on(&request.params["protocolVersion"]);
                self.greeting([("protocolVersion", version.into()), ("serverInfo", message::server_info())])
            }
            ("server/discover", Era::Stateless) => {
                self.greeting([("supportedVersions", message::STATELESS_VERSIONS.into())])
            }
            ("ping", Era::Handshake) => json!({}),
            ("tools/list", _) => json!({"tools": self.list_tools().await}),
            ("tools/call", _) => self.call_tool(request.params.take()).await?,
            _ => {
                let fault = request.unknown_method();
                return Some((fault.status, Some(fault.into_answer())));
            }
        };
        Some((StatusCode::OK, Some(request.into_answer(result))))
    }

    fn greeting<const N: usize>(&self, version_fields: [(&str, Value); N]) -> Value {
        let instructions: Vec<&str> = [INSTRUCTIONS].into_iter().chain(self.context.claims().mode().note()).collect();
        let common = [("capabilities", json!({"tools": {}})), ("instructions", instructions.join(" ").into())];
        version_fields.into_iter().chain(common).collect()
    }

    async fn refuse(&self, refusal: Refusal) -> Refused {
        self.gateway.refuse(Door::Mcp, Some(self.context.claims()), refusal).await
    }

    /// Makes the call through the gateway, and buffers its response.
    async fn send(&mut self, intent: Intent) -> Option<Result<result::Gathered, Refused>> {
        let Self { gateway, context, session, shutdown, holds_until } = self;
        let reply = {
            let give_up = pin!(async {
                tokio::time::timeout_at(*holds_until, left_or_stopping(session, shutdown)).await.ok();
            });
            gateway.call(context.clone(), intent, give_up).await
        };
        match reply {
            Ok(reply) => tokio::select! {
                biased;
                gathered = result::gather(reply) => Some(gathered),
                () = session.left() => None,
            },
            Err(refused) => Some(Err(refused)),
        }
    }
}
