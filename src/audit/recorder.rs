//! Records calls: spools their entries and queues them for the writer thread. Only a write waits for the commit.

use std::path::Path;
use std::sync::Arc;
use std::thread::Thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use tokio::sync::oneshot;

use super::pending_entry::{CeilingDelta, EntryKind, PendingEntry};
use super::queue::Queue;
use super::spool::SpoolPin;
use super::writer::Writer;
use super::{ChainKey, Metrics};
use crate::model::record::{Charge, Outcome, Record};
use crate::model::refusal::Refusal;
use crate::store::{Store, TallyBuffer};

/// About as many entries as the writer commits in 100 ms.
const MAX_BACKLOG: i64 = 4096;

pub struct Recorder {
    queue: Arc<Queue>,
    writer: Thread,
    metrics: Arc<Metrics>,
    pub tally_buffer: TallyBuffer,
}

impl Recorder {
    /// The spools are created in `folder`.
    pub fn start(store: Store, folder: &Path, key: ChainKey, metrics: Arc<Metrics>) -> anyhow::Result<Arc<Self>> {
        let queue = Queue::new(folder, key.clone(), metrics.clone());
        let queue = Arc::new(queue.with_context(|| format!("cannot make a spool in {}", folder.display()))?);
        let writer = Writer::new(store, key, queue.clone(), metrics.clone())?;
        let tally_buffer = writer.tally_buffer.clone();
        let thread = std::thread::Builder::new().name("records".into()).spawn(move || writer.run())?;
        Ok(Arc::new(Self { queue, writer: thread.thread().clone(), metrics, tally_buffer }))
    }

    /// The calls whose records have begun and not yet been closed.
    pub fn open_calls(&self) -> i64 {
        self.metrics.in_flight.get()
    }

    pub fn is_up(&self) -> bool {
        self.metrics.store_up.get() == 1
    }

    /// Waits while the backlog is too long. After this the call gets a record, however it ends.
    pub async fn begin(self: &Arc<Self>, record: Box<Record>) -> OpenCall {
        let started = Instant::now();
        while self.metrics.backlog.get() > MAX_BACKLOG && self.is_up() {
            self.writer.unpark();
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        self.metrics.in_flight.inc();
        let recorder = self.clone();
        OpenCall {
            recorder,
            record,
            started,
            spooled: None,
            opened: false,
            admitted: false,
            was_sent: false,
            ceiling: None,
            unrecorded_delta: 0,
        }
    }

    /// Returns once every entry so far is on disk.
    pub async fn flush(&self) -> Result<(), Refusal> {
        self.commit_now(false).await.map_err(|_| Refusal::store_down())
    }

    /// Commits the queue and stops the writer. Returns `false` on failure, and the entries then stay in the spools.
    pub fn stop(&self) -> bool {
        self.commit_now(true).blocking_recv().is_ok()
    }

    fn commit_now(&self, is_last: bool) -> oneshot::Receiver<()> {
        let written = self.queue.request_flush(is_last);
        self.writer.unpark();
        written
    }
}

/// A call in progress. Dropping it writes its last entry.
pub struct OpenCall {
    recorder: Arc<Recorder>,
    pub record: Box<Record>,
    started: Instant,
    /// Set while the call is recorded only in a spool.
    spooled: Option<SpoolPin>,
    opened: bool,
    admitted: bool,
    /// Whether an upstream may have seen the request.
    pub was_sent: bool,
    ceiling: Option<Arc<Charge>>,
    /// The change to the ceiling's count that no entry includes yet.
    unrecorded_delta: i64,
}

impl OpenCall {
    /// Marks the call as about to be sent, and counts it against `ceiling`.
    pub fn admit(&mut self, ceiling: Option<Arc<Charge>>) {
        (self.admitted, self.unrecorded_delta, self.ceiling) = (true, 1, ceiling);
    }

    /// Reverses `admit` when nothing was sent. Returns the ceiling that the call no longer counts against.
    pub fn undo_admit(&mut self) -> Option<&Charge> {
        (self.admitted, self.unrecorded_delta) = (false, self.unrecorded_delta - 1);
        self.ceiling.as_deref()
    }

    /// Call it before sending a read, so that its record survives a crash. A call that runs long must also be opened.
    pub fn spool(&mut self) -> Result<(), Refusal> {
        let spooled = self.recorder.queue.spool(&self.record, &self.ceiling_delta());
        self.spooled = Some(spooled.map_err(|_| Refusal::store_down())?);
        Ok(())
    }

    /// Queues the opening entry, so that a long call is in the store while it runs.
    pub fn open(&mut self) {
        if !std::mem::replace(&mut self.opened, true) {
            self.write(EntryKind::Open);
        }
    }

    /// Returns once the opening entry is on disk.
    pub async fn open_durably(&mut self) -> Result<(), Refusal> {
        self.open();
        self.recorder.flush().await
    }

    pub fn close(mut self, outcome: Outcome) {
        self.record.outcome = outcome;
    }

    pub fn fail(mut self, refusal: &Refusal) {
        self.record.fail(refusal);
    }

    fn ceiling_delta(&self) -> Option<CeilingDelta> {
        self.ceiling
            .as_ref()
            .filter(|_| self.unrecorded_delta != 0)
            .map(|ceiling| (ceiling.clone(), self.unrecorded_delta))
    }

    fn write(&mut self, kind: EntryKind) {
        self.recorder.queue.push(PendingEntry::new(kind, &self.record, self.ceiling_delta()));
        (self.unrecorded_delta, self.spooled) = (0, None);
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        let duration = self.started.elapsed();
        self.record.duration_ms = Some(duration.as_micros() as f64 / 1000.0);
        self.recorder.metrics.in_flight.dec();
        self.recorder.metrics.observe(&self.record, duration);
        // The metric keeps the error code, which alerts go by.
        if self.was_sent && self.record.mutating {
            self.record.outcome = self.record.outcome.for_sent_write();
        }
        if self.opened {
            self.write(EntryKind::Close);
        } else if self.admitted || self.spooled.is_some() || !matches!(self.record.outcome, Outcome::Failed(_)) {
            self.write(EntryKind::Call);
        } else {
            self.recorder.queue.push_refusal(std::mem::take(&mut *self.record), self.recorder.is_up());
        }
    }
}
