//! What the one path keeps in memory, counted against its workspace's share.

use bytes::Bytes;

use super::{Reservation, Visitor};
use crate::egress::Body;
use crate::model::footprint::{footprint, max_embedded_footprint, max_footprint};
use crate::model::refusal::Refusal;
use crate::policy::{Ask, Authority, Caller, Decision};

const FIRST_READ_BYTES: usize = 16 << 10;
/// For a body this short, the lower bound is not worth the search for its tool.
const SMALL_BODY_BYTES: usize = 1 << 10;

/// [`Ask::decide`], and the memory of what it has made: arguments that it read or filled in, and a request's body.
pub(super) fn decide(ask: Ask, authority: &Authority, caller: &Caller) -> (Decision, Reservation) {
    let memory = Visitor::reservation();
    // The door has counted what it handed over.
    let (mut counted_args, mut counted_body) = (0, None);
    match &ask {
        Ask::Named(intent) | Ask::Shaped(intent, _) => counted_args = footprint(&intent.args),
        Ask::Own(arrival) => {
            let (body, query) = (&arrival.request.body, arrival.request.query.as_str());
            counted_body = Some(body.clone());
            // The tool says how a body is read. Neither its content type nor its looks do: JSON can be a form too.
            let is_json = body.len() > SMALL_BODY_BYTES && !arrival.may_be_read_as_form(authority, &caller.claims);
            let parsed = if is_json { max_footprint(body) } else { max_embedded_footprint(body) };
            let bound = parsed + max_embedded_footprint(query.as_bytes()) + body.len();
            if let Err(refusal) = memory.grow_by_at_most(bound) {
                return (Decision { grant: None, tool: None, args: None, verdict: Err(refusal) }, memory);
            }
        }
    }
    let mut decision = ask.decide(authority, caller);
    if let Ok(verdict) = &decision.verdict {
        let request = verdict.request();
        let is_counted = counted_body.is_some_and(|body| body.as_ptr() == request.body.as_ptr());
        let body = if is_counted { 0 } else { request.body.len() };
        let headers: usize = request.headers.values().map(|value| value.len()).sum();
        let args = decision.args.as_ref().map_or(0, footprint).saturating_sub(counted_args);
        if let Err(refusal) = memory.resize(args + body + headers + request.path.len() + request.query.as_str().len()) {
            decision.verdict = Err(refusal);
        }
    }
    (decision, memory)
}

/// The whole of an answer, if it has at most `limit` bytes. `memory` becomes what was read, which `body` keeps.
pub(super) async fn read_answer(body: &mut Body, limit: usize, memory: &Reservation) -> Result<Option<Bytes>, Refusal> {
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

/// As [`read_answer`], for an answer that then goes on to the guest. Unless it `is_needed`, it streams where there is no
/// room for it.
pub(super) async fn read_ahead(body: &mut Body, limit: usize, is_needed: bool) -> Result<Option<Bytes>, Refusal> {
    let memory = Visitor::reservation();
    if !is_needed && memory.grow(2 * body.length().map_or(limit, |length| length as usize)).is_err() {
        return Ok(None);
    }
    let whole = read_answer(body, limit, &memory).await?;
    Visitor::keep(memory);
    Ok(whole)
}
