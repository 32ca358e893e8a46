//! Stores and lists suggestions.

use anyhow::Result;

use super::Store;
use super::value::{Conditions, params};
use crate::model::suggestion::{Suggestion, SuggestionState};

impl Store {
    pub fn suggestion(&self, id: &str) -> Result<Option<Suggestion>> {
        Ok(self.query_json("SELECT body FROM suggestions WHERE id = ?1", params![id])?.pop())
    }

    pub fn suggestions(
        &self,
        workspace: Option<&str>,
        state: Option<SuggestionState>,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Suggestion>> {
        let mut conditions =
            Conditions::default().and("workspace = ?", workspace).and("state = ?", state.map(SuggestionState::as_str));
        let after = conditions.param(after);
        let sql = format!("SELECT body FROM suggestions WHERE id > {after}{} ORDER BY id", conditions.sql);
        self.query_page(&sql, conditions, limit, super::value::parse_json_row)
    }

    pub fn suggestions_for(&self, workspace: &str) -> Result<Vec<Suggestion>> {
        self.suggestions(Some(workspace), None, "", usize::MAX)
    }

    pub fn withdraw_suggestion(&self, id: &str) -> Result<()> {
        self.execute("DELETE FROM suggestions WHERE id = ?1 AND state = 'open'", params![id])
    }

    pub fn save_suggestion(&self, suggestion: &Suggestion) -> Result<()> {
        self.execute(
            "INSERT INTO suggestions VALUES (?1, ?2, ?3, ?4) ON CONFLICT (id) DO UPDATE SET state = excluded.state, body = excluded.body",
            params![&suggestion.id, &suggestion.workspace, suggestion.state.as_str(), serde_json::to_string(suggestion)?],
        )
    }
}
