//! Erases the personal parts of entries. An erased entry keeps its MAC, so the chain and its logged heads still hold.
//!
//! What is left gets a seal, but only if the entry verified before. Erasure therefore never hides an edit.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::ChainKey;
use super::pending_entry::CeilingDelta;
use crate::model::incarnation::{Incarnation, WorkspaceOwner};
use crate::model::record::Record;
use crate::model::stored_json;
use crate::model::text::hex;
use crate::store::{LogEntry, Store, StoredEntry};

/// All else in a record is erased, so a new field is erased unless it is added here.
const KEPT_FIELDS: [&str; 10] =
    ["time", "door", "connector", "tool", "method", "mutating", "outcome", "status", "count", "poll"];
/// The hex digits at the end of an id.
const RANDOM_DIGITS: usize = 16;

impl ChainKey {
    /// Applies `edit`. What is left is sealed if the entry was authentic, and `may_seal`.
    pub fn erase(&self, entry: &mut StoredEntry, may_seal: bool, edit: impl FnOnce(&mut StoredEntry)) {
        let is_authentic = self.is_authentic(&entry.previous, entry.entry(), &entry.mac);
        edit(entry);
        entry.salt = None;
        let seal = self.erasure_seal(&entry.previous, entry.entry(), &entry.mac);
        entry.seal = (is_authentic && may_seal).then(|| seal.as_ref().into());
    }

    pub fn erase_call(&self, entry: &mut StoredEntry, may_seal: bool) {
        self.erase(entry, may_seal, |entry| {
            let (mut record, id) = (stored_json::record(&entry.body), self.erased_id(&entry.id));
            let mut left = json!(Record { id: id.clone(), erased: true, ..Record::default() });
            for name in KEPT_FIELDS {
                if let Some(value) = record.get_mut(name).map(Value::take) {
                    left[name] = value;
                }
            }
            (entry.id, entry.body) = (id, left.to_string());
            (entry.workspace, entry.command, entry.actor) = (None, None, None);
        })
    }

    /// Replaces an id's random part, which is the only salt of an entry from before format 6. Equal ids stay equal.
    pub fn erased_id(&self, id: &str) -> String {
        let start = id.get(..id.len().saturating_sub(RANDOM_DIGITS)).unwrap_or_default();
        format!("{start}{}", hex(&self.digest(b"I", id).as_ref()[..RANDOM_DIGITS / 2]))
    }

    /// Names the tombstone of this actor's use of a workspace id. With no actor, it names that of the id.
    pub fn tombstone(&self, workspace: &str, actor: Option<&str>) -> Vec<u8> {
        self.digest(b"T", &json!([workspace, actor]).to_string()).as_ref().into()
    }
}

/// Adds entries to the store, and erases those that arrive after their actor's erasure.
#[derive(Default)]
pub(super) struct Appender {
    /// When each tombstone expires, in milliseconds since 1970.
    tombstones: HashMap<Vec<u8>, i64>,
    version: i64,
}

impl Appender {
    /// Call it inside a transaction. `previous` is the MAC that the first entry follows. Returns the `seq` before that
    /// entry, unless any was erased.
    pub fn append<'a>(
        &mut self,
        store: &Store,
        key: &ChainKey,
        mut previous: &'a [u8],
        entries: impl Iterator<Item = (LogEntry<'a>, &'a [u8], Option<&'a CeilingDelta>)> + Clone,
    ) -> Result<Option<i64>> {
        self.refresh(store)?;
        let (mut erased, mut known) = (HashMap::new(), HashMap::new());
        for (entry, mac, _) in entries.clone().take_while(|_| !self.tombstones.is_empty()) {
            if let Some(workspace) = entry.workspace {
                let has_tombstone = || self.tombstones.contains_key(&key.tombstone(workspace, entry.actor));
                if *known.entry((workspace, entry.actor)).or_insert_with(has_tombstone)
                    && !store.incarnation(workspace)?.is_some_and(|life| is_of_life(entry, &life))
                {
                    let mut late = StoredEntry::new(0, entry, mac, previous);
                    key.erase_call(&mut late, true);
                    erased.insert(entry.position, late);
                }
            }
            previous = mac;
        }
        let stored = entries.clone().map(|(entry, mac, _)| match erased.get(&entry.position) {
            Some(late) => (late.entry(), mac),
            None => (entry, mac),
        });
        let seq = store.add_entries(stored)?;
        let kept = entries.filter(|(entry, ..)| !erased.contains_key(&entry.position));
        store.count_calls(kept.filter_map(|(.., delta)| delta))?;
        Ok(erased.is_empty().then_some(seq))
    }

    fn refresh(&mut self, store: &Store) -> Result<()> {
        for tombstone in store.tombstones_after(self.version)? {
            self.version = self.version.max(tombstone.version);
            self.tombstones.insert(tombstone.digest, tombstone.expires);
        }
        let now = Timestamp::now().as_millisecond();
        self.tombstones.retain(|_, expires| *expires > now);
        Ok(())
    }
}

/// Whether the call belongs to `life`, which is recorded under an id that has a tombstone.
fn is_of_life(entry: LogEntry<'_>, life: &Incarnation) -> bool {
    life.owner.actor == WorkspaceOwner::new(entry.actor, false).actor
        && life.began.is_none_or(|began| began.as_microsecond() <= entry.time)
        && !entry.is_refused_token()
}
