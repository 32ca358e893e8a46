//! A held write as it is stored, and as it is asked for again once approved.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use crate::connector::{Args, Request};
use crate::model::approval::{Approval, HeldRequest, OwnRequest};
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::policy::{Arrival, Ask, Claims, Held, Intent};
use crate::wire::Code;

pub(super) fn to_store(door: Door, claims: &Claims, args: &Args, held: &Held) -> HeldRequest {
    let request = held.request();
    let header = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())
    };
    HeldRequest {
        door: door.as_str().into(),
        claims: serde_json::json!(claims),
        args: args.clone(),
        method: request.method.to_string(),
        url: request.url(),
        own: held.is_relayed().then(|| OwnRequest {
            headers: request.headers.iter().map(header).collect(),
            body: (request.rest.is_none() && !request.is_upgrade()).then(|| BASE64.encode(&request.body)),
        }),
    }
}

/// `own` is the guest's own request, where it sent one.
pub(super) fn ask_again(approval: &Approval, args: Args, own: Option<Request>) -> Ask {
    let grant = approval.grant.clone();
    match own {
        Some(request) => Ask::Own(Arrival { request, grant: Some(grant), was_redirected: false }.into()),
        None => Ask::Named(Intent { grant, tool: approval.tool.clone(), args }),
    }
}

pub(super) fn from_store(approval: &Approval, held: HeldRequest) -> Result<Ask, Refusal> {
    let rebuild = |own: OwnRequest| {
        let mut request = Request::to_url(held.method.parse().ok()?, &held.url.parse().ok()?).ok()?;
        // As it was spelled, which a URL parser does not keep.
        let target = held.url.strip_prefix(&request.origin.to_string())?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        (request.path, request.query) = (path.into(), crate::connector::Query::encoded(query));
        for (name, value) in own.headers {
            request.headers.append(http::HeaderName::try_from(name).ok()?, value.try_into().ok()?);
        }
        Some(Request { body: BASE64.decode(own.body?).ok()?.into(), ..request })
    };
    let needs_guest = || {
        Refusal::new(Code::BadRequest, "only the guest has the rest of this request", "Let the guest send it again.")
    };
    let own = held.own.map(|own| rebuild(own).ok_or_else(needs_guest)).transpose()?;
    Ok(ask_again(approval, held.args, own))
}
