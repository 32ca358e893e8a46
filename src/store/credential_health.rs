//! The last known health of each credential, stored so that every process can report it.

use anyhow::Result;

use super::Store;
use super::value::params;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CredentialHealth {
    /// Why its reference last failed to resolve.
    pub unresolved: Option<String>,
    /// Why its last `verify` was refused.
    pub failed_check: Option<String>,
    /// The connection's scopes, if its provider reported them.
    pub scopes: Option<Vec<String>>,
    /// The scopes that an MCP server named when it refused calls.
    pub wanted_scopes: Vec<String>,
}

impl Store {
    pub fn health(&self, reference: &str, version: &[u8]) -> Result<CredentialHealth> {
        let sql = "SELECT unresolved, failed_check, scopes, wanted_scopes FROM credential_health
                   WHERE reference = ?1 AND version = ?2";
        let words = |text: &str| -> Vec<String> { text.split_whitespace().map(String::from).collect() };
        let health = self.query_optional(sql, params![reference, version], |row| {
            let (scopes, wanted_scopes) = (row.get::<Option<&str>>(2)?.map(words), words(row.get::<&str>(3)?));
            Ok(CredentialHealth { unresolved: row.get(0)?, failed_check: row.get(1)?, scopes, wanted_scopes })
        })?;
        Ok(health.unwrap_or_default())
    }

    /// Deletes the health rows of every version of the credential except `version`.
    pub fn delete_outdated_health(&self, reference: &str, version: &[u8]) -> Result<()> {
        self.execute(
            "DELETE FROM credential_health WHERE reference = ?1 AND version != ?2",
            params![reference, version],
        )
    }

    /// Writes only if `change` changes something.
    pub fn update_health(
        &self,
        reference: &str,
        version: &[u8],
        change: impl FnOnce(&mut CredentialHealth),
    ) -> Result<()> {
        let before = self.health(reference, version)?;
        let mut after = before.clone();
        change(&mut after);
        if after != before && !self.is_erased_credential(version)? {
            let (scopes, wanted) = (after.scopes.map(|scopes| scopes.join(" ")), after.wanted_scopes.join(" "));
            self.execute(
                "INSERT INTO credential_health (reference, version, unresolved, failed_check, scopes, wanted_scopes)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (reference, version) DO UPDATE SET
                 unresolved = excluded.unresolved, failed_check = excluded.failed_check, scopes = excluded.scopes,
                 wanted_scopes = excluded.wanted_scopes",
                params![reference, version, after.unresolved, after.failed_check, scopes, wanted],
            )?;
        }
        Ok(())
    }
}
