//! The thread that chains entries and commits them in groups.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use ring::hmac::Tag;
use tokio::sync::oneshot;

use super::flood::Flood;
use super::note::{Kind, Note};
use super::{ChainKey, Checkpoint, Metrics};
use crate::model::record::Record;
use crate::store::{ChainHead, Presummed, Store};

/// With the 40 ms that a read may run before it is opened, this keeps a crash's loss within 100 ms.
const TICK: Duration = Duration::from_millis(40);
const LOG_HEAD_EVERY: Duration = Duration::from_secs(60);
const LARGEST_GROUP: usize = 8192;

pub(super) enum Job {
    Write(Note),
    /// A call that never got under way, and so may be merely counted.
    Refusal(Box<Record>),
    /// Answered once all before it is on disk, and dropped if the store is down.
    Flush(oneshot::Sender<()>),
    Stop(oneshot::Sender<()>),
}

pub(super) struct Writer {
    store: Store,
    key: ChainKey,
    metrics: Arc<Metrics>,
    chain: ChainHead,
    /// Chained, and not yet on disk. Kept through an outage.
    batch: Vec<(Note, Tag)>,
    flood: Flood,
    pub presummed: Presummed,
    logged: (i64, Instant),
}

impl Writer {
    pub fn new(store: Store, key: ChainKey, metrics: Arc<Metrics>) -> anyhow::Result<Self> {
        store.prepare_to_append()?;
        let chain = store.transact(|store| {
            let chain = key.seal(store.next_chain_id()?, 0, Vec::new());
            store.save_head(&chain).map(|()| chain)
        })?;
        metrics.store_up.set(1);
        let (batch, flood, presummed) = Default::default();
        Ok(Self { store, key, metrics, chain, batch, flood, presummed, logged: (0, Instant::now()) })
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
                    Job::Write(note) => self.chain(note),
                    Job::Refusal(record) if was_up => {
                        self.flood
                            .admit(*record, now)
                            .into_iter()
                            .for_each(|record| self.chain(Note::new(Kind::Call, &record, None)));
                    }
                    Job::Refusal(record) => self.flood.count(*record, now),
                    Job::Flush(done) => waiting.push(done),
                    Job::Stop(done) => {
                        stopping = true;
                        waiting.push(done);
                    }
                }
            }
            if was_up || stopping {
                self.flood
                    .take(now, stopping)
                    .into_iter()
                    .for_each(|count| self.chain(Note::new(Kind::Call, &count, None)));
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

    fn chain(&mut self, note: Note) {
        self.chain.length += 1;
        let entry = note.entry(self.chain.id, self.chain.length);
        if note.kind != Kind::Open {
            tracing::debug!(record = entry.body, "call");
        }
        let mac = self.key.link(&self.chain.head, entry);
        mac.as_ref().clone_into(&mut self.chain.head);
        self.batch.push((note, mac));
    }

    /// Gives the `seq` that the new entries follow.
    fn write_batch(&self, store: &Store, was_up: bool) -> anyhow::Result<i64> {
        let ChainHead { id, length, head, .. } = &self.chain;
        // A commit that seemed to fail may have been made.
        let stored = if was_up { 0 } else { store.chain_head(*id)?.map_or(0, |stored| stored.length) };
        let batch = self.batch.iter().zip(length - self.batch.len() as i64 + 1..);
        let mut spent = HashMap::<_, i64>::new();
        let seq =
            store.add_entries(batch.filter(|(_, position)| *position > stored).map(|((note, mac), position)| {
                let entry = note.entry(*id, position);
                if let Some((key, calls)) = &note.spent {
                    *spent.entry((&*key.workspace, &*key.command, key.grant.as_deref())).or_default() += calls;
                }
                (entry, mac.as_ref())
            }))?;
        // A replica's calls were counted when it leased them.
        if !store.is_shared() {
            store.count_calls(spent)?;
        }
        store.save_head(&self.key.seal(*id, *length, head.clone())).map(|()| seq)
    }

    fn commit(&mut self, was_up: bool) -> bool {
        if self.batch.is_empty() {
            return true;
        }
        let written = self.store.transact(|store| self.write_batch(store, was_up));
        match &written {
            // Replicas take turns, so their stretches would be too short to be worth a transaction each.
            Ok(_) if was_up && self.store.is_shared() => {}
            Ok(seq) if was_up => self.presummed.add(*seq, self.batch.iter().map(|(note, _)| note.counted())),
            Ok(_) => tracing::info!("the store is back"),
            Err(error) if was_up => tracing::error!(%error, "the store is down, so calls are refused"),
            Err(_) => {}
        }
        if written.is_ok() {
            self.batch.clear();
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
