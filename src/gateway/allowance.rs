//! Calls that no ceiling counts still have a record each, so a workspace gets only so many of them.

use std::time::{Duration, Instant};

use dashmap::DashMap;

use crate::model::notation::Rate;
use crate::model::refusal::Refusal;
use crate::wire::Code;

/// When each workspace's allowance will be whole again. It refills evenly, so a spent one never shuts for long.
#[derive(Default)]
pub(super) struct Allowance(DashMap<String, Instant>);

impl Allowance {
    pub fn spend(&self, workspace: &str, rate: Rate) -> Result<(), Refusal> {
        let now = Instant::now();
        let mut whole_at = self.0.entry(workspace.into()).or_insert(now);
        *whole_at = after_one_more(*whole_at, rate, now).map_err(|wait| used_up(rate, wait))?;
        Ok(())
    }

    /// Whether there is room now. Spends nothing.
    pub fn check(&self, workspace: &str, rate: Rate) -> Result<(), Refusal> {
        let Some(whole_at) = self.0.get(workspace) else { return Ok(()) };
        after_one_more(*whole_at, rate, Instant::now()).map(drop).map_err(|wait| used_up(rate, wait))
    }

    pub fn forget_whole(&self) {
        self.0.retain(|_, whole_at| *whole_at > Instant::now());
    }
}

/// On refusal, gives how long to wait.
fn after_one_more(whole_at: Instant, rate: Rate, now: Instant) -> Result<Instant, Duration> {
    let whole_at = whole_at.max(now) + rate.window / rate.calls;
    if whole_at <= now + rate.window { Ok(whole_at) } else { Err(whole_at - (now + rate.window)) }
}

fn used_up(rate: Rate, wait: Duration) -> Refusal {
    let wait = Duration::from_secs(wait.as_secs() + 1);
    let message = format!("this workspace's mock calls and calls with no credential are limited to {rate}");
    let hint = format!("Wait {} s, then try again more slowly.", wait.as_secs());
    Refusal { retry_after: Some(wait), ..Refusal::new(Code::RateLimited, message, hint) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_refills_evenly_and_is_never_more_than_whole() {
        let (rate, start) = (Rate { calls: 2, window: Duration::from_secs(60) }, Instant::now());
        let mut whole_at = start;
        let waits = [0, 0, 10, 30, 30, 900, 900, 900].map(|second| {
            let spent = after_one_more(whole_at, rate, start + Duration::from_secs(second));
            spent.map(|at| whole_at = at).err().map_or(0, |wait| wait.as_secs())
        });
        assert_eq!(waits, [0, 0, 20, 0, 30, 0, 0, 30]);
    }
}
