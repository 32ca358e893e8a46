//! Finds the reads that a command made before it asked for an approval.

use std::cell::OnceCell;
use std::collections::{HashMap, VecDeque};

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::Store;
use super::calls::{CALL_BODY, FROM_CALLS};
use super::value::params;
use crate::model::approval::Approval;
use crate::model::record::Outcome;
use crate::model::stored_json;

#[derive(Default)]
pub struct PriorReads {
    /// The records of the most recent reads, oldest first.
    pub last: Vec<Value>,
    pub count: u32,
}

#[derive(Deserialize)]
struct RecordOutcome<'a> {
    mutating: bool,
    outcome: &'a str,
}

impl Store {
    /// Returns one result per approval, with at most `limit` records. Each command's calls are scanned once.
    pub fn reads_before(&self, approvals: &[&Approval], limit: usize) -> Result<Vec<PriorReads>> {
        let mut by_command = HashMap::<_, Vec<_>>::new();
        for (index, Approval { workspace, command, created_at, .. }) in approvals.iter().enumerate() {
            // An earlier incarnation of the workspace may have used the same command id.
            let since = self.incarnation_start(workspace, *created_at)?.map_or(0, |began| began.as_microsecond());
            by_command.entry((workspace, command, since)).or_default().push((created_at.as_microsecond(), index));
        }
        let sql = format!(
            "SELECT e.time, e.kind, {CALL_BODY} {FROM_CALLS} AND e.command = ?1 AND e.workspace = ?2 AND e.time < ?3 AND e.time >= ?4
             ORDER BY e.time"
        );
        let mut found: Vec<_> = approvals.iter().map(|_| PriorReads::default()).collect();
        for ((workspace, command, since), mut asks) in by_command {
            asks.sort_unstable();
            let until = asks.last().map(|(time, _)| *time);
            let (mut asks, mut window) = (asks.into_iter().peekable(), RecentReads::default());
            self.0.query(&sql, params![command, workspace, until, since], &mut |row| {
                let (time, body): (i64, &str) = (row.get(0)?, row.get(2).unwrap_or_default());
                while let Some((_, index)) = asks.next_if(|(asked, _)| *asked <= time) {
                    found[index] = window.reads();
                }
                if is_read(row.get(1)?, body) {
                    window.push(body, limit);
                }
                Ok(())
            })?;
            asks.for_each(|(_, index)| found[index] = window.reads());
        }
        Ok(found)
    }
}

/// Whether the entry is a read that may have reached an upstream. A corrupt record counts as one.
fn is_read(kind: &str, body: &str) -> bool {
    let Ok(RecordOutcome { mutating, outcome }) = serde_json::from_str(body) else { return true };
    !mutating && (kind == "open" || [Outcome::Ok, Outcome::UpstreamError].map(Outcome::as_str).contains(&outcome))
}

/// A sliding window of reads. Each is parsed only when an approval first includes it.
#[derive(Default)]
struct RecentReads {
    records: VecDeque<(String, OnceCell<Value>)>,
    count: u32,
}

impl RecentReads {
    fn push(&mut self, body: &str, limit: usize) {
        self.count = self.count.saturating_add(1);
        self.records.push_back((body.into(), OnceCell::new()));
        if self.records.len() > limit {
            self.records.pop_front();
        }
    }

    fn reads(&self) -> PriorReads {
        let last = self.records.iter().map(|(body, parsed)| parsed.get_or_init(|| stored_json::record(body)).clone());
        PriorReads { last: last.collect(), count: self.count }
    }
}
