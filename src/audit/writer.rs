//! The thread that chains entries and commits them in groups.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ring::hmac::Tag;

use super::erasure::Appender;
use super::pending_entry::{EntryKind, PendingEntry};
use super::queue::{CommitGroup, Queue};
use super::{ChainKey, Checkpoint, Metrics};
use crate::store::{ChainHead, Store, TallyBuffer};

const COMMIT_INTERVAL: Duration = Duration::from_millis(40);
const HEAD_LOG_INTERVAL: Duration = Duration::from_secs(60);
/// This still leaves the writer a quarter of a core that is busy with one other thread.
const NICENESS: i32 = 5;

pub(super) struct Writer {
    store: Store,
    key: ChainKey,
    queue: Arc<Queue>,
    metrics: Arc<Metrics>,
    chain: ChainHead,
    /// Entries that are chained but not yet committed. They are kept through an outage.
    batch: Vec<(PendingEntry, Tag)>,
    /// The MAC that the batch follows.
    committed_head: Vec<u8>,
    appender: Appender,
    pub tally_buffer: TallyBuffer,
    logged: (i64, Instant),
}

impl Writer {
    pub fn new(store: Store, key: ChainKey, queue: Arc<Queue>, metrics: Arc<Metrics>) -> anyhow::Result<Self> {
        store.prepare_to_append()?;
        let chain = store.transact(|store| {
            let chain = key.seal(store.next_chain_id()?, 0, Vec::new());
            store.save_head(&chain).map(|()| chain)
        })?;
        metrics.store_up.set(1);
        let ((batch, committed_head, appender, tally_buffer), logged) = (Default::default(), (0, Instant::now()));
        Ok(Self { store, key, queue, metrics, chain, batch, committed_head, appender, tally_buffer, logged })
    }

    pub fn run(mut self) {
        lower_thread_priority();
        loop {
            let (now, was_up) = (Instant::now(), self.metrics.store_up.get() == 1);
            let CommitGroup { entries, waiters, is_last } = self.queue.take(now, was_up);
            let taken = entries.len();
            entries.into_iter().for_each(|note| self.chain(note));
            let is_up = self.commit(was_up);
            self.metrics.backlog.sub(taken as i64);
            if is_up {
                self.queue.release_spools(is_last);
                self.log_head(now, is_last);
            }
            for done in waiters.into_iter().filter(|_| is_up) {
                done.send(()).ok();
            }
            if is_last {
                return;
            }
            std::thread::park_timeout(COMMIT_INTERVAL.saturating_sub(now.elapsed()));
        }
    }

    fn chain(&mut self, note: PendingEntry) {
        self.chain.length += 1;
        let entry = note.entry(self.chain.id, self.chain.length);
        if note.kind != EntryKind::Open {
            tracing::debug!(record = entry.body, "call");
        }
        let mac = self.key.entry_mac(&self.chain.head, entry);
        mac.as_ref().clone_into(&mut self.chain.head);
        self.batch.push((note, mac));
    }

    /// Returns what [`Appender::append`] does.
    fn write_batch(&mut self, was_up: bool) -> anyhow::Result<Option<i64>> {
        let Self { store, key, batch, committed_head, appender, chain: ChainHead { id, length, head, .. }, .. } = self;
        let (id, length) = (*id, *length);
        store.transact(|store| {
            // A commit that reported an error may have succeeded.
            let stored = if was_up { None } else { store.chain_head(id)? };
            let (stored, previous) = stored.as_ref().map_or((0, &committed_head[..]), |at| (at.length, &at.head[..]));
            let entries =
                batch.iter().zip(length - batch.len() as i64 + 1..).filter(|(_, position)| *position > stored);
            let entries = entries
                .map(|((note, mac), position)| (note.entry(id, position), mac.as_ref(), note.ceiling_delta.as_ref()));
            let seq = appender.append(store, key, previous, entries)?;
            store.save_head(&key.seal(id, length, head.clone())).map(|()| seq)
        })
    }

    fn commit(&mut self, was_up: bool) -> bool {
        if self.batch.is_empty() {
            return true;
        }
        let written = self.write_batch(was_up);
        match &written {
            // Replicas' entries interleave, so each range would be too short to be worth its own tally transaction.
            Ok(_) if was_up && self.store.is_shared() => {}
            // Entries that were erased are tallied from the log, where they name nobody.
            Ok(None) if was_up => {}
            Ok(Some(seq)) if was_up => self.tally_buffer.add(*seq, self.batch.iter().map(|(note, _)| note.counted())),
            Ok(_) => tracing::info!("the store is back"),
            Err(error) if was_up => tracing::error!(%error, "the store is down, so calls are refused"),
            Err(_) => {}
        }
        if written.is_ok() {
            self.batch.clear();
            self.committed_head.clone_from(&self.chain.head);
        }
        self.metrics.store_up.set(written.is_ok().into());
        written.is_ok()
    }

    fn log_head(&mut self, now: Instant, stopping: bool) {
        let ChainHead { id, length, head, .. } = &self.chain;
        if *length > self.logged.0 && (stopping || now - self.logged.1 >= HEAD_LOG_INTERVAL) {
            tracing::info!(head = %Checkpoint { chain: *id, length: *length, head: head.clone() }, "record chain");
            self.logged = (*length, now);
        }
    }
}

/// On a core that it shares with calls, a commit would otherwise hold up each call that arrives meanwhile.
fn lower_thread_priority() {
    // Only on Linux is niceness a thread's own.
    if cfg!(target_os = "linux") {
        rustix::process::nice(NICENESS).ok();
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.metrics.store_up.set(0);
        self.queue.close();
    }
}
