//! `POST /connector`: the door that `nh` uses.

use std::sync::Arc;

use http::{HeaderMap, StatusCode};
use serde_json::{Map, Value};

use super::authorization::bearer_token;
use super::tool_docs::{DocsClient, DocsTopic, ToolRequest};
use super::{GuestSession, NextAction, Shutdown, body, respond, wait_for_eof_or_shutdown};
use crate::catalog::Generation;
use crate::gateway::{Gateway, Refused, Reply, Reservation, request_memory};
use crate::model::footprint::{footprint, max_footprint};
use crate::model::json::parse_fields;
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::model::text::{quote, suggest};
use crate::policy::{Caller, Intent};
use crate::wire::Code;

#[expect(clippy::large_enum_variant, reason = "the large variant is the common one")]
enum ShimResponse {
    Docs(Value),
    Call(Reply, Arc<Caller>),
}

pub(super) async fn serve(
    gateway: &Gateway,
    generation: Arc<Generation>,
    session: &mut GuestSession,
    shutdown: &Shutdown,
) -> Option<NextAction> {
    match handle(gateway, generation, session, shutdown).await {
        Ok(ShimResponse::Call(mut reply, caller)) => {
            respond::reply((gateway, &caller.claims), session, &mut reply, None).await.map(|()| NextAction::Finish)
        }
        Ok(ShimResponse::Docs(page)) => Box::pin(respond::json(session, StatusCode::OK, HeaderMap::new(), &page)).await,
        Err(refused) => respond::refusal(session, Door::Shim, refused).await,
    }
}

async fn handle(
    gateway: &Gateway,
    generation: Arc<Generation>,
    session: &mut GuestSession,
    shutdown: &Shutdown,
) -> Result<ShimResponse, Refused> {
    // Check the token first, so that an unauthenticated client cannot make us buffer a body.
    let mut context = gateway.authenticate(generation, Door::Shim, bearer_token(session)).await?;
    let (caller, limit) = (context.caller.clone(), context.config().limits.max_args_bytes.0);
    let memory = request_memory::reservation();
    let page = match body::read_whole(session, limit).await.and_then(|body| parse(&body, &memory)) {
        Ok(ToolRequest::Call(intent)) => {
            let give_up = std::pin::pin!(wait_for_eof_or_shutdown(session, shutdown));
            return gateway.call(context, intent, give_up).await.map(|reply| ShimResponse::Call(reply, caller));
        }
        Ok(ToolRequest::Lookup(topic)) => Box::pin(topic.look_up(gateway, &mut context, DocsClient::Nh)).await,
        Err(refusal) => Err(refusal),
    };
    // Charge for the page twice: as a value, and serialised.
    match page.and_then(|page| request_memory::charge(2 * footprint(&page)).map(|()| page)) {
        Ok(page) => Ok(ShimResponse::Docs(page)),
        Err(refusal) => Err(gateway.refuse(Door::Shim, Some(&caller.claims), refusal).await),
    }
}

/// Resizes `memory` to the footprint of the parsed values.
fn parse(body: &[u8], memory: &Reservation) -> Result<ToolRequest, Refusal> {
    const KEYS: [&str; 5] = ["verb", "connector", "tool", "args", "search"];
    // Check this first, because serde's error would quote a string of any length.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(bad_request("the request is not a JSON object"));
    }
    memory.grow_by_at_most(max_footprint(body))?;
    let (fields, unknown) = parse_fields(body, KEYS)
        .map_err(|error| bad_request(&format!("the request is not acceptable JSON: {error}")))?;
    memory.resize(fields.iter().flatten().map(footprint).sum())?;
    let [verb, connector, tool, args, search] = fields;
    if let Some(key) = unknown {
        let message = format!("the request has an unknown key {}", quote(&key));
        return Err(Refusal::new(Code::BadRequest, message, suggest(&key, KEYS)));
    }
    let text = |key: &str, value: Option<Value>| match value {
        Some(Value::String(text)) => Ok(text),
        _ => Err(bad_request(&format!("the request needs `{key}`, as a string"))),
    };
    match text("verb", verb)?.as_str() {
        "list" => Ok(ToolRequest::Lookup(DocsTopic::List { search: text("search", search).ok() })),
        "docs" => Ok(ToolRequest::Lookup(DocsTopic::Docs {
            connector: text("connector", connector)?,
            tool: text("tool", tool).ok(),
        })),
        "call" => {
            let args = args.filter(|args| !args.is_null()).unwrap_or_else(|| Map::new().into());
            Ok(ToolRequest::Call(Intent { grant: text("connector", connector)?, tool: text("tool", tool)?, args }))
        }
        verb => Err(Refusal::new(
            Code::BadRequest,
            format!("there is no verb {}", quote(verb)),
            suggest(verb, ["list", "docs", "call"]),
        )),
    }
}

fn bad_request(message: &str) -> Refusal {
    Refusal::new(
        Code::BadRequest,
        message,
        r#"Send {"verb":"call","connector":"…","tool":"…","args":{…}}, naming each key once."#,
    )
}
