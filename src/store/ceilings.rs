//! How many calls each ceiling has seen. A lone gateway counts those that it has made, and a replica those that it may.

use anyhow::Result;
use jiff::Timestamp;

use super::Store;
use super::value::params;
use crate::model::record::CeilingKey;

const ADD: &str = "ON CONFLICT (workspace, command, grant_id)
    DO UPDATE SET used = ceilings.used + excluded.used, last_used = excluded.last_used";
/// A lease of more than one call is at most this part of what is left, since a replica that dies takes it along.
const PARTS: i64 = 16;

impl Store {
    /// Each ceiling is a workspace, a command and perhaps a grant, and comes once.
    pub fn count_calls<'a>(
        &self,
        counts: impl IntoIterator<Item = ((&'a str, &'a str, Option<&'a str>), i64)>,
    ) -> Result<()> {
        let (now, mut values) = (Timestamp::now().as_second(), Vec::new());
        for ((workspace, command, grant), calls) in counts {
            values.extend_from_slice(params![workspace, command, grant.unwrap_or_default(), calls, now]);
        }
        self.0.insert("ceilings", ADD, 5, &values)
    }

    /// Counts up to `wanted` calls without passing `ceiling`, and tells how many.
    pub fn lease_calls(&self, key: &CeilingKey, ceiling: i64, wanted: i64) -> Result<i64> {
        let (CeilingKey { workspace, command, grant }, now) = (key, Timestamp::now().as_second());
        let grant = grant.as_deref().unwrap_or_default();
        let sql = format!("INSERT INTO ceilings VALUES (?1, ?2, ?3, ?4, ?5) {ADD} WHERE ceilings.used <= ?6");
        for calls in std::iter::successors(Some(wanted), |calls| (*calls > 1).then_some(calls / 2)) {
            let most_used = ceiling - if calls == 1 { 1 } else { calls * PARTS };
            if most_used >= 0 && self.0.execute(&sql, params![workspace, command, grant, calls, now, most_used])? == 1 {
                return Ok(calls);
            }
        }
        Ok(0)
    }

    pub fn return_calls(&self, CeilingKey { workspace, command, grant }: &CeilingKey, calls: i64) -> Result<()> {
        let sql = "UPDATE ceilings SET used = used - ?4 WHERE workspace = ?1 AND command = ?2 AND grant_id = ?3 AND used >= ?4";
        self.run(sql, params![workspace, command, grant.as_deref().unwrap_or_default(), calls])
    }

    /// Each ceiling's calls so far, and the second of its last.
    pub fn ceilings(&self) -> Result<Vec<(CeilingKey, i64, i64)>> {
        self.all("SELECT workspace, command, grant_id, used, last_used FROM ceilings", &[], |row| {
            let grant = Some(row.get::<String>(2)?).filter(|id| !id.is_empty());
            let key = CeilingKey { workspace: row.get(0)?, command: row.get(1)?, grant };
            Ok((key, row.get(3)?, row.get(4)?))
        })
    }
}
