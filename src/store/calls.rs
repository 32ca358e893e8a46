//! Reading the log: calls, changes, and authority as it was.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{params, params_from_iter};

use super::Store;
use crate::model::notation::Moment;

#[derive(Debug, Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallFilter {
    pub command: Option<String>,
    pub workspace: Option<String>,
    pub actor: Option<String>,
    pub connector: Option<String>,
    pub outcome: Option<String>,
    pub mutating: Option<bool>,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
}

/// A call's place in the order of listing: its time, and its first entry.
pub type CallPlace = (i64, i64);

/// Each call once: as its closing entry has it, or else its only one.
const CALLS: &str = "FROM entries e LEFT JOIN entries c ON e.kind = 'open' AND c.kind = 'close' AND c.id = e.id
    WHERE e.kind IN ('call', 'open')";
const BODY: &str = "coalesce(c.body, e.body)";

impl CallFilter {
    /// Conditions on the entry `e` and the record `body`, and their values.
    fn to_sql(&self, body: &str) -> (String, Vec<Value>) {
        let text = |value: &Option<String>| value.clone().map(Value::from);
        let time = |value: Option<Moment>| value.map(|time| Value::from(time.0.as_microsecond()));
        let conditions = [
            ("e.command =".to_string(), text(&self.command)),
            ("e.workspace =".into(), text(&self.workspace)),
            ("e.actor =".into(), text(&self.actor)),
            ("e.time >=".into(), time(self.since)),
            ("e.time <".into(), time(self.until)),
            (format!("{body} ->> 'connector' ="), text(&self.connector)),
            (format!("{body} ->> 'outcome' ="), text(&self.outcome)),
            (format!("{body} ->> 'mutating' ="), self.mutating.map(Value::from)),
        ];
        conditions.into_iter().filter_map(|(condition, value)| Some((format!(" AND {condition} ?"), value?))).unzip()
    }
}

impl Store {
    /// Visits each call's record after `after`, as JSON, oldest first.
    pub fn each_call(
        &self,
        filter: &CallFilter,
        after: Option<CallPlace>,
        limit: Option<usize>,
        mut visit: impl FnMut(CallPlace, &str) -> Result<()>,
    ) -> Result<()> {
        let ((conditions, mut values), (time, seq)) = (filter.to_sql(BODY), after.unwrap_or((i64::MIN, 0)));
        values.extend([time, seq, limit.map_or(-1, |limit| limit as i64)].map(Value::from));
        let mut select = self.0.prepare_cached(&format!(
            "SELECT e.time, e.seq, {BODY} {CALLS}{conditions} AND (e.time, e.seq) > (?, ?) ORDER BY e.time, e.seq LIMIT ?"
        ))?;
        let mut rows = select.query(params_from_iter(values))?;
        while let Some(row) = rows.next()? {
            visit((row.get(0)?, row.get(1)?), row.get_ref(2)?.as_str()?)?;
        }
        Ok(())
    }

    /// The last `limit` calls that reached an upstream, or may have, oldest first; and how many there are.
    pub fn calls_sent(&self, filter: &CallFilter, limit: usize) -> Result<(Vec<serde_json::Value>, u32)> {
        let (conditions, values) = filter.to_sql(BODY);
        // A write's opening entry is written just before it leaves, so one that has none was never sent.
        let sent =
            format!("{CALLS}{conditions} AND (e.kind = 'open' OR e.body ->> 'outcome' IN ('ok', 'upstream_error'))");
        let count =
            self.0.query_row(&format!("SELECT count(*) {sent}"), params_from_iter(&values), |row| row.get(0))?;
        let mut calls = self
            .bodies(&format!("SELECT {BODY} {sent} ORDER BY e.time DESC LIMIT {limit}"), params_from_iter(&values))?;
        calls.reverse();
        Ok((calls, count))
    }

    pub fn last_seq(&self) -> Result<i64> {
        Ok(self.0.query_row("SELECT coalesce(max(seq), 0) FROM entries", [], |row| row.get(0))?)
    }

    /// Visits the calls whose last entry lies after `after`, and gives the place to go on from.
    pub fn each_call_ended(
        &self,
        after: i64,
        filter: &CallFilter,
        mut visit: impl FnMut(&str) -> Result<()>,
    ) -> Result<i64> {
        let last = self.last_seq()?;
        let (conditions, values) = filter.to_sql("e.body");
        let mut select = self.0.prepare_cached(&format!(
            "SELECT e.body FROM entries e NOT INDEXED
             WHERE e.seq > ? AND e.seq <= ? AND e.kind IN ('call', 'close'){conditions} ORDER BY e.seq"
        ))?;
        let mut rows = select.query(params_from_iter([after.into(), last.into()].into_iter().chain(values)))?;
        while let Some(row) = rows.next()? {
            visit(row.get_ref(0)?.as_str()?)?;
        }
        Ok(last)
    }

    /// Changes after the one called `after`, oldest first.
    pub fn changes<T: serde::de::DeserializeOwned>(
        &self,
        workspace: Option<&str>,
        after: &str,
        limit: usize,
    ) -> Result<Vec<T>> {
        self.bodies(
            "SELECT body FROM entries WHERE kind = 'change'
             AND seq > coalesce((SELECT seq FROM entries WHERE kind = 'change' AND id = ?1), 0)
             AND (?2 ISNULL OR ?2 IN (SELECT value FROM json_each(body, '$.workspaces'))) ORDER BY seq LIMIT ?3",
            params![after, workspace, limit as i64],
        )
    }

    /// The body of a workspace's last `authority` entry up to `time`.
    pub fn authority_at(&self, workspace: &str, time: Timestamp) -> Result<Option<serde_json::Value>> {
        let sql = "SELECT body FROM entries INDEXED BY authority_entries
            WHERE kind = 'authority' AND workspace = ? AND time <= ? ORDER BY seq DESC LIMIT 1";
        Ok(self.bodies(sql, params![workspace, time.as_microsecond()])?.pop())
    }

    /// Every workspace that has ever had an `authority` entry, by name.
    pub fn recorded_workspaces(&self) -> Result<Vec<String>> {
        let mut select = self
            .0
            .prepare_cached("SELECT DISTINCT workspace FROM entries WHERE kind = 'authority' ORDER BY workspace")?;
        Ok(select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}
