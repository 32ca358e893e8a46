//! OAuth sign-ins that a browser has begun, kept here so that any replica can finish one.

use std::time::Duration;

use anyhow::Result;

use super::value::params;
use super::{Store, from_now_ms, now_ms};

impl Store {
    pub fn add_oauth_state(&self, digest: &[u8], actor: Option<&str>, sealed: &[u8], lifetime: Duration) -> Result<()> {
        let sql = "INSERT INTO oauth_states VALUES (?1, ?2, ?3, ?4)";
        self.execute(sql, params![digest, actor, sealed, from_now_ms(lifetime)])
    }

    /// Removes a state and returns it. Of several callers, only one gets it.
    pub fn take_oauth_state(&self, digest: &[u8]) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT sealed FROM oauth_states WHERE digest = ?1 AND expires > ?2";
        let Some(sealed) = self.query_optional(sql, params![digest, now_ms()], |row| row.get::<Vec<u8>>(0))? else {
            return Ok(None);
        };
        let removed = self.0.execute("DELETE FROM oauth_states WHERE digest = ?1", params![digest])?;
        Ok((removed == 1).then_some(sealed))
    }

    pub(super) fn delete_expired_oauth_states(&self) -> Result<()> {
        self.execute("DELETE FROM oauth_states WHERE expires <= ?1", params![now_ms()])
    }
}
