//! Keeps a guest's call token out of the requests that it sends upstream.

use std::cell::LazyCell;

use memchr::memmem::Finder;
use serde_json::Value;

use super::Caller;
use crate::model::refusal::Refusal;
use crate::model::request::Request;

pub(super) fn overwrite_own_token(caller: &Caller, request: &mut Request) {
    if caller.find_token(&request.body).is_some() {
        let (mut body, mut from) = (request.body.to_vec(), 0);
        while let Some(found) = caller.find_token(&body[from..]) {
            body[from..][found.clone()].fill(b'*');
            from += found.end;
        }
        request.body = body.into();
    }
}

/// Agents paste their environment into issues and headers by mistake.
pub(super) fn refuse_own_token_in_args(caller: &Caller, args: &Value) -> Result<(), Refusal> {
    fn any_text(value: &Value, is_found: &impl Fn(&str) -> bool) -> bool {
        match value {
            Value::String(text) => is_found(text),
            Value::Array(items) => items.iter().any(|item| any_text(item, is_found)),
            Value::Object(fields) => fields.iter().any(|(key, field)| is_found(key) || any_text(field, is_found)),
            _ => false,
        }
    }
    let Some(signature) = caller.signature.as_ref().map(|signature| signature.expose()) else { return Ok(()) };
    let finder = LazyCell::new(|| Finder::new(signature));
    let has_token = |text: &str| text.len() >= signature.len() && finder.find(text.as_bytes()).is_some();
    if any_text(args, &has_token) { Err(Refusal::token_in_args()) } else { Ok(()) }
}

pub(super) fn refuse_own_token(caller: &Caller, request: &Request) -> Result<(), Refusal> {
    let parts = [request.path.as_bytes(), request.query.as_str().as_bytes(), &request.body];
    let mut parts = parts.into_iter().chain(request.headers.values().map(|value| value.as_bytes()));
    if parts.any(|part| caller.find_token(part).is_some()) { Err(Refusal::token_in_args()) } else { Ok(()) }
}
