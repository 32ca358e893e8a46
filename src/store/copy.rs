//! Copies a SQLite store into PostgreSQL.

use anyhow::{Result, ensure};

use super::Store;
use super::value::{SqlValue, params};

const BATCH_BYTES: usize = 1 << 20;
/// Tables whose row order matters but is not given by any declared column.
const ROWID_ORDERED_TABLES: [&str; 2] = ["approvals", "chores"];

impl Store {
    /// Copies every table of this SQLite store into an unused store in one transaction, and returns the row counts. The
    /// table list comes from the file's schema, so none can be missed.
    pub fn copy_to(&self, target: &Self) -> Result<Vec<(String, usize)>> {
        let tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name";
        self.snapshot(|source| {
            target.transact(|target| {
                ensure!(!target.has_been_used()?, "the database has been used already; copy into a new, empty one");
                let tables: Vec<String> = source.query_all(tables, &[], |row| row.get(0))?;
                tables.into_iter().map(|table| source.copy_table(&table, target).map(|rows| (table, rows))).collect()
            })
        })
    }

    fn copy_table(&self, table: &str, target: &Self) -> Result<usize> {
        let columns: Vec<String> =
            self.query_all("SELECT name FROM pragma_table_info(?1)", params![table], |row| row.get(0))?;
        let (names, order) =
            (columns.join(", "), if ROWID_ORDERED_TABLES.contains(&table) { "ORDER BY rowid" } else { "" });
        let (into, width) = (format!("{table} ({names})"), columns.len());
        target.execute(&format!("DELETE FROM {table}"), &[])?;

        let (mut waiting, mut bytes, mut rows) = (Vec::new(), 0, 0);
        self.0.query(&format!("SELECT {names} FROM {table} {order}"), &[], &mut |row| {
            waiting.extend(row.0.iter().cloned().map(SqlValue::into_owned));
            (bytes, rows) = (bytes + row.0.iter().map(SqlValue::size).sum::<usize>(), rows + 1);
            if bytes > BATCH_BYTES {
                target.0.insert(&into, "", width, &std::mem::take(&mut waiting))?;
                bytes = 0;
            }
            Ok(())
        })?;
        target.0.insert(&into, "", width, &waiting).map(|()| rows)
    }
}
