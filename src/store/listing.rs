//! Pages of rows, some of which may be damaged.

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::Store;
use super::value::{Conditions, Row};

impl Store {
    /// The first `limit` rows that `read` accepts. A page that came short would be taken for the last one, so rows that
    /// are left out are made up for.
    pub(super) fn first_rows<T>(
        &self,
        sql: &str,
        mut wanted: Conditions<'_>,
        limit: usize,
        read: impl Fn(Row) -> Option<T>,
    ) -> Result<Vec<T>> {
        let (index, mut max_rows) = (wanted.params.len(), limit);
        let sql = format!("{sql} LIMIT {}", wanted.param(limit));
        loop {
            let rows = self.all(&sql, &wanted.params, |row| Ok(read(row)))?;
            let is_all = rows.len() < max_rows;
            let found: Vec<_> = rows.into_iter().flatten().take(limit).collect();
            if is_all || found.len() == limit {
                return Ok(found);
            }
            max_rows = max_rows.saturating_mul(2);
            wanted.params[index] = max_rows.into();
        }
    }
}

/// A row whose one column is JSON. One that is damaged is logged and left out, so that it spoils no other.
pub(super) fn body<T: DeserializeOwned>(row: Row) -> Option<T> {
    let body = serde_json::from_str(row.get(0).unwrap_or_default()).ok();
    if body.is_none() {
        tracing::error!(kind = std::any::type_name::<T>(), "a damaged row of the store was left out");
    }
    body
}
