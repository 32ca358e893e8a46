//! Checking that a write which awaits approval is still allowed after a change of authority.
//!
//! This runs while the change holds the store's write lock, so it skips the steps that a guest could make slow: schema
//! validation and compiling the request. The full decision runs again before the write is sent.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;

use super::decide::{check_opt_ins, not_granted};
use super::{Authority, CallableTool, Claims, Grant, argument_limits, find_tool};
use crate::connector::ToolMatch;
use crate::model::approval::{Approval, HeldRequest};
use crate::model::host::any_admits;
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::model::stored_json;
use crate::model::text::hex;

/// The grant that `approval` was requested under, if it still exists with the same actor and credential.
pub fn recheck_grant<'a>(authority: &'a Authority, approval: &Approval) -> Result<&'a Arc<Grant>, Refusal> {
    let workspace =
        authority.workspaces.get(&approval.workspace).ok_or_else(|| no_longer_granted("its workspace was removed"))?;
    if workspace.spec.actor != approval.actor {
        return Err(no_longer_granted("its workspace has another actor"));
    }
    let grant = workspace.grants.get(&approval.grant).filter(|grant| grant.connector.id == approval.connector);
    let grant = grant.ok_or_else(|| no_longer_granted("its grant was revoked"))?;
    if grant.account().map(|account| &account.reference) != approval.credential.as_ref() {
        return Err(no_longer_granted(CREDENTIAL_CHANGED));
    }
    Ok(grant)
}

pub fn recheck(authority: &Authority, approval: &Approval, held: &HeldRequest) -> Result<(), Refusal> {
    let grant = recheck_grant(authority, approval)?;
    if held.account.is_some() && held.account != account_version(grant) {
        return Err(no_longer_granted(CREDENTIAL_CHANGED));
    }
    let unreadable = || no_longer_granted("its request cannot be read");
    let claims: Claims = serde_json::from_value(held.claims.clone()).map_err(|_| unreadable())?;
    let request = Request::from_held(held).ok_or_else(unreadable)?;
    if !any_admits(grant.hosts(), &request.origin) {
        return Err(no_longer_granted("its host is no longer granted"));
    }
    let is_routed = held.own.is_some()
        && ToolMatch::for_route(&request).is_some_and(|route| route.tool.name == approval.tool)
        && grant.is_active(claims.mode())
        && grant.routes().iter().any(|route| route.admits(&request.method, &request.path));
    if is_routed {
        return Ok(());
    }
    let callable @ CallableTool { tool, terms, .. } = find_tool(authority, &claims, &approval.grant, &approval.tool)?;
    callable.recheck_scope(&held.scope)?;
    // Parse only the arguments that a rule here looks at, since the others may be large.
    let needs_all = !grant.connector.opt_ins.is_empty() || tool.dialect.required_client().is_some();
    let fields = stored_json::fields(held.args.get()).ok_or_else(unreadable)?;
    let limited = Vec::from_iter(terms.limits.keys().filter_map(|key| grant.connector.argument_path(tool, key)));
    let needed = fields.into_iter().filter(|(name, _)| needs_all || limited.iter().any(|path| path.argument == name));
    let parse = |(name, raw): (String, &RawValue)| Some((name, serde_json::from_str::<Value>(raw.get()).ok()?));
    let args = Value::Object(needed.map(parse).collect::<Option<_>>().ok_or_else(unreadable)?);
    argument_limits::check_args(grant, &terms.limits, tool, &args)?;
    check_opt_ins(&claims, grant, &args)
}

/// Changes whenever the definition of the grant's credential does.
pub fn account_version(grant: &Grant) -> Option<String> {
    grant.account().map(|account| hex(&account.version))
}

const CREDENTIAL_CHANGED: &str = "its grant's credential has changed";

fn no_longer_granted(why: &str) -> Refusal {
    not_granted(why, None)
}
