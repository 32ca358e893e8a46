//! A tool's `shape` runs before the decision and outside it, so that the decision stays a pure function.

use serde_json::Value;

use super::{Authority, Caller, Intent, find};
use crate::model::jq::{Failure, Job};

/// What came of a [`shape_job`].
pub type Shaped = Result<Value, Failure>;

pub fn is_shaped(authority: &Authority, caller: &Caller, intent: &Intent) -> bool {
    let grant = authority.workspaces.get(&caller.claims.ws).and_then(|workspace| workspace.grants.get(&intent.grant));
    grant.and_then(|grant| grant.connector.tools.get(&intent.tool)).is_some_and(|tool| tool.is_shaped())
}

/// What must run before `intent` is decided. There is nothing where it is refused for its tool or its arguments.
pub fn shape_job(authority: &Authority, caller: &Caller, intent: &Intent) -> Option<Job> {
    let (tool, mut args) =
        (find(authority, &caller.claims, &intent.grant, &intent.tool).ok()?.tool, intent.args.clone());
    tool.check(&mut args).ok()?;
    tool.shape_job(&args)
}
