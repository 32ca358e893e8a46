//! Creating, listing and deciding suggestions of tools to grant or remove. Creating one grants nothing.

mod derived;
mod goal_matching;
mod plan;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

pub(super) use self::plan::Plan;
use super::pagination::{Page, Paging};
use super::precondition::STALE_READ_HINT;
use super::workspaces::{require_editable, set_grant, workspace_definition};
use super::{Admin, AdminError, Precondition, Result};
use crate::audit::{Author, Change};
use crate::model::new_id;
use crate::model::suggestion::{Suggestion, SuggestionSource, SuggestionState};
use crate::model::text::{quote, suggest};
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

    /// `condition` is about the workspace, and applies only to accepting.
    pub async fn decide_suggestion(
        &self,
        author: &Author,
        id: &str,
        accept: bool,
        condition: Precondition,
    ) -> Result<Suggestion> {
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
                    let workspace = require_editable(snapshot, &suggestion.workspace, &condition)?;
                    let grant = Plan::of(snapshot, workspace, &suggestion)?.grant.spec.clone();
                    let mut spec = workspace.spec.clone();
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
