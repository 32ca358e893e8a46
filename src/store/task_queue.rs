//! A persistent queue of background tasks, retried until they finish.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::value::params;
use super::{Store, from_now_ms, now_ms};

pub const WEBHOOK_TASK: &str = "webhook";
pub const CREDENTIAL_WEBHOOK_TASK: &str = "credential_webhook";
pub const CONNECT_TASK: &str = "connect";

/// How long a replica's claim on a task lasts before another replica may try it.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(40);

#[derive(Debug)]
pub struct QueuedTask {
    pub id: String,
    pub tries: u32,
    pub body: String,
}

impl Store {
    pub fn enqueue_task(&self, kind: &str, id: &str, body: &str) -> Result<()> {
        let sql = "INSERT INTO chores (id, kind, due, tries, body) VALUES (?1, ?2, ?3, 0, ?4)";
        self.execute(sql, params![id, kind, now_ms(), body])
    }

    /// Claims the task that has been due longest. Returns `None` if another replica has just claimed it.
    pub fn claim_due_task(&self, kind: &str) -> Result<Option<QueuedTask>> {
        let sql =
            "SELECT id, tries, body, due, rowid FROM chores WHERE kind = ?1 AND due <= ?2 ORDER BY due, rowid LIMIT 1";
        let found = self.query_optional(sql, params![kind, now_ms()], |row| {
            let chore =
                row.get(0).and_then(|id| Ok(QueuedTask { id, tries: row.get(1).unwrap_or(0), body: row.get(2)? }));
            Ok((chore.ok(), row.get::<i64>(3)?, row.get::<i64>(4)?))
        })?;
        let Some((chore, due, rowid)) = found else { return Ok(None) };
        let Some(chore) = chore else {
            tracing::error!(kind, "a damaged background task was dropped");
            return self.execute("DELETE FROM chores WHERE rowid = ?1", params![rowid]).map(|()| None);
        };
        let take = "UPDATE chores SET due = ?1 WHERE id = ?2 AND due = ?3";
        let is_ours =
            !self.is_shared() || self.0.execute(take, params![from_now_ms(CLAIM_TIMEOUT), &chore.id, due])? == 1;
        Ok(is_ours.then_some(chore))
    }

    /// Schedules a retry after `again_in`, or deletes the task if that is `None`.
    pub fn finish_attempt(&self, id: &str, again_in: Option<Duration>) -> Result<()> {
        match again_in {
            Some(wait) => self
                .execute("UPDATE chores SET due = ?1, tries = tries + 1 WHERE id = ?2", params![from_now_ms(wait), id]),
            None => self.take_task(id).map(drop),
        }
    }

    /// Deletes a task, and returns whether it was still there.
    pub fn take_task(&self, id: &str) -> Result<bool> {
        Ok(self.0.execute("DELETE FROM chores WHERE id = ?1", params![id])? == 1)
    }

    /// Returns the task body of each unfinished Connect session, by id.
    pub fn open_connect_sessions(&self) -> Result<HashMap<String, String>> {
        let sql = "SELECT id, body FROM chores WHERE kind = ?1";
        Ok(self.query_all(sql, params![CONNECT_TASK], |row| Ok((row.get(0)?, row.get(1)?)))?.into_iter().collect())
    }
}
