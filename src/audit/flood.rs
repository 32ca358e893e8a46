//! Aggregates a flood of refusals into counts, so that a guest cannot fill the disk with refused calls.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::model::record::{Door, Outcome, Record};

/// In each window, this many of a workspace's refusals get their own entries. Its polls have as many again, so that
/// they cannot take the place of refusals.
const MAX_INDIVIDUAL_REFUSALS: u32 = 200;
const WINDOW: Duration = Duration::from_secs(60);
/// How long a count accumulates before it is written.
const COUNT_FLUSH_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct RefusalAggregator {
    window_start: Option<Instant>,
    /// By workspace, and by whether they are polls.
    seen: HashMap<(Option<String>, bool), u32>,
    count_start: Option<Instant>,
    counts: HashMap<CountKey, RefusalCount>,
}

/// Workspace, command, door, outcome, and whether they are polls.
type CountKey = (Option<String>, Option<String>, Door, Outcome, bool);

pub(super) struct RefusalCount {
    pub record: Record,
    /// Where this count is in the spool file that is being written, so that it can be updated there.
    pub offset: Option<u64>,
}

impl RefusalAggregator {
    /// Whether the refusal gets its own entry. No new window starts while the store is down, which bounds memory.
    pub fn admit(&mut self, refusal: &Record, now: Instant, is_store_up: bool) -> bool {
        if self.window_start.is_none_or(|start| is_store_up && now - start >= WINDOW) {
            (self.window_start, self.seen) = (Some(now), HashMap::new());
        }
        let seen = self.seen.entry((refusal.workspace.clone(), refusal.poll)).or_default();
        *seen = seen.saturating_add(1);
        *seen <= MAX_INDIVIDUAL_REFUSALS
    }

    pub fn count(&mut self, refusal: Record, now: Instant) -> &mut RefusalCount {
        let Record { id, time, workspace, command, actor, session, door, outcome, poll, .. } = refusal;
        self.count_start.get_or_insert(now);
        let counted = self.counts.entry((workspace.clone(), command.clone(), door, outcome, poll));
        let count = counted.or_insert_with(|| RefusalCount {
            record: Record {
                id,
                time,
                workspace,
                command,
                actor,
                session,
                outcome,
                poll,
                count: 0,
                ..Record::new(door)
            },
            offset: None,
        });
        count.record.count += 1;
        count
    }

    pub fn counts(&mut self) -> impl Iterator<Item = &mut RefusalCount> {
        self.counts.values_mut()
    }

    /// Takes the counts that are due, or all of them if `stopping`.
    pub fn take(&mut self, now: Instant, stopping: bool) -> Vec<RefusalCount> {
        match self.count_start.take_if(|start| stopping || now - *start >= COUNT_FLUSH_INTERVAL) {
            Some(_) => std::mem::take(&mut self.counts).into_values().collect(),
            None => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_of_any_length_keeps_one_window_of_refusals() {
        let (mut flood, refusal, start) = (RefusalAggregator::default(), Record::new(Door::Shim), Instant::now());
        let mut admitted = |minute, is_store_up| {
            (0..300).filter(|_| flood.admit(&refusal, start + WINDOW * minute, is_store_up)).count()
        };
        assert_eq!([admitted(0, false), admitted(1, false), admitted(2, true)], [200, 0, 200]);
    }
}
