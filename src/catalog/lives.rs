//! Keeping the lives on record in step with the workspaces, and each workspace's `life` in step with the record.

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

    /// For a gateway that loads its files. Gives how long to wait, as [`Self::record_lives`] does.
    pub(super) fn record_all_lives(&self, store: &Store) -> Result<Duration> {
        store.save_max_ttl(self.config.limits.max_ttl.0)?;
        self.record_lives(store, BTreeSet::from_iter(self.lives.keys().chain(self.authority.workspaces.keys())))
    }

    /// For a change to the stored workspaces `ids`. One that a gateway's file defines is hidden by that, even if this
    /// process has other files.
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

    /// Inside a transaction, with all that is stored applied. Gives how long to wait before the change is reported
    /// done. After that, an `iat` in whole seconds is later than the end of the last life, and no replica still
    /// takes that life for the present one.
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
