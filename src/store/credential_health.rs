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
    /// Whether its provider has ever accepted it in a check.
    pub has_passed_check: bool,
    /// The connection's scopes, if its provider reported them.
    pub scopes: Option<Vec<String>>,
    /// The scopes that an MCP server named when it refused calls.
    pub wanted_scopes: Vec<String>,
}

/// The health of one version of a credential, beside what its last event said.
pub struct UnreportedHealth {
    pub reference: String,
    pub version: Vec<u8>,
    pub unresolved: Option<String>,
    pub failed_check: Option<String>,
    pub reported_failure: bool,
}

impl Store {
    /// The rows that may differ from their last event. It cannot tell a refused check from an inconclusive one.
    pub fn unreported_health(&self) -> Result<Vec<UnreportedHealth>> {
        let sql = "SELECT reference, version, unresolved, failed_check, reported_failure FROM credential_health
                   WHERE (unresolved NOTNULL OR failed_check NOTNULL) = (reported_failure = 0)";
        self.query_all(sql, &[], |row| {
            let (reference, version, unresolved, failed_check) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
            let reported_failure = row.get::<i64>(4)? != 0;
            Ok(UnreportedHealth { reference, version, unresolved, failed_check, reported_failure })
        })
    }

    pub fn set_reported_failure(&self, reference: &str, version: &[u8], has_failed: bool) -> Result<()> {
        let sql = "UPDATE credential_health SET reported_failure = ?3 WHERE reference = ?1 AND version = ?2";
        self.execute(sql, params![reference, version, i64::from(has_failed)])
    }

    pub fn health(&self, reference: &str, version: &[u8]) -> Result<CredentialHealth> {
        let sql = "SELECT unresolved, failed_check, scopes, wanted_scopes, passed_check FROM credential_health
                   WHERE reference = ?1 AND version = ?2";
        let words = |text: &str| -> Vec<String> { text.split_whitespace().map(String::from).collect() };
        let health = self.query_optional(sql, params![reference, version], |row| {
            let (scopes, wanted_scopes) = (row.get::<Option<&str>>(2)?.map(words), words(row.get::<&str>(3)?));
            let (unresolved, failed_check, has_passed_check) = (row.get(0)?, row.get(1)?, row.get::<i64>(4)? != 0);
            Ok(CredentialHealth { unresolved, failed_check, has_passed_check, scopes, wanted_scopes })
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
                "INSERT INTO credential_health
                 (reference, version, unresolved, failed_check, scopes, wanted_scopes, passed_check)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (reference, version) DO UPDATE SET
                 unresolved = excluded.unresolved, failed_check = excluded.failed_check, scopes = excluded.scopes,
                 wanted_scopes = excluded.wanted_scopes, passed_check = excluded.passed_check",
                params![
                    reference,
                    version,
                    after.unresolved,
                    after.failed_check,
                    scopes,
                    wanted,
                    after.has_passed_check
                ],
            )?;
        }
        Ok(())
    }
}
