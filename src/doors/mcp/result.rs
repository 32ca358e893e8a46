//! Converting an upstream's response, or a refusal, into an MCP tool result.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};

use crate::doors::body::BodyBuffer;
use crate::gateway::{Refused, Reply, Reservation, request_memory};
use crate::model::footprint::max_footprint;
use crate::model::json::parse_strict;
use crate::model::record::Outcome;
use crate::model::refusal::Refusal;
use crate::wire::{self, Code};

/// A result is one message, so it cannot be streamed.
const MAX_RESPONSE_BYTES: usize = 4 << 20;
const MAX_TEXT_BYTES: usize = 256 * 1024;
/// The image types that models accept.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(super) struct BufferedResponse {
    reply: Reply,
    /// Holds only the start of a body that is longer than [`MAX_RESPONSE_BYTES`].
    body: BodyBuffer,
    /// Whether it came from a remote MCP server, whose response is already a tool result.
    is_remote: bool,
    _parse_memory: Reservation,
}

pub(super) async fn buffer_response(mut reply: Reply) -> Result<BufferedResponse, Refused> {
    let is_remote = reply.basis.granted.as_ref().is_some_and(|(grant, _)| grant.connector.mcp.is_some());
    let mut body = BodyBuffer::new(reply.length(), MAX_RESPONSE_BYTES);
    let read = async {
        while body.len() <= MAX_RESPONSE_BYTES
            && let Some(chunk) = reply.next().await?
        {
            body.push(&chunk)?;
        }
        request_memory::reserve(if is_remote { max_footprint(&body) } else { 0 })
    };
    match read.await {
        Ok(_parse_memory) => Ok(BufferedResponse { reply, body, is_remote, _parse_memory }),
        Err(refusal) => {
            let hint = format!("The service had answered {}: if this was a write, do not send it again.", reply.status);
            Err(Refused { call_id: reply.call_id, refusal: Refusal { hint, ..refusal } })
        }
    }
}

impl BufferedResponse {
    pub fn into_result(self) -> Value {
        let is_remote = self.is_remote;
        let Reply { status, outcome, headers, call_id, .. } = &self.reply;
        let failed = *outcome == Outcome::UpstreamError;
        let mut notes: Vec<String> = match outcome {
            Outcome::Mock => vec!["Mock mode: this is an example, and nothing was sent.".into()],
            _ if !status.is_success() || self.body.is_empty() => vec![format!("The service answered {status}.")],
            _ if failed && !is_remote => vec!["The service reported an error in its response.".into()],
            _ => Vec::new(),
        };
        let noted = headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let noted = noted.filter(|(name, value)| wire::is_notable_header(name, value, failed));
        notes.extend(noted.map(|(name, value)| format!("{name}: {value}")));

        let remote = (is_remote && status.is_success()).then(|| parse_strict(&self.body).ok()).flatten();
        let (mut content, structured) = match remote {
            Some(Value::Object(mut result)) if result.get("content").is_some_and(Value::is_array) => {
                let blocks = result.get_mut("content").and_then(Value::as_array_mut).map(std::mem::take);
                (blocks.unwrap_or_default(), result.remove("structuredContent").filter(Value::is_object))
            }
            _ => (Vec::from_iter(self.content_block(&mut notes)), None),
        };
        content.extend((!notes.is_empty()).then(|| text_block(&notes.join("\n"))));
        let meta = json!({"keyhatch/call_id": call_id, "keyhatch/outcome": outcome.as_str(), "keyhatch/status": status.as_u16()});
        let fields = [("content", content.into()), ("isError", failed.into()), ("_meta", meta)];
        fields.into_iter().chain(structured.map(|value| ("structuredContent", value))).collect()
    }

    fn content_block(&self, notes: &mut Vec<String>) -> Option<Value> {
        const AGAIN: &str = "If this was a read, ask for less. If it was a write, do not send it again.";
        let (body, is_whole) = (&*self.body, self.body.len() <= MAX_RESPONSE_BYTES);
        let declared = self.reply.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
        let media_type = declared.unwrap_or("application/octet-stream").trim().to_ascii_lowercase();
        let is_image = IMAGE_TYPES.contains(&media_type.as_str());
        let is_utf8 = std::str::from_utf8(body).err().is_none_or(|error| !is_whole && error.error_len().is_none());
        if body.is_empty() {
            None
        } else if !is_image && (is_utf8 || media_type.starts_with("text/") || media_type.ends_with("json")) {
            let text = String::from_utf8_lossy(body);
            if text.len() > MAX_TEXT_BYTES {
                notes.push(format!("The response is truncated after {} KiB. {AGAIN}", MAX_TEXT_BYTES >> 10));
            }
            Some(text_block(&text[..text.floor_char_boundary(MAX_TEXT_BYTES)]))
        } else if !is_whole {
            notes.push(format!(
                "The response is a file of more than {} MiB, and is left out. {AGAIN}",
                MAX_RESPONSE_BYTES >> 20
            ));
            None
        } else if is_image {
            Some(json!({"type": "image", "mimeType": media_type, "data": BASE64.encode(body)}))
        } else {
            let uri = format!("keyhatch://calls/{}", self.reply.call_id);
            Some(
                json!({"type": "resource", "resource": {"uri": uri, "mimeType": media_type, "blob": BASE64.encode(body)}}),
            )
        }
    }
}

pub(super) fn text(text: &str) -> Value {
    json!({"content": [text_block(text)], "isError": false})
}

/// `is_direct` says that the model called the tool by its own name, and so has no `search` or `docs`.
pub(super) fn refusal(Refused { call_id, refusal }: Refused, is_direct: bool) -> Value {
    let (code, message) = (refusal.code.as_str(), &refusal.message);
    let (list, docs) = if is_direct {
        ("`tools/list`", "See the tool's input schema.")
    } else {
        ("`search`", "See the tool's `docs`.")
    };
    // The default hints mention `nh`, which an MCP client does not use.
    let hint = match refusal.code {
        Code::ApprovalPending => "Tell the user. Once it is approved, the very same call goes through.".into(),
        Code::InvalidArgs if refusal.hint.contains("`nh docs") => docs.into(),
        _ => refusal.hint.replace("`nh list`", list),
    };
    let mut meta = json!({"keyhatch/call_id": call_id, "keyhatch/outcome": code});
    if let Some(id) = refusal.approval_id {
        meta["keyhatch/approval_id"] = id.into();
    }
    let wait = refusal.retry_after.map(|wait| format!("\nretry-after: {}", wait.as_secs())).unwrap_or_default();
    json!({"content": [text_block(&format!("{code}: {message}\nhint: {hint}{wait}"))], "isError": true, "_meta": meta})
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}
