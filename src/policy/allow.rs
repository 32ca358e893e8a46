//! A workspace's `allow` list, and the decision on a `CONNECT`.

use http::Method;

use super::host_rules::host_rules;
use super::{Authority, Claims, Permit};
use crate::model::host::{Origin, any_admits, is_loopback};
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::model::text::quote;
use crate::model::workspace::{Allow, Mode};
use crate::wire::Code;

/// What becomes of a `CONNECT`.
pub enum ConnectDecision {
    /// Each request inside is decided by itself.
    Intercept,
    Tunnel(Box<Permit>),
}

pub fn decide_connect(authority: &Authority, claims: &Claims, origin: &Origin) -> Result<ConnectDecision, Refusal> {
    let workspace = authority.workspaces.get(&claims.ws).ok_or_else(|| host_not_allowed(origin))?;
    let is_granted = workspace.grants.values().any(|grant| any_admits(grant.hosts(), origin));
    if !is_granted && claims.mode() == Mode::Live && allow_entries(authority, claims, origin).any(Allow::is_unlimited) {
        return Ok(ConnectDecision::Tunnel(
            Permit::anonymous(
                &authority.incarnation_key(&claims.ws),
                Request::to_origin(Method::CONNECT, origin.clone()),
                false,
            )
            .into(),
        ));
    }
    if is_granted || is_allowed(authority, claims, origin) || workspace.is_download_host(origin) {
        return Ok(ConnectDecision::Intercept);
    }
    Err(host_not_allowed(origin))
}

pub(super) fn is_allowed(authority: &Authority, claims: &Claims, origin: &Origin) -> bool {
    allow_entries(authority, claims, origin).next().is_some()
}

/// The entries for `origin`: the workspace's own, and those that a person has added for this command.
pub(super) fn allow_entries<'a>(
    authority: &'a Authority,
    claims: &'a Claims,
    origin: &'a Origin,
) -> impl Iterator<Item = &'a Allow> {
    let own = authority.workspaces.get(&claims.ws).into_iter().flat_map(|workspace| &workspace.spec.allow);
    let added = host_rules(authority, claims, origin).filter(|(rule, _)| rule.is_allowed).map(|(_, entry)| entry);
    own.filter(move |entry| entry.admits(origin)).chain(added)
}

pub fn host_not_allowed(origin: &Origin) -> Refusal {
    let over = if origin.tls { "" } else { " over plain HTTP" };
    Refusal::new(
        Code::HostNotAllowed,
        format!("{} is neither a granted connector's host nor an allowed one{over}", quote(&origin.authority())),
        match is_loopback(&origin.host) {
            true => {
                "If the server is in your sandbox, connect to it with no proxy. Only the user can allow one outside, and then only by the name that they gave."
            }
            false => "Do not look for another way there. Only the user can allow a host.",
        },
    ).recorded_whole()
}
