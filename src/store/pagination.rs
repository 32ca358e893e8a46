//! Pagination that skips corrupt rows.

use anyhow::Result;

use super::Store;
use super::value::{Conditions, SqlRow};

impl Store {
    /// Returns the first `limit` rows that `read` accepts. It fetches more to replace skipped rows, since a client
    /// would take a short page for the last one.
    pub(super) fn query_page<T>(
        &self,
        sql: &str,
        mut conditions: Conditions<'_>,
        limit: usize,
        read: impl Fn(SqlRow) -> Option<T>,
    ) -> Result<Vec<T>> {
        let (index, mut max_rows) = (conditions.params.len(), limit);
        let sql = format!("{sql} LIMIT {}", conditions.param(limit));
        loop {
            let rows = self.query_all(&sql, &conditions.params, |row| Ok(read(row)))?;
            let is_all = rows.len() < max_rows;
            let found: Vec<_> = rows.into_iter().flatten().take(limit).collect();
            if is_all || found.len() == limit {
                return Ok(found);
            }
            max_rows = max_rows.saturating_mul(2);
            conditions.params[index] = max_rows.into();
        }
    }
}
