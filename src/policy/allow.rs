//! Traffic with no credential: the hosts in a workspace's `allow`.

use http::Method;

use super::arrival::refuse_own_token;
use super::{Arrival, Authority, Caller, Claims, Permit, Workspace};
use crate::connector::Request;
use crate::model::host::{Origin, any_admits};
use crate::model::refusal::Refusal;
use crate::model::route::{covers, only_fetches};
use crate::model::text::quote;
use crate::model::workspace::{Allow, Mode};
use crate::wire::Code;

/// What becomes of a `CONNECT`.
pub enum Reach {
    /// Each request inside is decided by itself.
    Intercept,
    Tunnel(Box<Permit>),
}

pub fn reach(authority: &Authority, claims: &Claims, origin: &Origin) -> Result<Reach, Refusal> {
    let workspace = authority.workspaces.get(&claims.ws).ok_or_else(|| not_allowed(origin))?;
    let is_granted = workspace.grants.values().any(|grant| any_admits(grant.hosts(), origin));
    if !is_granted && claims.mode() == Mode::Live && entries(workspace, origin).any(|entry| entry.methods().is_none()) {
        return Ok(Reach::Tunnel(
            Permit::anonymous(
                &authority.life_key(&claims.ws),
                Request::to_origin(Method::CONNECT, origin.clone()),
                false,
            )
            .into(),
        ));
    }
    if is_granted || is_allowed(workspace, origin) || workspace.is_download_host(origin) {
        return Ok(Reach::Intercept);
    }
    Err(not_allowed(origin))
}

/// For a request whose [`super::Way`] is anonymous.
pub fn decide_anonymous(authority: &Authority, caller: &Caller, arrival: &Arrival) -> Result<Permit, Refusal> {
    let mut request = arrival.request.clone();
    let workspace = authority.workspaces.get(&caller.claims.ws).ok_or_else(|| not_allowed(&request.origin))?;
    let mutating = !only_fetches(&request.method) || request.is_upgrade();
    if mutating || !arrival.was_redirected {
        check_method(workspace, caller.claims.mode(), &request, mutating)?;
    }
    // What a guest sends to a connector's host is a stand-in, which would only be refused there.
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

pub(super) fn is_allowed(workspace: &Workspace, origin: &Origin) -> bool {
    entries(workspace, origin).next().is_some()
}

fn entries<'a>(workspace: &'a Workspace, origin: &Origin) -> impl Iterator<Item = &'a Allow> {
    workspace.spec.allow.iter().filter(move |entry| entry.admits(origin))
}

pub fn not_allowed(origin: &Origin) -> Refusal {
    let over = if origin.tls { "" } else { " over plain HTTP" };
    Refusal::new(
        Code::HostNotAllowed,
        format!("{} is neither a granted connector's host nor an allowed one{over}", quote(&origin.authority())),
        "Do not look for another way there. Only the user can allow a host.",
    )
}
