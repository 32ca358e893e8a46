//! Reading the sums over the log.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Row, params, params_from_iter};

use super::Store;
use crate::model::activity::{Band, Ending, Period};
use crate::model::approval::Approval;

#[derive(Clone, Debug, Default)]
pub struct ActivityFilter {
    pub workspace: Option<String>,
    pub connector: Option<String>,
    pub ending: Option<Ending>,
    /// Charts ignore it.
    pub command: Option<String>,
}

pub struct CallTally {
    /// From 0, the period's first.
    pub bar: usize,
    /// Empty for calls that were refused before one was known.
    pub connector: String,
    pub ending: Ending,
    pub band: Band,
    pub calls: i64,
}

#[derive(Default)]
pub struct CommandTally {
    /// This and `workspace` are empty for the calls that had no valid token.
    pub command: String,
    pub workspace: String,
    pub connectors: Vec<String>,
    pub endings: std::collections::BTreeMap<Ending, i64>,
    /// Those that left the gateway, or may have.
    pub writes: i64,
    pub last_call: Timestamp,
    /// Where the next page starts.
    pub place: i64,
}

pub struct ToolTally {
    /// The connector's id, where the workspace had no such grant.
    pub grant: String,
    pub tool: String,
    pub used: Timestamp,
    pub refused: Timestamp,
}

impl Store {
    pub fn call_tallies(&self, filter: &ActivityFilter, period: Period, now: Timestamp) -> Result<Vec<CallTally>> {
        let mut select = self.0.prepare_cached(
            "SELECT connector, ending, band, calls FROM call_tallies WHERE step = ?1 AND bar = ?2 AND workspace = ?3
             AND calls > 0 AND (?4 ISNULL OR connector = ?4) AND (?5 ISNULL OR ending = ?5)",
        )?;
        let (workspace, wanted) = (filter.workspace.as_deref().unwrap_or_default(), filter.ending.map(Ending::as_str));
        let mut tallies = Vec::new();
        for (bar, since_1970) in (period.first_bar(now)..).take(period.bars as usize).enumerate() {
            let mut rows = select.query(params![period.step, since_1970, workspace, filter.connector, wanted])?;
            while let Some(row) = rows.next()? {
                let (connector, band, calls) = (row.get(0)?, Band(row.get(2)?), row.get(3)?);
                tallies.push(CallTally { bar, connector, ending: ending(row, 1)?, band, calls });
            }
        }
        Ok(tallies)
    }

    /// The commands with a call that passes `filter`, newest first. Each is summed over all of its calls.
    pub fn command_tallies(&self, filter: &ActivityFilter, before: i64, limit: usize) -> Result<Vec<CommandTally>> {
        let wanted = [
            ("command", filter.command.clone()),
            ("workspace", filter.workspace.clone()),
            ("connector", filter.connector.clone()),
            ("ending", filter.ending.map(|ending| ending.as_str().into())),
        ];
        let wanted = wanted.into_iter().filter_map(|(column, value)| Some((column, Value::from(value?))));
        let (conditions, values): (String, Vec<Value>) =
            wanted.zip(3..).map(|((column, value), number)| (format!(" AND {column} = ?{number}"), value)).unzip();
        // `+` keeps SQLite to the primary key where a command is known.
        let seq = if filter.command.is_some() { "+seq" } else { "seq" };
        let mut select = self.0.prepare_cached(&format!(
            "SELECT command, workspace, seq FROM command_tallies t WHERE {seq} < ?1 AND calls > 0{conditions} AND NOT EXISTS (
                SELECT 1 FROM command_tallies
                WHERE command = t.command AND workspace = t.workspace AND +seq > t.seq AND calls > 0{conditions}
             ) ORDER BY {seq} DESC LIMIT ?2"
        ))?;
        let values = [before, limit as i64].map(Value::from).into_iter().chain(values);
        let commands = select.query_and_then(params_from_iter(values), |row| {
            Ok(CommandTally { place: row.get(2)?, ..self.command_tally(row.get(1)?, row.get(0)?)? })
        })?;
        commands.collect()
    }

    pub fn command_tally(&self, workspace: String, command: String) -> Result<CommandTally> {
        let mut select = self.0.prepare_cached(
            "SELECT connector, ending, calls, writes, time FROM command_tallies WHERE command = ? AND workspace = ? AND calls > 0",
        )?;
        let mut rows = select.query([&command, &workspace])?;
        let mut tally = CommandTally { command, workspace, ..CommandTally::default() };
        while let Some(row) = rows.next()? {
            let connector: String = row.get(0)?;
            if !connector.is_empty() && !tally.connectors.contains(&connector) {
                tally.connectors.push(connector);
            }
            *tally.endings.entry(ending(row, 1)?).or_default() += row.get::<_, i64>(2)?;
            tally.writes += row.get::<_, i64>(3)?;
            tally.last_call = tally.last_call.max(time(row, 4)?);
        }
        Ok(tally)
    }

    pub fn tool_tallies(&self, workspace: &str) -> Result<Vec<ToolTally>> {
        let mut select =
            self.0.prepare_cached("SELECT grant_id, tool, used, refused FROM tool_tallies WHERE workspace = ?")?;
        let tools = select.query_and_then([workspace], |row| {
            Ok(ToolTally { grant: row.get(0)?, tool: row.get(1)?, used: time(row, 2)?, refused: time(row, 3)? })
        })?;
        tools.collect()
    }

    pub fn pending_approvals(&self) -> Result<u32> {
        Ok(self.0.query_row("SELECT count(*) FROM approvals WHERE state = 'pending'", [], |row| row.get(0))?)
    }

    /// Newest first.
    pub fn decided_approvals(&self, limit: usize) -> Result<Vec<Approval>> {
        self.bodies("SELECT body FROM approvals WHERE state != 'pending' ORDER BY id DESC LIMIT ?", [limit as i64])
    }
}

fn ending(row: &Row, column: usize) -> Result<Ending> {
    Ok(Ending::named(row.get_ref(column)?.as_str()?).unwrap_or(Ending::Unknown))
}

fn time(row: &Row, column: usize) -> Result<Timestamp> {
    Ok(Timestamp::from_microsecond(row.get(column)?)?)
}
