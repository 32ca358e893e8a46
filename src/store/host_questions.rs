//! Stores the open questions about hosts, and whether anybody is there to answer them. Call the methods that write
//! inside a transaction.

use std::time::Duration;

use anyhow::Result;

use super::value::params;
use super::{Store, now_ms};
use crate::model::host_question::HostQuestion;

/// A question is a task for a person, and `due` is its expiry.
const QUESTION_TASK: &str = "host_question";
/// All who follow the same workspace share one lease, which lapses once none of them renews it.
const FOLLOWER_LEASE_PREFIX: &str = "follower/";
const FOLLOWER_LEASE: Duration = Duration::from_secs(5);

/// The workspaces whose approvals somebody follows. An empty id stands for all.
#[derive(Default)]
pub struct Followed(Vec<String>);

impl Followed {
    pub fn includes(&self, workspace: &str) -> bool {
        self.0.iter().any(|id| id.is_empty() || id == workspace)
    }
}

impl Store {
    pub fn renew_follower(&self, workspace: Option<&str>) -> Result<()> {
        let name = format!("{FOLLOWER_LEASE_PREFIX}{}", workspace.unwrap_or_default());
        self.acquire_lease(&name, FOLLOWER_LEASE_PREFIX, FOLLOWER_LEASE).map(drop)
    }

    pub(super) fn delete_follower(&self, workspace: &str) -> Result<()> {
        self.release_lease(&format!("{FOLLOWER_LEASE_PREFIX}{workspace}"), FOLLOWER_LEASE_PREFIX)
    }

    pub fn followed(&self) -> Result<Followed> {
        let sql = "SELECT name FROM turns WHERE holder = ?1 AND until > ?2";
        let names: Vec<String> = self.query_all(sql, params![FOLLOWER_LEASE_PREFIX, now_ms()], |row| row.get(0))?;
        Ok(Followed(
            names.iter().filter_map(|name| name.strip_prefix(FOLLOWER_LEASE_PREFIX)).map(String::from).collect(),
        ))
    }

    /// Oldest first.
    pub fn open_host_questions(&self) -> Result<Vec<HostQuestion>> {
        let sql = "SELECT body FROM chores WHERE kind = ?1 AND due > ?2 ORDER BY id";
        self.query_json(sql, params![QUESTION_TASK, now_ms()])
    }

    pub fn add_host_question(&self, question: &HostQuestion) -> Result<()> {
        self.delete_expired_host_questions()?;
        self.execute(
            "INSERT INTO chores (id, kind, due, tries, body) VALUES (?1, ?2, ?3, 0, ?4)",
            params![
                &question.id,
                QUESTION_TASK,
                question.expires_at.as_millisecond(),
                serde_json::to_string(question)?
            ],
        )?;
        self.announce_approvals()
    }

    /// Deletes the open questions that `is_closed` picks, and returns them.
    pub fn close_host_questions(&self, is_closed: impl Fn(&HostQuestion) -> bool) -> Result<Vec<HostQuestion>> {
        let mut closed = self.open_host_questions()?;
        closed.retain(is_closed);
        for question in &closed {
            self.execute("DELETE FROM chores WHERE id = ?1", params![&question.id])?;
            self.announce_approvals()?;
        }
        Ok(closed)
    }

    pub fn close_host_questions_of(&self, workspace: &str, command: &str) -> Result<()> {
        self.close_host_questions(|HostQuestion { key, .. }| key.workspace == workspace && key.command == command)
            .map(drop)
    }

    pub(super) fn delete_expired_host_questions(&self) -> Result<()> {
        self.execute("DELETE FROM chores WHERE kind = ?1 AND due <= ?2", params![QUESTION_TASK, now_ms()])
    }
}
