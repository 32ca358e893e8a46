//! Console login sessions.

use std::time::Duration;

use anyhow::Result;

use super::value::params;
use super::{Store, from_now_ms, now_ms};

impl Store {
    /// Also deletes expired sessions.
    pub fn add_console_session(&self, digest: &[u8], name: &str, lifetime: Duration) -> Result<()> {
        self.execute("DELETE FROM console_sessions WHERE expires <= ?1", params![now_ms()])?;
        self.execute("INSERT INTO console_sessions VALUES (?1, ?2, ?3)", params![digest, name, from_now_ms(lifetime)])
    }

    /// Returns the name that the user gave at sign-in.
    pub fn console_session(&self, digest: &[u8]) -> Result<Option<String>> {
        let sql = "SELECT name FROM console_sessions WHERE digest = ?1 AND expires > ?2";
        self.query_optional(sql, params![digest, now_ms()], |row| row.get(0))
    }

    pub fn end_console_session(&self, digest: &[u8]) -> Result<()> {
        self.execute("DELETE FROM console_sessions WHERE digest = ?1", params![digest])
    }

    pub fn end_console_sessions(&self) -> Result<()> {
        self.execute("DELETE FROM console_sessions", &[])
    }
}
