//! Writing the append-only log, and the counts kept beside it.

use anyhow::Result;
use rusqlite::{OptionalExtension, Row, params};

use super::Store;
use crate::model::record::CeilingKey;

#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub chain: i64,
    /// From 1.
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
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChainHead {
    pub id: i64,
    pub length: i64,
    pub head: Vec<u8>,
    pub seal: Vec<u8>,
}

/// Those that write belong inside a transaction.
impl Store {
    pub fn next_chain_id(&self) -> Result<i64> {
        self.0.execute("INSERT INTO chains (length, head, seal) VALUES (0, x'', x'')", [])?;
        Ok(self.0.last_insert_rowid())
    }

    pub fn chain_head(&self, id: i64) -> Result<Option<ChainHead>> {
        Ok(self.0.query_row("SELECT id, length, head, seal FROM chains WHERE id = ?", [id], read_head).optional()?)
    }

    pub fn save_head(&self, head: &ChainHead) -> Result<()> {
        let mut save =
            self.0.prepare_cached("INSERT OR REPLACE INTO chains (id, length, head, seal) VALUES (?, ?, ?, ?)")?;
        save.execute(params![head.id, head.length, head.head, head.seal])?;
        Ok(())
    }

    /// Each with its keyed hash.
    pub fn add_entries<'a>(&self, entries: impl IntoIterator<Item = (Entry<'a>, &'a [u8])>) -> Result<()> {
        let mut insert = self.0.prepare_cached(
            "INSERT INTO entries (chain, position, kind, id, time, workspace, command, actor, body, mac)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?;
        for (Entry { chain, position, kind, id, time, workspace, command, actor, body }, mac) in entries {
            insert.execute(params![chain, position, kind, id, time, workspace, command, actor, body, mac])?;
        }
        Ok(())
    }

    /// `ceiling` is workspace, command and grant.
    pub fn count_calls(&self, ceiling: [&str; 3], calls: i64) -> Result<()> {
        let mut count = self.0.prepare_cached(
            "INSERT INTO ceilings (workspace, command, grant_id, used, last_used) VALUES (?, ?, ?, ?, unixepoch())
             ON CONFLICT DO UPDATE SET used = used + excluded.used, last_used = excluded.last_used",
        )?;
        count.execute(params![ceiling[0], ceiling[1], ceiling[2], calls])?;
        Ok(())
    }

    /// Each ceiling's calls so far, and the second of its last.
    pub fn ceilings(&self) -> Result<Vec<(CeilingKey, i64, i64)>> {
        let mut select = self.0.prepare("SELECT workspace, command, grant_id, used, last_used FROM ceilings")?;
        let rows = select.query_map([], |row| {
            Ok((
                CeilingKey { workspace: row.get(0)?, command: row.get(1)?, grant: row.get(2)? },
                row.get(3)?,
                row.get(4)?,
            ))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Visits every entry in the order written, and gives the chains' heads as of the same moment.
    pub fn each_entry(&mut self, mut visit: impl FnMut(Entry<'_>, &[u8])) -> Result<Vec<ChainHead>> {
        let transaction = self.0.transaction()?;
        let mut select = transaction.prepare(
            "SELECT chain, position, kind, id, time, workspace, command, actor, body, mac FROM entries ORDER BY seq",
        )?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let text = |column| anyhow::Ok(row.get_ref(column)?.as_str_or_null()?);
            let entry = Entry {
                chain: row.get(0)?,
                position: row.get(1)?,
                kind: text(2)?.unwrap_or_default(),
                id: text(3)?.unwrap_or_default(),
                time: row.get(4)?,
                workspace: text(5)?,
                command: text(6)?,
                actor: text(7)?,
                body: text(8)?.unwrap_or_default(),
            };
            visit(entry, row.get_ref(9)?.as_blob()?);
        }
        let mut select = transaction.prepare("SELECT id, length, head, seal FROM chains ORDER BY id")?;
        Ok(select.query_map([], read_head)?.collect::<Result<_, _>>()?)
    }
}

fn read_head(row: &Row<'_>) -> rusqlite::Result<ChainHead> {
    Ok(ChainHead { id: row.get(0)?, length: row.get(1)?, head: row.get(2)?, seal: row.get(3)? })
}
