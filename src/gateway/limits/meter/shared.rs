//! Replicas count in the store. Each leases a ceiling's calls in blocks, which grow while they are used up quickly and
//! shrink to one near the ceiling. A call is counted before it is made, so a failure can lose calls but never add any.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use dashmap::DashMap;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::ceiling::{Ceiling, ceiling_reached, rate_limited};
use crate::model::record::CeilingKey;
use crate::model::refusal::Refusal;
use crate::policy::Grant;
use crate::store::Db;

pub const RETURN_UNUSED_INTERVAL: Duration = Duration::from_millis(100);
/// The unused calls of a block are returned after this.
const LEASE_TTL: Duration = Duration::from_millis(200);
/// Other replicas return their unused calls within this. It is worth the wait, since a guest at its ceiling stops.
const SETTLE_DELAY: Duration = Duration::from_millis(600);
/// A guest that keeps trying at its ceiling costs the store one query in this time.
const RECHECK_INTERVAL: Duration = Duration::from_millis(250);
const FORGET_AFTER: Duration = Duration::from_secs(60);
const MAX_BLOCK_SIZE: i64 = 1024;

/// Each lock is held during its query, so a guest has one query in flight however many calls it makes.
pub struct SharedMeter {
    db: Db,
    blocks: DashMap<(CeilingKey, u64), Arc<Mutex<Block>>>,
    /// Calls to return to the store.
    unused: DashMap<CeilingKey, i64>,
    /// Until when each workspace's grant is known to be at its rate.
    limited: DashMap<(String, String), Arc<Mutex<Option<Instant>>>>,
}

#[derive(Default)]
pub struct Block {
    size: i64,
    left: i64,
    leased_at: Option<Instant>,
    has_settled: bool,
}

impl SharedMeter {
    pub fn new(db: Db) -> Self {
        Self { db, blocks: DashMap::new(), unused: DashMap::new(), limited: DashMap::new() }
    }

    pub(super) async fn admit(&self, ceiling: Option<&Ceiling>, workspace: &str, grant: &Grant) -> Result<(), Refusal> {
        let Some(ceiling) = ceiling else { return self.take_rate(workspace, grant).await };
        let mut block = self.lease(ceiling).await?;
        self.take_rate(workspace, grant).await.map(|()| block.left -= 1)
    }

    /// Returns a block that has a call left.
    pub(super) async fn lease(&self, ceiling: &Ceiling) -> Result<OwnedMutexGuard<Block>, Refusal> {
        let slot = self.blocks.entry((ceiling.0.key.clone(), ceiling.1)).or_default().clone();
        let mut block = slot.lock_owned().await;
        if block.left == 0 && (block.size > 0 || !block.is_younger_than(RECHECK_INTERVAL)) {
            block = self.refill(block, ceiling).await?;
        }
        if block.left == 0 && !block.has_settled {
            tokio::time::sleep(SETTLE_DELAY).await;
            block.has_settled = true;
            block = self.refill(block, ceiling).await?;
        }
        if block.left > 0 { Ok(block) } else { Err(ceiling_reached(ceiling)) }
    }

    /// The block moves into the query, so that the leased calls are kept even if the guest disconnects meanwhile.
    async fn refill(
        &self,
        mut block: OwnedMutexGuard<Block>,
        ceiling: &Ceiling,
    ) -> Result<OwnedMutexGuard<Block>, Refusal> {
        let (charge, max) = (ceiling.0.clone(), ceiling.1.try_into().unwrap_or(i64::MAX));
        let wanted = if block.is_younger_than(LEASE_TTL) { (block.size * 2).clamp(1, MAX_BLOCK_SIZE) } else { 1 };
        let refilled = self.db.run(move |store| {
            block.size = store.lease_calls(&charge, max, wanted)?;
            (block.left, block.leased_at) = (block.size, Some(Instant::now()));
            Ok(block)
        });
        refilled.await.map_err(|_| Refusal::store_down())
    }

    async fn take_rate(&self, workspace: &str, grant: &Grant) -> Result<(), Refusal> {
        let Some(rate) = grant.spec.rate else { return Ok(()) };
        let (workspace, id) = (workspace.to_string(), grant.id().to_string());
        let slot = self.limited.entry((workspace.clone(), id.clone())).or_default().clone();
        let mut until = slot.lock().await;
        if until.is_none_or(|until| until <= Instant::now()) {
            let wait = self.db.run(move |store| store.acquire_rate_slot(&workspace, &id, rate)).await;
            *until = wait.map_err(|_| Refusal::store_down())?.map(|wait| Instant::now() + wait);
        }
        until.map_or(Ok(()), |until| Err(rate_limited(grant, rate, until.saturating_duration_since(Instant::now()))))
    }

    pub fn refund(&self, key: &CeilingKey) {
        *self.unused.entry(key.clone()).or_default() += 1;
    }

    pub fn return_unused(&self, stopping: bool) -> Result<()> {
        self.blocks.retain(|(key, _), slot| {
            let is_wanted = Arc::strong_count(slot) > 1;
            let Ok(mut block) = slot.try_lock() else { return true };
            if block.left > 0 && (stopping || !block.is_younger_than(LEASE_TTL)) {
                *self.unused.entry(key.clone()).or_default() += std::mem::take(&mut block.left);
            }
            is_wanted
                || block.is_younger_than(if block.has_settled { FORGET_AFTER } else { LEASE_TTL })
                || block.left > 0
        });
        // Dropping these also makes a rate that a reload has raised take effect.
        self.limited.retain(|_, slot| Arc::strong_count(slot) > 1);

        let mut unused = Vec::new();
        self.unused.retain(|key, calls| {
            unused.push((key.clone(), *calls));
            false
        });
        // This is never retried, because a return that seemed to fail may have been committed.
        unused.iter().try_for_each(|(key, calls)| self.db.blocking(|store| store.return_calls(key, *calls)))
    }
}

impl Block {
    fn is_younger_than(&self, age: Duration) -> bool {
        self.leased_at.is_some_and(|leased_at| leased_at.elapsed() < age)
    }
}
