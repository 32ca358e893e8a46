//! Persistent state, in SQLite or PostgreSQL.

mod activity;
mod approval_row;
mod approvals;
mod calls;
mod ceilings;
mod chores;
mod copy;
mod definitions;
mod downloads;
mod engine;
mod entries;
mod fleet;
mod health;
mod listing;
mod lives;
mod postgres;
mod rates;
mod reads;
mod sealing;
mod sessions;
mod sqlite;
mod suggestions;
mod sums;
mod tallies;
#[cfg(test)]
mod tests;
mod value;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};

pub use self::activity::{ActivityFilter, CallTally, CommandTally, ToolTally};
pub use self::approvals::ApprovalFilter;
pub use self::calls::CallFilter;
pub use self::chores::{CONNECT, Chore, WEBHOOK};
pub use self::definitions::{CREDENTIAL, Definition, LIFE, PINS, REVOCATION, WORKSPACE};
use self::engine::{Engine, EngineError, Transaction, USUAL_PATIENCE, pending_migrations};
pub use self::entries::{ChainHead, Entry, SHARED_CHAIN};
pub use self::health::Health;
use self::postgres::{Postgres, Server};
pub use self::reads::Reads;
pub use self::sealing::MasterKey;
use self::sqlite::Sqlite;
pub use self::sqlite::wait_longer_for_locks;
pub use self::sums::{Counted, Place, Presummed};
use self::value::{Row, SqlValue};
use crate::secret::Secret;

/// The query timeout for work that may scan all the records.
const LONG_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub enum Location {
    File(PathBuf),
    Server(Arc<Server>),
}

impl Location {
    pub fn of_server(url: &Secret) -> Result<Self> {
        Ok(Self::Server(Server::parse(url)?.into()))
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
        Self::open_with(location, USUAL_PATIENCE)
    }

    /// Opens a connection for work that may scan all the records.
    pub fn open_patient(location: &Location) -> Result<Self> {
        Self::open_with(location, LONG_PATIENCE)
    }

    fn open_with(location: &Location, timeout: Duration) -> Result<Self> {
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
                    store.derive_lives()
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
        self.within(Transaction::Write, work)
    }

    /// Runs `work` in a read transaction, which sees one consistent snapshot.
    pub fn snapshot<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.within(Transaction::Snapshot, work)
    }

    fn within<T, E: From<anyhow::Error>>(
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

    fn run(&self, sql: &str, params: &[SqlValue]) -> Result<()> {
        self.0.execute(sql, params).map(drop)
    }

    fn all<T>(&self, sql: &str, params: &[SqlValue], mut read: impl FnMut(Row) -> Result<T>) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.0.query(sql, params, &mut |row| read(row).map(|item| found.push(item)))?;
        Ok(found)
    }

    fn maybe<T>(&self, sql: &str, params: &[SqlValue], read: impl FnMut(Row) -> Result<T>) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.pop())
    }

    fn one<T>(&self, sql: &str, params: &[SqlValue], read: impl FnMut(Row) -> Result<T>) -> Result<T> {
        self.maybe(sql, params, read)?.context("a row of the store is missing")
    }

    /// Runs a query whose only column is JSON, and skips corrupt rows.
    fn bodies<T: serde::de::DeserializeOwned>(&self, sql: &str, params: &[SqlValue]) -> Result<Vec<T>> {
        Ok(self.all(sql, params, |row| Ok(value::body(row)))?.into_iter().flatten().collect())
    }

    /// Returns `hint` on SQLite, whose planner has no statistics, and nothing on PostgreSQL.
    fn hint<'a>(&self, hint: &'a str) -> &'a str {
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
        tokio::task::spawn_blocking(move || db.blocking(work)).await?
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
