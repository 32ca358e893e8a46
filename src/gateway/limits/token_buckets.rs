//! Rate-limits requests that no ceiling counts.

use std::time::{Duration, Instant};

use dashmap::DashMap;

use crate::model::notation::Rate;
use crate::model::refusal::Refusal;
use crate::wire::Code;

/// A token bucket for each key, stored as the time when it will be full again.
pub(super) struct TokenBuckets {
    /// What they count, in the words of a refusal.
    subject: &'static str,
    full_at: DashMap<String, Instant>,
}

impl TokenBuckets {
    pub fn new(subject: &'static str) -> Self {
        Self { subject, full_at: DashMap::new() }
    }

    pub fn spend(&self, key: &str, rate: Rate) -> Result<(), Refusal> {
        let now = Instant::now();
        let mut full_at = self.full_at.entry(key.into()).or_insert(now);
        *full_at = after_one_more(*full_at, rate, now).map_err(|wait| self.rate_limited(rate, wait))?;
        Ok(())
    }

    /// Checks that there is room, and spends nothing.
    pub fn check(&self, key: &str, rate: Rate) -> Result<(), Refusal> {
        let Some(full_at) = self.full_at.get(key) else { return Ok(()) };
        after_one_more(*full_at, rate, Instant::now()).map(drop).map_err(|wait| self.rate_limited(rate, wait))
    }

    pub fn refund(&self, key: &str, rate: Rate, count: u32) {
        if let Some(mut full_at) = self.full_at.get_mut(key) {
            *full_at = full_at.checked_sub(rate.window / rate.calls * count).unwrap_or_else(Instant::now);
        }
    }

    pub fn remove_full(&self) {
        self.full_at.retain(|_, full_at| *full_at > Instant::now());
    }

    fn rate_limited(&self, rate: Rate, wait: Duration) -> Refusal {
        let wait = Duration::from_secs(wait.as_secs() + 1);
        let message = format!("{} are limited to {rate}", self.subject);
        let hint = format!("Wait {} s, then try again more slowly.", wait.as_secs());
        Refusal { retry_after: Some(wait), ..Refusal::new(Code::RateLimited, message, hint) }
    }
}

/// The error is how long to wait.
fn after_one_more(full_at: Instant, rate: Rate, now: Instant) -> Result<Instant, Duration> {
    let full_at = full_at.max(now) + rate.window / rate.calls;
    if full_at <= now + rate.window { Ok(full_at) } else { Err(full_at - (now + rate.window)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bucket_refills_evenly_and_is_never_more_than_full() {
        let (rate, start) = (Rate { calls: 2, window: Duration::from_secs(60) }, Instant::now());
        let mut full_at = start;
        let waits = [0, 0, 10, 30, 30, 900, 900, 900].map(|second| {
            let spent = after_one_more(full_at, rate, start + Duration::from_secs(second));
            spent.map(|at| full_at = at).err().map_or(0, |wait| wait.as_secs())
        });
        assert_eq!(waits, [0, 0, 20, 0, 30, 0, 0, 30]);
    }
}
