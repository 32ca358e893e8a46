//! The last part of a decision: send the call, hold it, or first ask the upstream for what only it knows.

use std::sync::Arc;

use http::StatusCode;
use serde_json::Value;

use super::{CallableTool, Claims, Grant, HeldPermit, HoldReason, Permit, Reach, Terms, Verdict};
use crate::connector::{Expectation, RoutineCheck, Scope, Tool, ToolArgs};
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
    /// Set if the one lookup resolves the call's node ids.
    scope: Option<Scope>,
    /// Set if the call will wait for a person, whatever the responses are.
    waits_anyway: Option<HoldReason>,
}

/// A read that the gateway makes with the call's credential. The guest never sees its response.
#[derive(Debug)]
pub struct Lookup {
    pub tool: Arc<Tool>,
    pub permit: Permit,
    /// Set for one of a routine write's checks.
    expectation: Option<Expectation>,
}

impl Lookup {
    pub(super) fn new(tool: Arc<Tool>, permit: Permit) -> Self {
        Self { tool, permit, expectation: None }
    }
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
    let lookups: Option<Vec<_>> = match tool.routine.as_ref().filter(|_| matters) {
        Some(routine) => routine
            .with_parts(args)
            .and_then(|args| routine.checks.iter().map(|check| lookup_for(check, grant, &args, &permit)).collect()),
        None => Some(Vec::new()),
    };
    reach.is_routine &= lookups.is_some();
    let Some(lookups) = lookups.filter(|lookups| !lookups.is_empty()) else {
        return send_or_hold(callable, claims, permit, reach);
    };
    // Such a call is still checked, since a person may allow routine ones for the rest of the command.
    let waits_anyway = callable.hold_reason(claims, permit.is_mutating(), &reach);
    let (grant, tool, terms) = (grant.clone(), tool.clone(), terms.clone());
    Verdict::LookUp(Undecided { grant, tool, terms, permit, reach, lookups, scope: None, waits_anyway }.into())
}

fn lookup_for(check: &RoutineCheck, grant: &Grant, args: &ToolArgs, call: &Permit) -> Option<Lookup> {
    let tool = grant.connector.tools.get(&check.tool)?.clone();
    let (args, expectation) = check.for_call(&tool, args)?;
    Some(Lookup { permit: call.for_lookup(compile_lookup(grant, &tool, args)?)?, tool, expectation: Some(expectation) })
}

/// `None` unless `args` make a call of `read`, and of no other tool.
pub(super) fn compile_lookup(grant: &Grant, read: &Tool, mut args: ToolArgs) -> Option<Request> {
    read.validate_args(&mut args).ok()?;
    let request = read.compile(&args, grant.auth(), &Default::default()).ok()?;
    grant.connector.shadowing_tool(read, &request).is_none().then_some(request)
}

pub(super) fn send_or_hold(callable: CallableTool<'_>, claims: &Claims, permit: Permit, reach: Reach) -> Verdict {
    match callable.hold_reason(claims, permit.is_mutating(), &reach) {
        Some(reason) => Verdict::Hold(HeldPermit::new(permit, reason, reach)),
        None => Verdict::Send(permit),
    }
}

impl Undecided {
    pub(super) fn for_nodes(
        CallableTool { grant, tool, terms }: CallableTool<'_>,
        permit: Permit,
        reach: Reach,
        lookup: Lookup,
        scope: Scope,
        waits_anyway: Option<HoldReason>,
    ) -> Self {
        let (grant, tool, terms) = (grant.clone(), tool.clone(), terms.clone());
        Self { grant, tool, terms, permit, reach, lookups: vec![lookup], scope: Some(scope), waits_anyway }
    }

    /// Why the call will wait for a person, if no response can change that.
    pub fn waits_anyway(&self) -> Option<&HoldReason> {
        self.waits_anyway.as_ref()
    }

    pub fn request(&self) -> &Request {
        self.permit.request()
    }

    pub fn lookups(&self) -> &[Lookup] {
        &self.lookups
    }

    /// `responses` has the status that each lookup got, and its JSON, or `null` if it failed.
    pub fn decide(self, claims: &Claims, responses: &[(StatusCode, Value)]) -> Result<Verdict, Refusal> {
        let Self { grant, tool, terms, permit, mut reach, lookups, scope, .. } = self;
        let callable = CallableTool { grant: &grant, tool: &tool, terms: &terms };
        if let Some(scope) = scope {
            let response = responses.first().map(|(_, body)| body);
            return super::scope::decide_by_lookup(callable, claims, permit, (reach, scope), response);
        }
        let is_met = |(lookup, (status, body)): (&Lookup, &(StatusCode, Value))| {
            lookup.expectation.as_ref().is_some_and(|expectation| expectation.is_met_by(*status, body))
        };
        reach.is_routine &= lookups.len() == responses.len() && lookups.iter().zip(responses).all(is_met);
        Ok(send_or_hold(callable, claims, permit, reach))
    }
}
