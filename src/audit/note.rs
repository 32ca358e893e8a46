//! A serialized record, queued for the writer thread.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::record::{Charge, Door, Outcome, Record};
use crate::store::{Counted, Entry, Place};

const USUAL_BYTES: usize = 640;

/// The ceiling that an entry counts against, and by how much.
pub(super) type Spent = (Arc<Charge>, i64);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    /// A complete call in one entry.
    Call,
    Open,
    Close,
}

/// Keeps all its text in one allocation, since memory freed by another thread is cache-cold when it is reused.
pub(super) struct Note {
    pub kind: Kind,
    pub spent: Option<Spent>,
    time: i64,
    door: Door,
    mutating: bool,
    outcome: Outcome,
    duration_ms: Option<f64>,
    count: i64,
    text: String,
    /// Body, id, workspace, command and actor.
    columns: [Part; 5],
    /// Connector, grant, tool and approval.
    counted: [Part; 4],
}

type Part = Option<Range<u32>>;

impl Note {
    pub fn new(kind: Kind, record: &Record, spent: Option<Spent>) -> Self {
        let mut text = String::from_utf8(body_of(record)).unwrap_or_default();
        let body = Some(0..text.len() as u32);
        let mut keep = |part: Option<&String>| {
            let start = text.len() as u32;
            text.push_str(part?);
            Some(start..text.len() as u32)
        };
        let [workspace, command, actor] =
            [&record.workspace, &record.command, &record.actor].map(|part| keep(part.as_ref()));
        let columns = [body, keep(Some(&record.id)), workspace, command, actor];
        let counted =
            [&record.connector, &record.grant, &record.tool, &record.approval].map(|part| keep(part.as_ref()));
        let &Record { time, door, mutating, outcome, duration_ms, count, .. } = record;
        let (time, count) = (time.as_microsecond(), count as i64);
        Self { kind, spent, time, door, mutating, outcome, duration_ms, count, text, columns, counted }
    }

    pub fn body(&self) -> &str {
        self.text(&self.columns[0]).unwrap_or_default()
    }

    pub fn entry(&self, chain: i64, position: i64) -> Entry<'_> {
        let [body, id, workspace, command, actor] = self.columns.each_ref().map(|part| self.text(part));
        let (id, body) = (id.unwrap_or_default(), body.unwrap_or_default());
        Entry { chain, position, kind: self.kind.as_str(), id, time: self.time, workspace, command, actor, body }
    }

    /// Returns the same tally inputs that reading the stored entry would.
    pub fn counted(&self) -> (Place<'_>, Counted<'_>) {
        let &Self { time, mutating, duration_ms, count, .. } = self;
        let [_, _, workspace, command, _] = self.columns.each_ref().map(|part| self.text(part).unwrap_or_default());
        let [connector, grant, tool, approval] = self.counted.each_ref().map(|part| self.text(part));
        let (door, outcome, tool) = (self.door.as_str(), self.outcome.as_str(), tool.map(Into::into));
        (
            Place { kind: self.kind.as_str(), time, workspace, command },
            Counted { door, connector, grant, tool, mutating, approval, outcome, duration_ms, count },
        )
    }

    fn text(&self, part: &Part) -> Option<&str> {
        part.as_ref().and_then(|range| self.text.get(range.start as usize..range.end as usize))
    }
}

pub(super) fn body_of(record: &Record) -> Vec<u8> {
    // A record is strings, numbers and maps with string keys, which always serialize.
    let mut body = Vec::with_capacity(USUAL_BYTES);
    serde_json::to_writer(&mut body, record).ok();
    body
}

impl Kind {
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
            mutating: true,
            outcome: Outcome::UpstreamError,
            duration_ms: Some(1.25),
            count: 3,
            ..Record::new(Door::Console)
        };
        for record in [record, Record::new(Door::Shim)] {
            let note = Note::new(Kind::Close, &record, None);
            assert_eq!(note.counted().1, serde_json::from_str::<Counted>(note.entry(1, 1).body).unwrap());
        }
    }
}
