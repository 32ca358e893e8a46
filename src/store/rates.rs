//! Rate limits shared between replicas. Each call inserts its grant's next number, and the primary key settles races.

use std::time::Duration;

use anyhow::Result;

use super::value::params;
use super::{Store, from_now_ms, now_ms};
use crate::model::notation::Rate;

impl Store {
    /// Counts a call, or returns how long it must wait.
    pub fn acquire_rate_slot(&self, workspace: &str, grant: &str, rate: Rate) -> Result<Option<Duration>> {
        // Selects the next number, and the expiry of the call that is `rate.calls` numbers before it.
        let look = "SELECT next, (SELECT until FROM rated_calls WHERE workspace = ?1 AND grant_id = ?2 AND number = next - ?3)
            FROM (SELECT coalesce(max(number), 0) + 1 AS next FROM rated_calls WHERE workspace = ?1 AND grant_id = ?2) AS calls";
        let take = "INSERT INTO rated_calls VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING";
        loop {
            let (next, until): (i64, Option<i64>) =
                self.query_one(look, params![workspace, grant, i64::from(rate.calls)], |row| {
                    Ok((row.get(0)?, row.get(1)?))
                })?;
            if let Some(wait) = until.and_then(|until| u64::try_from(until - now_ms()).ok()) {
                return Ok(Some(Duration::from_millis(wait)));
            }
            if self.0.execute(take, params![workspace, grant, next, from_now_ms(rate.window)])? == 1 {
                return Ok(None);
            }
        }
    }

    /// Keeps each grant's last call, so that its numbers never restart. Other calls are kept for a minute after they
    /// expire, so that a slow replica still finds their numbers taken.
    pub fn delete_expired_rated_calls(&self) -> Result<()> {
        self.execute(
            "DELETE FROM rated_calls AS old WHERE until < ?1 AND number <
             (SELECT max(number) FROM rated_calls WHERE workspace = old.workspace AND grant_id = old.grant_id)",
            params![now_ms() - 60_000],
        )
    }
}
