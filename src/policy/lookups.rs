//! The last part of a decision: send the call, hold it, or first ask the upstream for what only it knows.

use std::sync::Arc;

use serde_json::Value;

use super::{CallableTool, Claims, Grant, HeldPermit, Permit, Reach, Terms, Verdict};
use crate::connector::{Expectation, RoutineCheck, Tool, ToolArgs};
use crate::model::refusal::Refusal;
use crate::model::request::Request;

/// A call that has passed every check which needs no I/O. It cannot be sent or approved as it is.
#[derive(Debug)]
pub struct Undecided {
    grant: Arc<Grant>,
    tool: Arc<Tool>,
    terms: Terms,
    permit: Permit,
    reach: Reach,
    lookups: Vec<Lookup>,
}

/// A read that the gateway makes with the call's credential. The guest never sees its response.
#[derive(Debug)]
pub struct Lookup {
    pub tool: Arc<Tool>,
    pub permit: Permit,
    expectation: Expectation,
}

/// For a call that may need approval. `reach` comes from its arguments.
pub(super) fn decide_or_look_up(
    callable: CallableTool<'_>,
    claims: &Claims,
    args: &ToolArgs,
    permit: Permit,
    mut reach: Reach,
) -> Verdict {
    let CallableTool { grant, tool, terms } = callable;
    let matters = reach.is_routine && callable.may_hold(claims, permit.is_mutating(), &reach);
    let checks = tool.routine.iter().filter(|_| matters).flat_map(|routine| &routine.checks);
    let lookups: Option<Vec<_>> = checks.map(|check| lookup_for(check, grant, args, &permit)).collect();
    reach.is_routine &= lookups.is_some();
    let Some(lookups) = lookups.filter(|lookups| !lookups.is_empty()) else {
        return send_or_hold(callable, claims, permit, reach);
    };
    let (grant, tool, terms) = (grant.clone(), tool.clone(), terms.clone());
    Verdict::LookUp(Undecided { grant, tool, terms, permit, reach, lookups }.into())
}

fn lookup_for(check: &RoutineCheck, grant: &Grant, args: &ToolArgs, call: &Permit) -> Option<Lookup> {
    let tool = grant.connector.tools.get(&check.tool)?.clone();
    let (mut args, expectation) = check.for_call(&tool, args)?;
    tool.validate_args(&mut args).ok()?;
    let request = tool.compile(&args, grant.auth(), &Default::default()).ok()?;
    if grant.connector.shadowing_tool(&tool, &request).is_some() {
        return None;
    }
    Some(Lookup { permit: call.for_lookup(request)?, tool, expectation })
}

fn send_or_hold(callable: CallableTool<'_>, claims: &Claims, permit: Permit, reach: Reach) -> Verdict {
    match callable.hold_reason(claims, permit.is_mutating(), &reach) {
        Some(reason) => Verdict::Hold(HeldPermit::new(permit, reason, reach)),
        None => Verdict::Send(permit),
    }
}

impl Undecided {
    pub fn request(&self) -> &Request {
        self.permit.request()
    }

    pub fn lookups(&self) -> &[Lookup] {
        &self.lookups
    }

    /// `responses` has the JSON that each lookup got, or `null` if it failed.
    pub fn decide(self, claims: &Claims, responses: &[Value]) -> Result<Verdict, Refusal> {
        let Self { grant, tool, terms, permit, mut reach, lookups } = self;
        reach.is_routine &= lookups.len() == responses.len()
            && lookups.iter().zip(responses).all(|(lookup, response)| lookup.expectation.is_met_by(response));
        Ok(send_or_hold(CallableTool { grant: &grant, tool: &tool, terms: &terms }, claims, permit, reach))
    }
}
