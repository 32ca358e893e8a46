//! What a database must do to hold the store. Each statement is written once, in SQL that both engines read, with
//! numbered parameters such as `?1`.

use anyhow::{Result, ensure};

use super::value::{Row, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transaction {
    /// Shuts out every other one of its kind, in any process. Entries so appear in the order of their `seq`.
    Write,
    /// Sees one moment, and holds nobody up.
    Snapshot,
}

pub(super) trait Engine: Send {
    /// Whether several gateways may be serving from it.
    fn is_shared(&self) -> bool;

    /// Gives the number of rows that it changed.
    fn execute(&self, sql: &str, params: &[Value]) -> Result<usize>;

    /// `visit` must not use the store.
    fn query(&self, sql: &str, params: &[Value], visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()>;

    /// Runs `INSERT INTO {into} VALUES … {on_conflict}` for rows of `width` values, which must differ in their keys.
    fn insert(&self, into: &str, on_conflict: &str, width: usize, values: &[Value]) -> Result<()>;

    /// For a connection that will add rows all the time, and never sort many.
    fn prepare_to_append(&self) -> Result<()> {
        Ok(())
    }

    fn begin(&self, transaction: Transaction) -> Result<()>;

    fn commit(&self) -> Result<()>;

    /// Does nothing outside a transaction.
    fn roll_back(&self);

    /// Drops the older copies of sealed values that the engine still has, as far as it can.
    fn forget_old_pages(&self) -> Result<()>;

    /// The statements that make the schema, oldest first. A released one is never edited: add another.
    fn steps(&self) -> &'static [&'static str];

    fn steps_taken(&self) -> Result<usize>;

    /// Inside a transaction: runs `step`, which is number `taken`.
    fn take_step(&self, step: &str, taken: usize) -> Result<()>;
}

/// A failure of the database itself, as opposed to one of what was asked of it.
#[derive(Debug)]
pub(super) struct EngineError(pub String);

impl std::fmt::Display for EngineError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for EngineError {}

/// The steps that the schema has yet to take, each with its number.
pub(super) fn pending_steps(engine: &dyn Engine) -> Result<Vec<(&'static str, usize)>> {
    let (taken, steps) = (engine.steps_taken()?, engine.steps());
    ensure!(taken <= steps.len(), "a newer Keyhatch wrote it (format {taken}; this one knows {})", steps.len());
    Ok(steps.iter().copied().zip(1..).skip(taken).collect())
}

/// Shares rows of `width` values out among statements of `sizes` rows, the last of which is 1.
pub(super) fn in_sizes<'a, T>(
    sizes: &[usize],
    width: usize,
    mut values: &'a [T],
) -> impl Iterator<Item = (usize, &'a [T])> {
    sizes.iter().filter_map(move |rows| {
        let taken = values.split_off(..values.len() - values.len() % (rows * width))?;
        (!taken.is_empty()).then_some((*rows, taken))
    })
}

pub(super) fn insert_rows(into: &str, on_conflict: &str, width: usize, rows: usize) -> String {
    let row =
        |row: usize| (1..=width).map(|column| format!("?{}", row * width + column)).collect::<Vec<_>>().join(", ");
    format!("INSERT INTO {into} VALUES ({}) {on_conflict}", (0..rows).map(row).collect::<Vec<_>>().join("), ("))
}
