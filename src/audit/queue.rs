//! The queue of entries for the writer. Each entry is also spooled, so a killed process loses none.
//!
//! Two spools alternate: new frames go to the active one, and the standby is cleared once its entries are committed.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio::sync::oneshot;

use super::flood::{RefusalAggregator, RefusalCount};
use super::pending_entry::{CeilingDelta, EntryKind, PendingEntry, serialize_record};
use super::spool::{Spool, SpoolFrame, SpoolPin};
use super::{ChainKey, Metrics};
use crate::model::record::Record;

pub(super) struct Queue {
    key: ChainKey,
    metrics: Arc<Metrics>,
    state: Mutex<QueueState>,
}

struct QueueState {
    next: CommitGroup,
    flood: RefusalAggregator,
    active: Spool,
    standby: Spool,
    /// Whether the writer has taken every entry in the standby spool.
    is_standby_taken: bool,
    is_closed: bool,
}

/// The entries that the writer commits in one transaction.
#[derive(Default)]
pub(super) struct CommitGroup {
    pub entries: Vec<PendingEntry>,
    /// Notified once the entries are on disk, and dropped if the store is down.
    pub waiters: Vec<oneshot::Sender<()>>,
    pub is_last: bool,
}

impl Queue {
    pub fn new(folder: &Path, key: ChainKey, metrics: Arc<Metrics>) -> io::Result<Self> {
        let (active, standby) = (Spool::create(folder, &key)?, Spool::create(folder, &key)?);
        let (next, flood) = Default::default();
        let state = QueueState { next, flood, active, standby, is_standby_taken: false, is_closed: false };
        Ok(Self { key, metrics, state: state.into() })
    }

    /// Spools an opening entry without queueing it. Keep the pin until the call has pushed an entry.
    pub fn spool(&self, record: &Record, spent: &Option<CeilingDelta>) -> io::Result<SpoolPin> {
        let frame = SpoolFrame::new(&self.key, &(EntryKind::Open, spent), &serialize_record(record));
        let mut state = self.state();
        if state.is_closed {
            return Err(io::Error::other("the writer has stopped"));
        }
        state.active.append(&frame).map(|_| state.active.pin())
    }

    pub fn push(&self, note: PendingEntry) {
        let frame = SpoolFrame::new(&self.key, &(note.kind, &note.ceiling_delta), note.body().as_bytes());
        let mut state = self.state();
        // Ignore a spool error: it is too late to refuse the call, and the store may still accept the entry.
        state.active.append(&frame).ok();
        state.next.entries.push(note);
        self.metrics.backlog.inc();
    }

    /// Queues a call that was refused before it started. In a flood it is only counted.
    pub fn push_refusal(&self, refusal: Record, is_store_up: bool) {
        let (mut state, now) = (self.state(), Instant::now());
        if state.flood.admit(&refusal, now, is_store_up) {
            drop(state);
            return self.push(PendingEntry::new(EntryKind::Call, &refusal, None));
        }
        let QueueState { flood, active, .. } = &mut *state;
        self.spool_count(active, flood.count(refusal, now));
    }

    /// The receiver completes once everything queued is on disk.
    pub fn request_flush(&self, is_last: bool) -> oneshot::Receiver<()> {
        let (mut state, (done, written)) = (self.state(), oneshot::channel());
        if !state.is_closed {
            state.next.waiters.push(done);
            state.next.is_last |= is_last;
        }
        written
    }

    pub fn take(&self, now: Instant, is_store_up: bool) -> CommitGroup {
        let mut state = self.state();
        let QueueState { next, flood, active, standby, is_standby_taken, .. } = &mut *state;
        let mut group = std::mem::take(next);
        next.entries.reserve(group.entries.len());
        if is_store_up || group.is_last {
            for count in flood.take(now, group.is_last) {
                group.entries.push(PendingEntry::new(EntryKind::Call, &count.record, None));
                self.metrics.backlog.inc();
            }
        }
        if standby.is_empty() && !active.is_empty() {
            std::mem::swap(active, standby);
            for count in flood.counts() {
                count.offset = None;
                self.spool_count(active, count);
            }
        }
        *is_standby_taken = !standby.is_pinned();
        group
    }

    /// Clears the spools that are no longer needed. Call it once every group so far is on disk.
    pub fn release_spools(&self, is_last: bool) {
        let mut state = self.state();
        if state.is_standby_taken && !state.standby.is_empty() {
            state.standby.clear();
        }
        if is_last && state.is_standby_taken && !state.active.is_pinned() && state.next.entries.is_empty() {
            state.is_closed = true;
            state.active.remove();
            state.standby.remove();
        }
    }

    pub fn close(&self) {
        let mut state = self.state();
        state.is_closed = true;
        state.next.waiters.clear();
    }

    /// A count has one frame, padded and rewritten in place as it grows, so a flood cannot fill the disk.
    fn spool_count(&self, spool: &mut Spool, RefusalCount { record, offset }: &mut RefusalCount) {
        let mut body = serialize_record(record);
        body.resize(body.len() + (u64::MAX.ilog10() - record.count.max(1).ilog10()) as usize, b' ');
        let frame = SpoolFrame::new(&self.key, &(EntryKind::Call, None::<CeilingDelta>), &body);
        *offset = match *offset {
            Some(offset) => spool.replace(offset, &frame).ok().map(|()| offset),
            None => spool.append(&frame).ok(),
        };
    }

    fn state(&self) -> MutexGuard<'_, QueueState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
