//! Preparing a tool's `shape` expression. It runs before the decision, so that the decision stays a pure function.

use super::{Authority, Caller, Intent, find_tool};
use crate::model::jq::JqJob;

pub fn is_shaped(authority: &Authority, caller: &Caller, intent: &Intent) -> bool {
    let grant = authority.workspaces.get(&caller.claims.ws).and_then(|workspace| workspace.grants.get(&intent.grant));
    grant.and_then(|grant| grant.connector.tools.get(&intent.tool)).is_some_and(|tool| tool.is_shaped())
}

/// The job to run before `intent` is decided. `None` if there is none, or its tool or arguments will be refused.
pub fn shape_job(authority: &Authority, caller: &Caller, intent: &Intent) -> Option<JqJob> {
    let (tool, mut args) =
        (find_tool(authority, &caller.claims, &intent.grant, &intent.tool).ok()?.tool, intent.args.clone());
    tool.validate_args(&mut args).ok()?;
    tool.shape_job(&args)
}
