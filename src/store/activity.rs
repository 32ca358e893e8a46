//! Queries on the tally tables, for activity charts and lists.

use anyhow::Result;
use jiff::Timestamp;

use super::Store;
use super::value::{Conditions, SqlRow, params};
use crate::model::activity::{LatencyBucket, OutcomeClass, Period};

#[derive(Clone, Debug, Default)]
pub struct ActivityFilter {
    pub workspace: Option<String>,
    pub connector: Option<String>,
    pub ending: Option<OutcomeClass>,
    /// Charts ignore this field.
    pub command: Option<String>,
}

pub struct CallTally {
    /// The index of the bar within the period.
    pub bar: usize,
    /// Empty for calls that were refused before the connector was known.
    pub connector: String,
    pub ending: OutcomeClass,
    pub band: LatencyBucket,
    pub calls: i64,
}

#[derive(Default)]
pub struct CommandTally {
    /// This and `workspace` are empty for the calls that had no valid token.
    pub command: String,
    pub workspace: String,
    pub connectors: Vec<String>,
    pub endings: std::collections::BTreeMap<OutcomeClass, i64>,
    /// The writes that may have been sent.
    pub writes: i64,
    pub last_call: Timestamp,
    /// Where the next page starts.
    pub cursor: i64,
}

pub struct ToolTally {
    /// The connector's id if the workspace had no such grant.
    pub grant: String,
    pub tool: String,
    pub used: Timestamp,
    pub refused: Timestamp,
}

impl Store {
    pub fn call_tallies(&self, filter: &ActivityFilter, period: Period, now: Timestamp) -> Result<Vec<CallTally>> {
        let first = period.first_bar(now);
        let mut wanted = Conditions::default()
            .and("step = ?", period.step)
            .and("workspace = ?", filter.workspace.as_deref().unwrap_or_default())
            .and("connector = ?", filter.connector.as_ref())
            .and("ending = ?", filter.ending.map(OutcomeClass::as_str));
        // An `IN` list lets the primary key seek straight to one workspace's rows in each bar.
        let bars = (first..).take(period.bars as usize).map(|bar| wanted.param(bar)).collect::<Vec<_>>().join(", ");
        let sql = format!(
            "SELECT bar, connector, ending, band, calls FROM call_tallies WHERE bar IN ({bars}) AND calls > 0{} ORDER BY bar",
            wanted.sql
        );
        self.query_all(&sql, &wanted.params, |row| {
            let (bar, band) = ((row.get::<i64>(0)? - first) as usize, LatencyBucket(row.get(3)?));
            Ok(CallTally { bar, connector: row.get(1)?, ending: ending(row, 2)?, band, calls: row.get(4)? })
        })
    }

    /// Returns the commands with a call that matches `filter`, newest first. Each tally covers all the command's calls.
    pub fn command_tallies(&self, filter: &ActivityFilter, before: i64, limit: usize) -> Result<Vec<CommandTally>> {
        let mut wanted = Conditions::default()
            .and("command = ?", filter.command.as_ref())
            .and("workspace = ?", filter.workspace.as_ref())
            .and("connector = ?", filter.connector.as_ref())
            .and("ending = ?", filter.ending.map(OutcomeClass::as_str));
        let (before, limit, conditions) = (wanted.param(before), wanted.param(limit), &wanted.sql);
        // `+` disables the `seq` indexes, so that the planner uses the primary key when the command is known.
        let seq = if filter.command.is_some() { "+seq" } else { "seq" };
        let sql = format!(
            "SELECT command, workspace, seq FROM command_tallies t WHERE {seq} < {before} AND calls > 0{conditions} AND NOT EXISTS (
                 SELECT 1 FROM command_tallies
                 WHERE command = t.command AND workspace = t.workspace AND +seq > t.seq AND calls > 0{conditions}
             ) ORDER BY {seq} DESC LIMIT {limit}"
        );
        let commands = self.query_all(&sql, &wanted.params, |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;
        let sum = |(command, workspace, cursor)| Ok(CommandTally { cursor, ..self.command_tally(workspace, command)? });
        commands.into_iter().map(sum).collect()
    }

    pub fn command_tally(&self, workspace: String, command: String) -> Result<CommandTally> {
        let sql = "SELECT connector, ending, calls, writes, time FROM command_tallies
                   WHERE command = ?1 AND workspace = ?2 AND calls > 0 ORDER BY connector";
        let mut tally = CommandTally::default();
        self.0.query(sql, params![&command, &workspace], &mut |row| {
            let connector: String = row.get(0)?;
            if !connector.is_empty() && !tally.connectors.contains(&connector) {
                tally.connectors.push(connector);
            }
            *tally.endings.entry(ending(row, 1)?).or_default() += row.get::<i64>(2)?;
            tally.writes += row.get::<i64>(3)?;
            tally.last_call = tally.last_call.max(time(row, 4)?);
            Ok(())
        })?;
        Ok(CommandTally { command, workspace, ..tally })
    }

    pub fn tool_tallies(&self, workspace: &str) -> Result<Vec<ToolTally>> {
        let sql = "SELECT grant_id, tool, used, refused FROM tool_tallies WHERE workspace = ?1 ORDER BY grant_id, tool";
        self.query_all(sql, params![workspace], |row| {
            Ok(ToolTally { grant: row.get(0)?, tool: row.get(1)?, used: time(row, 2)?, refused: time(row, 3)? })
        })
    }
}

fn ending(row: SqlRow, column: usize) -> Result<OutcomeClass> {
    Ok(OutcomeClass::named(row.get(column)?).unwrap_or(OutcomeClass::Unknown))
}

fn time(row: SqlRow, column: usize) -> Result<Timestamp> {
    Ok(Timestamp::from_microsecond(row.get(column)?)?)
}
