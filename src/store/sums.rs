//! In-memory tallies of a range of log entries, before they are stored.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::{Equivalent, IndexMap};
use serde::Deserialize;

use crate::model::activity::{Band, Ending, Period};

/// Keeps the write lock brief.
pub(super) const ROWS_AT_ONCE: usize = 2000;
const MOST_STRETCHES: usize = 8;

/// The fields of a record that tallies use.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Counted<'a> {
    pub door: &'a str,
    pub connector: Option<&'a str>,
    pub grant: Option<&'a str>,
    #[serde(borrow)]
    pub tool: Option<Cow<'a, str>>,
    pub mutating: bool,
    pub approval: Option<&'a str>,
    pub outcome: &'a str,
    pub duration_ms: Option<f64>,
    pub count: i64,
}

/// The columns of a log entry that tallies use.
pub struct Place<'a> {
    pub kind: &'a str,
    pub time: i64,
    pub workspace: &'a str,
    pub command: &'a str,
}

#[derive(Default)]
pub(super) struct CommandSum {
    pub calls: i64,
    pub writes: i64,
    pub time: i64,
    pub seq: i64,
}

type Rows<const NAMES: usize, Extra, Sum> = IndexMap<([String; NAMES], Extra), Sum>;

/// The sums for entries with `from < seq <= to`. Each map has the same key as its table.
#[derive(Default)]
pub(super) struct Sums {
    pub from: i64,
    pub to: i64,
    /// Keyed by the bars of the finest period. The other periods are derived from these.
    pub calls: Rows<2, (i64, Ending, Band), i64>,
    pub commands: Rows<3, Ending, CommandSum>,
    /// The times of the last use and the last refusal.
    pub tools: Rows<3, (), (i64, i64)>,
}

impl Sums {
    pub fn add(&mut self, seq: i64, place: &Place, record: &Counted) {
        // An opened call counts as unknown until its closing entry reverses that.
        match place.kind {
            "open" => return self.count(seq, place, record, Ending::Unknown, record.count),
            "close" => self.count(seq, place, record, Ending::Unknown, -record.count),
            _ => {}
        }
        self.count(seq, place, record, Ending::of(record.outcome), record.count);
        self.note_tool(place, record);
    }

    fn count(&mut self, seq: i64, place: &Place, record: &Counted, ending: Ending, calls: i64) {
        let (&Place { time, workspace, command, .. }, connector) = (place, record.connector.unwrap_or_default());
        let responded = ending != Ending::Unknown && matches!(record.outcome, "ok" | "upstream_error");
        // Held writes are not timed, since their duration is mostly the wait for a person.
        let band =
            record.duration_ms.filter(|_| responded && record.approval.is_none()).map_or(Band::UNTIMED, Band::of);
        let bar = time / 1_000_000 / Period::ALL[0].step;
        *row(&mut self.calls, [workspace, connector], (bar, ending, band)) += calls;

        let sum = row(&mut self.commands, [command, workspace, connector], ending);
        sum.calls += calls;
        if record.mutating && matches!(ending, Ending::Ok | Ending::Failed | Ending::Unknown) {
            sum.writes += calls;
        }
        (sum.time, sum.seq) = (sum.time.max(time), seq);
    }

    /// Skips console test runs, which do not show what the agent needs.
    fn note_tool(&mut self, place: &Place, record: &Counted) {
        let (Some(grant), Some(tool), false) =
            (record.grant.or(record.connector), &record.tool, record.door == "console")
        else {
            return;
        };
        let (used, refused) = row(&mut self.tools, [place.workspace, grant, tool], ());
        let last = if record.outcome == "not_granted" { refused } else { used };
        *last = place.time.max(*last);
    }

    fn has_room(&self) -> bool {
        self.calls.len().max(self.commands.len()).max(self.tools.len()) < ROWS_AT_ONCE
    }
}

/// Allocates the key only when the row is new.
fn row<'a, const NAMES: usize, Extra: Copy + Eq + Hash, Sum: Default>(
    rows: &'a mut Rows<NAMES, Extra, Sum>,
    names: [&str; NAMES],
    rest: Extra,
) -> &'a mut Sum {
    #[derive(Hash)]
    struct BorrowedKey<'a, const NAMES: usize, Extra>([&'a str; NAMES], Extra);

    impl<const NAMES: usize, Extra: Eq> Equivalent<([String; NAMES], Extra)> for BorrowedKey<'_, NAMES, Extra> {
        fn equivalent(&self, (names, rest): &([String; NAMES], Extra)) -> bool {
            self.1 == *rest && self.0 == *names
        }
    }

    match rows.get_index_of(&BorrowedKey(names, rest)) {
        Some(index) => &mut rows[index],
        None => rows.entry((names.map(String::from), rest)).or_default(),
    }
}

/// Tallies that the writer computes from its own entries, to avoid reading them back. Gaps are read from the log.
#[derive(Clone, Default)]
pub struct Presummed(Arc<Mutex<VecDeque<Sums>>>);

impl Presummed {
    /// Adds committed entries, which must directly follow the one at `seq`.
    pub fn add<'a>(&self, seq: i64, entries: impl Iterator<Item = (Place<'a>, Counted<'a>)>) {
        let mut batches = self.stretches();
        for ((place, record), from) in entries.zip(seq..) {
            if !batches.back().is_some_and(|last| last.to == from && last.has_room()) {
                if batches.len() == MOST_STRETCHES {
                    return;
                }
                batches.push_back(Sums { from, ..Sums::default() });
            }
            if let Some(sums) = batches.back_mut() {
                sums.to = from + 1;
                sums.add(sums.to, &place, &record);
            }
        }
    }

    /// Takes the batch that starts right after `seq`. If there is none, the error is where the next batch starts.
    pub(super) fn take(&self, seq: i64) -> Result<Sums, i64> {
        let mut batches = self.stretches();
        // Drop batches that have already been partly counted.
        batches.retain(|sums| sums.from >= seq);
        let next = batches.front().map_or(i64::MAX, |sums| sums.from);
        batches.pop_front_if(|_| next == seq).ok_or(next)
    }

    fn stretches(&self) -> MutexGuard<'_, VecDeque<Sums>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
