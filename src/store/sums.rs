//! Sums over a stretch of the log, before they are stored.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::{Equivalent, IndexMap};
use serde::Deserialize;

use crate::model::activity::{Band, Ending, Period};

/// Few enough that the write lock is held for a moment only.
pub(super) const ROWS_AT_ONCE: usize = 2000;
const MOST_STRETCHES: usize = 8;

/// What is counted of a record.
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

/// What is counted of the entry that holds it.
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

type Rows<const NAMES: usize, Rest, Sum> = IndexMap<([String; NAMES], Rest), Sum>;

/// Of the entries after `from`, up to `to`. Keyed as their tables are.
#[derive(Default)]
pub(super) struct Sums {
    pub from: i64,
    pub to: i64,
    /// By the finest period's bars, from which the others' are made.
    pub calls: Rows<2, (i64, Ending, Band), i64>,
    pub commands: Rows<3, Ending, CommandSum>,
    /// When last used, and when last refused.
    pub tools: Rows<3, (), (i64, i64)>,
}

impl Sums {
    pub fn add(&mut self, seq: i64, place: &Place, record: &Counted) {
        // An opened call counts as unknown until its closing entry takes that back.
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
        let answered = ending != Ending::Unknown && matches!(record.outcome, "ok" | "upstream_error");
        // The time of a held write is mostly a person's.
        let band = record.duration_ms.filter(|_| answered && record.approval.is_none()).map_or(Band::UNTIMED, Band::of);
        let bar = time / 1_000_000 / Period::ALL[0].step;
        *row(&mut self.calls, [workspace, connector], (bar, ending, band)) += calls;

        let sum = row(&mut self.commands, [command, workspace, connector], ending);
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
        let (used, refused) = row(&mut self.tools, [place.workspace, grant, tool], ());
        let last = if record.outcome == "not_granted" { refused } else { used };
        *last = place.time.max(*last);
    }

    fn has_room(&self) -> bool {
        self.calls.len().max(self.commands.len()).max(self.tools.len()) < ROWS_AT_ONCE
    }
}

/// Copies the names only for a new row.
fn row<'a, const NAMES: usize, Rest: Copy + Eq + Hash, Sum: Default>(
    rows: &'a mut Rows<NAMES, Rest, Sum>,
    names: [&str; NAMES],
    rest: Rest,
) -> &'a mut Sum {
    #[derive(Hash)]
    struct Key<'a, const NAMES: usize, Rest>([&'a str; NAMES], Rest);

    impl<const NAMES: usize, Rest: Eq> Equivalent<([String; NAMES], Rest)> for Key<'_, NAMES, Rest> {
        fn equivalent(&self, (names, rest): &([String; NAMES], Rest)) -> bool {
            self.1 == *rest && self.0 == *names
        }
    }

    match rows.get_index_of(&Key(names, rest)) {
        Some(index) => &mut rows[index],
        None => rows.entry((names.map(String::from), rest)).or_default(),
    }
}

/// What a writer has summed of its own entries, which spares reading them back. Whatever is missing here is read.
#[derive(Clone, Default)]
pub struct Presummed(Arc<Mutex<VecDeque<Sums>>>);

impl Presummed {
    /// For entries that are on disk, in a row after the one at `seq`.
    pub fn add<'a>(&self, seq: i64, entries: impl Iterator<Item = (Place<'a>, Counted<'a>)>) {
        let mut stretches = self.stretches();
        for ((place, record), from) in entries.zip(seq..) {
            if !stretches.back().is_some_and(|last| last.to == from && last.has_room()) {
                if stretches.len() == MOST_STRETCHES {
                    return;
                }
                stretches.push_back(Sums { from, ..Sums::default() });
            }
            if let Some(sums) = stretches.back_mut() {
                sums.to = from + 1;
                sums.add(sums.to, &place, &record);
            }
        }
    }

    /// The sums that begin just after `seq`. Failing that, where the next ones do.
    pub(super) fn take(&self, seq: i64) -> Result<Sums, i64> {
        let mut stretches = self.stretches();
        // Somebody has counted a part of these already.
        stretches.retain(|sums| sums.from >= seq);
        let next = stretches.front().map_or(i64::MAX, |sums| sums.from);
        stretches.pop_front_if(|_| next == seq).ok_or(next)
    }

    fn stretches(&self) -> MutexGuard<'_, VecDeque<Sums>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
