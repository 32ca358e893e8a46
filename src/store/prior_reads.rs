//! Finds the reads that a command made before it asked for an approval.

use std::cell::OnceCell;
use std::collections::{HashMap, VecDeque};

use anyhow::Result;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::Store;
use super::calls::{CALL_BODY, FROM_CALLS};
use super::value::params;
use crate::model::approval::Approval;
use crate::model::record::Outcome;
use crate::model::stored_json;

/// Reads of any further place are counted under one name.
const MAX_PLACES: usize = 100;
const OTHER_PLACES: &str = "other places";
const MAX_TOOLS_OF_PLACE: usize = 20;

/// The number of reads by place and then by tool. The place that was read last comes last.
pub type ReadCounts = IndexMap<String, IndexMap<String, u32>>;

#[derive(Default)]
pub struct PriorReads {
    /// The records of the most recent reads, oldest first.
    pub last: Vec<Value>,
    pub count: u32,
    pub places: ReadCounts,
}

/// The parts of a record that say whether and what it read.
#[derive(Default, Deserialize)]
pub struct PriorRead {
    mutating: bool,
    outcome: String,
    pub method: Option<String>,
    pub connector: Option<String>,
    pub grant: Option<String>,
    pub tool: Option<String>,
    pub host: Option<String>,
    #[serde(default)]
    pub resource: Value,
}

impl Store {
    /// Returns one result per approval, with at most `limit` records. Each command's calls are scanned once.
    /// `place_of` says where a read went and by which tool, or leaves it out.
    pub fn reads_before(
        &self,
        approvals: &[&Approval],
        limit: usize,
        place_of: impl Fn(&PriorRead) -> Option<(String, String)>,
    ) -> Result<Vec<PriorReads>> {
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
                if let Some(read) = as_read(row.get(1)?, body)
                    && let Some((place, tool)) = place_of(&read)
                {
                    window.push(body, limit);
                    window.count_at(place, tool);
                }
                Ok(())
            })?;
            asks.for_each(|(_, index)| found[index] = window.reads());
        }
        Ok(found)
    }
}

/// Returns the entry if it is a read that may have reached an upstream. A corrupt record counts as one.
fn as_read(kind: &str, body: &str) -> Option<PriorRead> {
    let Ok(read) = serde_json::from_str::<PriorRead>(body) else { return Some(PriorRead::default()) };
    let has_response = [Outcome::Ok, Outcome::UpstreamError].map(Outcome::as_str).contains(&read.outcome.as_str());
    (!read.mutating && (kind == "open" || has_response)).then_some(read)
}

/// A sliding window of reads. Each is parsed only when an approval first includes it.
#[derive(Default)]
struct RecentReads {
    records: VecDeque<(String, OnceCell<Value>)>,
    count: u32,
    places: ReadCounts,
}

impl RecentReads {
    fn count_at(&mut self, place: String, tool: String) {
        let has_room = self.places.len() < MAX_PLACES || self.places.contains_key(&place);
        let place = if has_room && !place.is_empty() { place } else { OTHER_PLACES.into() };
        let mut tools = self.places.shift_remove(&place).unwrap_or_default();
        let has_room = tools.len() < MAX_TOOLS_OF_PLACE || tools.contains_key(&tool);
        let count = tools.entry(if has_room { tool } else { "others".into() }).or_default();
        *count = count.saturating_add(1);
        self.places.insert(place, tools);
    }

    fn push(&mut self, body: &str, limit: usize) {
        self.count = self.count.saturating_add(1);
        self.records.push_back((body.into(), OnceCell::new()));
        if self.records.len() > limit {
            self.records.pop_front();
        }
    }

    fn reads(&self) -> PriorReads {
        let last = self.records.iter().map(|(body, parsed)| parsed.get_or_init(|| stored_json::record(body)).clone());
        PriorReads { last: last.collect(), count: self.count, places: self.places.clone() }
    }
}
