//! Suggestions.

use anyhow::Result;
use rusqlite::params;

use super::Store;
use crate::model::suggestion::{Suggestion, SuggestionState};

impl Store {
    pub fn suggestion(&self, id: &str) -> Result<Option<Suggestion>> {
        Ok(self.bodies("SELECT body FROM suggestions WHERE id = ?", [id])?.pop())
    }

    pub fn suggestions(
        &self,
        workspace: Option<&str>,
        state: Option<SuggestionState>,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Suggestion>> {
        self.bodies(
            "SELECT body FROM suggestions WHERE id > ?1 AND (?2 ISNULL OR workspace = ?2) AND (?3 ISNULL OR state = ?3) ORDER BY id LIMIT ?4",
            params![after, workspace, state.map(SuggestionState::as_str), limit as i64],
        )
    }

    pub fn suggestions_for(&self, workspace: &str) -> Result<Vec<Suggestion>> {
        self.bodies("SELECT body FROM suggestions WHERE workspace = ? ORDER BY id", [workspace])
    }

    pub fn withdraw_suggestion(&self, id: &str) -> Result<()> {
        self.0.execute("DELETE FROM suggestions WHERE id = ? AND state = 'open'", [id])?;
        Ok(())
    }

    pub fn save_suggestion(&self, suggestion: &Suggestion) -> Result<()> {
        self.0.execute(
            "INSERT OR REPLACE INTO suggestions (id, workspace, state, body) VALUES (?, ?, ?, ?)",
            params![suggestion.id, suggestion.workspace, suggestion.state.as_str(), serde_json::to_string(suggestion)?],
        )?;
        Ok(())
    }
}
