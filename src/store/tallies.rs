//! Adding up the log, a little at a time and after the fact, so that writing a record costs no more for it.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;

use super::Store;
use super::value::params;
use crate::model::activity::{Band, Ending, Period};

/// Few enough that the write lock is held for a moment only.
const ENTRIES_AT_ONCE: i64 = 2000;

/// What is counted of a record.
#[derive(Deserialize)]
struct Counted<'a> {
    door: &'a str,
    connector: Option<&'a str>,
    grant: Option<&'a str>,
    #[serde(borrow)]
    tool: Option<Cow<'a, str>>,
    mutating: bool,
    approval: Option<&'a str>,
    outcome: &'a str,
    duration_ms: Option<f64>,
    count: i64,
}

struct Place<'a> {
    seq: i64,
    time: i64,
    workspace: &'a str,
    command: &'a str,
}

#[derive(Default)]
struct CommandSum {
    calls: i64,
    writes: i64,
    time: i64,
    seq: i64,
}

/// Keyed as their tables are.
#[derive(Default)]
struct Sums {
    /// By the finest period's bars, from which the others' are made.
    calls: HashMap<(i64, String, String, Ending, Band), i64>,
    commands: HashMap<([String; 3], Ending), CommandSum>,
    /// When last used, and when last refused.
    tools: HashMap<[String; 3], (i64, i64)>,
}

impl Store {
    /// Counts the next entries, and tells how many are left.
    pub fn tally(&self) -> Result<i64> {
        let (from, last) = (self.tallied()?, self.last_seq()?);
        if from >= last {
            return Ok(0);
        }
        let to = last.min(from + ENTRIES_AT_ONCE);
        let sums = self.sum_entries(from, to)?;
        self.transact(|store| {
            if store.0.execute("UPDATE tallied SET seq = ?1 WHERE seq = ?2", params![to, from])? == 1 {
                store.save_calls(&sums)?;
                store.save_commands(&sums)?;
            }
            Ok(last - to)
        })
    }

    fn tallied(&self) -> Result<i64> {
        self.one("SELECT seq FROM tallied", &[], |row| row.get(0))
    }

    fn sum_entries(&self, from: i64, to: i64) -> Result<Sums> {
        let sql = format!(
            "SELECT seq, time, workspace, command, kind, body FROM entries {}
             WHERE seq > ?1 AND seq <= ?2 AND kind IN ('call', 'open', 'close') ORDER BY seq",
            self.hint("NOT INDEXED")
        );
        let mut sums = Sums::default();
        self.0.query(&sql, params![from, to], &mut |row| {
            let text = |column| row.get::<Option<&str>>(column).map(Option::unwrap_or_default);
            let place = Place { seq: row.get(0)?, time: row.get(1)?, workspace: text(2)?, command: text(3)? };
            // An entry that was tampered with is for `audit verify` to report.
            let Ok(record) = serde_json::from_str::<Counted>(text(5)?) else { return Ok(()) };
            // An opened call counts as unknown until its closing entry takes that back.
            match text(4)? {
                "open" => sums.add(&place, &record, Ending::Unknown, record.count),
                kind => {
                    if kind == "close" {
                        sums.add(&place, &record, Ending::Unknown, -record.count);
                    }
                    sums.add(&place, &record, Ending::of(record.outcome), record.count);
                    sums.note_tool(&place, &record);
                }
            }
            Ok(())
        })?;
        Ok(sums)
    }

    fn save_calls(&self, sums: &Sums) -> Result<()> {
        let add = "ON CONFLICT (step, bar, workspace, connector, ending, band) DO UPDATE SET calls = call_tallies.calls + excluded.calls";
        for period in Period::ALL {
            let (first, mut bars) = (period.first_bar(Timestamp::now()), HashMap::<_, i64>::new());
            for ((fine_bar, workspace, connector, ending, band), calls) in &sums.calls {
                let bar = fine_bar * Period::ALL[0].step / period.step;
                let own = Some(workspace.as_str()).filter(|id| !id.is_empty());
                for workspace in own.into_iter().chain([""]).filter(|_| bar >= first) {
                    *bars.entry((bar, workspace, connector, ending, band)).or_default() += calls;
                }
            }
            let mut values = Vec::new();
            for ((bar, workspace, connector, ending, band), calls) in bars.into_iter().filter(|(_, calls)| *calls != 0)
            {
                values.extend_from_slice(params![
                    period.step,
                    bar,
                    workspace,
                    connector,
                    ending.as_str(),
                    band.0,
                    calls
                ]);
            }
            self.0.insert("call_tallies", add, 7, &values)?;
            self.run("DELETE FROM call_tallies WHERE step = ?1 AND bar < ?2", params![period.step, first])?;
        }
        Ok(())
    }

    fn save_commands(&self, sums: &Sums) -> Result<()> {
        let greater = |column| {
            format!(
                "{column} = CASE WHEN old.{column} > excluded.{column} THEN old.{column} ELSE excluded.{column} END"
            )
        };
        let mut values = Vec::new();
        for (([command, workspace, connector], ending), &CommandSum { calls, writes, time, seq }) in &sums.commands {
            if calls != 0 || writes != 0 {
                values.extend_from_slice(params![
                    command,
                    workspace,
                    connector,
                    ending.as_str(),
                    calls,
                    writes,
                    time,
                    seq
                ]);
            }
        }
        let add = format!(
            "ON CONFLICT (command, workspace, connector, ending) DO UPDATE SET
             calls = old.calls + excluded.calls, writes = old.writes + excluded.writes, seq = excluded.seq, {}",
            greater("time")
        );
        self.0.insert("command_tallies AS old", &add, 8, &values)?;

        values.clear();
        for ([workspace, grant, tool], &(used, refused)) in &sums.tools {
            values.extend_from_slice(params![workspace, grant, tool, used, refused]);
        }
        let note = format!(
            "ON CONFLICT (workspace, grant_id, tool) DO UPDATE SET {}, {}",
            greater("used"),
            greater("refused")
        );
        self.0.insert("tool_tallies AS old", &note, 5, &values)
    }
}

impl Sums {
    fn add(&mut self, &Place { seq, time, workspace, command }: &Place, record: &Counted, ending: Ending, calls: i64) {
        let connector = record.connector.unwrap_or_default();
        let answered = ending != Ending::Unknown && matches!(record.outcome, "ok" | "upstream_error");
        // The time of a held write is mostly a person's.
        let band = record.duration_ms.filter(|_| answered && record.approval.is_none()).map_or(Band::UNTIMED, Band::of);
        let bar = time / 1_000_000 / Period::ALL[0].step;
        *self.calls.entry((bar, workspace.into(), connector.into(), ending, band)).or_default() += calls;

        let sum = self.commands.entry(([command, workspace, connector].map(String::from), ending)).or_default();
        sum.calls += calls;
        if record.mutating && matches!(ending, Ending::Ok | Ending::Failed | Ending::Unknown) {
            sum.writes += calls;
        }
        (sum.time, sum.seq) = (sum.time.max(time), seq);
    }

    /// A test run says nothing of what the agent needs.
    fn note_tool(&mut self, place: &Place, record: &Counted) {
        let (Some(grant), Some(tool), false) =
            (record.grant.or(record.connector), &record.tool, record.door == "console")
        else {
            return;
        };
        let (used, refused) = self.tools.entry([place.workspace, grant, tool].map(String::from)).or_default();
        let last = if record.outcome == "not_granted" { refused } else { used };
        *last = place.time.max(*last);
    }
}
