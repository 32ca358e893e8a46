//! Decides a request that no grant matches, and that is passed on with no credential.

use super::allow::{allow_entries, host_not_allowed, is_allowed};
use super::own_token::refuse_own_token;
use super::{Authority, Caller, Claims, Permit, RawRequest, Workspace};
use crate::model::host::any_admits;
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::model::route::is_get_or_head;
use crate::model::workspace::{Allow, Mode};
use crate::wire::Code;

/// For a request whose [`super::RequestClass`] is anonymous.
pub fn decide_anonymous(authority: &Authority, caller: &Caller, raw: &RawRequest) -> Result<Permit, Refusal> {
    let request = raw.request.clone();
    let workspace = authority.workspaces.get(&caller.claims.ws).ok_or_else(|| host_not_allowed(&request.origin))?;
    let lists = || allow_entries(authority, &caller.claims, &raw.request.origin).filter_map(Allow::list);
    let is_listed = || lists().any(|list| list.admits(&request));
    let mutating = request.is_upgrade() || !is_get_or_head(&request.method) && !is_listed();
    if !raw.was_redirected || request.is_upgrade() || mutating && caller.claims.mode() != Mode::Live {
        check_method(authority, &caller.claims, &request, mutating)?;
    }
    // A host that a customer entered must not lead to a private one by a redirect or a link.
    let is_led_by_customer = raw.was_redirected
        && workspace.grants.values().any(|grant| {
            grant.connector.is_untrusted() && any_admits(&grant.connector.download_hosts, &request.origin)
        });
    Ok(permit_without_credential(authority, caller, workspace, request, mutating)?.public_only_if(is_led_by_customer))
}

/// The request's host and method must have been allowed.
pub(super) fn permit_without_credential(
    authority: &Authority,
    caller: &Caller,
    workspace: &Workspace,
    mut request: Request,
    mutating: bool,
) -> Result<Permit, Refusal> {
    // What a guest sends to a connector's host is a placeholder credential, which would only be refused there.
    let origin = request.origin.clone();
    for grant in workspace.grants.values().filter(|grant| any_admits(grant.hosts(), &origin)) {
        request.drop_credentials(grant.auth());
    }
    refuse_own_token(caller, &request)?;
    request.reject_get_body().map_err(|error| Refusal::new(Code::BadRequest, error, "Send it with no body."))?;
    Ok(Permit::anonymous(&authority.incarnation_key(&caller.claims.ws), request, mutating))
}

fn check_method(authority: &Authority, claims: &Claims, request: &Request, mutating: bool) -> Result<(), Refusal> {
    let Request { origin, method, .. } = request;
    let what = if request.is_upgrade() { "a WebSocket".into() } else { method.to_string() };
    let entries = || allow_entries(authority, claims, origin);
    if !is_allowed(authority, claims, origin) {
        Err(host_not_allowed(origin))
    } else if mutating && claims.mode() != Mode::Live {
        let message = format!("{what} could write, and this command may only GET and HEAD");
        Err(Refusal::new(Code::ReadOnly, message, "Do not retry. Report what you would have changed."))
    } else if entries().any(|entry| entry.admits_request(request)) {
        Ok(())
    } else {
        let methods = entries().filter_map(Allow::methods).flatten().map(ToString::to_string);
        let routes = entries().filter_map(Allow::list).flat_map(|list| list.routes(origin));
        let allowed = Vec::from_iter(methods.chain(routes.map(ToString::to_string))).join(", ");
        let hint = format!("Allowed there: {allowed}. Only the user can allow more.");
        let has_routes = entries().any(|entry| entry.list().is_some());
        let place = if has_routes { " at this path" } else { "" };
        Err(Refusal::new(
            Code::HostNotAllowed,
            format!("{what} is not allowed on `{}`{place}", origin.authority()),
            hint,
        )
        .recorded_whole())
    }
}
