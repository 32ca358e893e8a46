//! Approvals, and the requests that they hold. Changes are made inside a transaction.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};
use serde_json::json;

use super::{Store, WEBHOOK};
use crate::model::approval::{Approval, ApprovalState, Run};

#[derive(Debug, Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApprovalFilter {
    pub state: Option<ApprovalState>,
    pub workspace: Option<String>,
    pub actor: Option<String>,
    pub command: Option<String>,
}

impl Store {
    pub fn approval(&self, id: &str) -> Result<Option<Approval>> {
        Ok(self.bodies("SELECT body FROM approvals WHERE id = ?", [id])?.pop())
    }

    /// The newest approval of exactly this request.
    pub fn approval_of(&self, digest: &[u8]) -> Result<Option<Approval>> {
        Ok(self.bodies("SELECT body FROM approvals WHERE digest = ? ORDER BY rowid DESC LIMIT 1", [digest])?.pop())
    }

    pub fn approval_has_digest(&self, id: &str, digest: &[u8]) -> Result<bool> {
        Ok(self.0.prepare_cached("SELECT 1 FROM approvals WHERE id = ? AND digest = ?")?.exists(params![id, digest])?)
    }

    /// One whose time is up counts as expired, even if no gateway has been running to settle it.
    pub fn approvals(&self, filter: &ApprovalFilter, after: &str, limit: usize) -> Result<Vec<Approval>> {
        let ApprovalFilter { state, workspace, actor, command } = filter;
        let in_state = match state {
            None => "TRUE",
            Some(ApprovalState::Pending | ApprovalState::Approved) => "state = ?2 AND expires > ?6",
            Some(ApprovalState::Expired) => "(state = ?2 OR state IN ('pending', 'approved') AND expires <= ?6)",
            Some(_) => "state = ?2",
        };
        let (state, now) = (state.map(ApprovalState::as_str), Timestamp::now().as_millisecond());
        self.bodies(
            &format!(
                "SELECT body FROM approvals WHERE id > ?1 AND {in_state} AND (?3 ISNULL OR workspace = ?3)
                 AND (?4 ISNULL OR body ->> 'actor' = ?4) AND (?5 ISNULL OR body ->> 'command' = ?5) ORDER BY id LIMIT ?7"
            ),
            params![after, state, workspace, actor, command, now, limit as i64],
        )
    }

    pub fn approvals_to_run(&self) -> Result<Vec<Approval>> {
        self.bodies("SELECT body FROM approvals WHERE state = 'approved' AND to_run", [])
    }

    /// Those whose request is still held.
    pub fn approvals_unsettled(&self) -> Result<Vec<Approval>> {
        self.bodies("SELECT a.body FROM held h CROSS JOIN approvals a USING (id)", [])
    }

    /// Those still open whose time is up.
    pub fn approvals_overdue(&self, now: Timestamp) -> Result<Vec<Approval>> {
        self.bodies(
            "SELECT body FROM approvals WHERE state IN ('pending', 'approved') AND expires <= ? LIMIT 1000",
            [now.as_millisecond()],
        )
    }

    /// How many requests a workspace holds, and their bytes.
    pub fn held_by(&self, workspace: &str) -> Result<(u32, i64)> {
        let sql = "SELECT count(*), coalesce(sum(length(sealed)), 0) FROM held WHERE workspace = ?";
        Ok(self.0.query_row(sql, [workspace], |row| Ok((row.get(0)?, row.get(1)?)))?)
    }

    pub fn held_request(&self, id: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.0.query_row("SELECT sealed FROM held WHERE id = ?", [id], |row| row.get(0)).optional()?)
    }

    pub fn add_approval(&self, approval: &Approval, digest: &[u8], sealed: &[u8]) -> Result<()> {
        let Approval { id, workspace, expires_at, .. } = approval;
        self.0.execute(
            "INSERT INTO approvals (id, workspace, digest, state, expires, to_run, body) VALUES (?, ?, ?, '', ?, 0, '')",
            params![id, workspace, digest, expires_at.as_millisecond()],
        )?;
        self.0.execute("INSERT INTO held (id, workspace, sealed) VALUES (?, ?, ?)", params![id, workspace, sealed])?;
        self.save_approval(approval)?;
        self.announce(approval)
    }

    pub fn save_approval(&self, approval: &Approval) -> Result<()> {
        self.0.execute(
            "UPDATE approvals SET state = ?, to_run = ?, body = ? WHERE id = ?",
            params![
                approval.state.as_str(),
                approval.run == Some(Run::Asked),
                serde_json::to_string(approval)?,
                approval.id
            ],
        )?;
        self.0.execute("UPDATE versions SET approvals = approvals + 1", [])?;
        Ok(())
    }

    /// Saves an approval in its last state, and erases its request.
    pub fn settle_approval(&self, approval: &Approval) -> Result<()> {
        self.0.execute("DELETE FROM held WHERE id = ?", [&approval.id])?;
        self.save_approval(approval)?;
        self.announce(approval)
    }

    /// Queues the webhook event for an approval's new state, so that the two are stored together or not at all.
    pub fn announce(&self, approval: &Approval) -> Result<()> {
        let event = json!({"type": format!("approval.{}", approval.state.as_str()), "timestamp": Timestamp::now(), "data": approval});
        self.add_chore(WEBHOOK, &crate::model::new_id("msg"), &event.to_string())
    }
}
