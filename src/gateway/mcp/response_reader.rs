//! Reads an MCP server's response to one request, whether it is JSON or an event stream.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{BoxStream, StreamExt, try_unfold};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::{Value, json};
use sse_stream::{Sse, SseStream};

use super::endpoint::{McpEndpoint, McpExchange, SESSION_HEADER};
use super::errors::failed;
use crate::egress::{Scrubber, UpstreamBody, UpstreamResponse};
use crate::gateway::limits::Reservation;
use crate::gateway::limits::buffering::read_body;
use crate::model::footprint::{footprint, max_footprint};
use crate::model::json::parse_strict;
use crate::model::refusal::Refusal;
use crate::model::text::quote;
use crate::wire::Code;

const MAX_RESPONSE_BYTES: usize = 16 << 20;
const MAX_SERVER_REQUESTS: usize = 16;
const MAX_RESUMPTIONS: usize = 100;
const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);
/// How long a stream gets to end after its response, so that its connection can be used again.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct McpResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Empty if the response came as an event.
    pub body: Bytes,
    /// `null` if there was no JSON.
    pub message: Value,
    /// Whether `message` is the JSON-RPC response to this request.
    pub is_reply: bool,
    pub was_in_session: bool,
}

impl McpResponse {
    pub fn result(&self) -> Result<&Value, Refusal> {
        let detail =
            self.message["error"]["message"].as_str().map(|text| format!(": {}", quote(text))).unwrap_or_default();
        match self.message.get("result").filter(|result| result.is_object()) {
            Some(result) if self.is_reply && self.status.is_success() => Ok(result),
            _ if matches!(self.status.as_u16(), 401 | 403) => Err(Refusal::new(
                Code::CredentialFailed,
                format!("the MCP server refused the credential with {}{detail}", self.status),
                "Ask the user to connect the account again. Do not ask for a key.",
            )),
            _ => {
                let mut refusal = failed(format!("the MCP server answered {} with no result{detail}", self.status));
                if self.status.is_redirection() || matches!(self.status.as_u16(), 404 | 405) {
                    refusal.hint = "Ask the operator to check `server_url`, to its last `/`.".into();
                }
                Err(refusal)
            }
        }
    }
}

/// Sends the request `id`, and reads up to its response.
pub(super) async fn send_and_read(
    endpoint: &McpEndpoint,
    id: &Value,
    mut request_headers: HeaderMap,
    request: Bytes,
    exchange: &McpExchange,
) -> Result<McpResponse, Refusal> {
    let (http_response, scrubber) = endpoint.send(Method::POST, &request_headers, request, exchange).await?;
    let (is_stream, was_in_session) = (is_event_stream(&http_response), request_headers.contains_key(SESSION_HEADER));
    let UpstreamResponse { status, headers, mut body } = http_response;
    let (body, message) = if is_stream {
        request_headers
            .extend(headers.get(SESSION_HEADER).filter(|_| !was_in_session).map(|id| (SESSION_HEADER, id.clone())));
        (Bytes::new(), read_event_stream(endpoint, id, request_headers, body, scrubber, exchange).await?)
    } else {
        let body = read_body(&mut body, MAX_RESPONSE_BYTES, &exchange.memory).await?.ok_or_else(too_long)?;
        (body.clone(), parse(&body, scrubber.as_deref(), &exchange.memory)?)
    };
    exchange.memory.resize(body.len() + footprint(&message))?;
    Ok(McpResponse { status, headers, body, is_reply: replies_to(&message, id), message, was_in_session })
}

async fn read_event_stream(
    endpoint: &McpEndpoint,
    id: &Value,
    request_headers: HeaderMap,
    mut body: UpstreamBody,
    mut scrubber: Option<Arc<Scrubber>>,
    exchange: &McpExchange,
) -> Result<Value, Refusal> {
    let (mut server_requests, mut last_event, mut retry_delay) = (0, None, DEFAULT_RETRY_DELAY);
    let mut progress = exchange.progress.clone();
    for _ in 0..=MAX_RESUMPTIONS {
        let mut events = events(body, exchange.memory.another(0)?);
        while let Some(event) = events.next().await.transpose()? {
            last_event = event.id.or(last_event);
            retry_delay = event.retry.map_or(retry_delay, Duration::from_millis).min(MAX_RETRY_DELAY);
            let message = parse(event.data.unwrap_or_default().as_bytes(), scrubber.as_deref(), &exchange.memory)?;
            if replies_to(&message, id) {
                tokio::spawn(tokio::time::timeout(DRAIN_TIMEOUT, async move {
                    while let Some(Ok(_)) = events.next().await {}
                }));
                return Ok(message);
            }
            match (message["method"].as_str(), message.get("id")) {
                (Some("notifications/tools/list_changed"), _) => {
                    endpoint.tools_may_have_changed.store(true, Ordering::Relaxed)
                }
                // This stream belongs to one request, so its token need not be compared.
                (Some("notifications/progress"), None) => {
                    if let Some(progress) = &mut progress {
                        progress.send(&message["params"]);
                    }
                }
                (Some(_), Some(_)) if server_requests == MAX_SERVER_REQUESTS => {
                    return Err(failed("the MCP server keeps asking the gateway questions"));
                }
                (Some(method), Some(request_id)) => {
                    server_requests += 1;
                    endpoint.send(Method::POST, &request_headers, decline(method, request_id), exchange).await?;
                }
                _ => {}
            }
        }
        // A server may end a stream early, and hand the rest to a `GET`. The request itself is not sent again.
        let Some(from) = last_event.as_deref().and_then(|id| HeaderValue::from_str(id).ok()) else { break };
        tokio::time::sleep(retry_delay).await;
        let mut request_headers = request_headers.clone();
        request_headers.insert("last-event-id", from);
        let (http_response, used) = endpoint.send(Method::GET, &request_headers, Bytes::new(), exchange).await?;
        if !is_event_stream(&http_response) {
            break;
        }
        (body, scrubber) = (http_response.body, used);
    }
    Err(failed("the MCP server's stream ended before its response"))
}

/// Sampling, elicitation and roots would let a server reach past the call, to the user or the model.
fn decline(method: &str, id: &Value) -> Bytes {
    let http_response = match method {
        "ping" => json!({"jsonrpc": "2.0", "id": id, "result": {}}),
        _ => json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "This client only calls tools"}}),
    };
    http_response.to_string().into()
}

fn is_event_stream(http_response: &UpstreamResponse) -> bool {
    let media_type = http_response.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    http_response.status.is_success() && media_type.to_ascii_lowercase().starts_with("text/event-stream")
}

fn events(body: UpstreamBody, memory: Reservation) -> BoxStream<'static, Result<Sse, Refusal>> {
    let pieces = try_unfold(
        (body, MAX_RESPONSE_BYTES, memory),
        |(mut body, left, memory): (UpstreamBody, usize, Reservation)| async move {
            let Some(piece) = body.next().await? else { return Ok::<_, Refusal>(None) };
            let left = left.checked_sub(piece.len()).ok_or_else(too_long)?;
            // An event is buffered as a line, and then copied.
            memory.grow(2 * piece.len())?;
            Ok(Some((piece, (body, left, memory))))
        },
    );
    let explain = |error| {
        let cause = if let sse_stream::Error::Body(cause) = error { cause.downcast::<Refusal>().ok() } else { None };
        cause.map_or_else(|| failed("the MCP server's event stream is malformed"), |refusal| *refusal)
    };
    SseStream::from_bytes_stream(pieces).map(move |event| event.map_err(explain)).boxed()
}

/// Parsing undoes one layer of escapes, so what comes of it is scrubbed again.
fn parse(text: &[u8], scrubber: Option<&Scrubber>, memory: &Reservation) -> Result<Value, Refusal> {
    let _parsed = memory.another(max_footprint(text) + 2 * text.len())?;
    let message = parse_strict(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text)).unwrap_or_default();
    let Some(scrubbed) = scrubber.and_then(|scrubber| scrubber.scrubbed(message.to_string().as_bytes())) else {
        return Ok(message);
    };
    drop(message);
    Ok(parse_strict(&scrubbed).unwrap_or_default())
}

fn replies_to(message: &Value, id: &Value) -> bool {
    let is_same = message["id"] == *id
        || message["id"].as_str().is_some_and(|text| text.parse::<Value>().is_ok_and(|read| read == *id));
    is_same && message.get("method").is_none()
}

fn too_long() -> Refusal {
    failed(format!("the MCP server's response is longer than {} MiB", MAX_RESPONSE_BYTES >> 20))
}
