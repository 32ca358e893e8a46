//! The append-only log, and the heads and starts of its hash chains.

use anyhow::Result;

use super::Store;
use super::value::{SqlRow, SqlValue, params};
use crate::model::stored_json;
use crate::wire::Code;

/// The chain of authority changes. Every process writes to it, and it is never pruned.
pub const SHARED_CHAIN: i64 = 0;

pub(super) const COLUMNS: &str =
    "chain, position, kind, id, time, workspace, command, actor, body, mac, seq, salt, seal";

#[derive(Clone, Copy, Debug)]
pub struct LogEntry<'a> {
    pub chain: i64,
    /// Starts at 1.
    pub position: i64,
    pub kind: &'a str,
    pub id: &'a str,
    /// Microseconds since 1970.
    pub time: i64,
    pub workspace: Option<&'a str>,
    pub command: Option<&'a str>,
    pub actor: Option<&'a str>,
    /// JSON.
    pub body: &'a str,
    /// `None` once the entry is erased, and before format 6.
    pub salt: Option<&'a [u8]>,
    /// Set once the entry is erased, unless it did not verify then.
    pub seal: Option<&'a [u8]>,
}

impl LogEntry<'_> {
    /// Whether it is a call whose token was not shown to be of the workspace's present incarnation.
    pub fn is_refused_token(&self) -> bool {
        let has_outcome = |code: Code| stored_json::record(self.body)["outcome"] == code.as_str();
        self.actor.is_none() && [Code::TokenRevoked, Code::TokenInvalid].into_iter().any(has_outcome)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChainHead {
    pub id: i64,
    pub length: i64,
    pub head: Vec<u8>,
    pub seal: Vec<u8>,
}

/// Call the methods that write inside a transaction.
impl Store {
    /// Tunes the connection that writes a chain.
    pub fn prepare_to_append(&self) -> Result<()> {
        self.0.prepare_to_append()
    }

    pub fn next_chain_id(&self) -> Result<i64> {
        self.query_one("UPDATE versions SET chains = chains + 1 RETURNING chains", &[], |row| row.get(0))
    }

    pub fn chain_head(&self, id: i64) -> Result<Option<ChainHead>> {
        self.query_optional("SELECT id, length, head, seal FROM chains WHERE id = ?1", params![id], read_head)
    }

    pub fn chain_heads(&self) -> Result<Vec<ChainHead>> {
        self.query_all("SELECT id, length, head, seal FROM chains ORDER BY id", &[], read_head)
    }

    /// The last entry that has been pruned from a chain.
    pub fn chain_start(&self, id: i64) -> Result<Option<ChainHead>> {
        self.query_optional("SELECT id, length, head, seal FROM chain_starts WHERE id = ?1", params![id], read_head)
    }

    pub fn chain_starts(&self) -> Result<Vec<ChainHead>> {
        self.query_all("SELECT id, length, head, seal FROM chain_starts", &[], read_head)
    }

    pub fn save_head(&self, head: &ChainHead) -> Result<()> {
        self.save_chain_marker("chains", head)
    }

    /// Never decreases, even if the newest entries are pruned, since entries are tallied before that.
    pub fn last_seq(&self) -> Result<i64> {
        self.query_one("SELECT seq, (SELECT max(seq) FROM entries) FROM tallied", &[], |row| {
            Ok(row.get::<i64>(0)?.max(row.get::<Option<i64>>(1)?.unwrap_or(0)))
        })
    }

    /// Appends entries with their MACs. Returns the `seq` before the first of them.
    pub fn add_entries<'a>(&self, entries: impl IntoIterator<Item = (LogEntry<'a>, &'a [u8])>) -> Result<i64> {
        const WIDTH: usize = 13;
        let last = self.last_seq()?;
        let entries = entries.into_iter().zip(last + 1..);
        let mut values = Vec::<SqlValue>::with_capacity(WIDTH * entries.size_hint().0);
        for ((entry, mac), seq) in entries {
            let LogEntry { chain, position, kind, id, time, workspace, command, actor, body, salt, seal } = entry;
            values.extend_from_slice(params![chain, position, kind, id, time, workspace, command, actor, body]);
            values.extend_from_slice(params![mac, seq, salt, seal]);
        }
        self.0.insert(&format!("entries ({COLUMNS})"), "", WIDTH, &values).map(|()| last)
    }

    /// Returns the kinds of a call's entries. `time` is when the call began.
    pub fn entry_kinds(&self, id: &str, time: i64) -> Result<Vec<String>> {
        self.query_all("SELECT kind FROM entries WHERE time = ?1 AND id = ?2", params![time, id], |row| row.get(0))
    }

    /// Visits every entry with its MAC, in the order written.
    pub fn each_entry(&self, mut visit: impl FnMut(LogEntry<'_>, &[u8])) -> Result<()> {
        self.0.query(&format!("SELECT {COLUMNS} FROM entries ORDER BY seq"), &[], &mut |row| {
            visit(read_entry(row)?, row.get(9)?);
            Ok(())
        })
    }

    /// Visits the oldest prunable entries, each with its MAC and `seq`.
    pub fn oldest_entries(&self, limit: usize, mut visit: impl FnMut(LogEntry<'_>, &[u8], i64)) -> Result<()> {
        let sql = format!(
            "SELECT {COLUMNS} FROM entries WHERE seq > (SELECT pruned FROM tallied) AND seq <= (SELECT seq FROM tallied)
             AND chain != ?1 ORDER BY seq LIMIT ?2"
        );
        self.0.query(&sql, params![SHARED_CHAIN, limit], &mut |row| {
            visit(read_entry(row)?, row.get(9)?, row.get(10)?);
            Ok(())
        })
    }

    /// Deletes call entries up to `seq`, and saves `starts` as the new start of their chains.
    pub fn prune_entries(&self, seq: i64, starts: &[ChainHead]) -> Result<()> {
        let sql = "DELETE FROM entries WHERE seq > (SELECT pruned FROM tallied) AND seq <= ?1 AND chain != ?2";
        self.execute(sql, params![seq, SHARED_CHAIN])?;
        self.execute("DELETE FROM command_tallies WHERE seq <= ?1", params![seq])?;
        self.execute("DELETE FROM call_spans WHERE seq <= ?1", params![seq])?;
        self.execute("UPDATE tallied SET pruned = ?1", params![seq])?;
        starts.iter().try_for_each(|start| self.save_chain_marker("chain_starts", start))
    }

    fn save_chain_marker(&self, table: &str, ChainHead { id, length, head, seal }: &ChainHead) -> Result<()> {
        let replace =
            "ON CONFLICT (id) DO UPDATE SET length = excluded.length, head = excluded.head, seal = excluded.seal";
        self.0.insert(table, replace, 4, params![*id, *length, head, seal])
    }
}

pub(super) fn read_entry(row: SqlRow<'_>) -> Result<LogEntry<'_>> {
    Ok(LogEntry {
        chain: row.get(0)?,
        position: row.get(1)?,
        kind: row.get(2)?,
        id: row.get(3)?,
        time: row.get(4)?,
        workspace: row.get(5)?,
        command: row.get(6)?,
        actor: row.get(7)?,
        // A body that is not text then fails to verify, and stops no scan.
        body: row.get(8).unwrap_or_default(),
        salt: row.get(11)?,
        seal: row.get(12)?,
    })
}

fn read_head(row: SqlRow) -> Result<ChainHead> {
    Ok(ChainHead { id: row.get(0)?, length: row.get(1)?, head: row.get(2)?, seal: row.get(3)? })
}
