//! Persistent state, in SQLite or PostgreSQL.

mod activity;
mod approval_leases;
mod approval_row;
mod approvals;
mod call_spans;
mod calls;
mod ceilings;
mod command_list;
mod command_rules;
mod console_sessions;
mod copy;
mod credential_health;
mod definitions;
mod download_redirects;
mod engine;
mod entries;
mod erasure;
mod holdings;
mod host_questions;
mod incarnations;
mod links;
mod oauth_states;
mod pagination;
mod postgres;
mod prior_reads;
mod rates;
mod receipts;
mod replicas;
mod sealing;
mod sqlite;
mod stored_entries;
mod suggestions;
mod tallies;
mod tally_batch;
mod task_queue;
#[cfg(test)]
mod tests;
mod tombstones;
mod value;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};

pub use self::activity::{ActivityFilter, CallTally, CommandTally, ToolTally};
pub use self::approvals::ApprovalFilter;
pub use self::calls::{CallFilter, Order};
pub use self::credential_health::CredentialHealth;
pub use self::definitions::{CONNECTOR, CREDENTIAL, Definition, ERASURE, INCARNATION, PINS, REVOCATION, WORKSPACE};
use self::engine::{DEFAULT_QUERY_TIMEOUT, Engine, EngineError, Transaction, pending_migrations};
pub use self::entries::{ChainHead, LogEntry, SHARED_CHAIN};
pub use self::holdings::Holdings;
pub use self::host_questions::Followed;
pub use self::links::LinkPurpose;
use self::postgres::{Postgres, PostgresSettings};
pub use self::prior_reads::{PriorRead, PriorReads, ReadCounts};
pub use self::sealing::MasterKey;
use self::sqlite::Sqlite;
pub use self::sqlite::wait_longer_for_locks;
pub use self::stored_entries::StoredEntry;
pub use self::tally_batch::{TallyBuffer, TallyColumns, TallyFields};
pub use self::task_queue::{CONNECT_TASK, CREDENTIAL_WEBHOOK_TASK, QueuedTask, WEBHOOK_TASK};
use self::value::{SqlRow, SqlValue};
use crate::secret::Secret;

/// The query timeout for work that may scan all the records.
const LONG_QUERY_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub enum Location {
    File(PathBuf),
    Server(Arc<PostgresSettings>),
}

impl Location {
    pub fn of_server(url: &Secret) -> Result<Self> {
        Ok(Self::Server(PostgresSettings::parse(url)?.into()))
    }

    /// A server is assumed to exist; only the first query shows whether it does.
    pub fn exists(&self) -> bool {
        !matches!(self, Self::File(path) if !path.exists())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Server(_) => f.write_str("the database that `database` names"),
        }
    }
}

/// One database connection. Its methods block, so never call them on a thread that serves guests.
pub struct Store(Box<dyn Engine>);

impl Store {
    /// Opens with the default query timeout, for work that a guest's call waits on.
    pub fn open(location: &Location) -> Result<Self> {
        Self::open_with_timeout(location, DEFAULT_QUERY_TIMEOUT)
    }

    /// Opens a connection for work that may scan all the records.
    pub fn open_with_long_timeout(location: &Location) -> Result<Self> {
        Self::open_with_timeout(location, LONG_QUERY_TIMEOUT)
    }

    fn open_with_timeout(location: &Location, timeout: Duration) -> Result<Self> {
        let open = || -> Result<Self> {
            let store = Self(match location {
                Location::File(path) => Box::new(Sqlite::open(path)?),
                Location::Server(server) => Box::new(Postgres::new(server.clone(), timeout)),
            });
            if !pending_migrations(&*store.0)?.is_empty() {
                // Check again under the write lock, since another process may be starting too.
                store.transact(|store @ Self(engine)| {
                    for migration in pending_migrations(&**engine)? {
                        engine.apply_migration(migration)?;
                    }
                    store.derive_incarnations()
                })?;
            }
            Ok(store)
        };
        open().with_context(|| format!("cannot open {location}"))
    }

    /// Whether other gateways may be serving the same tokens from this store.
    pub fn is_shared(&self) -> bool {
        self.0.is_shared()
    }

    /// Runs `work` in a write transaction that excludes other writers. On success it is on disk. After an error it may
    /// still have committed, since the server's response to `COMMIT` can be lost.
    pub fn transact<T, E: From<anyhow::Error>>(&self, work: impl FnOnce(&Self) -> Result<T, E>) -> Result<T, E> {
        self.in_transaction(Transaction::Write, work)
    }

    /// Runs `work` in a read transaction, which sees one consistent snapshot.
    pub fn snapshot<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.in_transaction(Transaction::Snapshot, work)
    }

    fn in_transaction<T, E: From<anyhow::Error>>(
        &self,
        transaction: Transaction,
        work: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<T, E> {
        struct RollbackGuard<'a>(&'a dyn Engine);
        impl Drop for RollbackGuard<'_> {
            fn drop(&mut self) {
                self.0.roll_back();
            }
        }
        // The SQLite engine takes its own guard, and does not hold it while waiting for the lock.
        let _writing = (self.is_shared() && transaction == Transaction::Write).then(crate::job_control::StopGuard::new);
        self.0.begin(transaction)?;
        let _rollback = RollbackGuard(&*self.0);
        let result = work(self)?;
        self.0.commit()?;
        Ok(result)
    }

    fn execute(&self, sql: &str, params: &[SqlValue]) -> Result<()> {
        self.0.execute(sql, params).map(drop)
    }

    fn query_all<T>(
        &self,
        sql: &str,
        params: &[SqlValue],
        mut read: impl FnMut(SqlRow) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.0.query(sql, params, &mut |row| read(row).map(|item| found.push(item)))?;
        Ok(found)
    }

    fn query_optional<T>(
        &self,
        sql: &str,
        params: &[SqlValue],
        read: impl FnMut(SqlRow) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.query_all(sql, params, read)?.pop())
    }

    fn query_one<T>(&self, sql: &str, params: &[SqlValue], read: impl FnMut(SqlRow) -> Result<T>) -> Result<T> {
        self.query_optional(sql, params, read)?.context("a row of the store is missing")
    }

    /// Runs a query whose only column is JSON, and skips corrupt rows.
    fn query_json<T: serde::de::DeserializeOwned>(&self, sql: &str, params: &[SqlValue]) -> Result<Vec<T>> {
        Ok(self.query_all(sql, params, |row| Ok(value::parse_json_row(row)))?.into_iter().flatten().collect())
    }

    /// Returns `hint` on SQLite, whose planner has no statistics, and nothing on PostgreSQL.
    fn planner_hint<'a>(&self, hint: &'a str) -> &'a str {
        if self.is_shared() { "" } else { hint }
    }
}

/// A connection that async tasks share.
#[derive(Clone)]
pub struct Db {
    store: Arc<Mutex<Store>>,
    pub is_shared: bool,
}

impl Db {
    pub fn new(store: Store) -> Self {
        Self { is_shared: store.is_shared(), store: Arc::new(Mutex::new(store)) }
    }

    /// Runs `work` on the blocking pool. It runs to completion even if the caller is cancelled.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce(&Store) -> Result<T> + Send + 'static) -> Result<T> {
        let db = self.clone();
        crate::task::run_blocking(move || db.blocking(work)).await?
    }

    pub fn blocking<T>(&self, work: impl FnOnce(&Store) -> T) -> T {
        work(&self.store.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub fn is_store_error(error: &anyhow::Error) -> bool {
    error.is::<rusqlite::Error>() || error.is::<EngineError>()
}

fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn from_now_ms(wait: Duration) -> i64 {
    now_ms().saturating_add(wait.as_millis() as i64)
}
