//! The append-only log, and the counts kept beside it.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Row, TransactionBehavior, params, params_from_iter};

use super::Store;
use crate::model::record::CeilingKey;

#[derive(Debug)]
pub struct Entry {
    pub chain: i64,
    /// From 1.
    pub position: i64,
    pub kind: std::borrow::Cow<'static, str>,
    pub id: String,
    /// Microseconds since 1970.
    pub time: i64,
    pub workspace: Option<String>,
    pub command: Option<String>,
    pub actor: Option<String>,
    /// JSON.
    pub body: String,
    pub mac: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EntryKind {
    /// A whole call.
    Call,
    Open,
    Close,
}

impl EntryKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Call => "call",
            Self::Open => "open",
            Self::Close => "close",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChainHead {
    pub id: i64,
    pub length: i64,
    pub head: Vec<u8>,
    pub seal: Vec<u8>,
}

/// What one transaction writes.
#[derive(Debug, Default)]
pub struct Batch {
    pub entries: Vec<Entry>,
    pub spent: HashMap<CeilingKey, i64>,
}

#[derive(Debug, Default)]
pub struct CallFilter {
    pub command: Option<String>,
    pub workspace: Option<String>,
    pub actor: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl CallFilter {
    /// Conditions on the entry `e`, and their values.
    fn to_sql(&self) -> (String, Vec<Value>) {
        let text = |value: &Option<String>| value.clone().map(Value::from);
        let time = |value: Option<Timestamp>| value.map(|time| Value::from(time.as_microsecond()));
        let conditions = [
            (" AND e.command = ?", text(&self.command)),
            (" AND e.workspace = ?", text(&self.workspace)),
            (" AND e.actor = ?", text(&self.actor)),
            (" AND e.time >= ?", time(self.since)),
            (" AND e.time < ?", time(self.until)),
        ];
        conditions.into_iter().filter_map(|(condition, value)| Some((condition, value?))).unzip()
    }
}

impl Store {
    /// `seal` is given the new chain's id.
    pub fn start_chain(&mut self, seal: impl FnOnce(i64) -> ChainHead) -> Result<ChainHead> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute("INSERT INTO chains (length, head, seal) VALUES (0, x'', x'')", [])?;
        let head = seal(transaction.last_insert_rowid());
        write_head(&transaction, &head)?;
        transaction.commit()?;
        Ok(head)
    }

    /// On disk when it returns, all of it or none.
    pub fn append(&mut self, batch: &Batch, head: &ChainHead) -> Result<()> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        {
            let mut insert = transaction.prepare_cached(
                "INSERT INTO entries (chain, position, kind, id, time, workspace, command, actor, body, mac)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            )?;
            for e in &batch.entries {
                insert.execute(params![
                    e.chain,
                    e.position,
                    e.kind,
                    e.id,
                    e.time,
                    e.workspace,
                    e.command,
                    e.actor,
                    e.body,
                    e.mac
                ])?;
            }
            let mut count = transaction.prepare_cached(
                "INSERT INTO ceilings (workspace, command, grant_id, used, last_used) VALUES (?, ?, ?, ?, unixepoch())
                 ON CONFLICT DO UPDATE SET used = used + excluded.used, last_used = excluded.last_used",
            )?;
            for (key, calls) in &batch.spent {
                count.execute(params![key.workspace, key.command, key.grant, calls])?;
            }
        }
        write_head(&transaction, head)?;
        Ok(transaction.commit()?)
    }

    /// Drops the counts of commands that have made no call since `cutoff`.
    pub fn forget_ceilings(&self, cutoff: Timestamp) -> Result<()> {
        self.0.execute("DELETE FROM ceilings WHERE last_used < ?", [cutoff.as_second()])?;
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

    /// Visits each call's record, as JSON, oldest first.
    pub fn each_call(&self, filter: &CallFilter, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let (conditions, values) = filter.to_sql();
        let mut select = self.0.prepare(&format!(
            "SELECT coalesce(c.body, e.body) FROM entries e
             LEFT JOIN entries c ON e.kind = 'open' AND c.kind = 'close' AND c.id = e.id
             WHERE e.kind IN ('call', 'open'){conditions} ORDER BY e.time, e.seq"
        ))?;
        let mut rows = select.query(params_from_iter(values))?;
        while let Some(row) = rows.next()? {
            visit(row.get_ref(0)?.as_str()?)?;
        }
        Ok(())
    }

    pub fn last_seq(&self) -> Result<i64> {
        Ok(self.0.query_row("SELECT coalesce(max(seq), 0) FROM entries", [], |row| row.get(0))?)
    }

    /// Visits the calls whose last entry lies after `after`, and gives the place to go on from.
    pub fn each_call_ended(
        &self,
        after: i64,
        filter: &CallFilter,
        mut visit: impl FnMut(&str) -> Result<()>,
    ) -> Result<i64> {
        let last = self.last_seq()?;
        let (conditions, values) = filter.to_sql();
        let mut select = self.0.prepare_cached(&format!(
            "SELECT e.body FROM entries e NOT INDEXED
             WHERE e.seq > ? AND e.seq <= ? AND e.kind IN ('call', 'close'){conditions} ORDER BY e.seq"
        ))?;
        let mut rows = select.query(params_from_iter([after.into(), last.into()].into_iter().chain(values)))?;
        while let Some(row) = rows.next()? {
            visit(row.get_ref(0)?.as_str()?)?;
        }
        Ok(last)
    }

    /// Visits every entry in the order written, and gives the chains' heads as of the same moment.
    pub fn each_entry(&mut self, mut visit: impl FnMut(Entry)) -> Result<Vec<ChainHead>> {
        let transaction = self.0.transaction()?;
        let mut select = transaction.prepare(
            "SELECT chain, position, kind, id, time, workspace, command, actor, body, mac FROM entries ORDER BY seq",
        )?;
        for entry in select.query_map([], read_entry)? {
            visit(entry?);
        }
        let mut select = transaction.prepare("SELECT id, length, head, seal FROM chains ORDER BY id")?;
        let heads = select.query_map([], |row| {
            Ok(ChainHead { id: row.get(0)?, length: row.get(1)?, head: row.get(2)?, seal: row.get(3)? })
        })?;
        Ok(heads.collect::<Result<_, _>>()?)
    }
}

fn write_head(connection: &rusqlite::Connection, head: &ChainHead) -> rusqlite::Result<usize> {
    let mut update = connection.prepare_cached("UPDATE chains SET length = ?, head = ?, seal = ? WHERE id = ?")?;
    update.execute(params![head.length, head.head, head.seal, head.id])
}

fn read_entry(row: &Row<'_>) -> rusqlite::Result<Entry> {
    Ok(Entry {
        chain: row.get(0)?,
        position: row.get(1)?,
        kind: row.get::<_, String>(2)?.into(),
        id: row.get(3)?,
        time: row.get(4)?,
        workspace: row.get(5)?,
        command: row.get(6)?,
        actor: row.get(7)?,
        body: row.get(8)?,
        mac: row.get(9)?,
    })
}
