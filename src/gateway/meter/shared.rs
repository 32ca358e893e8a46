//! Replicas count in the store. Each leases a ceiling's calls in blocks, which grow while they are used up quickly and
//! shrink to one near the ceiling. A call is counted before it is made, so a failure can lose calls but never add any.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use dashmap::DashMap;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{Ceiling, rate_limited, used_up};
use crate::model::record::CeilingKey;
use crate::model::refusal::Refusal;
use crate::policy::Grant;
use crate::store::Db;

pub const RETURN_EVERY: Duration = Duration::from_millis(100);
/// What is left of a block goes back after this.
const LEASE_LIFE: Duration = Duration::from_millis(200);
/// By when other replicas have returned what they held. A guest that hears of the ceiling stops for good.
const SETTLE: Duration = Duration::from_millis(600);
/// A guest that keeps trying at its ceiling costs the store one look in this time.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(250);
const FORGET_AFTER: Duration = Duration::from_secs(60);
const LARGEST_BLOCK: i64 = 1024;

/// Each lock is held while the store is asked, so one guest has one question under way however many calls it makes.
pub struct Leases {
    db: Db,
    blocks: DashMap<(CeilingKey, u64), Arc<Mutex<Block>>>,
    /// Calls to hand back.
    unused: DashMap<CeilingKey, i64>,
    /// Until when each workspace's grant is known to be at its rate.
    limited: DashMap<(String, String), Arc<Mutex<Option<Instant>>>>,
}

#[derive(Default)]
pub struct Block {
    size: i64,
    left: i64,
    /// When the store last answered.
    asked: Option<Instant>,
    has_settled: bool,
}

impl Leases {
    pub fn new(db: Db) -> Self {
        Self { db, blocks: DashMap::new(), unused: DashMap::new(), limited: DashMap::new() }
    }

    pub(super) async fn admit(&self, ceiling: Option<&Ceiling>, workspace: &str, grant: &Grant) -> Result<(), Refusal> {
        let Some(ceiling) = ceiling else { return self.take_rate(workspace, grant).await };
        let mut block = self.lease(ceiling).await?;
        self.take_rate(workspace, grant).await.map(|()| block.left -= 1)
    }

    /// A block with a call left in it.
    pub(super) async fn lease(&self, ceiling: &Ceiling) -> Result<OwnedMutexGuard<Block>, Refusal> {
        let slot = self.blocks.entry((ceiling.0.key.clone(), ceiling.1)).or_default().clone();
        let mut block = slot.lock_owned().await;
        if block.left == 0 && (block.size > 0 || !block.is_younger_than(LOOK_AGAIN_AFTER)) {
            block = self.refill(block, ceiling).await?;
        }
        if block.left == 0 && !block.has_settled {
            tokio::time::sleep(SETTLE).await;
            block.has_settled = true;
            block = self.refill(block, ceiling).await?;
        }
        if block.left > 0 { Ok(block) } else { Err(used_up(ceiling)) }
    }

    /// The block goes along, so that what is leased is kept even if the guest has left by then.
    async fn refill(
        &self,
        mut block: OwnedMutexGuard<Block>,
        ceiling: &Ceiling,
    ) -> Result<OwnedMutexGuard<Block>, Refusal> {
        let (charge, most) = (ceiling.0.clone(), ceiling.1.try_into().unwrap_or(i64::MAX));
        let wanted = if block.is_younger_than(LEASE_LIFE) { (block.size * 2).clamp(1, LARGEST_BLOCK) } else { 1 };
        let refilled = self.db.run(move |store| {
            block.size = store.lease_calls(&charge, most, wanted)?;
            (block.left, block.asked) = (block.size, Some(Instant::now()));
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
            let wait = self.db.run(move |store| store.take_rate(&workspace, &id, rate)).await;
            *until = wait.map_err(|_| Refusal::store_down())?.map(|wait| Instant::now() + wait);
        }
        until.map_or(Ok(()), |until| Err(rate_limited(grant, rate, until.saturating_duration_since(Instant::now()))))
    }

    pub fn give_back(&self, key: &CeilingKey) {
        *self.unused.entry(key.clone()).or_default() += 1;
    }

    pub fn return_unused(&self, stopping: bool) -> Result<()> {
        self.blocks.retain(|(key, _), slot| {
            let is_wanted = Arc::strong_count(slot) > 1;
            let Ok(mut block) = slot.try_lock() else { return true };
            if block.left > 0 && (stopping || !block.is_younger_than(LEASE_LIFE)) {
                *self.unused.entry(key.clone()).or_default() += std::mem::take(&mut block.left);
            }
            is_wanted
                || block.is_younger_than(if block.has_settled { FORGET_AFTER } else { LEASE_LIFE })
                || block.left > 0
        });
        // A rate that a reload has raised is so noticed too.
        self.limited.retain(|_, slot| Arc::strong_count(slot) > 1);

        let mut unused = Vec::new();
        self.unused.retain(|key, calls| {
            unused.push((key.clone(), *calls));
            false
        });
        // Never tried again: a return that seemed to fail may have been made.
        unused.iter().try_for_each(|(key, calls)| self.db.blocking(|store| store.return_calls(key, *calls)))
    }
}

impl Block {
    fn is_younger_than(&self, age: Duration) -> bool {
        self.asked.is_some_and(|asked| asked.elapsed() < age)
    }
}
