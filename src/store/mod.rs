//! What must outlive the process, in SQLite.

mod activity;
mod approvals;
mod calls;
mod chores;
mod definitions;
mod entries;
mod health;
mod migrations;
mod sealing;
mod sessions;
mod suggestions;
mod tallies;

use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, Transaction, TransactionBehavior};

pub use self::activity::{ActivityFilter, CallTally, CommandTally, ToolTally};
pub use self::approvals::ApprovalFilter;
pub use self::calls::CallFilter;
pub use self::chores::{CONNECT, Chore, WEBHOOK};
pub use self::definitions::{CREDENTIAL, Definition, PINS, REVOCATION, WORKSPACE};
pub use self::entries::{ChainHead, Entry};
pub use self::health::Health;
pub use self::sealing::MasterKey;

/// How long to wait for another process's write before the store counts as down.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

/// One connection. Its calls block, so they never run on a thread that serves guests.
pub struct Store(Connection);

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> Result<Self> {
            // SQLite would create it readable by all, and gives its side files the same mode.
            // Only a new file is opened here: closing a descriptor drops this process's locks on the file.
            match std::fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
                Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(error.into()),
                _ => {}
            }
            let mut connection = Connection::open(path)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            // Larger pages mean fewer system calls for the same records.
            connection
                .execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")?;
            // What is erased is overwritten.
            connection.execute_batch("PRAGMA secure_delete = ON")?;
            migrations::apply(&mut connection)?;
            Ok(Self(connection))
        };
        open().with_context(|| format!("cannot open {}", path.display()))
    }

    /// All of `work` or none, with other writers shut out. It is on disk when this returns.
    pub fn transact<T, E: From<anyhow::Error>>(&self, work: impl FnOnce(&Self) -> Result<T, E>) -> Result<T, E> {
        let transaction =
            Transaction::new_unchecked(&self.0, TransactionBehavior::Immediate).map_err(anyhow::Error::from)?;
        let result = work(self)?;
        transaction.commit().map_err(anyhow::Error::from)?;
        Ok(result)
    }

    /// The rows of a query whose one column is JSON.
    fn bodies<T: serde::de::DeserializeOwned>(&self, sql: &str, params: impl rusqlite::Params) -> Result<Vec<T>> {
        let mut select = self.0.prepare_cached(sql)?;
        select.query_and_then(params, |row| Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?))?.collect()
    }
}

/// A connection for async code to share.
#[derive(Clone)]
pub struct Db(Arc<Mutex<Store>>);

impl Db {
    pub fn new(store: Store) -> Self {
        Self(Arc::new(Mutex::new(store)))
    }

    /// Runs `work` on a thread that may block, to its end even if the caller has gone.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let db = self.clone();
        tokio::task::spawn_blocking(move || db.blocking(work)).await?
    }

    pub fn blocking<T>(&self, work: impl FnOnce(&mut Store) -> T) -> T {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub fn is_store_error(error: &anyhow::Error) -> bool {
    error.is::<rusqlite::Error>()
}
