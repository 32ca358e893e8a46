//! Replays the records that a dead process left in its spools into a new chain.
//!
//! Only entries that the store lacks are added, so a replay may be interrupted or race with another.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Deserialize;

use super::chain::Salt;
use super::erasure::Appender;
use super::pending_entry::{CeilingDelta, EntryKind};
use super::{ChainKey, spool};
use crate::store::{ChainHead, LogEntry, Store};

/// Keeps the write lock brief.
const REPLAY_BATCH_SIZE: usize = 200;

/// `key` is called only if there is something to replay.
pub fn replay(store: &Store, folder: &Path, key: impl FnOnce() -> Result<ChainKey>) -> Result<()> {
    let mut spools =
        abandoned_spools(folder).with_context(|| format!("cannot read the spools in {}", folder.display()))?;
    if spools.is_empty() {
        return Ok(());
    }
    let key = key()?;
    let own = spool::file_prefix(&key);
    spools.retain(|(path, _)| has_prefix(path, &own));
    let mut calls = BTreeMap::<_, SpooledCall>::new();
    for (path, file) in &mut spools {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        for frame in spool::frames(&key, &bytes) {
            match frame.and_then(SpooledEntry::parse) {
                Some(note) => calls.entry((note.columns.time, note.columns.id.clone())).or_default().add(note),
                None => tracing::warn!(file = %path.display(), "a spooled record is damaged, and is left out"),
            }
        }
    }
    let mut chain = None;
    for calls in Vec::from_iter(calls.into_values()).chunks(REPLAY_BATCH_SIZE) {
        chain = store.transact(|store| add_missing(store, &key, chain, calls))?;
    }
    for (path, _) in spools {
        std::fs::remove_file(path).ok();
    }
    Ok(())
}

fn abandoned_spools(folder: &Path) -> std::io::Result<Vec<(PathBuf, File)>> {
    let mut spools = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        match has_prefix(&path, spool::PREFIX).then(|| File::open(&path)) {
            // The lock is shared, so that each of two concurrent replays returns only once the records are stored.
            Some(Ok(file)) if file.try_lock_shared().is_ok() => spools.push((path, file)),
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(spools)
}

fn has_prefix(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

fn add_missing(
    store: &Store,
    key: &ChainKey,
    chain: Option<ChainHead>,
    calls: &[SpooledCall],
) -> Result<Option<ChainHead>> {
    let mut missing = Vec::new();
    for call in calls {
        missing.extend(call.missing(store, key)?);
    }
    if missing.is_empty() {
        return Ok(chain);
    }
    let ChainHead { id, mut length, mut head, .. } = match chain {
        Some(chain) => chain,
        None => ChainHead { id: store.next_chain_id()?, ..ChainHead::default() },
    };
    let (previous, mut entries) = (head.clone(), Vec::new());
    for (kind, note) in &missing {
        length += 1;
        let entry = note.entry(id, length, *kind);
        head = key.entry_mac(&head, entry).as_ref().into();
        entries.push((entry, head.clone(), note.ceiling_delta.as_ref()));
    }
    let entries = entries.iter().map(|(entry, mac, delta)| (*entry, &mac[..], *delta));
    Appender::default().append(store, key, &previous, entries)?;
    let chain = key.seal(id, length, head);
    store.save_head(&chain).map(|()| Some(chain))
}

/// The spooled entries of one call.
#[derive(Default)]
struct SpooledCall {
    opening: Option<SpooledEntry>,
    ending: Option<SpooledEntry>,
}

impl SpooledCall {
    fn add(&mut self, note: SpooledEntry) {
        let slot = if note.kind == EntryKind::Open { &mut self.opening } else { &mut self.ending };
        // A flood's count may be in both spools.
        if slot.as_ref().is_none_or(|known| known.columns.count <= note.columns.count) {
            *slot = Some(note);
        }
    }

    fn missing(&self, store: &Store, key: &ChainKey) -> Result<Vec<(EntryKind, &SpooledEntry)>> {
        let Some(SpooledEntry { columns, .. }) = self.opening.as_ref().or(self.ending.as_ref()) else {
            return Ok(vec![]);
        };
        let mut stored = store.entry_kinds(&columns.id, columns.time.as_microsecond())?;
        stored.extend(store.entry_kinds(&key.erased_id(&columns.id), columns.time.as_microsecond())?);
        if stored.iter().any(|kind| kind != EntryKind::Open.as_str()) {
            return Ok(vec![]);
        }
        let is_whole = self.ending.as_ref().is_some_and(|ending| ending.kind == EntryKind::Call);
        let opening = self.opening.as_ref().filter(|_| stored.is_empty() && !is_whole);
        // Listings show a closing entry only if it has an opening entry.
        let last_kind = if opening.is_some() || !stored.is_empty() { EntryKind::Close } else { EntryKind::Call };
        let notes = [opening.map(|note| (EntryKind::Open, note)), self.ending.as_ref().map(|note| (last_kind, note))];
        Ok(notes.into_iter().flatten().collect())
    }
}

struct SpooledEntry {
    kind: EntryKind,
    ceiling_delta: Option<CeilingDelta>,
    columns: Columns,
    body: String,
    salt: Salt,
}

#[derive(Deserialize)]
struct Columns {
    id: String,
    time: Timestamp,
    workspace: Option<String>,
    command: Option<String>,
    actor: Option<String>,
    count: u64,
}

impl SpooledEntry {
    fn parse((header, body): (&str, &str)) -> Option<Self> {
        let (kind, ceiling_delta) = serde_json::from_str(header).ok()?;
        let columns = serde_json::from_str(body).ok()?;
        Some(Self { kind, ceiling_delta, columns, body: body.trim_end().into(), salt: rand::random() })
    }

    fn entry(&self, chain: i64, position: i64, kind: EntryKind) -> LogEntry<'_> {
        let Columns { id, time, workspace, command, actor, .. } = &self.columns;
        let [workspace, command, actor] = [workspace, command, actor].map(Option::as_deref);
        let (kind, time) = (kind.as_str(), time.as_microsecond());
        let (body, salt) = (&self.body, Some(&self.salt[..]));
        LogEntry { chain, position, kind, id, time, workspace, command, actor, body, salt, seal: None }
    }
}
