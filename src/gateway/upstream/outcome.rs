//! Whether a response is a success. Many APIs report an error in the body, under status 200.

use http::StatusCode;
use http::header::CONTENT_TYPE;

use super::{git_push, graphql_errors};
use crate::egress::UpstreamResponse;
use crate::gateway::checked_call::CheckedCall;
use crate::gateway::limits::{buffering, request_memory};
use crate::model::footprint::max_footprint;
use crate::model::record::Outcome;
use crate::model::refusal::Refusal;
use crate::model::route::is_get_or_head;
use crate::policy::{Permit, Purpose};

/// A body that is known to be this short is read before the head is passed on, so that a failure can be a plain error.
const SHORT_BODY_BYTES: u64 = 64 * 1024;
/// A longer body is taken to be a result, and not an error.
const MAX_ERROR_BYTES: usize = 1 << 20;

/// Reads ahead as much of the body as it needs.
pub(super) async fn read_outcome(
    response: &mut UpstreamResponse,
    checked: &CheckedCall,
    permit: &Permit,
) -> Result<Outcome, Refusal> {
    let media_type = response
        .headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
        .to_ascii_lowercase();
    let is_streamed = ["event-stream", "ndjson", "jsonl", "json-seq"].iter().any(|kind| media_type.contains(kind));
    let is_short = response.body.length().is_some_and(|length| length <= SHORT_BODY_BYTES);
    let rule = checked.grant.connector.error_when.as_ref();
    let mut has_error = false;
    git_push::watch_report(checked, permit.request(), response);
    if !is_streamed && (is_short || rule.is_some() && media_type.contains("json")) {
        let body = buffering::read_ahead(&mut response.body, MAX_ERROR_BYTES, rule.is_some()).await?;
        if let Some((rule, body)) = rule.zip(body) {
            let _parsed = request_memory::reserve(max_footprint(&body))?;
            has_error = rule.matches(&body);
        }
    }
    if !is_streamed
        && response.status.is_success()
        && graphql_errors::is_graphql(&checked.tool, permit.request(), &media_type)
    {
        has_error |= Box::pin(graphql_errors::has_failed(&mut response.body)).await?;
    }
    has_error |= git_push::is_rejected(&response.body);
    Ok(if has_error { Outcome::UpstreamError } else { outcome_of_status(response.status, permit) })
}

/// A proxied 1xx or 3xx is not an error: the guest's client handles it. A 303 to a write says that it is done.
pub fn outcome_of_status(status: StatusCode, permit: &Permit) -> Outcome {
    let is_ok = status.is_success()
        || status.as_u16() < 400 && permit.purpose() != Purpose::Compiled
        || status == StatusCode::SEE_OTHER && !is_get_or_head(&permit.request().method);
    if is_ok { Outcome::Ok } else { Outcome::UpstreamError }
}
