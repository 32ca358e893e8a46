//! Keeps the stored incarnations and the snapshot's workspaces in sync.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::Snapshot;
use super::registry::STALE_AFTER;
use crate::audit::ChainKey;
use crate::model::incarnation::{Incarnation, IncarnationEnd};
use crate::store::{Definition, INCARNATION, Store};

impl Snapshot {
    pub(super) fn apply_incarnations(&mut self, definitions: &[Definition]) -> Result<()> {
        for Definition { id, spec, .. } in definitions.iter().filter(|definition| definition.kind == INCARNATION) {
            let incarnation: Incarnation = serde_json::from_str(spec.as_deref().unwrap_or_default())?;
            if let Some(workspace) = self.authority.workspaces.get_mut(id).map(Arc::make_mut) {
                workspace.incarnation = Incarnation::effective(Some(&incarnation), workspace.incarnation.owner.clone());
            }
            self.incarnations.insert_mut(id.clone(), incarnation);
        }
        Ok(())
    }

    /// Called when a gateway loads its files. Returns how long to wait, as [`Self::record_incarnations`] does.
    pub(super) fn record_all_incarnations(&self, store: &Store, key: &ChainKey) -> Result<Duration> {
        store.save_max_ttl(self.config.limits.max_ttl.0)?;
        self.record_incarnations(
            store,
            key,
            BTreeSet::from_iter(self.incarnations.keys().chain(self.authority.workspaces.keys())),
        )
    }

    /// Called when the stored workspaces `ids` change. Skips any that a gateway's config file shadows, even if this
    /// process has different files.
    pub(super) fn record_stored_incarnations<'a>(
        &self,
        store: &Store,
        key: &ChainKey,
        ids: impl Iterator<Item = &'a String>,
    ) -> Result<Duration> {
        self.record_incarnations(
            store,
            key,
            ids.filter(|id| {
                self.incarnations.get(*id).is_none_or(|incarnation| incarnation.has_ended || !incarnation.owner.in_file)
            }),
        )
    }

    /// Call it inside a transaction, with all stored definitions applied. Returns how long to wait before reporting the
    /// change as done. After that wait, an `iat` in whole seconds is later than the end of the previous incarnation,
    /// and no replica still treats that incarnation as current.
    fn record_incarnations<'a>(
        &self,
        store: &Store,
        key: &ChainKey,
        ids: impl IntoIterator<Item = &'a String>,
    ) -> Result<Duration> {
        let (end, mut wait) = (store.incarnation_end_now()?, Duration::ZERO);
        for id in ids {
            let owner = self.authority.workspaces.get(id).map(|workspace| workspace.incarnation.owner.clone());
            let last = self.incarnations.get(id);
            // An id that was erased goes on from its last incarnation, so that the tokens of that one stay dead.
            let erased = if last.is_none() { store.erased_incarnation(&key.tombstone(id, None))? } else { None };
            let last = last.or(erased.as_ref());
            let Some(incarnation) = Incarnation::next(last, owner, end).filter(|incarnation| Some(incarnation) != last)
            else {
                continue;
            };
            store.save_incarnation(id, last, &incarnation)?;
            let follows_closely =
                |last_end: IncarnationEnd| end.at.duration_since(last_end.at).unsigned_abs() < STALE_AFTER;
            if !incarnation.has_ended && incarnation.last_end.is_some_and(follows_closely) {
                wait = STALE_AFTER;
            }
        }
        Ok(wait)
    }
}
