//! Updates the tally tables from the log in background batches, so that no call waits for it.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;

use super::Store;
use super::tally_batch::{CommandSum, MAX_BATCH_ROWS, TallyBatch, TallyBuffer, TallyColumns, TallyFields};
use super::value::params;
use crate::model::activity::Period;

impl Store {
    /// Tallies the next batch of entries, and returns how many remain.
    pub fn tally(&self, presummed: &TallyBuffer) -> Result<i64> {
        let (from, last) = (self.last_tallied_seq()?, self.last_seq()?);
        let sums = match presummed.take(from) {
            Ok(sums) => sums,
            Err(_) if from >= last => return Ok(0),
            Err(next) => self.sum_entries(from, last.min(next).min(from + MAX_BATCH_ROWS as i64))?,
        };
        self.transact(|store| {
            if store.0.execute("UPDATE tallied SET seq = ?1 WHERE seq = ?2", params![sums.to, from])? == 1 {
                store.save_calls(&sums)?;
                store.save_commands(&sums)?;
                store.save_tools(&sums)?;
                store.save_spans(&sums)?;
            }
            // Another tally may have come first, and counted fewer.
            Ok((last - store.last_tallied_seq()?).max(0))
        })
    }

    /// Adds the next batch of spans for entries that were tallied before format 7. Returns whether there were any.
    pub fn add_missing_spans(&self) -> Result<bool> {
        let (tallied, from) = (self.last_tallied_seq()?, self.last_spanned_seq()?);
        if from >= tallied {
            return Ok(false);
        }
        let sums = self.sum_entries(from, tallied.min(from + MAX_BATCH_ROWS as i64))?;
        self.transact(|store| store.save_spans(&sums)).map(|()| true)
    }

    fn last_tallied_seq(&self) -> Result<i64> {
        self.query_one("SELECT seq FROM tallied", &[], |row| row.get(0))
    }

    fn sum_entries(&self, from: i64, to: i64) -> Result<TallyBatch> {
        let sql = format!(
            "SELECT seq, time, workspace, command, kind, body, id, actor FROM entries {}
             WHERE seq > ?1 AND seq <= ?2 AND kind IN ('call', 'open', 'close') ORDER BY seq",
            self.planner_hint("NOT INDEXED")
        );
        let mut sums = TallyBatch { from, to, ..TallyBatch::default() };
        self.0.query(&sql, params![from, to], &mut |row| {
            let [workspace, command, kind, body, id, actor] =
                [2, 3, 4, 5, 6, 7].map(|column| row.get::<&str>(column).unwrap_or_default());
            let (seq, place) = (row.get(0)?, TallyColumns { kind, id, time: row.get(1)?, workspace, command, actor });
            match serde_json::from_str(body) {
                Ok(record) => sums.add(seq, &place, &record),
                // A tampered entry is not counted, but is listed by its columns. `audit verify` reports it.
                Err(_) => sums.add_to_span(seq, &place, &TallyFields::default()),
            }
            Ok(())
        })?;
        Ok(sums)
    }

    fn save_calls(&self, sums: &TallyBatch) -> Result<()> {
        let add = "ON CONFLICT (step, bar, workspace, connector, ending, band) DO UPDATE SET calls = call_tallies.calls + excluded.calls";
        for period in Period::ALL {
            let (first, mut bars) = (period.first_bar(Timestamp::now()), HashMap::<_, i64>::new());
            for (([workspace, connector], (fine_bar, ending, band)), calls) in &sums.calls {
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
            self.execute("DELETE FROM call_tallies WHERE step = ?1 AND bar < ?2", params![period.step, first])?;
        }
        Ok(())
    }

    fn save_commands(&self, sums: &TallyBatch) -> Result<()> {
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
            set_to_max("time")
        );
        self.0.insert("command_tallies AS old", &add, 8, &values)
    }

    fn save_tools(&self, sums: &TallyBatch) -> Result<()> {
        let mut values = Vec::new();
        for (([workspace, grant, tool], ()), &(used, refused)) in &sums.tools {
            values.extend_from_slice(params![workspace, grant, tool, used, refused]);
        }
        let note = format!(
            "ON CONFLICT (workspace, grant_id, tool) DO UPDATE SET {}, {}",
            set_to_max("used"),
            set_to_max("refused")
        );
        self.0.insert("tool_tallies AS old", &note, 5, &values)
    }
}

fn set_to_max(column: &str) -> String {
    format!("{column} = CASE WHEN old.{column} > excluded.{column} THEN old.{column} ELSE excluded.{column} END")
}
