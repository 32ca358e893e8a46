//! The store in one file, for one gateway.

use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};

use super::engine::{Engine, Transaction, in_sizes, insert_rows};
use super::value::{Row, Value};

/// How long to wait for another process's write before the store counts as down.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);
const INSERT_SIZES: [usize; 3] = [128, 32, 1];
const STATEMENTS_KEPT: usize = 64;

pub(super) struct Sqlite(Connection);

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        // SQLite would create it readable by all, and gives its side files the same mode.
        // Only a new file is opened here: closing a descriptor drops this process's locks on the file.
        match std::fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        let connection = Connection::open(path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(STATEMENTS_KEPT);
        // Larger pages mean fewer system calls for the same records.
        connection.execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")?;
        // What is erased is overwritten.
        connection.execute_batch("PRAGMA secure_delete = ON")?;
        Ok(Self(connection))
    }
}

impl Engine for Sqlite {
    fn is_shared(&self) -> bool {
        false
    }

    fn execute(&self, sql: &str, params: &[Value]) -> Result<usize> {
        Ok(self.0.prepare_cached(sql)?.execute(params_from_iter(params.iter().map(to_sqlite)))?)
    }

    fn query(&self, sql: &str, params: &[Value], visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        let mut select = self.0.prepare_cached(sql)?;
        let width = select.column_count();
        let mut rows = select.query(params_from_iter(params.iter().map(to_sqlite)))?;
        while let Some(row) = rows.next()? {
            let values = (0..width).map(|column| from_sqlite(row.get_ref(column)?));
            visit(Row(&values.collect::<Result<Vec<_>>>()?))?;
        }
        Ok(())
    }

    fn insert(&self, into: &str, on_conflict: &str, width: usize, values: &[Value]) -> Result<()> {
        // A statement of many rows finds the end of each index once, but first copies the pages that it may have to
        // restore. An upsert's rows lie on a page each.
        let sizes = if on_conflict.is_empty() { &INSERT_SIZES[..] } else { &[1] };
        for (rows, values) in in_sizes(sizes, width, values) {
            let mut insert = self.0.prepare_cached(&insert_rows(into, on_conflict, width, rows))?;
            for chunk in values.chunks(rows * width) {
                insert.execute(params_from_iter(chunk.iter().map(to_sqlite)))?;
            }
        }
        Ok(())
    }

    fn prepare_to_append(&self) -> Result<()> {
        // Those copies would otherwise go to a new file in each transaction.
        Ok(self.0.execute_batch("PRAGMA temp_store = MEMORY")?)
    }

    fn begin(&self, transaction: Transaction) -> Result<()> {
        self.execute(if transaction == Transaction::Write { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[]).map(drop)
    }

    fn commit(&self) -> Result<()> {
        self.execute("COMMIT", &[]).map(drop)
    }

    fn roll_back(&self) {
        if !self.0.is_autocommit() {
            self.execute("ROLLBACK", &[]).ok();
        }
    }

    fn forget_old_pages(&self) -> Result<()> {
        Ok(self.0.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    fn steps(&self) -> &'static [&'static str] {
        &[
            include_str!("001_records.sql"),
            include_str!("002_authority.sql"),
            include_str!("003_activity.sql"),
            include_str!("004_replicas.sql"),
            concat!(include_str!("005_lives.sql"), include_str!("005_sessions.sql")),
        ]
    }

    fn steps_taken(&self) -> Result<usize> {
        Ok(self.0.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize)
    }

    fn take_step(&self, step: &str, taken: usize) -> Result<()> {
        self.0.execute_batch(step)?;
        Ok(self.0.pragma_update(None, "user_version", taken as i64)?)
    }
}

fn to_sqlite<'a>(value: &'a Value) -> ValueRef<'a> {
    match value {
        Value::Null => ValueRef::Null,
        Value::Integer(number) => ValueRef::Integer(*number),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
        Value::Blob(bytes) => ValueRef::Blob(bytes),
    }
}

fn from_sqlite(value: ValueRef) -> Result<Value> {
    Ok(match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Text(text) => Value::Text(str::from_utf8(text)?.into()),
        ValueRef::Blob(bytes) => Value::Blob(bytes.into()),
        ValueRef::Real(_) => bail!("the store keeps no fractions"),
    })
}
