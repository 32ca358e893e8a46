//! `POST /connector`: the door that `nh` uses.

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderMap, StatusCode, Version};
use pingora_core::protocols::http::ServerSession;
use pingora_core::server::ShutdownWatch;
use serde_json::{Map, Value};

use super::manual::{Reader, Topic};
use super::{Next, body, left_or_stopping, respond};
use crate::gateway::{Gateway, Refused, Reply};
use crate::model::json::parse_fields;
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::model::text::{quote, suggest};
use crate::policy::Intent;
use crate::wire::Code;

pub(super) enum Ask {
    Look(Topic),
    Call(Intent),
}

enum Served {
    Manual(Value),
    Call(Box<Reply>),
}

pub(super) async fn serve(gateway: &Gateway, session: &mut ServerSession, shutdown: &ShutdownWatch) -> Option<Next> {
    match answer(gateway, session, shutdown).await {
        Ok(Served::Call(mut reply)) => respond::reply(session, &mut reply).await.map(|()| Next::Finish),
        Ok(Served::Manual(page)) => Box::pin(respond::json(session, StatusCode::OK, HeaderMap::new(), &page)).await,
        Err(refused) => respond::refusal(session, Door::Shim, refused).await,
    }
}

async fn answer(gateway: &Gateway, session: &mut ServerSession, shutdown: &ShutdownWatch) -> Result<Served, Refused> {
    // The token comes first, so that a stranger cannot make us buffer anything.
    let caller = gateway.authenticate(Door::Shim, bearer(session)).await?;
    let limit = gateway.current().snapshot.config.limits.max_args_bytes.0;
    let page = match read_body(session, limit).await.and_then(|body| parse(&body)) {
        Ok(Ask::Call(intent)) => {
            let give_up = std::pin::pin!(left_or_stopping(session, shutdown));
            return gateway.call(Door::Shim, &caller, intent, give_up).await.map(|reply| Served::Call(reply.into()));
        }
        Ok(Ask::Look(topic)) => Box::pin(topic.look_up(gateway, &caller.claims, Reader::Nh)).await,
        Err(refusal) => Err(refusal),
    };
    match page {
        Ok(page) => Ok(Served::Manual(page)),
        Err(refusal) => Err(gateway.refuse(Door::Shim, Some(&caller.claims), refusal).await),
    }
}

pub(super) fn bearer(session: &ServerSession) -> &str {
    crate::wire::bearer(session.get_header(AUTHORIZATION).and_then(|value| value.to_str().ok()).unwrap_or_default())
}

pub(super) async fn read_body(session: &mut ServerSession, limit: usize) -> Result<Bytes, Refusal> {
    let too_large =
        || Refusal::new(Code::TooLarge, format!("the request is larger than {limit} bytes"), "Send less in one call.");
    // In HTTP/1.0 an answer that was cut short looks like a whole one.
    if session.req_header().version < Version::HTTP_11 {
        return Err(bad_request("this door needs HTTP/1.1"));
    }
    if body::declared_length(session).is_some_and(|length| length > limit as u64) {
        return Err(too_large());
    }
    let (body, is_whole) = body::read_start(session, limit).await?;
    if is_whole { Ok(body) } else { Err(too_large()) }
}

fn parse(body: &[u8]) -> Result<Ask, Refusal> {
    const KEYS: [&str; 5] = ["verb", "connector", "tool", "args", "search"];
    // Not serde's own words for this, which would quote a string of any length.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(bad_request("the request is not a JSON object"));
    }
    let ([verb, connector, tool, args, search], unknown) = parse_fields(body, KEYS)
        .map_err(|error| bad_request(&format!("the request is not acceptable JSON: {error}")))?;
    if let Some(key) = unknown {
        let message = format!("the request has an unknown key {}", quote(&key));
        return Err(Refusal::new(Code::BadRequest, message, suggest(&key, KEYS)));
    }
    let text = |key: &str, value: Option<Value>| match value {
        Some(Value::String(text)) => Ok(text),
        _ => Err(bad_request(&format!("the request needs `{key}`, as a string"))),
    };
    match text("verb", verb)?.as_str() {
        "list" => Ok(Ask::Look(Topic::List { search: text("search", search).ok() })),
        "docs" => {
            Ok(Ask::Look(Topic::Docs { connector: text("connector", connector)?, tool: text("tool", tool).ok() }))
        }
        "call" => {
            let args = args.filter(|args| !args.is_null()).unwrap_or_else(|| Map::new().into());
            Ok(Ask::Call(Intent { grant: text("connector", connector)?, tool: text("tool", tool)?, args }))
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
