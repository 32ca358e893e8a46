//! A record on its way to the writer.

use std::ops::Range;

use crate::model::record::Record;
use crate::store::Entry;

const USUAL_BYTES: usize = 640;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A whole call.
    Call,
    Open,
    Close,
}

/// All its text is in one buffer. Memory that another thread frees comes back cold, so the fewer pieces the better.
pub(super) struct Note {
    pub kind: Kind,
    /// The grant whose ceiling it counts against (empty for the command's own), and by how much.
    pub spent: Option<(String, i64)>,
    time: i64,
    text: String,
    /// Body, id, workspace, command and actor.
    parts: [Option<Range<usize>>; 5],
}

impl Note {
    pub fn new(kind: Kind, record: &Record, spent: Option<(String, i64)>) -> Self {
        // A record is strings, numbers and maps with string keys, which always serialize.
        let mut body = Vec::with_capacity(USUAL_BYTES);
        serde_json::to_writer(&mut body, record).ok();
        let mut text = String::from_utf8(body).unwrap_or_default();
        let body = Some(0..text.len());
        let [id, workspace, command, actor] =
            [Some(&record.id), record.workspace.as_ref(), record.command.as_ref(), record.actor.as_ref()].map(|part| {
                text.push_str(part?);
                Some(text.len() - part?.len()..text.len())
            });
        Self { kind, spent, time: record.time.as_microsecond(), text, parts: [body, id, workspace, command, actor] }
    }

    pub fn entry(&self, chain: i64, position: i64) -> Entry<'_> {
        let [body, id, workspace, command, actor] = self.parts.clone().map(|range| self.text.get(range?));
        let kind = match self.kind {
            Kind::Call => "call",
            Kind::Open => "open",
            Kind::Close => "close",
        };
        Entry {
            chain,
            position,
            kind,
            id: id.unwrap_or_default(),
            time: self.time,
            workspace,
            command,
            actor,
            body: body.unwrap_or_default(),
        }
    }
}
