//! Call counts per ceiling. SQLite counts recorded calls, and PostgreSQL counts the calls that replicas have leased.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

use super::Store;
use super::value::params;
use crate::model::record::{CeilingKey, Charge};

/// `last_used` is the latest second at which the command is known to be able to call again.
const ADD_ON_CONFLICT: &str = "ON CONFLICT (workspace, command, grant_id)
    DO UPDATE SET used = ceilings.used + excluded.used,
    last_used = CASE WHEN ceilings.last_used > excluded.last_used THEN ceilings.last_used ELSE excluded.last_used END";
/// A lease of several calls takes at most 1/16 of those that remain, since a replica that dies loses its lease.
const LEASE_DIVISOR: i64 = 16;

impl Store {
    /// Counts calls as their entries are added. Does nothing on a shared store, where calls are counted when leased.
    pub fn count_calls<'a>(&self, calls: impl IntoIterator<Item = &'a (Arc<Charge>, i64)>) -> Result<()> {
        if self.is_shared() {
            return Ok(());
        }
        let (mut sums, mut values) = (HashMap::<_, (i64, i64)>::new(), Vec::new());
        for (charge, calls) in calls {
            let sum = sums.entry(&charge.key).or_default();
            *sum = (sum.0 + calls, sum.1.max(charge.keep_until));
        }
        for (CeilingKey { workspace, command, grant }, (calls, until)) in sums {
            values.extend_from_slice(params![workspace, command, grant.as_deref().unwrap_or_default(), calls, until]);
        }
        self.0.insert("ceilings", ADD_ON_CONFLICT, 5, &values)
    }

    /// Reserves up to `wanted` calls without exceeding `ceiling`, and returns how many it got.
    pub fn lease_calls(&self, charge: &Charge, ceiling: i64, wanted: i64) -> Result<i64> {
        let (CeilingKey { workspace, command, grant }, until) = (&charge.key, charge.keep_until);
        let grant = grant.as_deref().unwrap_or_default();
        let sql =
            format!("INSERT INTO ceilings VALUES (?1, ?2, ?3, ?4, ?5) {ADD_ON_CONFLICT} WHERE ceilings.used <= ?6");
        for calls in std::iter::successors(Some(wanted), |calls| (*calls > 1).then_some(calls / 2)) {
            let max_used = ceiling - if calls == 1 { 1 } else { calls * LEASE_DIVISOR };
            if max_used >= 0 && self.0.execute(&sql, params![workspace, command, grant, calls, until, max_used])? == 1 {
                return Ok(calls);
            }
        }
        Ok(0)
    }

    pub fn return_calls(&self, CeilingKey { workspace, command, grant }: &CeilingKey, calls: i64) -> Result<()> {
        let sql = "UPDATE ceilings SET used = used - ?4 WHERE workspace = ?1 AND command = ?2 AND grant_id = ?3 AND used >= ?4";
        self.execute(sql, params![workspace, command, grant.as_deref().unwrap_or_default(), calls])
    }

    pub fn extend_ceiling_retention(&self, workspace: &str, command: &str, until: Timestamp) -> Result<()> {
        let sql = "UPDATE ceilings SET last_used = ?3 WHERE workspace = ?1 AND command = ?2 AND last_used < ?3";
        self.execute(sql, params![workspace, command, until.as_second()])
    }

    pub fn delete_expired_ceilings(&self, cutoff: Timestamp) -> Result<()> {
        self.execute("DELETE FROM ceilings WHERE last_used < ?1", params![cutoff.as_second()])
    }

    /// Returns the number of calls counted against each ceiling.
    pub fn ceilings(&self) -> Result<Vec<(Charge, u64)>> {
        self.query_all("SELECT workspace, command, grant_id, used, last_used FROM ceilings", &[], |row| {
            let grant = Some(row.get::<String>(2)?).filter(|id| !id.is_empty());
            let key = CeilingKey { workspace: row.get(0)?, command: row.get(1)?, grant };
            Ok((Charge { key, keep_until: row.get(4)? }, row.get::<i64>(3)?.max(0) as u64))
        })
    }
}
