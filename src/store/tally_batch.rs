//! In-memory tallies of a range of log entries, before they are stored.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::{Equivalent, IndexMap};
use serde::Deserialize;

use crate::model::activity::{LatencyBucket, OutcomeClass, Period};

/// Keeps the write lock brief.
pub(super) const MAX_BATCH_ROWS: usize = 2000;
const MAX_BUFFERED_RANGES: usize = 8;
/// A span lies within one slot, of about two seconds. Stored spans depend on this.
pub(super) const SLOT_BITS: u32 = 21;

/// The fields of a record that tallies use.
#[derive(Debug, Default, PartialEq, Deserialize)]
pub struct TallyFields<'a> {
    pub door: &'a str,
    pub connector: Option<&'a str>,
    pub grant: Option<&'a str>,
    #[serde(borrow)]
    pub tool: Option<Cow<'a, str>>,
    #[serde(borrow)]
    pub session: Option<Cow<'a, str>>,
    pub mutating: bool,
    pub approval: Option<&'a str>,
    pub outcome: &'a str,
    pub duration_ms: Option<f64>,
    pub count: i64,
    #[serde(default)]
    pub poll: bool,
}

/// The columns of a log entry that tallies use.
pub struct TallyColumns<'a> {
    pub kind: &'a str,
    pub id: &'a str,
    pub time: i64,
    pub workspace: &'a str,
    pub command: &'a str,
    pub actor: &'a str,
}

#[derive(Default)]
pub(super) struct CommandSum {
    pub calls: i64,
    pub writes: i64,
    pub time: i64,
    pub seq: i64,
}

#[derive(Default)]
pub(super) struct Span {
    pub seq: i64,
    pub first_time: i64,
    pub last_time: i64,
}

type TallyRows<const NAMES: usize, Extra, Sum> = IndexMap<([String; NAMES], Extra), Sum>;

/// The sums for entries with `from < seq <= to`. Each map has the same key as its table.
#[derive(Default)]
pub(super) struct TallyBatch {
    pub from: i64,
    pub to: i64,
    /// Calls in each time bucket of the charts' shortest period. The longer periods are derived from these.
    pub calls: TallyRows<2, (i64, OutcomeClass, LatencyBucket), i64>,
    pub commands: TallyRows<3, OutcomeClass, CommandSum>,
    /// The times of the last use and the last refusal.
    pub tools: TallyRows<3, (), (i64, i64)>,
    /// By the names of `call_spans`, one more that keeps rows apart, the slot, and whether the calls write.
    pub spans: TallyRows<7, (i64, bool), Span>,
    /// The time and id of each call that was closed here, and whose opening entry's span may be stored.
    pub closed_later: Vec<(i64, String)>,
}

impl TallyBatch {
    pub fn add(&mut self, seq: i64, place: &TallyColumns, record: &TallyFields) {
        self.add_to_span(seq, place, record);
        // An opened call counts as unknown until its closing entry reverses that.
        match place.kind {
            "open" => return self.count(seq, place, record, OutcomeClass::Unknown, record.count),
            "close" => self.count(seq, place, record, OutcomeClass::Unknown, -record.count),
            _ => {}
        }
        // The call that a poll repeats has been counted.
        if !record.poll {
            self.count(seq, place, record, OutcomeClass::of(record.outcome), record.count);
        }
        self.record_tool_use(place, record);
    }

    pub fn add_to_span(&mut self, seq: i64, place: &TallyColumns, record: &TallyFields) {
        let &TallyColumns { kind, id, time, workspace, command, actor } = place;
        let [session, connector, tool] =
            [record.session.as_deref(), record.connector, record.tool.as_deref()].map(Option::unwrap_or_default);
        let names = |outcome, apart| [workspace, actor, session, connector, tool, outcome, apart];
        let rest = (time >> SLOT_BITS, record.mutating);
        if kind == "close" && self.spans.swap_remove(&BorrowedKey(names("unknown", id), rest)).is_none() {
            self.closed_later.push((time, id.into()));
        }
        let apart = match (kind, actor) {
            // Its span goes when it is closed, or a search for unknown outcomes would read every write.
            ("open", _) => id,
            // Such a call is erased by its command.
            (_, "") => command,
            _ => "",
        };
        let span = row_or_default(&mut self.spans, names(record.outcome, apart), rest);
        let (first_time, last_time) = if span.seq == 0 { (time, time) } else { (span.first_time, span.last_time) };
        *span = Span { seq, first_time: first_time.min(time), last_time: last_time.max(time) };
    }

    fn count(&mut self, seq: i64, place: &TallyColumns, record: &TallyFields, ending: OutcomeClass, calls: i64) {
        let (&TallyColumns { time, workspace, command, .. }, connector) = (place, record.connector.unwrap_or_default());
        let responded = ending != OutcomeClass::Unknown && matches!(record.outcome, "ok" | "upstream_error");
        // Held writes are not timed, since their duration is mostly the wait for a person.
        let band = record
            .duration_ms
            .filter(|_| responded && record.approval.is_none())
            .map_or(LatencyBucket::UNTIMED, LatencyBucket::of);
        let bar = time / 1_000_000 / Period::ALL[0].step;
        *row_or_default(&mut self.calls, [workspace, connector], (bar, ending, band)) += calls;

        let sum = row_or_default(&mut self.commands, [command, workspace, connector], ending);
        sum.calls += calls;
        if record.mutating && matches!(ending, OutcomeClass::Ok | OutcomeClass::Failed | OutcomeClass::Unknown) {
            sum.writes += calls;
        }
        (sum.time, sum.seq) = (sum.time.max(time), seq);
    }

    /// Skips console test runs, which do not show what the agent needs.
    fn record_tool_use(&mut self, place: &TallyColumns, record: &TallyFields) {
        let (Some(grant), Some(tool), false) =
            (record.grant.or(record.connector), &record.tool, record.door == "console")
        else {
            return;
        };
        let (used, refused) = row_or_default(&mut self.tools, [place.workspace, grant, tool], ());
        let last = if record.outcome == "not_granted" { refused } else { used };
        *last = place.time.max(*last);
    }

    fn has_room(&self) -> bool {
        let spans = self.spans.len() + self.closed_later.len();
        self.calls.len().max(self.commands.len()).max(self.tools.len()).max(spans) < MAX_BATCH_ROWS
    }
}

#[derive(Hash)]
struct BorrowedKey<'a, const NAMES: usize, Extra>([&'a str; NAMES], Extra);

impl<const NAMES: usize, Extra: Eq> Equivalent<([String; NAMES], Extra)> for BorrowedKey<'_, NAMES, Extra> {
    fn equivalent(&self, (names, rest): &([String; NAMES], Extra)) -> bool {
        self.1 == *rest && self.0 == *names
    }
}

/// Allocates the key only when the row is new.
fn row_or_default<'a, const NAMES: usize, Extra: Copy + Eq + Hash, Sum: Default>(
    rows: &'a mut TallyRows<NAMES, Extra, Sum>,
    names: [&str; NAMES],
    rest: Extra,
) -> &'a mut Sum {
    let key = BorrowedKey(names, rest);
    // Similar calls come in runs, and comparing is quicker than hashing.
    let newest = rows.last().filter(|(known, _)| key.equivalent(*known)).map(|_| rows.len() - 1);
    match newest.or_else(|| rows.get_index_of(&key)) {
        Some(index) => &mut rows[index],
        None => rows.entry((names.map(String::from), rest)).or_default(),
    }
}

/// Tallies that the writer computes from its own entries, to avoid reading them back. Gaps are read from the log.
#[derive(Clone, Default)]
pub struct TallyBuffer(Arc<Mutex<VecDeque<TallyBatch>>>);

impl TallyBuffer {
    /// Adds committed entries, which must directly follow the one at `seq`.
    pub fn add<'a>(&self, seq: i64, entries: impl Iterator<Item = (TallyColumns<'a>, TallyFields<'a>)>) {
        let mut batches = self.batches();
        for ((place, record), from) in entries.zip(seq..) {
            if !batches.back().is_some_and(|last| last.to == from && last.has_room()) {
                if batches.len() == MAX_BUFFERED_RANGES {
                    return;
                }
                batches.push_back(TallyBatch { from, ..TallyBatch::default() });
            }
            if let Some(sums) = batches.back_mut() {
                sums.to = from + 1;
                sums.add(sums.to, &place, &record);
            }
        }
    }

    /// Takes the batch that starts right after `seq`. If there is none, the error is where the next batch starts.
    pub(super) fn take(&self, seq: i64) -> Result<TallyBatch, i64> {
        let mut batches = self.batches();
        // Drop batches that have already been partly counted.
        batches.retain(|sums| sums.from >= seq);
        let next = batches.front().map_or(i64::MAX, |sums| sums.from);
        batches.pop_front_if(|_| next == seq).ok_or(next)
    }

    fn batches(&self) -> MutexGuard<'_, VecDeque<TallyBatch>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
