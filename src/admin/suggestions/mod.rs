//! Creating, listing and deciding suggestions of tools to grant or remove. Creating one grants nothing.

mod derived;
mod goal_matching;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::pagination::{Page, Paging, matches_filter};
use super::precondition::STALE_READ_HINT;
use super::workspaces::{require_editable, set_grant, workspace_definition};
use super::{Admin, AdminError, Precondition, Result};
use crate::audit::{Author, Change};
use crate::catalog::Snapshot;
use crate::model::new_id;
use crate::model::suggestion::{Suggestion, SuggestionSource, SuggestionState};
use crate::model::text::{quote, suggest};
use crate::model::workspace::{GrantSpec, ToolGrant, Tools, WorkspaceSpec};
use crate::store::Store;

const MAX_OPEN_SUGGESTIONS: usize = 100;
const MAX_REASON_BYTES: usize = 2000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SuggestionBody {
    workspace: String,
    connector: String,
    tools: Vec<String>,
    /// Why, for the person who decides.
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SuggestionQuery {
    pub workspace: Option<String>,
    pub state: Option<SuggestionState>,
}

impl Admin {
    pub async fn suggest(
        &self,
        author: &Author,
        SuggestionBody { workspace, connector, mut tools, reason }: SuggestionBody,
    ) -> Result<Suggestion> {
        let incarnation = self.find_workspace(&workspace)?.incarnation.clone();
        let generation = self.registry.current();
        let declared = generation
            .snapshot
            .authority
            .connectors
            .get(&connector)
            .ok_or_else(|| AdminError::not_found("connector", &connector))?;
        if let Some(unknown) = tools.iter().find(|tool| !declared.tools.contains_key(*tool)) {
            let hint = suggest(unknown, declared.tools.keys().map(String::as_str));
            return Err(AdminError {
                hint,
                ..AdminError::invalid(format!("`{connector}` has no tool {}", quote(unknown)))
            });
        }
        if tools.is_empty() || reason.len() > MAX_REASON_BYTES {
            return Err(AdminError::invalid(format!(
                "a suggestion needs at least one tool, and its reason is limited to {MAX_REASON_BYTES} bytes"
            )));
        }
        tools.sort();
        tools.dedup();
        let (id, state, suggested_by, created_at) =
            (new_id("sug"), SuggestionState::Open, author.by.clone(), Timestamp::now());
        let suggestion = Suggestion {
            id,
            state,
            source: SuggestionSource::Api,
            workspace,
            connector,
            grant: None,
            tools,
            reason,
            suggested_by,
            created_at,
            decided_by: None,
        };
        let save = move |store: &Store| {
            if !store.is_current_incarnation(&suggestion.workspace, &incarnation)? {
                return Err(AdminError::conflict("this workspace has just changed hands", STALE_READ_HINT));
            }
            if store.suggestions(Some(&suggestion.workspace), Some(state), "", MAX_OPEN_SUGGESTIONS)?.len()
                >= MAX_OPEN_SUGGESTIONS
            {
                let message = "this workspace has too many open suggestions";
                return Err(AdminError::new(429, "rate_limited", message, "Decide some first."));
            }
            store.save_suggestion(&suggestion)?;
            Ok(suggestion)
        };
        self.registry.db.run(move |store| Ok(store.transact(save))).await?
    }

    pub async fn suggestions(&self, query: SuggestionQuery, paging: Paging) -> Result<Page<Suggestion>> {
        if paging.after.is_empty() {
            self.derive_suggestions(query.workspace.clone()).await?;
        }
        let listed = self.registry.reader.run(move |store| {
            let found =
                store.suggestions(query.workspace.as_deref(), query.state, &paging.after, paging.fetch_limit())?;
            Ok(paging.page_from_sorted(found.into_iter().map(|suggestion| (suggestion.id.clone(), suggestion))))
        });
        Ok(listed.await?)
    }

    pub async fn decide_suggestion(&self, author: &Author, id: &str, accept: bool) -> Result<Suggestion> {
        let change = Change::new(author, if accept { "suggestion.accept" } else { "suggestion.dismiss" }, id);
        self.registry
            .change(change, move |store, snapshot, change| {
                let mut suggestion = store
                    .suggestion(&change.target)?
                    .ok_or_else(|| AdminError::not_found("suggestion", &change.target))?;
                if suggestion.state != SuggestionState::Open {
                    return Err(AdminError::conflict(
                        format!("this suggestion is {} already", suggestion.state.as_str()),
                        "Nothing was changed.",
                    ));
                }
                let mut definitions = Vec::new();
                if accept {
                    let mut spec =
                        require_editable(snapshot, &suggestion.workspace, &Precondition::default())?.spec.clone();
                    let grant = match suggestion.source {
                        SuggestionSource::Unused => narrowed_grant(snapshot, &spec, &suggestion)?,
                        _ => widened_grant(snapshot, &spec, &suggestion)?,
                    };
                    set_grant(snapshot, &suggestion.workspace, &mut spec, grant)?;
                    definitions.push(workspace_definition(&suggestion.workspace, &spec, change)?);
                }
                suggestion.state = if accept { SuggestionState::Accepted } else { SuggestionState::Dismissed };
                suggestion.decided_by = Some(change.by.clone());
                store.save_suggestion(&suggestion)?;
                Ok((definitions, suggestion))
            })
            .await
    }
}

/// The grant with the suggested tools. Accepting connects no account, and makes no write autonomous.
fn widened_grant(snapshot: &Snapshot, spec: &WorkspaceSpec, suggestion: &Suggestion) -> Result<GrantSpec> {
    let mut grant =
        find_target_grant(spec, suggestion)?.unwrap_or_else(|| GrantSpec::unconnected(&suggestion.connector));
    let declared = snapshot.authority.connectors.get(&suggestion.connector);
    let shows_limits = |name: &&String| {
        let tool = declared.and_then(|connector| Some((connector, connector.tools.get(*name)?)));
        tool.is_none_or(|(connector, tool)| grant.limits.keys().all(|key| connector.argument_path(tool, key).is_some()))
    };
    // Skip tools that a limit rules out: if granted, they would silently become usable when the limit is removed.
    let usable: Vec<_> = suggestion.tools.iter().filter(shows_limits).collect();
    if usable.is_empty() {
        let hint = "Dismiss it, or give the operation terms of its own in the grant.";
        return Err(AdminError::conflict("the grant limits an argument that the suggested tools do not have", hint));
    }
    if let Tools::Listed(listed) = &mut grant.tools {
        for name in usable {
            let writes =
                declared.and_then(|connector| connector.tools.get(name)).is_none_or(|tool| tool.kind.is_mutating());
            if !listed.iter().any(|entry| [name, "*"].contains(&entry.name())) {
                listed.push(match writes && grant.autonomous.is_any() {
                    true => ToolGrant::Detailed { name: name.clone(), autonomous: Some(false.into()), limits: None },
                    false => ToolGrant::Name(name.clone()),
                });
            }
        }
    }
    Ok(grant)
}

/// The grant without the suggested tools.
fn narrowed_grant(snapshot: &Snapshot, spec: &WorkspaceSpec, suggestion: &Suggestion) -> Result<GrantSpec> {
    let mut grant =
        find_target_grant(spec, suggestion)?.ok_or_else(|| AdminError::not_found("grant", &suggestion.connector))?;
    let declared = snapshot.authority.connectors.get(&suggestion.connector);
    let mut listed = grant.tools.expand_wildcard(declared.into_iter().flat_map(|connector| connector.tools.keys()));
    listed.retain(|entry| !suggestion.tools.iter().any(|name| name == entry.name()));
    grant.tools = Tools::Listed(listed);
    Ok(grant)
}

fn find_target_grant(spec: &WorkspaceSpec, suggestion: &Suggestion) -> Result<Option<GrantSpec>> {
    let mut grants = spec
        .connectors
        .iter()
        .filter(|grant| grant.connector == suggestion.connector && matches_filter(&suggestion.grant, Some(grant.id())));
    let name_is_taken = spec.connectors.iter().any(|grant| grant.id() == suggestion.connector);
    match (grants.next(), grants.next()) {
        (Some(only), None) => Ok(Some(only.clone())),
        (None, _) if !name_is_taken => Ok(None),
        (None, _) => Err(AdminError::conflict("another grant has this connector's name", "Add the grant yourself.")),
        _ => Err(AdminError::conflict(
            "the workspace has several grants of this connector",
            "Change the right one yourself.",
        )),
    }
}
