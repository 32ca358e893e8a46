//! A sparse index of the calls in the log: the spans of time in which a filter can match.
//!
//! Spans only narrow a search. The filter is still applied to the entries, so a span too many changes no result.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::tally_batch::{SLOT_BITS, Span, TallyBatch};
use super::value::{Conditions, SqlRow, SqlValue, params};
use super::{CallFilter, Order, Store};
use crate::model::activity::OutcomeClass;
use crate::model::text::hex;

/// Each search reads the times of the entries that have no spans yet. If there are more, a plain scan may end sooner.
const MAX_UNSPANNED_ENTRIES: i64 = 250_000;
/// PostgreSQL cannot index a text of any length, and nothing else limits an actor's.
const MAX_ACTOR_BYTES: usize = 256;
/// The columns of each index of `call_spans`. A filter uses the first for which it has every value.
const INDEXES: [&str; 12] = [
    "session",
    "workspace_ending",
    "workspace",
    "actor_ending",
    "actor",
    "tool_ending",
    "connector_ending",
    "outcome",
    "ending",
    "tool",
    "connector",
    "mutating",
];

/// A slot, and the times in it that are to be read.
type SlotTimes = (i64, Range<i64>);

impl Store {
    /// Stores a batch's spans, unless those of earlier entries are missing. Call it inside a transaction.
    pub(super) fn save_spans(&self, sums: &TallyBatch) -> Result<()> {
        if self.0.execute("UPDATE tallied SET spanned = ?1 WHERE spanned = ?2", params![sums.to, sums.from])? != 1 {
            return Ok(());
        }
        let mut spans = Vec::from_iter(&sums.spans);
        spans.sort_unstable_by_key(|(_, span)| span.seq);
        let mut values = Vec::new();
        for ((names, (slot, mutating)), &Span { seq, first_time, last_time }) in spans {
            let [workspace, actor, session, connector, tool, outcome, _] = names;
            values.extend_from_slice(params![seq, *slot, first_time, last_time]);
            values.extend_from_slice(params![workspace, actor_key(actor), session, connector, tool]);
            let ending = OutcomeClass::of(outcome).as_str();
            values.extend_from_slice(params![unless_ok(outcome), unless_ok(ending), mutating.then_some(true)]);
        }
        self.0.insert("call_spans", "", 12, &values)?;
        let sql = "DELETE FROM call_spans WHERE seq = (SELECT min(seq) FROM entries WHERE time = ?1 AND id = ?2 AND kind = 'open')";
        sums.closed_later.iter().try_for_each(|(time, id)| self.execute(sql, params![*time, id]))
    }

    /// Visits disjoint parts of `times`, in the filter's order, until `visit` returns false. Together they hold every
    /// call that matches.
    pub(super) fn each_span(
        &self,
        filter: &CallFilter,
        times: Range<i64>,
        mut visit: impl FnMut(Range<i64>) -> Result<bool>,
    ) -> Result<()> {
        // One query for each name that the tool may have, since an index gives only one name's slots in order.
        let tools = [filter.tool.as_deref()].into_iter().chain(filter.tool_after_grant().map(Some));
        let queries: Option<Vec<_>> = tools.map(|tool| span_conditions(filter, tool)).collect();
        let Some(queries) = queries else { return visit(times).map(drop) };
        let Some(unspanned) = self.unspanned_slots()? else { return visit(times).map(drop) };
        let (sign, order) = if filter.order == Some(Order::Newest) { (-1, "DESC") } else { (1, "ASC") };
        // By slot, negated if the newest come first.
        let mut pending = BTreeMap::from_iter(unspanned.into_iter().map(|(slot, span)| (sign * slot, span)));
        let (mut low, mut high, mut limit) = (times.start >> SLOT_BITS, times.end >> SLOT_BITS, 2_usize);
        loop {
            let mut last_slot = None;
            for (index, wanted) in &queries {
                let found = self.slots(index, wanted, low..=high, order, limit)?;
                let own_last = found.get(limit - 1).map(|(slot, _)| *slot);
                last_slot = last_slot.into_iter().chain(own_last).min_by_key(|slot| sign * slot);
                for (slot, span) in found {
                    let known = pending.entry(sign * slot).or_insert(span.clone());
                    *known = known.start.min(span.start)..known.end.max(span.end);
                }
            }
            let known_until = last_slot.map_or(i64::MAX, |slot| sign * slot);
            for (_, span) in pending.extract_if(..=known_until, |_, _| true) {
                let part = span.start.max(times.start)..span.end.min(times.end);
                if !part.is_empty() && !visit(part)? {
                    return Ok(());
                }
            }
            let Some(slot) = last_slot else { return Ok(()) };
            (low, high) = if sign > 0 { (slot + 1, high) } else { (low, slot - 1) };
            limit *= 2;
        }
    }

    /// The first `limit` slots `within` a range that have a `wanted` span.
    fn slots(
        &self,
        index: &str,
        wanted: &Conditions<'_>,
        within: RangeInclusive<i64>,
        order: &str,
        limit: usize,
    ) -> Result<Vec<SlotTimes>> {
        let next = wanted.params.len() + 1;
        let sql = format!(
            "SELECT slot, min(first_time), max(last_time) FROM call_spans {} WHERE slot >= ?{next} AND slot <= ?{}{}
             GROUP BY slot ORDER BY slot {order} LIMIT ?{}",
            self.planner_hint(&format!("INDEXED BY spans_by_{index}")),
            next + 1,
            wanted.sql,
            next + 2
        );
        let (low, high) = within.into_inner();
        self.query_all(&sql, &[&wanted.params[..], params![low, high, limit]].concat(), read_slot)
    }

    /// The times of the entries that have no spans yet, by slot. `None` if there are too many.
    fn unspanned_slots(&self) -> Result<Option<Vec<SlotTimes>>> {
        let (spanned, last) = (self.last_spanned_seq()?, self.last_seq()?);
        let sql = format!(
            "SELECT time >> {SLOT_BITS}, min(time), max(time) FROM entries {}
             WHERE seq > ?1 AND seq <= ?2 AND kind IN ('call', 'open', 'close') GROUP BY 1",
            self.planner_hint("NOT INDEXED")
        );
        let is_short = last - spanned <= MAX_UNSPANNED_ENTRIES;
        is_short.then(|| self.query_all(&sql, params![spanned, last], read_slot)).transpose()
    }

    pub(super) fn last_spanned_seq(&self) -> Result<i64> {
        self.query_one("SELECT spanned FROM tallied", &[], |row| row.get(0))
    }

    /// Call it for each entry that is erased. The entries of a span are erased together, and its last one last.
    pub(super) fn erase_span(&self, seq: i64) -> Result<()> {
        self.execute("UPDATE call_spans SET workspace = '', actor = '', session = '' WHERE seq = ?1", params![seq])
    }
}

/// Returns the index to use, and the conditions on a span of `tool`. `None` if spans would not help.
fn span_conditions<'a>(filter: &'a CallFilter, tool: Option<&'a str>) -> Option<(&'static str, Conditions<'a>)> {
    // The log has an index of commands.
    if filter.command.is_some() || filter.without_token {
        return None;
    }
    let outcome = filter.outcome.as_deref();
    let values: [(&str, SqlValue); 8] = [
        ("workspace", filter.workspace.as_ref().into()),
        ("actor", filter.actor.as_deref().map(actor_key).into()),
        ("session", filter.session.as_ref().into()),
        ("connector", filter.connector.as_ref().into()),
        ("tool", tool.into()),
        ("outcome", outcome.and_then(unless_ok).into()),
        ("ending", filter.ending.or(outcome.map(OutcomeClass::of)).and_then(|class| unless_ok(class.as_str())).into()),
        ("mutating", filter.mutating.filter(|mutating| *mutating).into()),
    ];
    let is_given = |name: &str| values.iter().any(|(column, value)| *column == name && *value != SqlValue::Null);
    let index = INDEXES.into_iter().find(|columns| columns.split('_').all(is_given))?;
    let mut wanted = Conditions::default();
    for (column, value) in values {
        wanted = wanted.and(&format!("{column} = ?"), value);
    }
    Some((index, wanted))
}

fn unless_ok(name: &str) -> Option<&str> {
    (name != "ok").then_some(name)
}

fn actor_key(actor: &str) -> SqlValue<'_> {
    SqlValue::Text(if actor.len() > MAX_ACTOR_BYTES {
        hex(&Sha256::digest(actor)).into()
    } else {
        Cow::Borrowed(actor)
    })
}

fn read_slot(row: SqlRow) -> Result<SlotTimes> {
    Ok((row.get(0)?, row.get(1)?..row.get::<i64>(2)?.saturating_add(1)))
}
