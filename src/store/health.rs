//! What was last learnt about each credential, so that every process can report it.

use anyhow::Result;
use rusqlite::{OptionalExtension, params};

use super::Store;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Health {
    /// Why its reference last failed to resolve.
    pub unresolved: Option<String>,
    /// Why its last `verify` was refused.
    pub failed_check: Option<String>,
    /// The connection's scopes, where its provider said.
    pub scopes: Option<Vec<String>>,
}

impl Store {
    pub fn health(&self, reference: &str, version: &[u8]) -> Result<Health> {
        let mut select = self.0.prepare_cached(
            "SELECT unresolved, failed_check, scopes FROM credential_health WHERE reference = ? AND version = ?",
        )?;
        let health = select.query_row(params![reference, version], |row| {
            let scopes =
                row.get::<_, Option<String>>(2)?.map(|scopes| scopes.split_whitespace().map(String::from).collect());
            Ok(Health { unresolved: row.get(0)?, failed_check: row.get(1)?, scopes })
        });
        Ok(health.optional()?.unwrap_or_default())
    }

    /// Drops what is known of a credential's other definitions than `version`.
    pub fn keep_health(&self, reference: &str, version: &[u8]) -> Result<()> {
        self.0.execute(
            "DELETE FROM credential_health WHERE reference = ? AND version != ?",
            params![reference, version],
        )?;
        Ok(())
    }

    /// Writes only if `change` changes something.
    pub fn update_health(&self, reference: &str, version: &[u8], change: impl FnOnce(&mut Health)) -> Result<()> {
        let before = self.health(reference, version)?;
        let mut after = before.clone();
        change(&mut after);
        if after != before {
            self.0.execute(
                "INSERT OR REPLACE INTO credential_health (reference, version, unresolved, failed_check, scopes) VALUES (?, ?, ?, ?, ?)",
                params![reference, version, after.unresolved, after.failed_check, after.scopes.map(|scopes| scopes.join(" "))],
            )?;
        }
        Ok(())
    }
}
