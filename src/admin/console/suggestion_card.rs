//! A suggestion as the workspace's page shows it.

use std::sync::Arc;

use super::{field_errors, text};
use crate::admin::suggestions::Plan;
use crate::catalog::Snapshot;
use crate::connector::{Kind, Tool};
use crate::model::suggestion::{Suggestion, SuggestionSource};
use crate::policy::{AccountBinding, Workspace};

pub(super) struct SuggestionCard {
    pub suggestion: Suggestion,
    pub connector_name: String,
    pub tools: Vec<Arc<Tool>>,
    /// Suggested tools that the connector now lacks. Accepting grants them too, as an MCP server may list them again.
    pub undeclared: Vec<String>,
    /// `None` if it cannot be accepted.
    pub plan: Option<Plan>,
    /// What accepting does, or why it cannot be accepted.
    pub effect: String,
}

impl SuggestionCard {
    pub fn new(snapshot: &Snapshot, workspace: &Workspace, suggestion: Suggestion) -> Self {
        let (effect, plan) = match Plan::of(snapshot, workspace, &suggestion) {
            Ok(plan) if plan.tools.is_empty() => (format!("It would change nothing in `{}`.", plan.grant.id()), None),
            Ok(plan) => (effect(&plan, &suggestion), Some(plan)),
            Err(error) => {
                let why = field_errors::in_any_form(error).message;
                (format!("It cannot be accepted. {}", text::sentence(&why)), None)
            }
        };
        let connector = match &plan {
            Some(plan) => Some(&plan.grant.connector),
            None => snapshot.authority.connectors.get(&suggestion.connector),
        };
        let names = plan.as_ref().map_or(&suggestion.tools, |plan| &plan.tools);
        let find = |name: &String| connector?.tools.get(name).cloned();
        let tools = names.iter().filter_map(find).collect();
        let undeclared = names.iter().filter(|name| find(name).is_none()).cloned().collect();
        let connector_name = connector.map_or(&suggestion.connector, |found| &found.name).clone();
        Self { suggestion, connector_name, tools, undeclared, plan, effect }
    }

    pub fn removes(&self) -> bool {
        self.suggestion.source == SuggestionSource::Unused
    }

    pub fn is_mutating(&self) -> bool {
        self.tools.iter().any(|tool| tool.kind.is_mutating()) || !self.undeclared.is_empty()
    }

    pub fn deletes(&self) -> bool {
        self.tools.iter().any(|tool| tool.kind == Kind::Delete)
    }

    pub fn origin(&self) -> String {
        match self.suggestion.source {
            SuggestionSource::Goal => "From the goal".into(),
            SuggestionSource::Refusal => "From a refused call".into(),
            SuggestionSource::Unused => "Unused".into(),
            SuggestionSource::Api => format!("From {}, through the API", self.suggestion.suggested_by),
        }
    }
}

fn effect(Plan { grant, is_new, .. }: &Plan, suggestion: &Suggestion) -> String {
    let change = match suggestion.source {
        SuggestionSource::Unused => "Removes these from the grant",
        _ if *is_new => "Adds a new grant",
        _ => "Adds these to the grant",
    };
    let account = match &grant.binding {
        AccountBinding::Account(account) => format!("uses the account `{}`", account.reference),
        AccountBinding::NoneNeeded => "needs no account".into(),
        AccountBinding::NotConnected | AccountBinding::Broken(_) => "works once an account is connected".into(),
    };
    format!("{change} `{}`, which {account}.", grant.id())
}
