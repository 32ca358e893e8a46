//! The interface that SQLite and PostgreSQL implement.
//!
//! Each statement is written once, in SQL that both accept, with numbered parameters such as `?1`.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::value::{SqlRow, SqlValue};

/// How long a query may take before the store counts as down.
pub(super) const DEFAULT_QUERY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transaction {
    /// Excludes all other write transactions, in any process, so entries become visible in `seq` order.
    Write,
    /// Reads a consistent snapshot and blocks nobody.
    Snapshot,
}

pub(super) trait Engine: Send {
    /// Whether several gateways may be serving from this database.
    fn is_shared(&self) -> bool;

    /// Returns the number of rows changed.
    fn execute(&self, sql: &str, params: &[SqlValue]) -> Result<usize>;

    /// `visit` must not use the store.
    fn query(&self, sql: &str, params: &[SqlValue], visit: &mut dyn FnMut(SqlRow) -> Result<()>) -> Result<()>;

    /// Runs `INSERT INTO {into} VALUES … {on_conflict}` for rows of `width` values. Their keys must be distinct.
    fn insert(&self, into: &str, on_conflict: &str, width: usize, values: &[SqlValue]) -> Result<()>;

    /// Tunes a connection that inserts rows constantly and never sorts many.
    fn prepare_to_append(&self) -> Result<()> {
        Ok(())
    }

    fn begin(&self, transaction: Transaction) -> Result<()>;

    fn commit(&self) -> Result<()>;

    /// Does nothing outside a transaction.
    fn roll_back(&self);

    /// Erases the old copies of sealed values that the engine still holds, as far as it can.
    fn purge_old_pages(&self) -> Result<()>;

    /// Removes every deleted row from the engine's own files, as far as it can. It may hold writers up.
    fn vacuum(&self) -> Result<()>;

    /// Oldest first. Never edit a released migration: add another.
    fn migrations(&self) -> &'static [Migration];

    /// The version of the last migration applied, or 0 for an empty database.
    fn schema_version(&self) -> Result<usize>;

    /// Runs `migration` and stores its version. Call it inside a transaction.
    fn apply_migration(&self, migration: &Migration) -> Result<()>;
}

pub(super) struct Migration {
    /// The schema version of the database once `sql` has run.
    pub version: usize,
    pub sql: &'static str,
}

/// An error from the database or the connection, as opposed to an application error.
#[derive(Debug)]
pub(super) struct EngineError(pub String);

impl std::fmt::Display for EngineError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for EngineError {}

pub(super) fn pending_migrations(engine: &dyn Engine) -> Result<Vec<&'static Migration>> {
    let (version, migrations) = (engine.schema_version()?, engine.migrations());
    let latest = migrations.last().map_or(0, |migration| migration.version);
    ensure!(version <= latest, "a newer Keyhatch wrote it (schema version {version}; this one knows {latest})");
    Ok(migrations.iter().filter(|migration| migration.version > version).collect())
}

/// Splits rows of `width` values among statements of `sizes` rows each. The last size must be 1.
pub(super) fn split_into_batches<'a, T>(
    sizes: &[usize],
    width: usize,
    mut values: &'a [T],
) -> impl Iterator<Item = (usize, &'a [T])> {
    sizes.iter().filter_map(move |rows| {
        let taken = values.split_off(..values.len() - values.len() % (rows * width))?;
        (!taken.is_empty()).then_some((*rows, taken))
    })
}

pub(super) fn insert_statement(into: &str, on_conflict: &str, width: usize, rows: usize) -> String {
    let row =
        |row: usize| (1..=width).map(|column| format!("?{}", row * width + column)).collect::<Vec<_>>().join(", ");
    format!("INSERT INTO {into} VALUES ({}) {on_conflict}", (0..rows).map(row).collect::<Vec<_>>().join("), ("))
}
