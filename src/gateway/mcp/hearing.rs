//! Reading the answer to one request, be it JSON or a stream of events.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{BoxStream, StreamExt, try_unfold};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::{Value, json};
use sse_stream::{Sse, SseStream};

use super::failed;
use super::link::{Errand, Link, SESSION_HEADER};
use crate::egress::{Answer, Body, Scrubber};
use crate::gateway::Reservation;
use crate::gateway::buffering::read_answer;
use crate::model::footprint::{footprint, max_footprint};
use crate::model::json::parse_strict;
use crate::model::refusal::Refusal;
use crate::model::text::quote;
use crate::wire::Code;

const LONGEST_ANSWER: usize = 16 << 20;
const MOST_QUESTIONS: usize = 16;
const MOST_RESUMPTIONS: usize = 100;
const USUAL_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long a stream gets to end after its answer, so that its connection can be used again.
const DRAIN: Duration = Duration::from_secs(1);

pub(super) struct Heard {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Empty where the answer came as an event.
    pub body: Bytes,
    /// `null` where there was no JSON.
    pub message: Value,
    /// Whether `message` is the answer to this very request.
    pub is_reply: bool,
    pub was_in_session: bool,
}

impl Heard {
    pub fn result(&self) -> Result<&Value, Refusal> {
        let said =
            self.message["error"]["message"].as_str().map(|text| format!(": {}", quote(text))).unwrap_or_default();
        match self.message.get("result").filter(|result| result.is_object()) {
            Some(result) if self.is_reply && self.status.is_success() => Ok(result),
            _ if matches!(self.status.as_u16(), 401 | 403) => Err(Refusal::new(
                Code::CredentialFailed,
                format!("the MCP server refused the credential with {}{said}", self.status),
                "Ask the user to connect the account again. Do not ask for a key.",
            )),
            _ => {
                let mut refusal = failed(format!("the MCP server answered {} with no result{said}", self.status));
                if self.status.is_redirection() || matches!(self.status.as_u16(), 404 | 405) {
                    refusal.hint = "Ask the operator to check `server_url`, to its last `/`.".into();
                }
                Err(refusal)
            }
        }
    }
}

impl Link {
    /// Sends the request `id`, and reads up to its answer.
    pub(super) async fn exchange(
        &self,
        id: &Value,
        mut labels: HeaderMap,
        request: Bytes,
        errand: &Errand,
    ) -> Result<Heard, Refusal> {
        let (answer, scrubber) = self.send(Method::POST, &labels, request, errand).await?;
        let (is_stream, was_in_session) = (is_event_stream(&answer), labels.contains_key(SESSION_HEADER));
        let Answer { status, headers, mut body } = answer;
        let (body, message) = if is_stream {
            labels
                .extend(headers.get(SESSION_HEADER).filter(|_| !was_in_session).map(|id| (SESSION_HEADER, id.clone())));
            (Bytes::new(), self.listen(id, labels, body, scrubber, errand).await?)
        } else {
            let body = read_answer(&mut body, LONGEST_ANSWER, &errand.memory).await?.ok_or_else(too_long)?;
            (body.clone(), parse(&body, scrubber.as_deref(), &errand.memory)?)
        };
        errand.memory.resize(body.len() + footprint(&message))?;
        Ok(Heard { status, headers, body, is_reply: replies_to(&message, id), message, was_in_session })
    }

    async fn listen(
        &self,
        id: &Value,
        labels: HeaderMap,
        mut body: Body,
        mut scrubber: Option<Arc<Scrubber>>,
        errand: &Errand,
    ) -> Result<Value, Refusal> {
        let (mut questions, mut last_event, mut pause) = (0, None, USUAL_PAUSE);
        for _ in 0..=MOST_RESUMPTIONS {
            let mut events = events(body, errand.memory.another(0)?);
            while let Some(event) = events.next().await.transpose()? {
                last_event = event.id.or(last_event);
                pause = event.retry.map_or(pause, Duration::from_millis).min(LONGEST_PAUSE);
                let message = parse(event.data.unwrap_or_default().as_bytes(), scrubber.as_deref(), &errand.memory)?;
                if replies_to(&message, id) {
                    tokio::spawn(tokio::time::timeout(
                        DRAIN,
                        async move { while let Some(Ok(_)) = events.next().await {} },
                    ));
                    return Ok(message);
                }
                match (message["method"].as_str(), message.get("id")) {
                    (Some("notifications/tools/list_changed"), _) => self.has_news.store(true, Ordering::Relaxed),
                    (Some(_), Some(_)) if questions == MOST_QUESTIONS => {
                        return Err(failed("the MCP server keeps asking the gateway questions"));
                    }
                    (Some(method), Some(question)) => {
                        questions += 1;
                        self.send(Method::POST, &labels, decline(method, question), errand).await?;
                    }
                    _ => {}
                }
            }
            // A server may end a stream early, and hand the rest to a `GET`. The request itself is not sent again.
            let Some(from) = last_event.as_deref().and_then(|id| HeaderValue::from_str(id).ok()) else { break };
            tokio::time::sleep(pause).await;
            let mut labels = labels.clone();
            labels.insert("last-event-id", from);
            let (answer, used) = self.send(Method::GET, &labels, Bytes::new(), errand).await?;
            if !is_event_stream(&answer) {
                break;
            }
            (body, scrubber) = (answer.body, used);
        }
        Err(failed("the MCP server's stream ended before its answer"))
    }
}

/// Sampling, elicitation and roots would let a server reach past the call, to the user or the model.
fn decline(method: &str, id: &Value) -> Bytes {
    let answer = match method {
        "ping" => json!({"jsonrpc": "2.0", "id": id, "result": {}}),
        _ => json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "This client only calls tools"}}),
    };
    answer.to_string().into()
}

fn is_event_stream(answer: &Answer) -> bool {
    let media_type = answer.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    answer.status.is_success() && media_type.to_ascii_lowercase().starts_with("text/event-stream")
}

fn events(body: Body, memory: Reservation) -> BoxStream<'static, Result<Sse, Refusal>> {
    let pieces =
        try_unfold((body, LONGEST_ANSWER, memory), |(mut body, left, memory): (Body, usize, Reservation)| async move {
            let Some(piece) = body.next().await? else { return Ok::<_, Refusal>(None) };
            let left = left.checked_sub(piece.len()).ok_or_else(too_long)?;
            // An event is gathered as a line, and then copied.
            memory.grow(2 * piece.len())?;
            Ok(Some((piece, (body, left, memory))))
        });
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
    failed(format!("the MCP server's answer is longer than {} MiB", LONGEST_ANSWER >> 20))
}
