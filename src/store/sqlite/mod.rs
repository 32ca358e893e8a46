//! The SQLite engine: one file, shared by the processes of one machine.

mod busy;

use std::cell::Cell;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};

pub use self::busy::wait_longer_for_locks;
use super::engine::{Engine, Migration, Transaction, insert_statement, split_into_batches};
use super::value::{SqlRow, SqlValue};
use crate::job_control::StopGuard;

const INSERT_SIZES: [usize; 3] = [128, 32, 1];
const STATEMENT_CACHE_CAPACITY: usize = 64;
/// One attempt to empty the log waits this long for readers, and holds writers up meanwhile.
const CHECKPOINT_WAIT: Duration = Duration::from_millis(200);
const CHECKPOINT_TIMEOUT: Duration = Duration::from_secs(20);

/// Formats 1 to 3 were never released, so no migration starts from them.
const OLDEST_FORMAT: usize = 4;
/// Each version is a storage format number, stored in `user_version`.
const MIGRATIONS: &[Migration] = &[
    Migration { version: OLDEST_FORMAT, sql: include_str!("format_4.sql") },
    Migration { version: 5, sql: concat!(include_str!("format_5_lives.sql"), include_str!("format_5_sessions.sql")) },
    Migration {
        version: 6,
        sql: concat!(
            include_str!("format_6_customers.sql"),
            include_str!("format_6_inbox.sql"),
            include_str!("format_6_oauth.sql"),
            include_str!("format_6_checks.sql"),
            include_str!("format_6_readiness.sql"),
            include_str!("format_6_events.sql")
        ),
    },
    Migration { version: 7, sql: concat!(include_str!("format_7_spans.sql"), include_str!("../format_7_indexes.sql")) },
];

pub(super) struct Sqlite {
    connection: Connection,
    /// Set while the connection holds the write lock. It must be dropped after the connection.
    stop_guard: Cell<Option<StopGuard>>,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        // Create the file here: SQLite would make it world-readable, and gives its side files the same mode. An
        // existing file must not be opened, since closing any descriptor drops this process's locks on it.
        match std::fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        let sqlite = Self { connection: Connection::open(path)?, stop_guard: Cell::default() };
        sqlite.connection.busy_timeout(Duration::ZERO)?;
        sqlite.connection.set_prepared_statement_cache_capacity(STATEMENT_CACHE_CAPACITY);
        // Check before setting the journal mode, which can write to the file.
        let format = sqlite.schema_version()?;
        ensure!(
            format == 0 || format >= OLDEST_FORMAT,
            "a pre-release Keyhatch wrote it (format {format}; the oldest supported is {OLDEST_FORMAT}). \
             Move it away to start with an empty database"
        );
        // Larger pages mean fewer system calls for the same records.
        sqlite.execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")?;
        // Overwrite deleted content.
        sqlite.execute_batch("PRAGMA secure_delete = ON").map(|()| sqlite)
    }

    /// Runs work that may take the write lock. The process can be suspended only between attempts.
    fn write<T>(&self, mut work: impl FnMut(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        busy::retry(&self.connection, || {
            let _writing = StopGuard::new();
            Ok(work(&self.connection)?)
        })
    }

    fn execute_batch(&self, sql: &str) -> Result<()> {
        self.write(|connection| connection.execute_batch(sql))
    }
}

impl Drop for Sqlite {
    fn drop(&mut self) {
        // The last connection to close locks the whole file.
        self.stop_guard.set(Some(StopGuard::new()));
    }
}

impl Engine for Sqlite {
    fn is_shared(&self) -> bool {
        false
    }

    fn execute(&self, sql: &str, params: &[SqlValue]) -> Result<usize> {
        self.write(|connection| connection.prepare_cached(sql)?.execute(params_from_iter(params.iter().map(to_sqlite))))
    }

    fn query(&self, sql: &str, params: &[SqlValue], visit: &mut dyn FnMut(SqlRow) -> Result<()>) -> Result<()> {
        busy::retry(&self.connection, || {
            let mut select = self.connection.prepare_cached(sql)?;
            let _writing = (!select.readonly()).then(StopGuard::new);
            let width = select.column_count();
            let mut rows = select.query(params_from_iter(params.iter().map(to_sqlite)))?;
            while let Some(row) = rows.next()? {
                let values = (0..width).map(|column| from_sqlite(row.get_ref(column)?));
                visit(SqlRow(&values.collect::<Result<Vec<_>>>()?))?;
            }
            Ok(())
        })
    }

    fn insert(&self, into: &str, on_conflict: &str, width: usize, values: &[SqlValue]) -> Result<()> {
        // A multi-row statement seeks to the end of each index once, but first journals the pages that it may have to
        // restore. Each row of an upsert is on a different page, so upserts go one row at a time.
        let sizes = if on_conflict.is_empty() { &INSERT_SIZES[..] } else { &[1] };
        for (rows, values) in split_into_batches(sizes, width, values) {
            let insert = insert_statement(into, on_conflict, width, rows);
            let mut insert = busy::retry(&self.connection, || Ok(self.connection.prepare_cached(&insert)?))?;
            for chunk in values.chunks(rows * width) {
                self.write(|_| insert.execute(params_from_iter(chunk.iter().map(to_sqlite))))?;
            }
        }
        Ok(())
    }

    fn prepare_to_append(&self) -> Result<()> {
        // Statement journals would otherwise create a temp file in each transaction.
        self.execute_batch("PRAGMA temp_store = MEMORY")
    }

    fn begin(&self, transaction: Transaction) -> Result<()> {
        if transaction == Transaction::Snapshot {
            return self.execute("BEGIN", &[]).map(drop);
        }
        self.write(|connection| {
            connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
            self.stop_guard.set(Some(StopGuard::new()));
            Ok(())
        })
    }

    fn commit(&self) -> Result<()> {
        self.execute("COMMIT", &[]).map(|_| self.stop_guard.set(None))
    }

    fn roll_back(&self) {
        if !self.connection.is_autocommit() {
            self.execute("ROLLBACK", &[]).ok();
        }
        self.stop_guard.set(None);
    }

    fn purge_old_pages(&self) -> Result<()> {
        // A checkpoint reports no error when it gives up, so use SQLite's own busy timeout instead of a retry.
        self.connection.busy_timeout(busy::LOCK_TIMEOUT)?;
        let truncated = self.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        self.connection.busy_timeout(Duration::ZERO)?;
        truncated
    }

    fn vacuum(&self) -> Result<()> {
        // The copy goes beside the database, which is private, and may be the only place that can be written.
        if let Some(folder) = self.connection.path().and_then(|path| Path::new(path).parent()?.to_str()) {
            self.connection.pragma_update(None, "temp_store_directory", folder)?;
        }
        // `secure_delete` misses the copies that a page keeps of rows that have moved to another.
        self.execute_batch("VACUUM")?;
        let began = Instant::now();
        loop {
            self.connection.busy_timeout(CHECKPOINT_WAIT)?;
            let is_busy = self.write(|connection| {
                connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))
            });
            self.connection.busy_timeout(Duration::ZERO)?;
            if !is_busy? {
                return Ok(());
            }
            ensure!(began.elapsed() < CHECKPOINT_TIMEOUT, "a long read keeps SQLite's log from being emptied");
            std::thread::sleep(CHECKPOINT_WAIT);
        }
    }

    fn migrations(&self) -> &'static [Migration] {
        MIGRATIONS
    }

    fn schema_version(&self) -> Result<usize> {
        let read = || Ok(self.connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))?);
        Ok(busy::retry(&self.connection, read)? as usize)
    }

    fn apply_migration(&self, migration: &Migration) -> Result<()> {
        self.connection.execute_batch(migration.sql)?;
        Ok(self.connection.pragma_update(None, "user_version", migration.version as i64)?)
    }
}

fn to_sqlite<'a>(value: &'a SqlValue) -> ValueRef<'a> {
    match value {
        SqlValue::Null => ValueRef::Null,
        SqlValue::Integer(number) => ValueRef::Integer(*number),
        SqlValue::Text(text) => ValueRef::Text(text.as_bytes()),
        SqlValue::Blob(bytes) => ValueRef::Blob(bytes),
    }
}

fn from_sqlite(value: ValueRef) -> Result<SqlValue> {
    Ok(match value {
        ValueRef::Null => SqlValue::Null,
        ValueRef::Integer(number) => SqlValue::Integer(number),
        // Pass invalid UTF-8 on as a blob, so that only a reader of that column fails.
        ValueRef::Text(text) => {
            str::from_utf8(text).map_or(SqlValue::Blob(text.into()), |text| SqlValue::Text(text.into()))
        }
        ValueRef::Blob(bytes) => SqlValue::Blob(bytes.into()),
        ValueRef::Real(_) => bail!("the store holds an unexpected floating-point value"),
    })
}
