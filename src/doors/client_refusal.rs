//! Puts a refusal where each client shows it. Few print a response's body, and those read different parts of it.

use http::StatusCode;
use serde_json::{Value, json};

use crate::model::refusal::Refusal;
use crate::model::text::{shorten, visible};

const MAX_REASON_PHRASE_BYTES: usize = 400;

/// gh and git-lfs print only a top-level `message`. npm prints only `error`, and takes it for a string.
pub(super) fn body(refusal: Refusal, user_agent: &[u8]) -> Value {
    let (line, mut body) = (one_line(&refusal), json!(refusal.into_body()));
    if user_agent.starts_with(b"npm/") {
        body["error"] = line.as_str().into();
    }
    body["message"] = line.into();
    body
}

/// pip prints only the status line, and so do most clients when their `CONNECT` is refused.
pub(super) fn reason_phrase(status: StatusCode, refusal: &Refusal) -> String {
    let plain = one_line(refusal).replace(|c: char| !c.is_ascii_graphic(), " ");
    format!("{} ({})", status.canonical_reason().unwrap_or_default(), shorten(&plain, MAX_REASON_PHRASE_BYTES))
        .replace('…', "...")
}

fn one_line(Refusal { code, message, hint, .. }: &Refusal) -> String {
    let message = message.trim_end_matches('.').replace('\n', "; ");
    visible(&format!("keyhatch: {}: {message}. {hint}", code.as_str()))
}
