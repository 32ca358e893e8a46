//! Queries on the log: calls, changes and past authority.

use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;

use super::Store;
use super::value::{Conditions, params};
use crate::model::activity::OutcomeClass;
use crate::model::notation::Moment;
use crate::model::record::Outcome;
use crate::model::time_of_id;

#[derive(Debug, Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallFilter {
    pub command: Option<String>,
    pub workspace: Option<String>,
    pub actor: Option<String>,
    pub session: Option<String>,
    pub connector: Option<String>,
    /// A tool's name, alone or after its grant's id and a dot.
    pub tool: Option<String>,
    #[serde(default)]
    #[schemars(schema_with = "outcome_schema")]
    pub outcome: Option<String>,
    pub mutating: Option<bool>,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    /// Default: `oldest`.
    pub order: Option<Order>,
    #[serde(skip)]
    pub ending: Option<OutcomeClass>,
    #[serde(skip)]
    pub without_polls: bool,
    /// Only the calls that had no valid token.
    #[serde(skip)]
    pub without_token: bool,
}

fn outcome_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let names = Vec::from_iter(Outcome::names());
    schemars::json_schema!({"type": "string", "enum": names})
}

/// Which come first.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Oldest,
    Newest,
}

/// A call's position in a listing: its time, and the `seq` of its first entry.
pub type CallCursor = (i64, i64);

/// Selects each call once: its first entry as `e`, and its closing entry, if any, as `c`.
pub(super) const FROM_CALLS: &str =
    "FROM entries e LEFT JOIN entries c ON e.kind = 'open' AND c.kind = 'close' AND c.id = e.id
    WHERE e.kind IN ('call', 'open')";
pub(super) const CALL_BODY: &str = "coalesce(c.body, e.body)";
/// How far a call's time may be from the time in its id.
const ID_TIME_MARGIN_MICROSECONDS: i64 = 1_000_000;

impl CallFilter {
    /// In microseconds since 1970.
    fn times(&self) -> Range<i64> {
        let time = |value: Option<Moment>| value.map(|time| time.0.as_microsecond());
        time(self.since).unwrap_or(i64::MIN)..time(self.until).unwrap_or(i64::MAX)
    }

    /// The tool's own name, if `tool` starts with a grant's id. It may not: an MCP server's tools can have dots.
    pub(super) fn tool_after_grant(&self) -> Option<&str> {
        Some(self.tool.as_ref()?.split_once('.')?.1)
    }

    /// Builds the conditions on the entry `e` and on the record in the SQL expression `body`. `times` takes the place
    /// of `since` and `until`.
    fn conditions(&self, body: &str, times: Range<i64>) -> Conditions<'_> {
        // SQLite reads JSON's `true` as 1.
        let mutating = format!("CAST({body} ->> 'mutating' AS TEXT) IN ('true', '1')");
        let tool = match self.tool_after_grant() {
            Some(_) => format!("? IN ({body} ->> 'tool', ({body} ->> 'grant') || '.' || ({body} ->> 'tool'))"),
            None => format!("{body} ->> 'tool' = ?"),
        };
        let mut wanted = Conditions::default()
            .and("e.command = ?", self.command.as_ref())
            .and("e.workspace = ?", self.workspace.as_ref())
            .and("e.actor = ?", self.actor.as_ref())
            .and("e.time >= ?", (times.start > i64::MIN).then_some(times.start))
            .and("e.time < ?", (times.end < i64::MAX).then_some(times.end))
            .and(&format!("coalesce({body} ->> 'connector', '') = ?"), self.connector.as_ref())
            .and(&tool, self.tool.as_ref())
            .and(&format!("{body} ->> 'session' = ?"), self.session.as_ref())
            .and(&format!("{body} ->> 'outcome' = ?"), self.outcome.as_ref())
            .and(&format!("({mutating}) = (CAST(? AS BIGINT) = 1)"), self.mutating);
        if let Some(ending) = self.ending {
            let is_rest = ending == OutcomeClass::Refused;
            let classes = OutcomeClass::ALL.into_iter().filter(|class| is_rest || *class == ending);
            let list =
                Vec::from_iter(classes.flat_map(OutcomeClass::outcomes).map(|name| wanted.param(*name))).join(", ");
            wanted.sql += &format!(" AND {body} ->> 'outcome' {} ({list})", if is_rest { "NOT IN" } else { "IN" });
        }
        if self.without_polls {
            // Only a record that mentions the key is parsed, so that a damaged one does not fail a command's listing.
            wanted.sql += &format!(
                " AND CASE WHEN CAST({body} AS TEXT) LIKE '%\"poll\":%' THEN ({body} ->> 'poll') IS NULL ELSE TRUE END"
            );
        }
        if self.without_token {
            wanted.sql += &format!(" AND e.command IS NULL AND ({body} ->> 'erased') IS NULL");
        }
        wanted
    }
}

impl Store {
    /// Returns a call's record, as JSON. It is found by the time in its id, since ids have no index.
    pub fn call(&self, id: &str) -> Result<Option<String>> {
        let Some(time) = time_of_id(id).map(|time| time.as_microsecond()) else { return Ok(None) };
        let sql = format!("SELECT {CALL_BODY} {FROM_CALLS} AND e.id = ?1 AND e.time > ?2 AND e.time < ?3");
        let (since, until) = (time - ID_TIME_MARGIN_MICROSECONDS, time + ID_TIME_MARGIN_MICROSECONDS);
        self.query_optional(&sql, params![id, since, until], |row| Ok(row.get(0).unwrap_or_default()))
    }

    /// Visits each call's record after `after`, as JSON, in the filter's order. Without a `limit` it reads the log
    /// alone, so what an auditor lists depends on nothing that the chain does not cover.
    pub fn each_call(
        &self,
        filter: &CallFilter,
        after: Option<CallCursor>,
        limit: Option<usize>,
        mut visit: impl FnMut(CallCursor, &str) -> Result<()>,
    ) -> Result<()> {
        let (is_newest, mut times, mut left) =
            (filter.order == Some(Order::Newest), filter.times(), limit.unwrap_or(usize::MAX));
        match after {
            Some((time, _)) if is_newest => times.end = times.end.min(time.saturating_add(1)),
            Some((time, _)) => times.start = times.start.max(time),
            None => {}
        }
        let (beyond, order) = if is_newest { ('<', "DESC") } else { ('>', "ASC") };
        let mut scan = |times: Range<i64>| -> Result<bool> {
            let mut wanted = filter.conditions(CALL_BODY, times);
            if let Some((time, seq)) = after {
                let (time, seq) = (wanted.param(time), wanted.param(seq));
                // `+` keeps the planner to the bounds of `times`, which are as close or closer.
                wanted.sql += &format!(" AND (+e.time, e.seq) {beyond} ({time}, {seq})");
            }
            let limit = wanted.param(left);
            let sql = format!(
                "SELECT e.time, e.seq, {CALL_BODY} {FROM_CALLS}{} ORDER BY e.time {order}, e.seq {order} LIMIT {limit}",
                wanted.sql
            );
            self.0.query(&sql, &wanted.params, &mut |row| {
                left = left.saturating_sub(1);
                visit((row.get(0)?, row.get(1)?), row.get(2).unwrap_or_default())
            })?;
            Ok(left > 0)
        };
        if limit.is_some() { self.each_span(filter, times, scan) } else { scan(times).map(drop) }
    }

    /// Returns the last `limit` calls that may have reached an upstream, oldest first, and the total number.
    pub fn calls_sent(&self, filter: &CallFilter, limit: usize) -> Result<(Vec<serde_json::Value>, u32)> {
        let Conditions { sql, params } = filter.conditions(CALL_BODY, filter.times());
        // A write's opening entry is stored just before it is sent, so a write without one was never sent.
        let sent =
            format!("{FROM_CALLS}{sql} AND (e.kind = 'open' OR e.body ->> 'outcome' IN ('ok', 'upstream_error'))");
        let count = self.query_one(&format!("SELECT count(*) {sent}"), &params, |row| row.get(0))?;
        let mut calls =
            self.query_json(&format!("SELECT {CALL_BODY} {sent} ORDER BY e.time DESC LIMIT {limit}"), &params)?;
        calls.reverse();
        Ok((calls, count))
    }

    /// Visits the calls whose last entry comes after `after`, and advances `after` as it goes.
    pub fn each_finished_call(
        &self,
        after: &mut i64,
        filter: &CallFilter,
        mut visit: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let last = self.last_seq()?;
        let wanted = filter.conditions("e.body", filter.times()).and("e.seq > ?", *after).and("e.seq <= ?", last);
        let sql = format!(
            "SELECT e.body, e.seq FROM entries e {} WHERE e.kind IN ('call', 'close'){} ORDER BY e.seq",
            self.planner_hint("NOT INDEXED"),
            wanted.sql
        );
        self.0.query(&sql, &wanted.params, &mut |row| {
            *after = row.get(1)?;
            visit(row.get(0).unwrap_or_default())
        })?;
        *after = last;
        Ok(())
    }

    /// Returns the changes after the one with the id `after`, oldest first.
    pub fn changes<T: serde::de::DeserializeOwned>(
        &self,
        workspace: Option<&str>,
        after: &str,
        limit: usize,
    ) -> Result<Vec<T>> {
        let wanted = Conditions::default()
            .and("seq > ?", if after.is_empty() { None } else { self.seq_of_change(after)? })
            .and("instr(body ->> 'workspaces', ?) > 0", workspace.map(|id| serde_json::json!(id).to_string()));
        let sql = format!("SELECT body FROM entries WHERE kind = 'change'{} ORDER BY seq", wanted.sql);
        self.query_page(&sql, wanted, limit, super::value::parse_json_row)
    }

    /// Ids have no index. A change is recorded soon after the time in its id, unless it had to wait for the lock.
    fn seq_of_change(&self, id: &str) -> Result<Option<i64>> {
        let sql = "SELECT coalesce(
                       (SELECT seq FROM entries WHERE kind = 'change' AND id = ?1 AND time >= ?2 AND time < ?3 LIMIT 1),
                       (SELECT seq FROM entries WHERE kind = 'change' AND id = ?1)
                   )";
        let time = time_of_id(id).unwrap_or_default().as_microsecond();
        self.query_one(sql, params![id, time, time + ID_TIME_MARGIN_MICROSECONDS], |row| row.get(0))
    }

    /// The body of a workspace's last `authority` entry up to `time`.
    pub fn authority_at(&self, workspace: &str, time: Timestamp) -> Result<Option<serde_json::Value>> {
        let sql = format!(
            "SELECT body FROM entries {} WHERE kind = 'authority' AND workspace = ?1 AND time <= ?2 ORDER BY seq DESC LIMIT 1",
            self.planner_hint("INDEXED BY authority_entries")
        );
        Ok(self.query_json(&sql, params![workspace, time.as_microsecond()])?.pop())
    }

    /// The body of each workspace's last `authority` entry.
    pub fn last_authorities(&self) -> Result<Vec<(String, serde_json::Value)>> {
        let sql = "SELECT workspace, body FROM entries
                   WHERE seq IN (SELECT max(seq) FROM entries WHERE kind = 'authority' GROUP BY workspace)
                   AND workspace NOTNULL";
        // A corrupt entry becomes null, which differs from any authority, so the authority is recorded again.
        self.query_all(sql, &[], |row| {
            Ok((row.get(0)?, serde_json::from_str(row.get(1).unwrap_or_default()).unwrap_or_default()))
        })
    }

    /// Every workspace that has ever had an `authority` entry, by name.
    pub fn recorded_workspaces(&self) -> Result<Vec<String>> {
        self.query_all(
            "SELECT DISTINCT workspace FROM entries WHERE kind = 'authority' AND workspace NOTNULL ORDER BY workspace",
            &[],
            |row| row.get(0),
        )
    }
}
