//! What accepting a suggestion would do. Its card, the choice to offer it and its acceptance all use this.

use std::sync::Arc;

use crate::admin::pagination::matches_filter;
use crate::admin::workspaces::draft_grant;
use crate::admin::{AdminError, Result};
use crate::catalog::Snapshot;
use crate::model::suggestion::{Suggestion, SuggestionSource};
use crate::model::workspace::{GrantSpec, ToolGrant, Tools};
use crate::policy::{Grant, Workspace};

pub(in crate::admin) struct Plan {
    /// The grant as it would be afterwards.
    pub grant: Arc<Grant>,
    pub is_new: bool,
    /// The suggested tools that would be added or removed.
    pub tools: Vec<String>,
}

impl Plan {
    /// Fails if the suggestion cannot be accepted as the workspace now stands.
    pub fn of(snapshot: &Snapshot, workspace: &Workspace, suggestion: &Suggestion) -> Result<Self> {
        let draft = |grant: &GrantSpec| draft_grant(snapshot, &workspace.id, &workspace.spec, grant);
        let existing = find_grant(workspace, suggestion)?;
        let is_granted = |name: &String| existing.is_some_and(|grant| grant.terms(name).is_some());
        let mut tools = suggestion.tools.clone();
        if suggestion.source == SuggestionSource::Unused {
            let old = existing.ok_or_else(|| AdminError::not_found("grant", suggestion.grant_name()))?;
            tools.retain(is_granted);
            let mut listed = old.spec.tools.expand_wildcard(old.connector.tools.keys());
            listed.retain(|entry| !tools.iter().any(|name| name == entry.name()));
            let grant = draft(&GrantSpec { tools: Tools::Listed(listed), ..old.spec.clone() })?;
            return Ok(Self { grant, is_new: false, tools });
        }
        let blank = || GrantSpec { id: suggestion.grant.clone(), ..GrantSpec::unconnected(&suggestion.connector) };
        let old = existing.map_or_else(blank, |grant| grant.spec.clone());
        // Skip tools that a limit rules out: if granted, they would silently become usable when the limit is removed.
        let with_all = draft(&with_tools(snapshot, &old, &tools))?;
        tools.retain(|name| {
            !with_all.connector.tools.contains_key(name) || with_all.usable_tools().any(|(tool, _)| tool.name == *name)
        });
        if tools.is_empty() {
            let hint = "Dismiss it, or give the operation terms of its own in the grant.";
            return Err(AdminError::conflict(
                "the grant limits an argument that the suggested tools do not have",
                hint,
            ));
        }
        tools.retain(|name| !is_granted(name));
        Ok(Self { grant: draft(&with_tools(snapshot, &old, &tools))?, is_new: existing.is_none(), tools })
    }
}

/// Accepting connects no account, and makes no write autonomous.
fn with_tools(snapshot: &Snapshot, old: &GrantSpec, names: &[String]) -> GrantSpec {
    let (mut grant, declared) = (old.clone(), snapshot.authority.connectors.get(&old.connector));
    if let Tools::Listed(listed) = &mut grant.tools {
        for name in names {
            let writes =
                declared.and_then(|connector| connector.tools.get(name)).is_none_or(|tool| tool.kind.is_mutating());
            if !listed.iter().any(|entry| [name, "*"].contains(&entry.name())) {
                listed.push(match writes && old.autonomous.is_any() {
                    true => ToolGrant::Detailed { name: name.clone(), autonomous: Some(false.into()), limits: None },
                    false => ToolGrant::Name(name.clone()),
                });
            }
        }
    }
    grant
}

/// The grant that the suggestion changes, or `None` if it would add one.
fn find_grant<'a>(workspace: &'a Workspace, suggestion: &Suggestion) -> Result<Option<&'a Arc<Grant>>> {
    let mut grants = workspace.grants.values().filter(|grant| {
        grant.spec.connector == suggestion.connector && matches_filter(&suggestion.grant, Some(grant.id()))
    });
    let name_is_taken = workspace.spec.connectors.iter().any(|grant| grant.id() == suggestion.grant_name());
    match (grants.next(), grants.next()) {
        (Some(only), None) => Ok(Some(only)),
        (None, _) if !name_is_taken => Ok(None),
        (None, _) => Err(AdminError::conflict("another grant has this connector's name", "Add the grant yourself.")),
        _ => Err(AdminError::conflict(
            "the workspace has several grants of this connector",
            "Change the right one yourself.",
        )),
    }
}
