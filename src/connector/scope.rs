//! What a call reaches, for a tool whose targets are inside a text: a GraphQL document, or a search.

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::declaration::ToolTargets;
use super::{Connector, Dialect, Target, Tool, ToolArgs};

/// A call that names more resources, or more ids, has no scope that can be told.
const MAX_NAMED: usize = 100;
/// The key of a record's `resource` that has the resources which the call's text names.
const RECORDED_KEY: &str = "targets";
const MAX_RECORDED: usize = 8;
const MAX_RECORDED_BYTES: usize = 200;

#[derive(Debug, Default)]
pub struct Scope {
    /// The target arguments of each resource that it names, such as `{owner, repo}`.
    pub resources: Vec<ToolArgs>,
    /// Its node ids. Only the upstream knows what they belong to.
    pub ids: IndexMap<String, IdKind>,
    /// The first reason why it may reach more. It holds nothing that the guest does not know.
    pub problem: Option<String>,
    /// The arguments of a mutation's field, with the variables filled in.
    pub input: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IdKind {
    /// What it belongs to is a target of the call.
    Targeted,
    /// Such as an assignee. It is looked up only to name it.
    Harmless,
}

impl Scope {
    pub fn targeted_ids(&self) -> impl Iterator<Item = &str> {
        self.ids.iter().filter(|(_, kind)| **kind == IdKind::Targeted).map(|(id, _)| id.as_str())
    }

    /// All that the call reaches, if that can be told without a lookup.
    pub fn known_resources(&self) -> Option<&[ToolArgs]> {
        (self.problem.is_none() && self.targeted_ids().next().is_none()).then_some(&self.resources[..])
    }

    pub(super) fn note(&mut self, result: Result<(), String>) {
        self.problem = self.problem.take().or(result.err());
    }

    pub(super) fn add_resource(&mut self, resource: ToolArgs) -> Result<(), String> {
        if !self.resources.contains(&resource) {
            if self.resources.len() == MAX_NAMED {
                return Err(format!("it names more than {MAX_NAMED} targets"));
            }
            self.resources.push(resource);
        }
        Ok(())
    }

    pub(super) fn add_id(&mut self, id: &str, kind: IdKind) -> Result<(), String> {
        if self.ids.len() == MAX_NAMED && !self.ids.contains_key(id) {
            return Err(format!("it has more than {MAX_NAMED} node ids"));
        }
        let known = self.ids.entry(id.into()).or_insert(kind);
        if kind == IdKind::Targeted {
            *known = kind;
        }
        Ok(())
    }
}

impl Connector {
    /// Whether [`Self::scope_of`] has an answer for `tool`.
    pub fn has_scope(&self, tool: &Tool) -> bool {
        let is_declared = match (&tool.targets, &tool.dialect) {
            (ToolTargets::Search(_), _) => self.search.is_some(),
            (ToolTargets::Arguments, Dialect::Graphql(operation)) => {
                self.graphql.as_ref().is_some_and(|list| list.covers(operation))
            }
            _ => false,
        };
        // A target among the tool's own arguments would go unchecked.
        is_declared && tool.params.keys().all(|argument| self.target_with(argument).is_none())
    }

    /// `args` need not have been validated.
    pub fn scope_of(&self, tool: &Tool, args: &ToolArgs) -> Option<Scope> {
        if !self.has_scope(tool) {
            return None;
        }
        let mut scope = Scope::default();
        let result = match &tool.targets {
            ToolTargets::Search(argument) => self.search.as_ref()?.add_to(&mut scope, argument, args),
            _ => self.graphql.as_ref()?.add_to(&mut scope, args, self.search.as_deref()),
        };
        scope.note(result);
        Some(scope)
    }

    /// A record's `resource`: the audited arguments, and the first resources that a GraphQL document or a search names.
    pub fn recorded_resource(&self, tool: &Tool, args: &ToolArgs) -> Map<String, Value> {
        let named = self.scope_of(tool, args).into_iter().flat_map(|scope| scope.resources);
        let kept = Vec::from_iter(named.filter(|one| one.to_string().len() <= MAX_RECORDED_BYTES).take(MAX_RECORDED));
        let mut resource = tool.audited_args(args);
        if !kept.is_empty() {
            resource.insert(RECORDED_KEY.into(), kept.into());
        }
        resource
    }

    /// The targets that a [`Self::recorded_resource`] shows. `None` if it shows none that can be told.
    pub fn recorded_targets(&self, tool: &Tool, resource: &Value) -> Option<Vec<Target>> {
        match self.has_scope(tool) {
            true => self.targets_in(resource[RECORDED_KEY].as_array()?),
            false => self.targets_of(tool, resource),
        }
    }

    /// Whether a `where` on `argument` can be checked for `tool`.
    pub fn can_limit(&self, tool: &Tool, argument: &str) -> bool {
        tool.params.contains_key(argument) || self.has_scope(tool) && self.target_with(argument).is_some()
    }

    /// `None` if one of `resources` is not a whole target.
    pub fn targets_in(&self, resources: &[ToolArgs]) -> Option<Vec<Target>> {
        let mut targets = Vec::new();
        for resource in resources {
            let count = targets.len();
            for kind in self.targets.iter().filter(|kind| kind.find.is_none()) {
                let values = kind.values(resource)?.into_iter();
                targets.extend(values.map(|value| Target { value, ignore_case: kind.ignore_case }));
            }
            if targets.len() == count {
                return None;
            }
        }
        Some(targets)
    }
}
