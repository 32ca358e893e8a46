//! A serialized record, queued for the writer thread.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::chain::Salt;
use crate::model::record::{Charge, Door, Outcome, Record};
use crate::store::{LogEntry, TallyColumns, TallyFields};

const INITIAL_BODY_CAPACITY: usize = 1024;

/// The ceiling that an entry counts against, and by how much.
pub(super) type CeilingDelta = (Arc<Charge>, i64);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum EntryKind {
    /// A complete call in one entry.
    Call,
    Open,
    Close,
}

/// Keeps all its text in one allocation, since memory freed by another thread is cache-cold when it is reused.
pub(super) struct PendingEntry {
    pub kind: EntryKind,
    pub ceiling_delta: Option<CeilingDelta>,
    time: i64,
    door: Door,
    mutating: bool,
    outcome: Outcome,
    duration_ms: Option<f64>,
    count: i64,
    poll: bool,
    salt: Salt,
    text: String,
    /// Body, id, workspace, command and actor.
    columns: [TextRange; 5],
    /// Connector, grant, tool, approval and session.
    counted: [TextRange; 5],
}

type TextRange = Option<Range<u32>>;

impl PendingEntry {
    pub fn new(kind: EntryKind, record: &Record, ceiling_delta: Option<CeilingDelta>) -> Self {
        let mut text = String::from_utf8(serialize_record(record)).unwrap_or_default();
        let body = Some(0..text.len() as u32);
        let mut keep = |part: Option<&String>| {
            let start = text.len() as u32;
            text.push_str(part?);
            Some(start..text.len() as u32)
        };
        let [workspace, command, actor] =
            [&record.workspace, &record.command, &record.actor].map(|part| keep(part.as_ref()));
        let columns = [body, keep(Some(&record.id)), workspace, command, actor];
        let counted = [&record.connector, &record.grant, &record.tool, &record.approval, &record.session]
            .map(|part| keep(part.as_ref()));
        let &Record { time, door, mutating, outcome, duration_ms, count, poll, .. } = record;
        let (time, count, salt) = (time.as_microsecond(), count as i64, rand::random());
        Self {
            kind,
            ceiling_delta,
            time,
            door,
            mutating,
            outcome,
            duration_ms,
            count,
            poll,
            salt,
            text,
            columns,
            counted,
        }
    }

    pub fn body(&self) -> &str {
        self.text(&self.columns[0]).unwrap_or_default()
    }

    pub fn entry(&self, chain: i64, position: i64) -> LogEntry<'_> {
        let [body, id, workspace, command, actor] = self.columns.each_ref().map(|part| self.text(part));
        let (id, body) = (id.unwrap_or_default(), body.unwrap_or_default());
        let (kind, time, salt) = (self.kind.as_str(), self.time, Some(&self.salt[..]));
        LogEntry { chain, position, kind, id, time, workspace, command, actor, body, salt, seal: None }
    }

    /// Returns the same tally inputs that reading the stored entry would.
    pub fn counted(&self) -> (TallyColumns<'_>, TallyFields<'_>) {
        let &Self { time, mutating, duration_ms, count, poll, .. } = self;
        let [_, id, workspace, command, actor] =
            self.columns.each_ref().map(|part| self.text(part).unwrap_or_default());
        let [connector, grant, tool, approval, session] = self.counted.each_ref().map(|part| self.text(part));
        let (door, outcome) = (self.door.as_str(), self.outcome.as_str());
        let (tool, session) = (tool.map(Into::into), session.map(Into::into));
        (
            TallyColumns { kind: self.kind.as_str(), id, time, workspace, command, actor },
            TallyFields {
                door,
                connector,
                grant,
                tool,
                session,
                mutating,
                approval,
                outcome,
                duration_ms,
                count,
                poll,
            },
        )
    }

    fn text(&self, part: &TextRange) -> Option<&str> {
        part.as_ref().and_then(|range| self.text.get(range.start as usize..range.end as usize))
    }
}

pub(super) fn serialize_record(record: &Record) -> Vec<u8> {
    // A record is strings, numbers and maps with string keys, which always serialize.
    let mut body = Vec::with_capacity(INITIAL_BODY_CAPACITY);
    serde_json::to_writer(&mut body, record).ok();
    body
}

impl EntryKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Call => "call",
            Self::Open => "open",
            Self::Close => "close",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_counted_of_a_note_is_what_its_entry_says() {
        let text = |text: &str| Some(text.to_string());
        let record = Record {
            connector: text("connector"),
            grant: text("grant"),
            tool: text("a \"tool\""),
            approval: text("approval"),
            session: text("a \"session\""),
            mutating: true,
            outcome: Outcome::UpstreamError,
            duration_ms: Some(1.25),
            count: 3,
            poll: true,
            ..Record::new(Door::Console)
        };
        for record in [record, Record::new(Door::Shim)] {
            let note = PendingEntry::new(EntryKind::Close, &record, None);
            assert_eq!(note.counted().1, serde_json::from_str::<TallyFields>(note.entry(1, 1).body).unwrap());
        }
    }
}
