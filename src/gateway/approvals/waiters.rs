//! Tells the store which approvals a guest of this process still waits for, so that an approver can see it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::model::approval::WAITING_LEASE;
use crate::model::new_id;
use crate::store::{Db, Store};

const RENEW_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Waiters {
    gateway: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By approval. An entry of zero stays until the store has been told.
    counts: HashMap<String, usize>,
    has_changed: bool,
    stored_at: Option<Instant>,
}

/// Counts as a waiting guest until it is dropped.
pub(in crate::gateway) struct Waiter {
    waiters: Arc<Waiters>,
    id: String,
}

impl Waiters {
    pub fn new() -> Arc<Self> {
        Self { gateway: new_id("gw"), state: Mutex::default() }.into()
    }

    /// Call it in the transaction that stores or finds the approval, so that nobody sees it without its guest.
    pub fn add(self: &Arc<Self>, store: &Store, id: &str) -> Result<Waiter> {
        store.mark_guest_waiting(id, &self.gateway, WAITING_LEASE)?;
        let mut state = self.lock();
        *state.counts.entry(id.into()).or_default() += 1;
        state.has_changed = true;
        Ok(Waiter { waiters: self.clone(), id: id.into() })
    }

    /// Renews the leases of guests that wait, and ends those of guests that have stopped.
    pub async fn sync(self: &Arc<Self>, db: &Db) -> Result<()> {
        let is_due = {
            let State { counts, has_changed, stored_at } = &*self.lock();
            *has_changed || !counts.is_empty() && stored_at.is_none_or(|at| at.elapsed() > RENEW_INTERVAL)
        };
        if !is_due {
            return Ok(());
        }
        let waiters = self.clone();
        db.run(move |store| store.transact(|store| waiters.save(store))).await
    }

    fn save(&self, store: &Store) -> Result<()> {
        let (counts, has_changed) = {
            let mut state = self.lock();
            let counts = state.counts.clone();
            state.counts.retain(|_, count| *count > 0);
            state.stored_at = Some(Instant::now());
            (counts, std::mem::take(&mut state.has_changed))
        };
        counts.iter().try_for_each(|(id, count)| match count {
            0 => store.mark_guest_gone(id, &self.gateway),
            _ => store.mark_guest_waiting(id, &self.gateway, WAITING_LEASE),
        })?;
        if has_changed { store.announce_approvals() } else { Ok(()) }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut state = self.waiters.lock();
        if let Some(count) = state.counts.get_mut(&self.id) {
            *count = count.saturating_sub(1);
        }
        state.has_changed = true;
    }
}
