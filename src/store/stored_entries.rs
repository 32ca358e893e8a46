//! Reads entries of the log together with what verifies them, and replaces them with their erased form.

use std::ops::Range;

use anyhow::Result;

use super::entries::{COLUMNS, read_entry};
use super::value::params;
use super::{LogEntry, SHARED_CHAIN, Store};

#[derive(Clone, Debug)]
pub struct StoredEntry {
    pub seq: i64,
    pub chain: i64,
    pub position: i64,
    pub kind: String,
    pub id: String,
    pub time: i64,
    pub workspace: Option<String>,
    pub command: Option<String>,
    pub actor: Option<String>,
    pub body: String,
    pub salt: Option<Vec<u8>>,
    pub seal: Option<Vec<u8>>,
    pub mac: Vec<u8>,
    /// The MAC of the entry before it in its chain.
    pub previous: Vec<u8>,
}

impl StoredEntry {
    pub fn new(seq: i64, entry: LogEntry<'_>, mac: &[u8], previous: &[u8]) -> Self {
        let LogEntry { chain, position, time, .. } = entry;
        let [workspace, command, actor] =
            [entry.workspace, entry.command, entry.actor].map(|text| text.map(String::from));
        let [kind, id, body] = [entry.kind, entry.id, entry.body].map(String::from);
        let ([salt, seal], mac, previous) =
            ([entry.salt, entry.seal].map(|bytes| bytes.map(Vec::from)), mac.into(), previous.into());
        Self { seq, chain, position, kind, id, time, workspace, command, actor, body, salt, seal, mac, previous }
    }

    pub fn entry(&self) -> LogEntry<'_> {
        let Self { chain, position, time, kind, id, body, .. } = self;
        let [workspace, command, actor] = [&self.workspace, &self.command, &self.actor].map(Option::as_deref);
        let ([salt, seal], (chain, position, time)) =
            ([&self.salt, &self.seal].map(Option::as_deref), (*chain, *position, *time));
        LogEntry { chain, position, kind, id, time, workspace, command, actor, body, salt, seal }
    }
}

impl Store {
    /// The entries of calls within `seqs` that name this actor, or a workspace and no actor.
    pub fn call_entries(&self, actor: &str, seqs: Range<i64>) -> Result<Vec<StoredEntry>> {
        // `+` keeps SQLite to the primary key. The entry before is seldom far back.
        let sql = format!(
            "SELECT {COLUMNS}, CASE WHEN e.position > 1 THEN coalesce(
                 (SELECT p.mac FROM entries p WHERE +p.chain = e.chain AND p.seq < e.seq ORDER BY p.seq DESC LIMIT 1),
                 (SELECT head FROM chain_starts s WHERE s.id = e.chain)
             ) END FROM entries e WHERE seq >= ?2 AND seq < ?3 AND chain != ?4
             AND (actor = ?1 OR actor ISNULL AND workspace NOTNULL) ORDER BY seq"
        );
        self.query_all(&sql, params![actor, seqs.start, seqs.end, SHARED_CHAIN], |row| {
            let previous = row.get::<Option<&[u8]>>(13)?.unwrap_or_default();
            Ok(StoredEntry::new(row.get(10)?, read_entry(row)?, row.get(9)?, previous))
        })
    }

    /// Visits the entries of the shared chain after `seq`, each with its MAC and `seq`.
    pub fn each_shared_entry(&self, seq: i64, mut visit: impl FnMut(LogEntry<'_>, &[u8], i64)) -> Result<()> {
        let sql = format!("SELECT {COLUMNS} FROM entries WHERE seq > ?1 AND chain = ?2 ORDER BY seq");
        self.0.query(&sql, params![seq, SHARED_CHAIN], &mut |row| {
            visit(read_entry(row)?, row.get(9)?, row.get(10)?);
            Ok(())
        })
    }

    /// Whether the call has a closing entry up to `seq`.
    pub fn is_closed_by(&self, id: &str, seq: i64) -> Result<bool> {
        let sql = "SELECT seq FROM entries WHERE kind = 'close' AND id = ?1";
        Ok(self.query_optional(sql, params![id], |row| row.get::<i64>(0))?.is_some_and(|closed| closed <= seq))
    }

    pub fn stored_entry(&self, seq: i64, previous: &[u8]) -> Result<Option<StoredEntry>> {
        self.query_optional(&format!("SELECT {COLUMNS} FROM entries WHERE seq = ?1"), params![seq], |row| {
            Ok(StoredEntry::new(seq, read_entry(row)?, row.get(9)?, previous))
        })
    }

    /// Stores an entry's erased form, and returns whether the entry was still there. Call it inside a transaction.
    pub fn replace_entry(&self, entry: &StoredEntry) -> Result<bool> {
        let LogEntry { id, workspace, command, actor, body, salt, seal, .. } = entry.entry();
        self.erase_span(entry.seq)?;
        let sql =
            "UPDATE entries SET id = ?1, workspace = ?2, command = ?3, actor = ?4, body = ?5, salt = ?6, seal = ?7
                   WHERE seq = ?8 AND mac = ?9";
        Ok(self.0.execute(sql, params![id, workspace, command, actor, body, salt, seal, entry.seq, &entry.mac])? == 1)
    }
}
