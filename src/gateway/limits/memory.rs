//! Counts the memory that calls hold, for each workspace and for all of them together.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::config::Limits;
use crate::model::refusal::Refusal;
use crate::wire::Code;

/// A request that holds no more than this may use the last eighth of its workspace's share.
const SMALL_REQUEST_BYTES: usize = 256 << 10;
/// A request is copied this often on its way to an approval. The largest one must fit, however small the share is.
const MAX_COPIES_PER_REQUEST: usize = 8;
/// Once three quarters of the total are used, a workspace may hold only this fraction of what is free.
const FRACTION_OF_FREE: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct MemoryLimits {
    share: usize,
    /// The limit for a request that is its workspace's only large one.
    single: usize,
    total: usize,
}

impl MemoryLimits {
    pub fn of(limits: &Limits) -> Self {
        let share = limits.max_buffered_bytes.0;
        let single = large_request_share(share).max(limits.max_args_bytes.0.saturating_mul(MAX_COPIES_PER_REQUEST));
        Self { share, single, total: limits.max_total_buffered_bytes.0.max(share.max(single).saturating_mul(2)) }
    }
}

fn large_request_share(share: usize) -> usize {
    share - share / 8
}

/// The memory of several requests, split into the first [`SMALL_REQUEST_BYTES`] of each and the rest.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    small: usize,
    large: usize,
}

impl Usage {
    fn of_request(bytes: usize) -> Self {
        Self { small: bytes.min(SMALL_REQUEST_BYTES), large: bytes.saturating_sub(SMALL_REQUEST_BYTES) }
    }

    fn replace(self, before: Self, after: Self) -> Self {
        Self { small: self.small - before.small + after.small, large: self.large - before.large + after.large }
    }

    fn bytes(self) -> usize {
        self.small + self.large
    }
}

/// The memory of one connection's or stream's request.
pub(super) struct MemoryAccount {
    pub limits: MemoryLimits,
    total: Arc<AtomicUsize>,
    workspace: Arc<Mutex<Usage>>,
    /// Changes only while `workspace` is locked.
    own: AtomicUsize,
}

impl MemoryAccount {
    pub fn new(limits: MemoryLimits, total: Arc<AtomicUsize>, workspace: Arc<Mutex<Usage>>) -> Self {
        Self { limits, total, workspace, own: 0.into() }
    }

    fn take(&self, bytes: usize) -> Result<(), Refusal> {
        let refuse = |message, hint| Err(Refusal::new(Code::RateLimited, message, hint));
        let (MemoryLimits { share, single, total }, mut workspace) = (self.limits, self.workspace());
        let held = self.own.load(Relaxed);
        if held.saturating_add(bytes) > single {
            return refuse(
                "this call needs more memory than its workspace may use",
                "Send or ask for less in one call.",
            );
        }
        let own = Usage::of_request(held + bytes);
        let next = workspace.replace(Usage::of_request(held), own);
        let is_alone = next.large == own.large && next.small - own.small <= share / 8;
        if own.large > 0 && next.bytes() > large_request_share(share) && !is_alone {
            return refuse("too many of this workspace's large requests are under way", "Send them one at a time.");
        }
        if own.large == 0 && next.small > own.small && next.small + next.large.min(large_request_share(share)) > share {
            return refuse("this workspace's calls have used up its memory", "Let some calls end, then try again.");
        }
        let fits = |all: &usize| {
            *all <= total - total / 4 || next.bytes().saturating_mul(FRACTION_OF_FREE) <= total.saturating_sub(*all)
        };
        if self.total.fetch_update(Relaxed, Relaxed, |all| all.checked_add(bytes).filter(fits)).is_err() {
            return refuse("the gateway has too little memory left for this call", "Try again shortly, or send less.");
        }
        *workspace = next;
        self.own.store(held + bytes, Relaxed);
        Ok(())
    }

    fn release(&self, bytes: usize) {
        let mut workspace = self.workspace();
        let held = self.own.fetch_sub(bytes, Relaxed);
        *workspace = workspace.replace(Usage::of_request(held), Usage::of_request(held - bytes));
        self.total.fetch_sub(bytes, Relaxed);
    }

    fn workspace(&self) -> MutexGuard<'_, Usage> {
        self.workspace.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Memory that counts until this is dropped. The default belongs to no guest, and has no limit.
#[derive(Default)]
pub struct Reservation {
    account: Option<Arc<MemoryAccount>>,
    bytes: AtomicUsize,
}

impl Reservation {
    pub(super) fn new(account: Option<Arc<MemoryAccount>>) -> Self {
        Self { account, bytes: 0.into() }
    }

    /// Makes a second reservation for the same request. It works from any task.
    pub fn another(&self, bytes: usize) -> Result<Self, Refusal> {
        let another = Self::new(self.account.clone());
        another.grow(bytes).map(|()| another)
    }

    pub fn grow(&self, bytes: usize) -> Result<(), Refusal> {
        if let (Some(account), 1..) = (&self.account, bytes) {
            account.take(bytes)?;
            self.bytes.fetch_add(bytes, Relaxed);
        }
        Ok(())
    }

    pub fn resize(&self, bytes: usize) -> Result<(), Refusal> {
        self.shrink_to(bytes);
        self.grow(bytes.saturating_sub(self.bytes.load(Relaxed)))
    }

    pub fn shrink_to(&self, bytes: usize) {
        if let (Some(account), freed @ 1..) =
            (&self.account, self.bytes.fetch_min(bytes, Relaxed).saturating_sub(bytes))
        {
            account.release(freed);
        }
    }

    /// For an upper bound that may be far too high. It is capped, so that it cannot refuse a request that is alone.
    pub fn grow_by_at_most(&self, bound: usize) -> Result<(), Refusal> {
        let room = |account: &Arc<MemoryAccount>| account.limits.single.saturating_sub(account.own.load(Relaxed));
        self.grow(self.account.as_ref().map_or(0, |account| bound.min(room(account) / 4 * 3)))
    }

    pub(in crate::gateway) fn absorb(&mut self, mut other: Self) {
        if self.account.as_ref().map(Arc::as_ptr) == other.account.as_ref().map(Arc::as_ptr) {
            *self.bytes.get_mut() += std::mem::take(other.bytes.get_mut());
        } else {
            *self = other;
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    /// Makes requests of one new workspace.
    fn workspace(total: &Arc<AtomicUsize>) -> impl Fn(usize) -> Option<Reservation> {
        let (limits, usage) = (MemoryLimits::of(&Limits::default()), Arc::<Mutex<Usage>>::default());
        move |bytes| {
            let account = MemoryAccount::new(limits, total.clone(), usage.clone());
            Reservation::new(Some(account.into())).another(bytes).ok()
        }
    }

    fn fill(request: &impl Fn(usize) -> Option<Reservation>, bytes: usize) -> Vec<Reservation> {
        std::iter::from_fn(|| request(bytes)).take(100_000).collect()
    }

    #[test]
    fn large_requests_leave_room_for_small_ones_and_all_stay_within_the_share() {
        let total = Arc::default();
        let request = workspace(&total);
        let large = fill(&request, MIB);
        assert_eq!(large.len(), 224);
        let small = fill(&request, 16 << 10);
        assert_eq!(total.load(Relaxed), 256 * MIB);
        drop((large, small));
        assert_eq!(total.load(Relaxed), 0);
        assert!(request(225 * MIB).is_none() && request(224 * MIB).is_some());
    }

    #[test]
    fn many_greedy_workspaces_stay_within_the_total_and_leave_room_for_another() {
        let total = Arc::default();
        let greedy = |_| {
            let request = workspace(&total);
            [fill(&request, MIB), fill(&request, 16 << 10)]
        };
        let _held: Vec<_> = (0..50).map(greedy).collect();
        assert!((384 * MIB..512 * MIB).contains(&total.load(Relaxed)));
        assert!(workspace(&total)(100 << 10).is_some());
    }
}
