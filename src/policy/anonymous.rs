//! Decides a request that no grant matches, and that is passed on with no credential.

use super::allow::{entries, is_allowed, not_allowed};
use super::own_token::refuse_own_token;
use super::{Arrival, Authority, Caller, Permit, Workspace};
use crate::connector::Request;
use crate::model::host::any_admits;
use crate::model::refusal::Refusal;
use crate::model::route::{covers, only_fetches};
use crate::model::workspace::{Allow, Mode};
use crate::wire::Code;

/// For a request whose [`super::Way`] is anonymous.
pub fn decide_anonymous(authority: &Authority, caller: &Caller, arrival: &Arrival) -> Result<Permit, Refusal> {
    let mut request = arrival.request.clone();
    let workspace = authority.workspaces.get(&caller.claims.ws).ok_or_else(|| not_allowed(&request.origin))?;
    let mutating = !only_fetches(&request.method) || request.is_upgrade();
    if mutating || !arrival.was_redirected {
        check_method(workspace, caller.claims.mode(), &request, mutating)?;
    }
    // What a guest sends to a connector's host is a placeholder credential, which would only be refused there.
    for grant in workspace.grants.values().filter(|grant| any_admits(grant.hosts(), &arrival.request.origin)) {
        request.drop_credentials(grant.auth());
    }
    refuse_own_token(caller, &request)?;
    request.drop_fetch_body().map_err(|fault| Refusal::new(Code::BadRequest, fault, "Send it with no body."))?;
    Ok(Permit::anonymous(&authority.life_key(&caller.claims.ws), request, mutating))
}

fn check_method(workspace: &Workspace, mode: Mode, request: &Request, mutating: bool) -> Result<(), Refusal> {
    let Request { origin, method, .. } = request;
    let what = if request.is_upgrade() { "a WebSocket".into() } else { method.to_string() };
    let admits = |entry: &Allow| {
        entry.methods().is_none_or(|own| !request.is_upgrade() && own.iter().any(|own| covers(&own.0, method)))
    };
    if !is_allowed(workspace, origin) {
        Err(not_allowed(origin))
    } else if mutating && mode != Mode::Live {
        let message = format!("{what} could write, and this command may only GET and HEAD");
        Err(Refusal::new(Code::ReadOnly, message, "Do not retry. Report what you would have changed."))
    } else if entries(workspace, origin).any(admits) {
        Ok(())
    } else {
        let methods = entries(workspace, origin).filter_map(Allow::methods).flatten().map(ToString::to_string);
        let hint = format!("Allowed there: {}. Only the user can allow more.", Vec::from_iter(methods).join(", "));
        Err(Refusal::new(Code::HostNotAllowed, format!("{what} is not allowed on `{}`", origin.authority()), hint))
    }
}
