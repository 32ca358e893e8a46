//! `where` and targets for a call that names its targets inside a text: a GraphQL document, or a search.

use indexmap::IndexMap;
use serde_json::Value;

use super::lookups::{Lookup, Undecided, send_or_hold};
use super::{CallableTool, Claims, Grant, Permit, Reach, Terms, Verdict};
use crate::connector::{Dialect, ResolvedNode, Scope, Tool, ToolArgs};
use crate::model::refusal::Refusal;
use crate::model::scope::HeldScope;
use crate::model::text::{quote, without_quotes};
use crate::wire::Code;

impl Grant {
    /// Whether a `where` holds calls of `tool` to their scope. It need not where the credential reaches no further.
    pub(super) fn limits_scope(&self, tool: &Tool, terms: &Terms) -> bool {
        self.connector.has_scope(tool)
            && terms.limits.keys().any(|argument| !tool.params.contains_key(argument))
            && !(matches!(tool.dialect, Dialect::Graphql(_)) && self.credential_enforces(&terms.limits))
    }
}

impl CallableTool<'_> {
    /// Applies the `where` to all that the call's text shows. `None` if the decision does not depend on its scope.
    pub(super) fn check_scope(&self, claims: &Claims, args: &ToolArgs) -> Result<Option<Scope>, Refusal> {
        let is_limited = self.grant.limits_scope(self.tool, self.terms);
        let is_needed = is_limited || self.grant.connector.has_scope(self.tool) && self.may_need_approval(claims);
        let scope = is_needed.then(|| self.grant.connector.scope_of(self.tool, args)).flatten();
        if let Some(Scope { resources, problem, .. }) = scope.as_ref().filter(|_| is_limited) {
            if let Some(problem) = problem {
                return Err(self.outside_limits(problem));
            }
            if let Some(outside) = resources.iter().find(|resource| !self.allows_resource(resource)) {
                return Err(self.outside_limits(&format!("it names {}", self.describe(outside))));
            }
        }
        Ok(scope)
    }

    /// Applies a changed `where` to what a call was found to reach when it was held.
    pub(super) fn recheck_scope(&self, held: &HeldScope) -> Result<(), Refusal> {
        let is_within = |resources: &Vec<ToolArgs>| resources.iter().all(|resource| self.allows_resource(resource));
        if self.grant.limits_scope(self.tool, self.terms) && !held.resources.as_ref().is_some_and(is_within) {
            return Err(self.outside_limits("this call may reach more"));
        }
        Ok(())
    }

    /// `resources` are all that the call reaches, if that is known.
    pub(super) fn reach_of(&self, scope: &Scope, resources: Option<&[ToolArgs]>) -> Reach {
        // A check's templates name a tool's arguments, which a mutation's input is not.
        let routine = self.tool.routine.as_ref().filter(|routine| routine.checks.is_empty() && scope.problem.is_none());
        Reach {
            targets: resources.and_then(|resources| self.grant.connector.targets_in(resources)),
            is_routine: routine.zip(scope.input.as_ref()).is_some_and(|(routine, input)| routine.admits(input)),
        }
    }

    fn may_refuse_ids(&self, scope: &Scope) -> bool {
        scope.targeted_ids().next().is_some() && self.grant.limits_scope(self.tool, self.terms)
    }

    fn allows_resource(&self, resource: &ToolArgs) -> bool {
        let Self { grant, tool, terms } = self;
        let mut limits = terms.limits.iter().filter(|(argument, _)| !tool.params.contains_key(*argument));
        grant.connector.targets_in(std::slice::from_ref(resource)).is_some()
            && limits.all(|(argument, allowed)| grant.allows_value(argument, allowed, &resource[argument]))
    }

    fn describe(&self, resource: &ToolArgs) -> String {
        let targets = self.grant.connector.targets_in(std::slice::from_ref(resource));
        quote(&targets.and_then(|mut targets| targets.pop()).map_or_else(|| resource.to_string(), |one| one.value))
    }

    fn outside_limits(&self, why: &str) -> Refusal {
        let limits = Vec::from_iter(self.terms.limits.iter().map(|(name, allowed)| format!("`{name}` to {allowed}")));
        let message = |why: &str| format!("this grant limits {}, and {why}", limits.join(" and "));
        let hint = "Change that and call again, or ask the operator to widen the grant.";
        Refusal::new(Code::Constraint, message(why), hint).recorded_as(message(&without_quotes(why)))
    }
}

/// Ids are looked up if a `where` or targets depend on them, or if a person will be asked about the call.
pub(super) fn decide_or_look_up(
    callable: CallableTool<'_>,
    claims: &Claims,
    permit: Permit,
    mut scope: Scope,
) -> Result<Verdict, Refusal> {
    let reach = callable.reach_of(&scope, scope.known_resources());
    let at_best = callable.reach_of(&scope, scope.problem.is_none().then_some(&scope.resources[..]));
    // It may be large, and would be kept for as long as the lookup takes.
    scope.input = None;
    let may_be_refused = callable.may_refuse_ids(&scope);
    let hold_reason = |reach| callable.hold_reason(claims, permit.is_mutating(), reach);
    let is_needed = may_be_refused || !scope.ids.is_empty() && hold_reason(&reach).is_some();
    let waits_anyway = hold_reason(&at_best).filter(|_| !may_be_refused);
    let Some(lookup) = is_needed.then(|| lookup_for(callable, &scope, &permit)).flatten() else {
        return decide(callable, claims, permit, (reach, scope), IndexMap::new());
    };
    Ok(Verdict::LookUp(Undecided::for_nodes(callable, permit, reach, lookup, scope, waits_anyway).into()))
}

/// `response` is what the lookup of the scope's ids got.
pub(super) fn decide_by_lookup(
    callable: CallableTool<'_>,
    claims: &Claims,
    permit: Permit,
    (reach, scope): (Reach, Scope),
    response: Option<&Value>,
) -> Result<Verdict, Refusal> {
    let list = callable.grant.connector.graphql.as_ref();
    let nodes = list.zip(response).and_then(|(list, response)| list.read_nodes(&scope, response));
    if nodes.is_none() && callable.may_refuse_ids(&scope) {
        // Not `constraint`, which would tell the guest to give up, and end an approval.
        let message = "the upstream did not say what the call's node ids belong to, so it was not sent";
        return Err(Refusal::new(Code::UpstreamFailed, message, "Try again later."));
    }
    decide(callable, claims, permit, (reach, scope), nodes.unwrap_or_default())
}

/// The lookup is a call of the tool for queries at the same URL.
fn lookup_for(CallableTool { grant, tool, .. }: CallableTool<'_>, scope: &Scope, call: &Permit) -> Option<Lookup> {
    let read = grant.connector.tools.values().find(|read| read.dialect.is_graphql_query() && read.url == tool.url)?;
    let args = grant.connector.graphql.as_ref()?.lookup_arguments(scope)?;
    let request = read.compile(&args, grant.auth(), &Default::default()).ok()?;
    Some(Lookup::new(read.clone(), call.for_lookup(request)?))
}

fn decide(
    callable: CallableTool<'_>,
    claims: &Claims,
    permit: Permit,
    (mut reach, scope): (Reach, Scope),
    nodes: IndexMap<String, ResolvedNode>,
) -> Result<Verdict, Refusal> {
    let is_limited = callable.grant.limits_scope(callable.tool, callable.terms);
    let mut resources = scope.problem.is_none().then(|| scope.resources.clone());
    for id in scope.targeted_ids() {
        let resource = nodes.get(id).and_then(|found| found.resource.as_ref());
        if is_limited && !resource.is_some_and(|resource| callable.allows_resource(resource)) {
            // The guest learns neither where the node is nor whether it exists.
            return Err(callable.outside_limits(&format!("the id {} is of nothing within that", quote(id))));
        }
        match (resources.as_mut(), resource) {
            (Some(known), Some(resource)) if !known.contains(resource) => known.push(resource.clone()),
            (_, None) => resources = None,
            _ => {}
        }
    }
    reach.targets = resources.as_ref().and_then(|resources| callable.grant.connector.targets_in(resources));
    Ok(match send_or_hold(callable, claims, permit, reach) {
        Verdict::Hold(held) => {
            let nodes = nodes.into_iter().map(|(id, found)| (id, found.node)).collect();
            Verdict::Hold(held.with_scope(HeldScope { nodes, resources, problem: scope.problem }))
        }
        verdict => verdict,
    })
}
