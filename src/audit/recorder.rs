//! The path's side of recording: it hands entries to the writer's thread, and waits only for a write's.

use std::sync::{Arc, mpsc};
use std::thread::Thread;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::note::{Kind, Note};
use super::writer::{Job, Writer};
use super::{ChainKey, Metrics};
use crate::model::record::{CeilingKey, Outcome, Record};
use crate::model::refusal::Refusal;
use crate::store::{Presummed, Store};

/// About what the writer gets through in the 100 ms that a crash may lose.
const MAX_BACKLOG: i64 = 4096;

pub struct Recorder {
    jobs: mpsc::Sender<Job>,
    writer: Thread,
    metrics: Arc<Metrics>,
    pub presummed: Presummed,
}

impl Recorder {
    pub fn start(store: Store, key: ChainKey, metrics: Arc<Metrics>) -> anyhow::Result<Arc<Self>> {
        let (jobs, queue) = mpsc::channel();
        let writer = Writer::new(store, key, metrics.clone())?;
        let presummed = writer.presummed.clone();
        let thread = std::thread::Builder::new().name("records".into()).spawn(move || writer.run(&queue))?;
        Ok(Arc::new(Self { jobs, writer: thread.thread().clone(), metrics, presummed }))
    }

    pub fn is_up(&self) -> bool {
        self.metrics.store_up.get() == 1
    }

    /// Waits while the store is behind. From here on the call has a record, however it ends.
    pub async fn begin(self: &Arc<Self>, record: Box<Record>) -> OpenCall {
        let started = Instant::now();
        while self.metrics.backlog.get() > MAX_BACKLOG && self.is_up() {
            self.writer.unpark();
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        self.metrics.in_flight.inc();
        OpenCall { recorder: self.clone(), record, started, opened: false, admitted: false, ceiling: None, owed: 0 }
    }

    /// Returns once every entry so far is on disk.
    pub async fn flush(&self) -> Result<(), Refusal> {
        self.submit_now(Job::Flush).await.map_err(|_| Refusal::store_down())
    }

    /// Writes what is queued, and tells whether that worked.
    pub fn stop(&self) -> bool {
        self.submit_now(Job::Stop).blocking_recv().is_ok()
    }

    fn submit(&self, job: Job) {
        self.metrics.backlog.inc();
        if self.jobs.send(job).is_err() {
            self.metrics.store_up.set(0);
        }
    }

    fn submit_now(&self, job: impl FnOnce(oneshot::Sender<()>) -> Job) -> oneshot::Receiver<()> {
        let (done, written) = oneshot::channel();
        self.submit(job(done));
        self.writer.unpark();
        written
    }
}

/// A call under way. Dropping it writes its last entry.
pub struct OpenCall {
    recorder: Arc<Recorder>,
    pub record: Box<Record>,
    started: Instant,
    opened: bool,
    admitted: bool,
    ceiling: Option<CeilingKey>,
    /// The change to that ceiling's count that no entry has carried yet.
    owed: i64,
}

impl OpenCall {
    /// Marks the call as one that is going out, and counts it against `ceiling`.
    pub fn admit(&mut self, ceiling: Option<CeilingKey>) {
        (self.admitted, self.owed, self.ceiling) = (true, 1, ceiling);
    }

    /// Nothing left the gateway after all. Gives the ceiling that the call no longer counts against.
    pub fn take_back(&mut self) -> Option<&CeilingKey> {
        (self.admitted, self.owed) = (false, self.owed - 1);
        self.ceiling.as_ref()
    }

    /// Queues the opening entry, so that a crash during a long call leaves a trace of it.
    pub fn open(&mut self) {
        if !std::mem::replace(&mut self.opened, true) {
            self.write(Kind::Open);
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

    fn write(&mut self, kind: Kind) {
        let owed = std::mem::take(&mut self.owed);
        let spent = self.ceiling.as_ref().filter(|_| owed != 0).map(|ceiling| (ceiling.clone().into(), owed));
        self.recorder.submit(Job::Write(Note::new(kind, &self.record, spent)));
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        let duration = self.started.elapsed();
        self.record.duration_ms = Some(duration.as_micros() as f64 / 1000.0);
        self.recorder.metrics.in_flight.dec();
        self.recorder.metrics.observe(&self.record, duration);
        if self.opened {
            self.write(Kind::Close);
        } else if self.admitted || !matches!(self.record.outcome, Outcome::Failed(_)) {
            self.write(Kind::Call);
        } else {
            self.recorder.submit(Job::Refusal(std::mem::take(&mut self.record)));
        }
    }
}
