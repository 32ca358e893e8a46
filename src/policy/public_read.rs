//! A read outside a grant's limits, on a host that is in `allow` too. It is tried with no credential, since it may be public.

use http::Method;

use super::anonymous::permit_without_credential;
use super::{Authority, Caller, Decision, Permit, Verdict};
use crate::connector::Dialect;
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::model::route::is_get_or_head;
use crate::model::workspace::Mode;
use crate::wire::Code;

#[derive(Debug)]
pub struct PublicRead {
    pub permit: Permit,
    /// What applies if the upstream answers 401 or 404.
    pub otherwise: Result<Verdict, Refusal>,
}

/// `raw` is the guest's own request, if it sent one.
pub(super) fn offer(authority: &Authority, caller: &Caller, decision: Decision, raw: Option<Request>) -> Decision {
    match permit_for(authority, caller, &decision, raw) {
        Some(permit) => Decision {
            // A tool that a `where` rules out is refused before its arguments are checked.
            args: decision.args.or_else(|| Some(serde_json::Map::new().into())),
            verdict: Ok(Verdict::PublicRead(PublicRead { permit, otherwise: decision.verdict }.into())),
            ..decision
        },
        None => decision,
    }
}

fn permit_for(authority: &Authority, caller: &Caller, decision: &Decision, raw: Option<Request>) -> Option<Permit> {
    let is_outside_limits = match &decision.verdict {
        Ok(Verdict::Hold(held)) => held.reason().is_some_and(|reason| reason.is_outside_targets()),
        Err(refusal) => refusal.code == Code::Constraint && caller.claims.mode() != Mode::Mock,
        Ok(_) => false,
    };
    let (grant, tool) = decision.grant.as_ref().zip(decision.tool.as_ref()).filter(|_| is_outside_limits)?;
    let request = match raw {
        Some(request) => request,
        None if tool.is_shaped() => return None,
        None => tool.compile(decision.args.as_ref()?, grant.auth(), &Default::default()).ok()?,
    };
    let is_fetch = matches!(tool.dialect, Dialect::Git(_));
    // The request may have to be sent a second time.
    if tool.kind.is_mutating() || request.body_stream.is_some() || !(is_fetch || is_get_or_head(&request.method)) {
        return None;
    }
    let workspace = authority.workspaces.get(&caller.claims.ws)?;
    let as_read = Request { method: if is_fetch { Method::GET } else { request.method.clone() }, ..request.clone() };
    workspace.spec.allow.iter().find(|entry| entry.admits_request(&as_read))?;
    permit_without_credential(authority, caller, workspace, request, false).ok()
}
