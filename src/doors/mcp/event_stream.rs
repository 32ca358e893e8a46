//! The response to a call whose client asked for progress. It becomes an event stream only if there is any.

use http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, StatusCode};
use serde_json::{Value, json};

use super::message::{RpcError, RpcRequest};
use crate::doors::{GuestSession, NextAction};
use crate::gateway::Progress;
use crate::model::footprint::text_length;
use crate::model::refusal::Refusal;

const MEDIA_TYPE: &str = "text/event-stream";
/// Each notification repeats the token.
const MAX_TOKEN_BYTES: usize = 256;

pub(super) struct EventStream {
    request_id: Value,
    progress_token: Value,
    pub has_started: bool,
}

impl EventStream {
    /// `None` unless the request has a progress token, and its client accepts a stream.
    pub fn for_request(request: &RpcRequest, headers: &HeaderMap) -> Option<Self> {
        let mut accepted = headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
        let token = &request.params["_meta"]["progressToken"];
        let is_wanted = (token.is_string() || token.is_number())
            && text_length(token) <= MAX_TOKEN_BYTES
            && accepted.any(|types| types.to_ascii_lowercase().contains(MEDIA_TYPE));
        is_wanted.then(|| Self { request_id: request.id.clone(), progress_token: token.clone(), has_started: false })
    }

    pub async fn write_progress(&mut self, session: &mut GuestSession, update: Progress) -> Option<()> {
        if !std::mem::replace(&mut self.has_started, true) {
            let headers = [(CONTENT_TYPE, MEDIA_TYPE), (CACHE_CONTROL, "no-cache")];
            let headers = headers.map(|(name, value)| (name, HeaderValue::from_static(value)));
            session.write_head(StatusCode::OK, HeaderMap::from_iter(headers), None).await?;
        }
        let mut params = json!(update);
        params["progressToken"] = self.progress_token.clone();
        let notification = json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params});
        write_event(session, &notification, false).await
    }

    /// The status has been sent, so a refusal can only be a JSON-RPC error.
    pub async fn finish(self, session: &mut GuestSession, response: Result<Value, Refusal>) -> Option<NextAction> {
        let response =
            response.unwrap_or_else(|refusal| RpcError::internal(&self.request_id, &refusal).into_response());
        write_event(session, &response, true).await.map(|()| NextAction::Finish)
    }
}

/// Compact JSON has no line break, so it is always one `data` line.
async fn write_event(session: &mut GuestSession, message: &Value, is_last: bool) -> Option<()> {
    session.write(format!("event: message\ndata: {message}\n\n").into(), is_last).await
}
