//! Deciding a call and buffering a response, with the memory counted against the workspace's share.

use bytes::Bytes;

use super::memory::Reservation;
use super::request_memory;
use crate::egress::UpstreamBody;
use crate::model::footprint::{footprint, max_embedded_footprint, max_footprint};
use crate::model::refusal::Refusal;
use crate::policy::{Authority, CallRequest, Caller, Decision};

const FIRST_READ_BYTES: usize = 16 << 10;
/// Up to here a loose bound is reserved if there is room, since it is held only while the body is parsed.
const MAX_LOOSE_BOUND_BYTES: usize = 16 << 20;

/// Runs [`CallRequest::decide`], and reserves memory for what that allocates: parsed or default arguments, and the request.
pub fn decide(request: CallRequest, authority: &Authority, caller: &Caller) -> (Decision, [Reservation; 2]) {
    let [args_memory, memory] = [(); 2].map(|()| request_memory::reservation());
    // The door has counted what it handed over.
    let (mut counted_args, mut counted_body) = (0, None);
    match &request {
        CallRequest::Named(intent) | CallRequest::Shaped(intent, _) => counted_args = footprint(&intent.args),
        CallRequest::Raw(raw) => {
            let (body, query) = (&raw.request.body, raw.request.query.as_str());
            counted_body = Some(body.clone());
            let (loose, rest) = (max_embedded_footprint(body), max_embedded_footprint(query.as_bytes()) + body.len());
            // Only the tool says how a body is parsed. Its content type does not, and JSON can be a valid form too.
            let tight = || if raw.may_be_read_as_form(authority, &caller.claims) { loose } else { max_footprint(body) };
            if (loose > MAX_LOOSE_BOUND_BYTES || args_memory.grow(loose + rest).is_err())
                && let Err(refusal) = args_memory.grow_by_at_most(tight() + rest)
            {
                return (
                    Decision { grant: None, tool: None, args: None, dropped: Vec::new(), verdict: Err(refusal) },
                    [args_memory, memory],
                );
            }
        }
    }
    let mut decision = request.decide(authority, caller);
    if let Ok(verdict) = &decision.verdict {
        let request = verdict.request();
        let is_counted = counted_body.is_some_and(|body| body.as_ptr() == request.body.as_ptr());
        let body = if is_counted { 0 } else { request.body.len() };
        let headers: usize = request.headers.values().map(|value| value.len()).sum();
        let args = decision.args.as_ref().map_or(0, footprint).saturating_sub(counted_args);
        let rest = body + headers + request.path.len() + request.query.as_str().len();
        if let Err(refusal) = args_memory.resize(args).and_then(|()| memory.grow(rest)) {
            decision.verdict = Err(refusal);
        }
    }
    (decision, [args_memory, memory])
}

/// Returns the whole body if it has at most `limit` bytes. `memory` is resized to what was read, which `body` keeps.
pub async fn read_body(body: &mut UpstreamBody, limit: usize, memory: &Reservation) -> Result<Option<Bytes>, Refusal> {
    let mut wanted = match body.length() {
        Some(length) if length > limit as u64 => return Ok(None),
        Some(length) => length as usize,
        None => FIRST_READ_BYTES.min(limit),
    };
    loop {
        // The pieces, and the copy that joins them.
        memory.resize(2 * wanted)?;
        if let Some(whole) = body.read_ahead(wanted).await? {
            memory.resize(whole.len())?;
            return Ok((whole.len() <= limit).then(|| whole.clone()));
        }
        if wanted == limit {
            memory.shrink_to(limit);
            return Ok(None);
        }
        wanted = (2 * wanted).max(FIRST_READ_BYTES).min(limit);
    }
}

/// As [`read_body`], for a body that is then passed to the guest. Unless it `is_needed`, it is left to stream when
/// there is no room for it.
pub async fn read_ahead(body: &mut UpstreamBody, limit: usize, is_needed: bool) -> Result<Option<Bytes>, Refusal> {
    let memory = request_memory::reservation();
    if !is_needed && memory.grow(2 * body.length().map_or(limit, |length| length as usize)).is_err() {
        return Ok(None);
    }
    let whole = read_body(body, limit, &memory).await?;
    request_memory::keep(memory);
    Ok(whole)
}
