//! A guest can be refused far faster than a disk should fill, so a flood is recorded as a count.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::model::record::{Door, Outcome, Record};

/// In each window, a workspace's first refusals are recorded one by one.
const SINGLY: u32 = 200;
const WINDOW: Duration = Duration::from_secs(60);
/// How long a count grows before it is written.
const COUNT_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Flood {
    window_start: Option<Instant>,
    seen: HashMap<Option<String>, u32>,
    count_start: Option<Instant>,
    counts: HashMap<(Option<String>, Option<String>, Door, Outcome), Record>,
}

impl Flood {
    /// Gives the refusal back if it should have an entry of its own.
    pub fn admit(&mut self, refusal: Record, now: Instant) -> Option<Record> {
        if self.window_start.is_none_or(|start| now - start >= WINDOW) {
            (self.window_start, self.seen) = (Some(now), HashMap::new());
        }
        let seen = self.seen.entry(refusal.workspace.clone()).or_default();
        if *seen < SINGLY {
            *seen += 1;
            return Some(refusal);
        }
        self.count(refusal, now);
        None
    }

    pub fn count(&mut self, refusal: Record, now: Instant) {
        let Record { id, time, workspace, command, actor, session, door, outcome, .. } = refusal;
        self.count_start.get_or_insert(now);
        let counted = self.counts.entry((workspace.clone(), command.clone(), door, outcome));
        counted
            .or_insert_with(|| Record {
                id,
                time,
                workspace,
                command,
                actor,
                session,
                outcome,
                count: 0,
                ..Record::new(door)
            })
            .count += 1;
    }

    /// The counts that are due, or all of them if `stopping`.
    pub fn take(&mut self, now: Instant, stopping: bool) -> Vec<Record> {
        match self.count_start.take_if(|start| stopping || now - *start >= COUNT_FOR) {
            Some(_) => std::mem::take(&mut self.counts).into_values().collect(),
            None => Vec::new(),
        }
    }
}
