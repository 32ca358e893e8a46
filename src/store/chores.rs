//! Work that is tried again until it is done, across restarts.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use super::Store;

pub const WEBHOOK: &str = "webhook";
pub const CONNECT: &str = "connect";

#[derive(Debug)]
pub struct Chore {
    pub id: String,
    pub tries: u32,
    pub body: String,
}

impl Store {
    pub fn add_chore(&self, kind: &str, id: &str, body: &str) -> Result<()> {
        let sql = "INSERT INTO chores (id, kind, due, tries, body) VALUES (?, ?, ?, 0, ?)";
        self.0.execute(sql, params![id, kind, Timestamp::now().as_millisecond(), body])?;
        Ok(())
    }

    /// The one that has been due for longest.
    pub fn due_chore(&self, kind: &str) -> Result<Option<Chore>> {
        let mut select = self.0.prepare_cached(
            "SELECT id, tries, body FROM chores WHERE kind = ? AND due <= ? ORDER BY due, rowid LIMIT 1",
        )?;
        let chore = select.query_row(params![kind, Timestamp::now().as_millisecond()], |row| {
            Ok(Chore { id: row.get(0)?, tries: row.get(1)?, body: row.get(2)? })
        });
        Ok(chore.optional()?)
    }

    /// Puts it off by `again_in`, or else removes it.
    pub fn end_try(&self, id: &str, again_in: Option<Duration>) -> Result<()> {
        match again_in {
            Some(wait) => {
                let due = Timestamp::now().as_millisecond() + wait.as_millis() as i64;
                self.0.execute("UPDATE chores SET due = ?, tries = tries + 1 WHERE id = ?", params![due, id])?
            }
            None => self.0.execute("DELETE FROM chores WHERE id = ?", [id])?,
        };
        Ok(())
    }
}
