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
    /// Why its source last gave neither a secret nor a refusal.
    pub source_outage: Option<String>,
    /// Why its last check gave no verdict.
    pub check_outage: Option<String>,
    /// How the last call with it was rejected. Kept only if its connector has no `verify` to decide.
    pub rejected_call: Option<String>,
    /// What its provider called the account in the last check that passed.
    pub account_name: Option<String>,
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
    /// The rows that may differ from their last event.
    pub fn unreported_health(&self) -> Result<Vec<UnreportedHealth>> {
        let sql = "SELECT reference, version, unresolved, failed_check, reported_failure FROM credential_health
                   WHERE (unresolved NOTNULL OR failed_check NOTNULL) = (reported_failure = 0)";
        self.query_all(sql, &[], |row| {
            let (reference, version, unresolved, failed_check) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
            let reported_failure = row.get::<i64>(4)? != 0;
            Ok(UnreportedHealth { reference, version, unresolved, failed_check, reported_failure })
        })
    }

    /// The reference and version of each credential that could not be checked.
    pub fn credentials_in_outage(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let sql =
            "SELECT reference, version FROM credential_health WHERE source_outage NOTNULL OR check_outage NOTNULL";
        self.query_all(sql, &[], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn set_reported_failure(&self, reference: &str, version: &[u8], has_failed: bool) -> Result<()> {
        let sql = "UPDATE credential_health SET reported_failure = ?3 WHERE reference = ?1 AND version = ?2";
        self.execute(sql, params![reference, version, i64::from(has_failed)])
    }

    pub fn health(&self, reference: &str, version: &[u8]) -> Result<CredentialHealth> {
        let sql = "SELECT unresolved, failed_check, scopes, wanted_scopes, passed_check,
                   source_outage, check_outage, rejected_call, account_name FROM credential_health
                   WHERE reference = ?1 AND version = ?2";
        let words = |text: &str| -> Vec<String> { text.split_whitespace().map(String::from).collect() };
        let health = self.query_optional(sql, params![reference, version], |row| {
            Ok(CredentialHealth {
                unresolved: row.get(0)?,
                failed_check: row.get(1)?,
                scopes: row.get::<Option<&str>>(2)?.map(words),
                wanted_scopes: words(row.get::<&str>(3)?),
                has_passed_check: row.get::<i64>(4)? != 0,
                source_outage: row.get(5)?,
                check_outage: row.get(6)?,
                rejected_call: row.get(7)?,
                account_name: row.get(8)?,
            })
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
                 (reference, version, unresolved, failed_check, scopes, wanted_scopes, passed_check,
                  source_outage, check_outage, rejected_call, account_name)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON CONFLICT (reference, version) DO UPDATE SET
                 unresolved = excluded.unresolved, failed_check = excluded.failed_check, scopes = excluded.scopes,
                 wanted_scopes = excluded.wanted_scopes, passed_check = excluded.passed_check,
                 source_outage = excluded.source_outage, check_outage = excluded.check_outage,
                 rejected_call = excluded.rejected_call, account_name = excluded.account_name",
                params![
                    reference,
                    version,
                    after.unresolved,
                    after.failed_check,
                    scopes,
                    wanted,
                    after.has_passed_check,
                    after.source_outage,
                    after.check_outage,
                    after.rejected_call,
                    after.account_name
                ],
            )?;
        }
        Ok(())
    }
}
