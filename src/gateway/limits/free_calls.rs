//! Rate-limits the calls that no ceiling counts, since each still writes a record.

use std::time::{Duration, Instant};

use dashmap::DashMap;

use crate::model::notation::Rate;
use crate::model::refusal::Refusal;
use crate::wire::Code;

/// A token bucket for each workspace, stored as the time when it will be full again.
#[derive(Default)]
pub(super) struct FreeCalls(DashMap<String, Instant>);

impl FreeCalls {
    pub fn spend(&self, workspace: &str, rate: Rate) -> Result<(), Refusal> {
        let now = Instant::now();
        let mut full_at = self.0.entry(workspace.into()).or_insert(now);
        *full_at = after_one_more(*full_at, rate, now).map_err(|wait| rate_limited(rate, wait))?;
        Ok(())
    }

    /// Checks that there is room, and spends nothing.
    pub fn check(&self, workspace: &str, rate: Rate) -> Result<(), Refusal> {
        let Some(full_at) = self.0.get(workspace) else { return Ok(()) };
        after_one_more(*full_at, rate, Instant::now()).map(drop).map_err(|wait| rate_limited(rate, wait))
    }

    pub fn remove_full(&self) {
        self.0.retain(|_, full_at| *full_at > Instant::now());
    }
}

/// The error is how long to wait.
fn after_one_more(full_at: Instant, rate: Rate, now: Instant) -> Result<Instant, Duration> {
    let full_at = full_at.max(now) + rate.window / rate.calls;
    if full_at <= now + rate.window { Ok(full_at) } else { Err(full_at - (now + rate.window)) }
}

fn rate_limited(rate: Rate, wait: Duration) -> Refusal {
    let wait = Duration::from_secs(wait.as_secs() + 1);
    let message = format!("this workspace's mock calls and calls with no credential are limited to {rate}");
    let hint = format!("Wait {} s, then try again more slowly.", wait.as_secs());
    Refusal { retry_after: Some(wait), ..Refusal::new(Code::RateLimited, message, hint) }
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
