//! Converts a held call to its stored form, and back to a call request once it is approved.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::HeaderMap;
use http::header::SEC_WEBSOCKET_KEY;
use serde_json::Value;
use serde_json::value::to_raw_value;

use super::title::{Facts, title};
use crate::connector::ToolArgs;
use crate::gateway::checked_call::CheckedCall;
use crate::gateway::context::CallContext;
use crate::gateway::record_fields::describe_request;
use crate::model::approval::{Approval, HeldDetails, HeldRawRequest, HeldRequest, UNREADABLE};
use crate::model::phrase::Phrase;
use crate::model::record::{Door, Record};
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::model::stored_json::MAX_DEPTH;
use crate::policy::{CallRequest, Caller, Claims, HeldPermit, HoldReason, Intent, RawRequest, account_version};
use crate::wire::Code;

/// `looked_up` is the response to the lookup of the tool's `summary`, or `null`.
pub fn details(context: &CallContext, checked: &CheckedCall, held: &HeldPermit, looked_up: Value) -> HeldDetails {
    let CheckedCall { grant, tool, args, .. } = checked;
    let scope = tool.kind.is_mutating().then(|| grant.connector.scope_of(tool, args)).flatten();
    let input = scope.and_then(|scope| scope.input);
    let facts =
        Facts { input: input.as_ref(), nodes: &held.scope().nodes, push: held.push_summary(), looked_up: &looked_up };
    let why = held.reason().map(|reason| match reason {
        HoldReason::OutsideTargets(value) => {
            Phrase::default().value(value).words(" is not one of the command's targets")
        }
        other => Phrase::new(&other.to_string()),
    });
    HeldDetails {
        header_arguments: tool.header_arguments(args, &held.request().headers),
        title: Some(title(checked, held, &facts)),
        why,
        base64: tool.base64_arguments(args),
        base64url: tool.base64url_arguments(args),
        input: input.as_ref().and_then(|input| to_raw_value(input).ok()),
        offer: held.rule_offer(context.authority(), context.claims(), grant, tool),
    }
}

/// Refuses a call that could not be read back exactly, since a person must see what will be sent.
pub fn to_stored(
    door: Door,
    claims: &Claims,
    checked: &CheckedCall,
    held: &HeldPermit,
    details: HeldDetails,
) -> Result<HeldRequest, Refusal> {
    let request = held.request();
    let cannot_show = |why: String| {
        let message = format!("this call needs approval, and cannot be shown to a person: {why}");
        Refusal::new(Code::InvalidArgs, message, "Send it in a plainer form.")
    };
    let header = |(name, value): (&http::HeaderName, &http::HeaderValue)| match str::from_utf8(value.as_bytes()) {
        Ok(value) => Ok((name.to_string(), value.into())),
        Err(_) => Err(cannot_show(format!("the header `{name}` is not UTF-8"))),
    };
    let own = held.is_relayed().then(|| {
        let body = (request.body_stream.is_none() && !request.is_upgrade()).then(|| BASE64.encode(&request.body));
        request.headers.iter().map(header).collect::<Result<_, _>>().map(|headers| HeldRawRequest { headers, body })
    });
    let stored = HeldRequest {
        door: door.as_str().into(),
        claims: serde_json::json!(claims),
        account: account_version(&checked.grant),
        args: to_raw_value(&checked.args).map_err(|error| cannot_show(error.to_string()))?,
        method: request.method.to_string(),
        url: request.url(),
        own: own.transpose()?,
        details,
        scope: held.scope().clone(),
        push: held.push_summary().cloned(),
    };
    if stored.parse_args().as_ref() != Some(&checked.args) {
        return Err(cannot_show(format!(
            "its arguments nest more than {MAX_DEPTH} levels deep, or use a reserved key"
        )));
    }
    Ok(stored)
}

/// The request that was approved, given a `retry` that has its method, URL and body.
pub fn with_stored_headers(retry: &Request, mut headers: HeaderMap) -> Request {
    // The client checks the handshake against its own nonce.
    if let Some(nonce) = retry.headers.get(SEC_WEBSOCKET_KEY).filter(|_| retry.is_upgrade()) {
        headers.insert(SEC_WEBSOCKET_KEY, nonce.clone());
    }
    Request { headers, ..retry.clone() }
}

/// `raw` is the guest's own request, if it sent one.
pub fn to_call_request(approval: &Approval, args: ToolArgs, raw: Option<Request>) -> CallRequest {
    let grant = approval.grant.clone();
    match raw {
        Some(request) => CallRequest::Raw(RawRequest { request, grant: Some(grant), was_redirected: false }.into()),
        None => CallRequest::Named(Intent { grant, tool: approval.tool.clone(), args }),
    }
}

pub fn from_stored(approval: &Approval, held: &HeldRequest) -> Result<CallRequest, Refusal> {
    let rebuild = |own: &HeldRawRequest| {
        let body = BASE64.decode(own.body.as_ref()?).ok()?.into();
        Some(Request { headers: held.headers()?, body, ..Request::from_held(held)? })
    };
    let needs_guest = || {
        let message = "only the guest has the rest of this request, so it must push or connect again";
        Refusal::new(Code::BadRequest, message, "The approval still stands.")
    };
    let own = held.own.as_ref().map(|own| rebuild(own).ok_or_else(needs_guest)).transpose()?;
    let unreadable = || Refusal::new(Code::ApprovalDenied, UNREADABLE, "Let the guest ask again.");
    Ok(to_call_request(approval, held.parse_args().ok_or_else(unreadable)?, own))
}

/// Fills in the record of a write that the gateway sends itself, in case it is refused before it is decided again.
pub fn describe(record: &mut Record, caller: &Caller, approval: &Approval, held: &HeldRequest) {
    let Approval { id, decided_by, connector, grant, tool, credential, resource, .. } = approval.clone();
    (record.approval, record.decided_by, record.credential) = (Some(id), decided_by, credential);
    (record.connector, record.grant, record.tool) = (Some(connector), Some(grant), Some(tool));
    (record.resource, record.mutating) = (resource, true);
    if let Some(request) = Request::from_held(held) {
        describe_request(record, caller, &request);
    }
}
