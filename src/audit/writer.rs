//! The thread that chains entries and commits them in groups.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::flood::Flood;
use super::{ChainKey, Checkpoint, Metrics};
use crate::model::record::{CeilingKey, Record};
use crate::store::{Batch, ChainHead, Entry, EntryKind, Store};

/// With the 40 ms that a read may run before it is opened, this keeps a crash's loss within 100 ms.
const TICK: Duration = Duration::from_millis(40);
const LOG_HEAD_EVERY: Duration = Duration::from_secs(60);
const USUAL_RECORD_BYTES: usize = 640;
const LARGEST_GROUP: usize = 8192;

pub(super) enum Job {
    /// The sender is used once the entry is on disk, and dropped if the store is down.
    Write(Box<Note>, Option<oneshot::Sender<()>>),
    ForgetCeilings(jiff::Timestamp),
    Stop(oneshot::Sender<()>),
}

pub(super) struct Note {
    pub kind: EntryKind,
    pub record: Record,
    pub spent: Option<(CeilingKey, i64)>,
    pub is_refusal: bool,
}

pub(super) struct Writer {
    store: Store,
    key: ChainKey,
    metrics: Arc<Metrics>,
    chain: ChainHead,
    /// Chained, and not yet on disk. Kept through an outage.
    batch: Batch,
    flood: Flood,
    logged: (i64, Instant),
}

impl Writer {
    pub fn new(mut store: Store, key: ChainKey, metrics: Arc<Metrics>) -> anyhow::Result<Self> {
        let chain = store.start_chain(|id| key.seal(id, 0, Vec::new()))?;
        metrics.store_up.set(1);
        Ok(Self {
            store,
            key,
            metrics,
            chain,
            batch: Batch::default(),
            flood: Flood::default(),
            logged: (0, Instant::now()),
        })
    }

    pub fn run(mut self, queue: &Receiver<Job>) {
        loop {
            let now = Instant::now();
            let was_up = self.metrics.store_up.get() == 1;
            let (mut waiting, mut stopping, mut taken) = (Vec::new(), false, 0);
            // While the store is down, refusals are only counted, so the whole queue can be taken.
            for job in queue.try_iter().take(if was_up { LARGEST_GROUP } else { usize::MAX }) {
                taken += 1;
                match job {
                    Job::Write(note, done) => {
                        self.take(*note, was_up, now);
                        waiting.extend(done);
                    }
                    Job::ForgetCeilings(cutoff) => {
                        self.store
                            .forget_ceilings(cutoff)
                            .unwrap_or_else(|error| tracing::warn!(%error, "cannot drop old ceilings"));
                    }
                    Job::Stop(done) => {
                        stopping = true;
                        waiting.push(done);
                    }
                }
            }
            if was_up || stopping {
                self.flood.take(now, stopping).into_iter().for_each(|count| self.chain(EntryKind::Call, count));
            }
            let is_up = self.commit(was_up);
            self.metrics.backlog.sub(taken as i64);
            if is_up {
                self.log_head(now, stopping);
            }
            for done in waiting.into_iter().filter(|_| is_up) {
                done.send(()).ok();
            }
            if stopping {
                return;
            }
            if taken < LARGEST_GROUP {
                std::thread::park_timeout(TICK.saturating_sub(now.elapsed()));
            }
        }
    }

    fn take(&mut self, Note { kind, record, spent, is_refusal }: Note, is_up: bool, now: Instant) {
        if let Some((ceiling, calls)) = spent {
            *self.batch.spent.entry(ceiling).or_default() += calls;
        }
        match (is_refusal, is_up) {
            (true, false) => self.flood.count(record, now),
            (true, true) => self.flood.admit(record, now).into_iter().for_each(|record| self.chain(kind, record)),
            (false, _) => self.chain(kind, record),
        }
    }

    fn chain(&mut self, kind: EntryKind, record: Record) {
        // A record is strings, numbers and maps with string keys, which always serialize.
        let mut body = Vec::with_capacity(USUAL_RECORD_BYTES);
        serde_json::to_writer(&mut body, &record).ok();
        let body = String::from_utf8(body).unwrap_or_default();
        if kind != EntryKind::Open {
            tracing::debug!(record = body, "call");
        }
        self.chain.length += 1;
        let mut entry = Entry {
            chain: self.chain.id,
            position: self.chain.length,
            kind: kind.as_str().into(),
            id: record.id,
            time: record.time.as_microsecond(),
            workspace: record.workspace,
            command: record.command,
            actor: record.actor,
            body,
            mac: Vec::new(),
        };
        entry.mac = self.key.link(&self.chain.head, &entry);
        self.chain.head.clone_from(&entry.mac);
        self.batch.entries.push(entry);
    }

    fn commit(&mut self, was_up: bool) -> bool {
        if self.batch.entries.is_empty() {
            return true;
        }
        let head = self.key.seal(self.chain.id, self.chain.length, self.chain.head.clone());
        let written = self.store.append(&self.batch, &head);
        match &written {
            Ok(()) if !was_up => tracing::info!("the store is back"),
            Err(error) if was_up => tracing::error!(%error, "the store is down, so calls are refused"),
            _ => {}
        }
        if written.is_ok() {
            self.batch = Batch::default();
        }
        self.metrics.store_up.set(written.is_ok().into());
        written.is_ok()
    }

    fn log_head(&mut self, now: Instant, stopping: bool) {
        let ChainHead { id, length, head, .. } = &self.chain;
        if *length > self.logged.0 && (stopping || now - self.logged.1 >= LOG_HEAD_EVERY) {
            tracing::info!(head = %Checkpoint { chain: *id, length: *length, head: head.clone() }, "record chain");
            self.logged = (*length, now);
        }
    }
}
