//! Stored connectors, workspaces, credentials and revocations, and the version counters that processes poll for changes.

use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use super::Store;
use super::value::params;

pub const CONNECTOR: &str = "connector";
pub const WORKSPACE: &str = "workspace";
pub const CREDENTIAL: &str = "credential";
/// The id is a JSON array of workspace, command and incarnation number. The spec is the revocation's Unix time.
pub const REVOCATION: &str = "revocation";
/// An MCP server's pinned tools. The id is a JSON array of connector, URL and credential.
pub const PINS: &str = "pins";
/// The latest incarnation of a workspace id, whether the config file or the store defines the workspace.
pub const INCARNATION: &str = "life";
/// The kind and id of one definition, which each erasure saves again to say that rows have been deleted.
pub const ERASURE: &str = "erasure";

#[derive(Clone, Debug)]
pub struct Definition {
    pub kind: String,
    pub id: String,
    /// JSON, or `None` once the definition is removed.
    pub spec: Option<String>,
    pub sealed: Option<Vec<u8>>,
}

impl Definition {
    pub fn new(kind: &str, id: &str, spec: Option<String>) -> Self {
        Self { kind: kind.into(), id: id.into(), spec, sealed: None }
    }

    /// Binds a credential's secrets to its reference, and to its connector, actor and hosts.
    pub fn sealing_context(&self) -> String {
        format!("{}/{}/{}", self.kind, self.id, self.spec.as_deref().unwrap_or_default())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Versions {
    pub authority: i64,
    pub approvals: i64,
}

impl Store {
    pub fn versions(&self) -> Result<Versions> {
        self.query_one("SELECT authority, approvals FROM versions", &[], |row| {
            Ok(Versions { authority: row.get(0)?, approvals: row.get(1)? })
        })
    }

    /// Returns the definitions changed after `version`, and the highest version among them.
    pub fn definitions_after(&self, version: i64) -> Result<(Vec<Definition>, i64)> {
        let sql = "SELECT kind, id, spec, sealed, version FROM definitions WHERE version > ?1 ORDER BY version";
        let mut reached = version;
        let found = self.query_all(sql, params![version], |row| {
            reached = row.get(4)?;
            if row.get::<&str>(0)? == CONNECTOR {
                // An empty spec reads as a damaged connector, which is left out.
                let spec = row.get(2).unwrap_or_else(|_| Some(String::new()));
                return Ok(Definition::new(CONNECTOR, row.get(1).unwrap_or_default(), spec));
            }
            Ok(Definition { kind: row.get(0)?, id: row.get(1)?, spec: row.get(2)?, sealed: row.get(3)? })
        })?;
        Ok((found, reached))
    }

    /// The ids of one kind's definitions, without those that were removed.
    pub fn definition_ids(&self, kind: &str) -> Result<HashSet<String>> {
        let sql = "SELECT id FROM definitions WHERE kind = ?1 AND spec NOTNULL";
        Ok(self.query_all(sql, params![kind], |row| row.get(0))?.into_iter().collect())
    }

    /// Returns the spec of one definition, if it has one.
    pub(super) fn definition_spec<T: DeserializeOwned>(&self, kind: &str, id: &str) -> Result<Option<T>> {
        let sql = "SELECT spec FROM definitions WHERE kind = ?1 AND id = ?2 AND spec NOTNULL";
        Ok(self.query_json(sql, params![kind, id])?.pop())
    }

    /// Call it inside a transaction.
    pub fn save_definition(&self, definition: &Definition) -> Result<()> {
        let Definition { kind, id, spec, sealed } = definition;
        self.execute("UPDATE versions SET authority = authority + 1", &[])?;
        self.execute(
            "INSERT INTO definitions (kind, id, version, spec, sealed) VALUES (?1, ?2, (SELECT authority FROM versions), ?3, ?4)
             ON CONFLICT (kind, id) DO UPDATE SET version = excluded.version, spec = excluded.spec, sealed = excluded.sealed",
            params![kind, id, spec.as_ref(), sealed.as_ref()],
        )?;
        if kind == CREDENTIAL && spec.is_none() { self.delete_credential_state(id) } else { Ok(()) }
    }

    pub fn delete_credential_state(&self, reference: &str) -> Result<()> {
        self.execute("DELETE FROM credential_health WHERE reference = ?1", params![reference])?;
        self.execute("DELETE FROM keys WHERE instr(name, ?1) = 1", params![format!("credential/{reference}/")])
    }

    pub fn add_command(&self, id: &str, workspace: &str, expires: i64) -> Result<()> {
        self.execute(
            "INSERT INTO commands (id, workspace, expires, started) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (id, workspace) DO UPDATE SET expires = excluded.expires, started = excluded.started",
            params![id, workspace, expires, Timestamp::now().as_microsecond()],
        )
    }

    /// Whether a command was started, or made a call, at or after `time`. Calls with a revoked token do not count,
    /// since a command from an earlier incarnation ends with those.
    pub fn is_command_active_since(&self, id: &str, workspace: &str, time: Timestamp) -> Result<bool> {
        let sql = "SELECT id FROM commands WHERE id = ?1 AND workspace = ?2 AND started >= ?3
                   UNION ALL SELECT command FROM entries WHERE command = ?1 AND workspace = ?2 AND time >= ?3
                   AND (kind = 'open' OR kind = 'call' AND body ->> 'outcome' != 'token_revoked') LIMIT 1";
        Ok(self.query_optional(sql, params![id, workspace, time.as_microsecond()], |_| Ok(()))?.is_some())
    }

    /// The workspaces in which a command of this id was started or has made a call.
    pub fn workspaces_of_command(&self, id: &str) -> Result<Vec<String>> {
        let sql = "SELECT workspace FROM commands WHERE id = ?1
                   UNION SELECT workspace FROM entries WHERE command = ?1 AND workspace NOTNULL ORDER BY 1";
        self.query_all(sql, params![id], |row| row.get(0))
    }

    /// Deletes the commands, revocations, rules and redirects that no token valid after `cutoff` can need.
    pub fn delete_expired_commands(&self, cutoff: Timestamp) -> Result<()> {
        let cutoff = cutoff.as_second();
        self.execute("DELETE FROM commands WHERE expires < ?1", params![cutoff])?;
        self.delete_expired_download_redirects()?;
        self.delete_expired_oauth_states()?;
        self.delete_expired_command_rules()?;
        self.delete_expired_host_questions()?;
        self.delete_expired_links()?;
        self.delete_expired_tombstones()?;
        // Only a revocation's spec is a number, and PostgreSQL may test conditions in any order.
        self.execute(
            "DELETE FROM definitions WHERE kind = ?1 AND CASE WHEN kind = ?1 THEN CAST(spec AS BIGINT) END < ?2",
            params![REVOCATION, cutoff],
        )
    }
}
