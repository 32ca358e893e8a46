//! Stores approvals and their held requests. Call the methods that write inside a transaction.

use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;

use super::approval_row::{self, COLUMNS};
use super::value::{Conditions, SqlValue, params};
use super::{MasterKey, Store, WEBHOOK_TASK, now_ms};
use crate::model::approval::{Approval, ApprovalState, HeldRequest, Run, sealing_context};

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
        Ok(self.select_approvals("WHERE id = ?1", params![id])?.pop())
    }

    /// The newest approval of exactly this request.
    pub fn approval_by_digest(&self, digest: &[u8]) -> Result<Option<Approval>> {
        Ok(self.select_approvals("WHERE digest = ?1 ORDER BY rowid DESC LIMIT 1", params![digest])?.pop())
    }

    pub fn approval_has_digest(&self, id: &str, digest: &[u8]) -> Result<bool> {
        let sql = "SELECT id FROM approvals WHERE id = ?1 AND digest = ?2";
        Ok(self.query_optional(sql, params![id, digest], |_| Ok(()))?.is_some())
    }

    /// Returns the approval only if it belongs to the latest incarnation of `workspace`.
    pub fn approval_in(&self, workspace: &str, id: &str) -> Result<Option<Approval>> {
        Ok(self.select_approvals("WHERE id = ?1 AND workspace = ?2", params![id, workspace])?.pop())
    }

    /// An approval past its expiry counts as expired, even if no gateway was running to settle it.
    pub fn approvals(&self, filter: &ApprovalFilter, after: &str, limit: usize) -> Result<Vec<Approval>> {
        let ApprovalFilter { state, workspace, actor, command } = filter;
        // JSON operators fail the whole query on one corrupt body, so prefilter by substring and check in Rust.
        let field = |name, value: &Option<String>| value.as_ref().map(|value| format!("\"{name}\":{}", json!(value)));
        let conditions = Conditions::default()
            .and("workspace = ?", workspace.as_ref())
            .and("instr(body, ?) > 0", field("actor", actor))
            .and("instr(body, ?) > 0", field("command", command));
        let mut conditions = match state {
            Some(open @ (ApprovalState::Pending | ApprovalState::Approved)) => {
                conditions.and("state = ?", open.as_str()).and("expires > ?", now_ms())
            }
            Some(ApprovalState::Expired) => {
                conditions.and("(state = 'expired' OR state IN ('pending', 'approved') AND expires <= ?)", now_ms())
            }
            other => conditions.and("state = ?", other.map(ApprovalState::as_str)),
        };
        let (after, now) = (conditions.param(after), Timestamp::now());
        let passes = |approval: &Approval| {
            state.is_none_or(|state| state == approval.state_at(now))
                && (actor.is_none() || *actor == approval.actor)
                && command.as_ref().is_none_or(|command| *command == approval.command)
        };
        let sql = format!("SELECT {COLUMNS} FROM approvals a WHERE id > {after}{} ORDER BY id", conditions.sql);
        self.query_page(&sql, conditions, limit, |row| approval_row::read(row).filter(passes))
    }

    /// Returns the approvals that could still lead to a write.
    pub fn open_approvals(&self, workspace: &str, command: Option<&str>) -> Result<Vec<Approval>> {
        let mut open =
            self.select_approvals("WHERE state IN ('pending', 'approved') AND workspace = ?1", params![workspace])?;
        open.retain(|approval| command.is_none_or(|command| command == approval.command));
        Ok(open)
    }

    pub fn pending_approval_ids(&self) -> Result<HashSet<String>> {
        let ids = self.query_all("SELECT id FROM approvals WHERE state = 'pending'", &[], |row| Ok(row.get(0).ok()))?;
        Ok(ids.into_iter().flatten().collect())
    }

    pub fn count_pending_approvals(&self) -> Result<u32> {
        self.query_one("SELECT count(*) FROM approvals WHERE state = 'pending'", &[], |row| row.get(0))
    }

    /// The last to be decided comes first. `before` is the id at which the previous page ended.
    pub fn decided_approvals(
        &self,
        workspace: Option<&str>,
        before: Option<&str>,
        limit: usize,
        passes: impl Fn(&Approval) -> bool,
    ) -> Result<Vec<Approval>> {
        let conditions = Conditions::default()
            .and("a.workspace = ?", workspace)
            .and("(a.decided, a.id) < (SELECT b.decided, b.id FROM approvals b WHERE b.id = ?)", before);
        let sql = format!(
            "SELECT {COLUMNS} FROM approvals a WHERE a.state != 'pending'{} ORDER BY a.decided DESC, a.id DESC",
            conditions.sql
        );
        self.query_page(&sql, conditions, limit, |row| approval_row::read(row).filter(&passes))
    }

    pub fn approvals_to_run(&self) -> Result<Vec<Approval>> {
        let mut due = self.select_approvals("WHERE state = 'approved' AND to_run = 1", &[])?;
        due.retain(|approval| approval.run == Some(Run::Asked));
        Ok(due)
    }

    /// Returns the approvals whose request is still held.
    pub fn approvals_held(&self) -> Result<Vec<Approval>> {
        self.select_approvals("WHERE id IN (SELECT id FROM held)", &[])
    }

    /// Returns the decided approvals whose request is still held.
    pub fn approvals_unsettled(&self) -> Result<Vec<Approval>> {
        self.select_approvals("WHERE id IN (SELECT id FROM held) AND state != 'pending'", &[])
    }

    /// Returns open approvals that are past their expiry, at most 1000.
    pub fn approvals_overdue(&self, now: Timestamp) -> Result<Vec<Approval>> {
        let overdue = "WHERE state IN ('pending', 'approved') AND expires <= ?1 LIMIT 1000";
        self.select_approvals(overdue, params![now.as_millisecond()])
    }

    /// Deletes held requests whose approval was lost to corruption. They would count against a quota for ever.
    pub fn erase_orphaned_requests(&self) -> Result<()> {
        self.execute("DELETE FROM held WHERE NOT EXISTS (SELECT 1 FROM approvals a WHERE a.id = held.id)", &[])
    }

    /// Returns the number and total bytes of a workspace's held requests.
    pub fn held_usage(&self, workspace: &str) -> Result<(u32, i64)> {
        let sql = "SELECT count(*), coalesce(sum(length(sealed)), 0) FROM held WHERE workspace = ?1";
        self.query_one(sql, params![workspace], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn held_request(&self, id: &str) -> Result<Option<Vec<u8>>> {
        self.query_optional("SELECT sealed FROM held WHERE id = ?1", params![id], |row| row.get(0))
    }

    /// Returns `None` if the request has been erased or cannot be read.
    pub fn unseal_held_request(&self, master: &MasterKey, approval: &Approval) -> Result<Option<HeldRequest>> {
        let sealed = self.held_request(&approval.id)?.filter(|_| !approval.damaged);
        let plain = sealed.and_then(|sealed| master.open(&sealing_context(&approval.id), &sealed).ok());
        let held = plain.and_then(|plain| serde_json::from_slice::<HeldRequest>(&plain).ok());
        Ok(held.filter(|held| !held.is_too_deep()))
    }

    pub fn add_approval(&self, approval: &Approval, digest: &[u8], sealed: &[u8]) -> Result<()> {
        let Approval { id, workspace, expires_at, .. } = approval;
        self.execute(
            "INSERT INTO approvals (id, workspace, digest, state, expires, to_run, body) VALUES (?1, ?2, ?3, '', ?4, 0, '')",
            params![id, workspace, digest, expires_at.as_millisecond()],
        )?;
        self.execute("INSERT INTO held (id, workspace, sealed) VALUES (?1, ?2, ?3)", params![id, workspace, sealed])?;
        self.save_approval(approval)?;
        self.queue_approval_event(approval)
    }

    pub fn save_approval(&self, approval: &Approval) -> Result<()> {
        let (to_run, body) = (approval.run == Some(Run::Asked), serde_json::to_string(approval)?);
        let expires = approval.expires_at.as_millisecond();
        let decided = approval.decided_at.map_or(expires.min(now_ms()), Timestamp::as_millisecond);
        self.execute(
            "UPDATE approvals SET state = ?1, to_run = ?2, body = ?3, expires = ?4, decided = ?5 WHERE id = ?6",
            params![approval.state.as_str(), to_run, body, expires, decided, &approval.id],
        )?;
        self.announce_approvals()
    }

    /// Wakes every process that watches the approvals.
    pub fn announce_approvals(&self) -> Result<()> {
        self.execute("UPDATE versions SET approvals = approvals + 1", &[])
    }

    /// Saves an approval in its final state, and erases its request.
    pub fn settle_approval(&self, approval: &Approval) -> Result<()> {
        self.execute("DELETE FROM held WHERE id = ?1", params![&approval.id])?;
        self.save_approval(approval)?;
        self.queue_approval_event(approval)
    }

    /// Denies an approval without a person's refusal, so the guest may ask again.
    pub fn withdraw_approval(&self, approval: &mut Approval, by: &str, reason: &str) -> Result<()> {
        (approval.state, approval.run, approval.withdrawn) = (ApprovalState::Denied, None, true);
        (approval.decided_by, approval.decided_at) = (Some(by.into()), Some(Timestamp::now()));
        approval.reason = Some(reason.into());
        self.settle_approval(approval)
    }

    /// Queues the webhook event for an approval's new state, in the same transaction as that state.
    pub fn queue_approval_event(&self, approval: &Approval) -> Result<()> {
        let event = json!({"type": format!("approval.{}", approval.state.as_str()), "timestamp": Timestamp::now(), "data": approval});
        self.enqueue_task(WEBHOOK_TASK, &crate::model::new_id("msg"), &event.to_string())
    }

    fn select_approvals(&self, clauses: &str, params: &[SqlValue]) -> Result<Vec<Approval>> {
        let sql = format!("SELECT {COLUMNS} FROM approvals a {clauses}");
        Ok(self.query_all(&sql, params, |row| Ok(approval_row::read(row)))?.into_iter().flatten().collect())
    }
}
