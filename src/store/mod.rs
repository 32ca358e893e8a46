//! What must outlive the process, in SQLite.

mod entries;
mod migrations;
mod sealing;

use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::Connection;

pub use self::entries::{Batch, CallFilter, ChainHead, Entry, EntryKind};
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
            migrations::apply(&mut connection)?;
            Ok(Self(connection))
        };
        open().with_context(|| format!("cannot open {}", path.display()))
    }
}
