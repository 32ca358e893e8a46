//! Keeps the stored incarnations and the snapshot's workspaces in sync.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::Snapshot;
use super::registry::STALE_AFTER;
use crate::model::life::{End, Life};
use crate::store::{Definition, LIFE, Store};

impl Snapshot {
    pub(super) fn apply_lives(&mut self, definitions: &[Definition]) -> Result<()> {
        for Definition { id, spec, .. } in definitions.iter().filter(|definition| definition.kind == LIFE) {
            let life: Life = serde_json::from_str(spec.as_deref().unwrap_or_default())?;
            if let Some(workspace) = self.authority.workspaces.get_mut(id).map(Arc::make_mut) {
                workspace.life = Life::seen(Some(&life), workspace.life.owner.clone());
            }
            Arc::make_mut(&mut self.lives).insert(id.clone(), life);
        }
        Ok(())
    }

    /// Called when a gateway loads its files. Returns how long to wait, as [`Self::record_incarnations`] does.
    pub(super) fn record_all_lives(&self, store: &Store) -> Result<Duration> {
        store.save_max_ttl(self.config.limits.max_ttl.0)?;
        self.record_lives(store, BTreeSet::from_iter(self.lives.keys().chain(self.authority.workspaces.keys())))
    }

    /// Called when the stored workspaces `ids` change. Skips any that a gateway's config file shadows, even if this
    /// process has different files.
    pub(super) fn record_stored_lives<'a>(
        &self,
        store: &Store,
        ids: impl Iterator<Item = &'a String>,
    ) -> Result<Duration> {
        self.record_lives(
            store,
            ids.filter(|id| self.lives.get(*id).is_none_or(|life| life.has_ended || !life.owner.in_file)),
        )
    }

    /// Call it inside a transaction, with all stored definitions applied. Returns how long to wait before reporting the
    /// change as done. After that wait, an `iat` in whole seconds is later than the end of the previous incarnation,
    /// and no replica still treats that incarnation as current.
    fn record_lives<'a>(&self, store: &Store, ids: impl IntoIterator<Item = &'a String>) -> Result<Duration> {
        let (end, mut wait) = (store.end_now()?, Duration::ZERO);
        for id in ids {
            let owner = self.authority.workspaces.get(id).map(|workspace| workspace.life.owner.clone());
            let last = self.lives.get(id);
            let Some(life) = Life::after(last, owner, end).filter(|life| Some(life) != last) else { continue };
            store.save_life(id, last, &life)?;
            let follows_closely = |last_end: End| end.at.duration_since(last_end.at).unsigned_abs() < STALE_AFTER;
            if !life.has_ended && life.last_end.is_some_and(follows_closely) {
                wait = STALE_AFTER;
            }
        }
        Ok(wait)
    }
}
