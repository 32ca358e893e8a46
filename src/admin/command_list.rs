//! Listing commands.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::pagination::{Page, Paging};
use super::{Admin, AdminError, Result};
use crate::store::Store;

#[derive(Serialize, JsonSchema)]
pub struct CommandSummary {
    id: String,
    workspace: String,
    revoked: bool,
    /// When it was last started, or made a call.
    #[schemars(with = "String")]
    last_active_at: Timestamp,
    calls: i64,
    /// How many of its calls were writes that left the gateway, or may have.
    writes: i64,
}

impl Admin {
    /// With `workspace`, only the commands of its present incarnation are listed.
    pub async fn commands(&self, workspace: Option<String>, paging: Paging) -> Result<Page<CommandSummary>> {
        let cursor = || serde_json::from_slice(&BASE64URL.decode(&paging.after).ok()?).ok();
        let mut after = (!paging.after.is_empty())
            .then(|| cursor().ok_or_else(|| AdminError::bad_request("`after` is not the `next` cursor of a page")))
            .transpose()?;
        self.catch_up_tallies().await?;
        let generation = self.registry.current();
        let list = move |store: &Store| {
            let began = workspace.as_ref().map(|id| store.incarnation_start(id, Timestamp::MAX)).transpose()?.flatten();
            let mut found = Vec::new();
            while found.len() < paging.fetch_limit() {
                let batch = store.commands(workspace.as_deref(), after.as_ref(), paging.fetch_limit())?;
                let mut is_last = batch.len() < paging.fetch_limit();
                for cursor @ (time, workspace, id) in &batch {
                    let last_active_at = Timestamp::from_microsecond(*time)?;
                    is_last |= began.is_some_and(|began| last_active_at < began);
                    if began.map_or(Ok(true), |began| store.is_command_active_since(id, workspace, began))? {
                        let tally = store.command_tally(workspace.clone(), id.clone())?;
                        let summary = CommandSummary {
                            revoked: generation.snapshot.is_revoked(workspace, id),
                            calls: tally.endings.values().sum(),
                            writes: tally.writes,
                            id: tally.command,
                            workspace: tally.workspace,
                            last_active_at,
                        };
                        found.push((BASE64URL.encode(json!(cursor).to_string()), summary));
                    }
                }
                after = batch.last().cloned();
                if is_last {
                    break;
                }
            }
            Ok(paging.page_from_sorted(found))
        };
        Ok(self.registry.reader.run(list).await?)
    }
}
