//! Ceilings and rates, counted in memory. The maps are sharded, so commands do not wait for one another.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use dashmap::DashMap;
use jiff::Timestamp;

use crate::model::notation::Rate;
use crate::model::record::CeilingKey;
use crate::model::refusal::Refusal;
use crate::policy::{Claims, Grant};
use crate::wire::Code;

pub(super) struct Meter {
    ceilings: DashMap<CeilingKey, Count>,
    /// When each grant's recent calls were made, by workspace and grant.
    recent: DashMap<(String, String), VecDeque<Instant>>,
}

#[derive(Default)]
struct Count {
    used: u64,
    last_second: i64,
}

impl Meter {
    pub fn recovered(stored: Vec<(CeilingKey, i64, i64)>) -> Self {
        let counts =
            stored.into_iter().map(|(key, used, last_second)| (key, Count { used: used.max(0) as u64, last_second }));
        Self { ceilings: counts.collect(), recent: DashMap::new() }
    }

    /// Counts a call against its ceiling and its rate, or against neither. Gives the ceiling, if one applies.
    pub fn admit(
        &self,
        claims: &Claims,
        grant: &Grant,
        usual: u64,
        now: Timestamp,
    ) -> Result<Option<CeilingKey>, Refusal> {
        let take_rate = || match grant.spec.rate {
            Some(rate) => {
                take(&mut self.recent.entry((claims.ws.clone(), grant.id().into())).or_default(), rate, Instant::now())
                    .map_err(|wait| rate_limited(grant, rate, wait))
            }
            None => Ok(()),
        };
        let Some((key, ceiling)) = ceiling_of(claims, grant, usual) else { return take_rate().map(|()| None) };
        let mut count = self.ceilings.entry(key.clone()).or_default();
        count.last_second = now.as_second();
        check_room(&key, count.used, ceiling)?;
        take_rate()?;
        count.used += 1;
        Ok(Some(key))
    }

    /// Whether the ceiling has room now. Counts nothing.
    pub fn check(&self, claims: &Claims, grant: &Grant, usual: u64) -> Result<(), Refusal> {
        let Some((key, ceiling)) = ceiling_of(claims, grant, usual) else { return Ok(()) };
        check_room(&key, self.ceilings.get(&key).map_or(0, |count| count.used), ceiling)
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

fn ceiling_of(claims: &Claims, grant: &Grant, usual: u64) -> Option<(CeilingKey, u64)> {
    let (scope, ceiling) = match grant.max_calls() {
        Some(own) => (grant.id(), own),
        None => grant.account().map(|_| ("", claims.max_calls.unwrap_or(usual)))?,
    };
    Some((CeilingKey { workspace: claims.ws.clone(), command: claims.cmd.clone(), grant: scope.into() }, ceiling))
}

fn check_room(key: &CeilingKey, used: u64, ceiling: u64) -> Result<(), Refusal> {
    if used < ceiling {
        return Ok(());
    }
    let on = if key.grant.is_empty() { String::new() } else { format!(" on `{}`", key.grant) };
    let hint = "Do not retry. Finish with what you have, and tell the user what is left.";
    Err(Refusal::new(Code::CallCeiling, format!("this command has used all of its {ceiling} calls{on}"), hint))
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

fn rate_limited(grant: &Grant, rate: Rate, wait: Duration) -> Refusal {
    let wait = Duration::from_secs(wait.as_secs() + 1);
    let hint = format!("Wait {} s, then try again.", wait.as_secs());
    Refusal {
        retry_after: Some(wait),
        ..Refusal::new(Code::RateLimited, format!("`{}` is limited to {rate}", grant.id()), hint)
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
