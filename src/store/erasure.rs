//! Deletes an actor's rows from every table but the log, which `audit` rewrites. Call these inside a transaction.

use std::ops::Range;

use anyhow::Result;

use super::approval_row::PAST_INCARNATION_SUFFIX;
use super::holdings::{Holdings, Tenure, owner_digest};
use super::value::params;
use super::{ApprovalFilter, CREDENTIAL, Definition, ERASURE, INCARNATION, REVOCATION, Store, WORKSPACE};
use crate::model::incarnation::{Incarnation, WorkspaceOwner};

impl Store {
    /// The actor's workspaces and credentials must have been removed. Returns the number of approvals deleted.
    pub fn erase_rows(&self, holdings: &Holdings) -> Result<usize> {
        let Holdings { actor, workspaces, credentials, .. } = holdings;
        let mut approvals = 0;
        let filter = ApprovalFilter { actor: Some(actor.clone()), ..ApprovalFilter::default() };
        for approval in self.approvals(&filter, "", usize::MAX)? {
            approvals += self.0.execute("DELETE FROM approvals WHERE id = ?1", params![&approval.id])?;
        }
        for (id, ..) in self.tasks_of(actor)? {
            self.execute("DELETE FROM chores WHERE id = ?1", params![id])?;
        }
        self.execute("DELETE FROM oauth_states WHERE actor = ?1", params![actor])?;
        for Definition { kind, id, .. } in self.definitions_of(actor)?.into_iter().chain(self.pins_of(credentials)?) {
            self.delete_definition(&kind, &id)?;
        }
        for (id, tenure) in workspaces {
            approvals += self.erase_workspace(actor, id, tenure)?;
        }
        credentials.iter().try_for_each(|reference| self.erase_credential(reference))?;
        self.erase_counts(holdings)?;
        self.erase_orphaned_requests()?;
        self.announce_approvals()?;
        self.save_definition(&Definition::new(ERASURE, ERASURE, Some("{}".into()))).map(|()| approvals)
    }

    /// Call it once every entry that names the actor has been tallied. Totals over all workspaces stay.
    pub fn erase_tallies(&self, holdings: &Holdings) -> Result<()> {
        let statements = [
            "DELETE FROM command_tallies WHERE workspace = ?1 AND time >= ?2 AND time < ?3",
            "DELETE FROM tool_tallies WHERE workspace = ?1 AND (used >= ?2 OR refused >= ?2) AND used < ?3 AND refused < ?3",
            "DELETE FROM call_tallies WHERE workspace = ?1 AND bar * step * 1000000 >= ?2 AND (bar + 1) * step * 1000000 <= ?3",
        ];
        for (id, tenure) in &holdings.workspaces {
            for Range { start, end } in &tenure.periods {
                statements.iter().try_for_each(|sql| self.execute(sql, params![id, *start, *end]))?;
            }
        }
        // An old token's refusals are tallied in the next owner's time.
        for (id, command) in holdings.commands.own.iter().filter(|own| !holdings.commands.of_others.contains(*own)) {
            if holdings.workspaces.get(id).is_some_and(|tenure| tenure.is_shared) {
                self.execute(
                    "DELETE FROM command_tallies WHERE command = ?1 AND workspace = ?2",
                    params![command, id],
                )?;
            }
        }
        Ok(())
    }

    /// Returns the number of damaged approvals deleted, which only their workspace identifies.
    fn erase_workspace(&self, actor: &str, id: &str, tenure: &Tenure) -> Result<usize> {
        for Range { start, end } in &tenure.periods {
            let sql = "DELETE FROM commands WHERE workspace = ?1 AND started >= ?2 AND started < ?3";
            self.execute(sql, params![id, *start, *end])?;
        }
        if tenure.is_shared {
            let last = self.incarnation(id)?.filter(|life| life.has_ended && life.owner.actor == owner_digest(actor));
            if let Some(last) = last {
                let spec = serde_json::to_string(&Incarnation { owner: WorkspaceOwner::default(), ..last })?;
                self.save_definition(&Definition::new(INCARNATION, id, Some(spec)))?;
            }
            return Ok(0);
        }
        self.delete_removed_definition(WORKSPACE, id)?;
        self.delete_definition(INCARNATION, id)?;
        self.delete_links(id, None)?;
        self.delete_follower(id)?;
        self.execute("DELETE FROM suggestions WHERE workspace = ?1", params![id])?;
        let past = format!("{id}{PAST_INCARNATION_SUFFIX}");
        self.0.execute("DELETE FROM approvals WHERE workspace IN (?1, ?2)", params![id, past])
    }

    fn erase_credential(&self, reference: &str) -> Result<()> {
        self.delete_removed_definition(CREDENTIAL, reference)?;
        self.delete_credential_state(reference)?;
        self.execute("DELETE FROM turns WHERE instr(name, ?1) = 1", params![format!("credential/{reference}/")])
    }

    fn erase_counts(&self, holdings: &Holdings) -> Result<()> {
        for key in self.ceilings()?.into_iter().map(|(charge, _)| charge.key) {
            if holdings.has_count(&key.workspace, Some(&key.command)) {
                let sql = "DELETE FROM ceilings WHERE workspace = ?1 AND command = ?2";
                self.execute(sql, params![key.workspace, key.command])?;
            }
        }
        for key in self.query_all("SELECT DISTINCT workspace FROM rated_calls", &[], |row| row.get::<String>(0))? {
            if holdings.has_count(&key, None) {
                self.execute("DELETE FROM rated_calls WHERE workspace = ?1", params![key])?;
            }
        }
        #[derive(serde::Deserialize)]
        struct RevocationId(String, String, #[serde(default)] u64);
        let sql = "SELECT id FROM definitions WHERE kind = ?1";
        for id in self.query_all(sql, params![REVOCATION], |row| row.get::<String>(0))? {
            let Ok(RevocationId(workspace, command, number)) = serde_json::from_str(&id) else { continue };
            let life = Incarnation { number: Some(number), ..Incarnation::default() };
            if holdings.has_count(&life.key(&workspace), Some(&command)) {
                self.delete_definition(REVOCATION, &id)?;
            }
        }
        Ok(())
    }

    fn delete_definition(&self, kind: &str, id: &str) -> Result<()> {
        self.execute("DELETE FROM definitions WHERE kind = ?1 AND id = ?2", params![kind, id])
    }

    fn delete_removed_definition(&self, kind: &str, id: &str) -> Result<()> {
        self.execute("DELETE FROM definitions WHERE kind = ?1 AND id = ?2 AND spec ISNULL", params![kind, id])
    }
}
