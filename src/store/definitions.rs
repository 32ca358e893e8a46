//! Stored workspaces and credentials, revoked commands, and the versions by which processes follow them.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::params;

use super::Store;

pub const WORKSPACE: &str = "workspace";
pub const CREDENTIAL: &str = "credential";
/// Its id is a JSON array of workspace and command, and its spec the second of the revoking.
pub const REVOCATION: &str = "revocation";
/// An MCP server's tools. Its id is a JSON array of connector, URL and credential.
pub const PINS: &str = "pins";

#[derive(Clone, Debug)]
pub struct Definition {
    pub kind: String,
    pub id: String,
    /// JSON. Absent once it is removed.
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
        let mut select = self.0.prepare_cached("SELECT authority, approvals FROM versions")?;
        Ok(select.query_row([], |row| Ok(Versions { authority: row.get(0)?, approvals: row.get(1)? }))?)
    }

    /// What has changed after `version`, and the version that this brings one to.
    pub fn definitions_after(&self, version: i64) -> Result<(Vec<Definition>, i64)> {
        let mut select = self.0.prepare_cached(
            "SELECT kind, id, spec, sealed, version FROM definitions WHERE version > ? ORDER BY version",
        )?;
        let (mut rows, mut found, mut reached) = (select.query([version])?, Vec::new(), version);
        while let Some(row) = rows.next()? {
            found.push(Definition { kind: row.get(0)?, id: row.get(1)?, spec: row.get(2)?, sealed: row.get(3)? });
            reached = row.get(4)?;
        }
        Ok((found, reached))
    }

    /// Inside a transaction.
    pub fn define(&self, definition: &Definition) -> Result<()> {
        let Definition { kind, id, spec, sealed } = definition;
        self.0.execute("UPDATE versions SET authority = authority + 1", [])?;
        self.0.execute(
            "INSERT OR REPLACE INTO definitions (kind, id, version, spec, sealed) SELECT ?, ?, authority, ?, ? FROM versions",
            params![kind, id, spec, sealed],
        )?;
        if kind == CREDENTIAL && spec.is_none() {
            self.0.execute("DELETE FROM credential_health WHERE reference = ?", [id])?;
            self.0.execute("DELETE FROM keys WHERE instr(name, ?) = 1", [format!("credential/{id}/")])?;
        }
        Ok(())
    }

    pub fn add_command(&self, id: &str, workspace: &str, expires: i64) -> Result<()> {
        self.0.execute(
            "INSERT OR REPLACE INTO commands (id, workspace, expires) VALUES (?, ?, ?)",
            params![id, workspace, expires],
        )?;
        Ok(())
    }

    /// The workspaces in which a command of this id was started or has made a call.
    pub fn workspaces_of_command(&self, id: &str) -> Result<Vec<String>> {
        let mut select = self.0.prepare_cached(
            "SELECT workspace FROM commands WHERE id = ?1 UNION SELECT workspace FROM entries WHERE command = ?1 AND workspace NOTNULL",
        )?;
        Ok(select.query_map([id], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// Drops what is known of commands that no token valid after `cutoff` can belong to.
    pub fn forget_commands(&self, cutoff: Timestamp) -> Result<()> {
        let cutoff = cutoff.as_second();
        self.0.execute("DELETE FROM ceilings WHERE last_used < ?", [cutoff])?;
        self.0.execute("DELETE FROM commands WHERE expires < ?", [cutoff])?;
        self.0.execute(
            "DELETE FROM definitions WHERE kind = ? AND CAST(spec AS INTEGER) < ?",
            params![REVOCATION, cutoff],
        )?;
        Ok(())
    }
}
