//! The store in one file, for the processes of one machine.

mod busy;

use std::cell::Cell;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};

pub use self::busy::wait_longer_for_locks;
use super::engine::{Engine, Transaction, in_sizes, insert_rows};
use super::value::{Row, Value};
use crate::job_control::StopGuard;

const INSERT_SIZES: [usize; 3] = [128, 32, 1];
const STATEMENTS_KEPT: usize = 64;

pub(super) struct Sqlite {
    connection: Connection,
    /// Present while the connection has the write lock. It must be dropped after the connection.
    writing: Cell<Option<StopGuard>>,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        // SQLite would create it readable by all, and gives its side files the same mode.
        // Only a new file is opened here: closing a descriptor drops this process's locks on the file.
        match std::fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        let sqlite = Self { connection: Connection::open(path)?, writing: Cell::default() };
        sqlite.connection.busy_timeout(Duration::ZERO)?;
        sqlite.connection.set_prepared_statement_cache_capacity(STATEMENTS_KEPT);
        // Larger pages mean fewer system calls for the same records.
        sqlite.script("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")?;
        // What is erased is overwritten.
        sqlite.script("PRAGMA secure_delete = ON").map(|()| sqlite)
    }

    /// For work that may take the write lock. Between attempts the process can be stopped.
    fn write<T>(&self, mut work: impl FnMut(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        busy::retry(&self.connection, || {
            let _writing = StopGuard::new();
            Ok(work(&self.connection)?)
        })
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.write(|connection| connection.execute_batch(sql))
    }
}

impl Drop for Sqlite {
    fn drop(&mut self) {
        // The last connection to close locks the whole file.
        self.writing.set(Some(StopGuard::new()));
    }
}

impl Engine for Sqlite {
    fn is_shared(&self) -> bool {
        false
    }

    fn execute(&self, sql: &str, params: &[Value]) -> Result<usize> {
        self.write(|connection| connection.prepare_cached(sql)?.execute(params_from_iter(params.iter().map(to_sqlite))))
    }

    fn query(&self, sql: &str, params: &[Value], visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        busy::retry(&self.connection, || {
            let mut select = self.connection.prepare_cached(sql)?;
            let _writing = (!select.readonly()).then(StopGuard::new);
            let width = select.column_count();
            let mut rows = select.query(params_from_iter(params.iter().map(to_sqlite)))?;
            while let Some(row) = rows.next()? {
                let values = (0..width).map(|column| from_sqlite(row.get_ref(column)?));
                visit(Row(&values.collect::<Result<Vec<_>>>()?))?;
            }
            Ok(())
        })
    }

    fn insert(&self, into: &str, on_conflict: &str, width: usize, values: &[Value]) -> Result<()> {
        // A statement of many rows finds the end of each index once, but first copies the pages that it may have to
        // restore. An upsert's rows lie on a page each.
        let sizes = if on_conflict.is_empty() { &INSERT_SIZES[..] } else { &[1] };
        for (rows, values) in in_sizes(sizes, width, values) {
            let insert = insert_rows(into, on_conflict, width, rows);
            let mut insert = busy::retry(&self.connection, || Ok(self.connection.prepare_cached(&insert)?))?;
            for chunk in values.chunks(rows * width) {
                self.write(|_| insert.execute(params_from_iter(chunk.iter().map(to_sqlite))))?;
            }
        }
        Ok(())
    }

    fn prepare_to_append(&self) -> Result<()> {
        // Those copies would otherwise go to a new file in each transaction.
        self.script("PRAGMA temp_store = MEMORY")
    }

    fn begin(&self, transaction: Transaction) -> Result<()> {
        if transaction == Transaction::Snapshot {
            return self.execute("BEGIN", &[]).map(drop);
        }
        self.write(|connection| {
            connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
            self.writing.set(Some(StopGuard::new()));
            Ok(())
        })
    }

    fn commit(&self) -> Result<()> {
        self.execute("COMMIT", &[]).map(|_| self.writing.set(None))
    }

    fn roll_back(&self) {
        if !self.connection.is_autocommit() {
            self.execute("ROLLBACK", &[]).ok();
        }
        self.writing.set(None);
    }

    fn forget_old_pages(&self) -> Result<()> {
        // This reports no error when it gives up, so the waiting is left to SQLite.
        self.connection.busy_timeout(busy::LOCK_TIMEOUT)?;
        let truncated = self.script("PRAGMA wal_checkpoint(TRUNCATE)");
        self.connection.busy_timeout(Duration::ZERO)?;
        truncated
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
        let read = || Ok(self.connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))?);
        Ok(busy::retry(&self.connection, read)? as usize)
    }

    fn take_step(&self, step: &str, taken: usize) -> Result<()> {
        self.connection.execute_batch(step)?;
        Ok(self.connection.pragma_update(None, "user_version", taken as i64)?)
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
        // Damaged text fails only the reader of that column.
        ValueRef::Text(text) => str::from_utf8(text).map_or(Value::Blob(text.into()), |text| Value::Text(text.into())),
        ValueRef::Blob(bytes) => Value::Blob(bytes.into()),
        ValueRef::Real(_) => bail!("the store keeps no fractions"),
    })
}
