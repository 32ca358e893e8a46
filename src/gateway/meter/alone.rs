//! A lone gateway counts in memory. The maps are sharded, so commands do not wait for one another.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use dashmap::DashMap;
use jiff::Timestamp;

use super::{Ceiling, rate_limited, used_up};
use crate::model::notation::Rate;
use crate::model::record::CeilingKey;
use crate::model::refusal::Refusal;
use crate::policy::Grant;

pub struct Counts {
    ceilings: DashMap<CeilingKey, Count>,
    /// When each grant's recent calls were made, by workspace and grant.
    recent: DashMap<(String, String), VecDeque<Instant>>,
}

#[derive(Default)]
struct Count {
    used: u64,
    last_second: i64,
}

impl Counts {
    pub fn recovered(stored: Vec<(CeilingKey, i64, i64)>) -> Self {
        let counts =
            stored.into_iter().map(|(key, used, last_second)| (key, Count { used: used.max(0) as u64, last_second }));
        Self { ceilings: counts.collect(), recent: DashMap::new() }
    }

    pub(super) fn admit(
        &self,
        ceiling: Option<&Ceiling>,
        workspace: &str,
        grant: &Grant,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let take_rate = || match grant.spec.rate {
            Some(rate) => {
                take(&mut self.recent.entry((workspace.into(), grant.id().into())).or_default(), rate, Instant::now())
                    .map_err(|wait| rate_limited(grant, rate, wait))
            }
            None => Ok(()),
        };
        let Some(ceiling @ (key, most)) = ceiling else { return take_rate() };
        let mut count = self.ceilings.get_mut(key).unwrap_or_else(|| self.ceilings.entry(key.clone()).or_default());
        count.last_second = now.as_second();
        if count.used >= *most {
            return Err(used_up(ceiling));
        }
        take_rate().map(|()| count.used += 1)
    }

    pub(super) fn check(&self, ceiling @ (key, most): &Ceiling) -> Result<(), Refusal> {
        if self.ceilings.get(key).map_or(0, |count| count.used) < *most { Ok(()) } else { Err(used_up(ceiling)) }
    }

    pub fn give_back(&self, key: &CeilingKey) {
        self.ceilings.alter(key, |_, count| Count { used: count.used.saturating_sub(1), ..count });
    }

    pub fn forget_before(&self, cutoff: Timestamp) {
        const LONGEST_WINDOW: Duration = Duration::from_secs(86_400);
        self.ceilings.retain(|_, count| count.last_second >= cutoff.as_second());
        self.recent.retain(|_, times| times.back().is_some_and(|last| last.elapsed() < LONGEST_WINDOW));
    }
}

/// A sliding window: unlike a bucket, it never lets twice the rate through. On refusal, gives how long to wait.
fn take(times: &mut VecDeque<Instant>, rate: Rate, now: Instant) -> Result<(), Duration> {
    while times.pop_front_if(|time| now - *time >= rate.window).is_some() {}
    match times.len().checked_sub(rate.calls as usize).and_then(|excess| times.get(excess)) {
        Some(oldest) => Err(rate.window - (now - *oldest)),
        None => {
            times.push_back(now);
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_window_holds_more_calls_than_the_rate() {
        let (rate, start, mut times) =
            (Rate { calls: 2, window: Duration::from_secs(60) }, Instant::now(), VecDeque::new());
        let results =
            [0, 50, 59, 60, 61, 110].map(|second| take(&mut times, rate, start + Duration::from_secs(second)));
        let wait = |seconds| Err(Duration::from_secs(seconds));
        assert_eq!(results, [Ok(()), Ok(()), wait(1), Ok(()), wait(49), Ok(())]);
    }
}
