//! A per-key rate limit, for sign-ins and for connecting accounts through a link.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use crate::admin::{AdminError, Result};

/// Counts each key's attempts in a one-minute window that starts at its first attempt.
pub(super) struct Throttle<Key> {
    tries: moka::sync::Cache<Key, Arc<AtomicU32>>,
    limit: u32,
}

impl<Key: Hash + Eq + Send + Sync + 'static> Throttle<Key> {
    pub fn per_minute(limit: u32) -> Self {
        Self {
            tries: moka::sync::Cache::builder().max_capacity(100_000).time_to_live(Duration::from_secs(60)).build(),
            limit,
        }
    }

    /// Counts an attempt before its outcome is known, so that concurrent attempts cannot exceed the limit.
    pub fn count_attempt(&self, key: Key) -> Result<LoginAttempt> {
        let tries = self.tries.get_with(key, Arc::default);
        match tries.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |made| (made < self.limit).then_some(made + 1)) {
            Ok(_) => Ok(LoginAttempt(tries)),
            Err(_) => Err(AdminError::new(429, "rate_limited", "there have been too many attempts", "Wait a minute.")),
        }
    }
}

pub(super) struct LoginAttempt(Arc<AtomicU32>);

impl LoginAttempt {
    pub fn refund(self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
