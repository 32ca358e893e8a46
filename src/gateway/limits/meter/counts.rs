//! The in-memory counts of ceilings and rates. The same events in the same order give every process the same results.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ceiling::Ceiling;
use crate::model::record::{CeilingKey, Charge};
use crate::store::Holdings;

const MAX_WINDOW_SECONDS: i64 = 86_400;

/// A workspace and a grant.
type RateKey = (String, String);

#[derive(Default)]
pub(super) struct Counts {
    ceilings: HashMap<CeilingKey, Count>,
    /// When each grant's recent calls were made, in microseconds since 1970.
    recent: HashMap<RateKey, VecDeque<i64>>,
}

#[derive(Clone, Copy, Default)]
struct Count {
    used: u64,
    keep_until: i64,
}

#[derive(Serialize, Deserialize)]
pub(super) enum CountEvent {
    /// Counts against both, or against neither.
    Call(Option<Ceiling>, Option<RatedCall>),
    GiveBack(CeilingKey),
    AtLeast(Charge, u64),
    Recent(RateKey, VecDeque<i64>),
    /// Drops the counts that were to be kept only until before this second.
    Forget(i64),
    /// Drops an erased actor's counts.
    Erase(Vec<CeilingKey>, Vec<RateKey>),
}

/// Times are in microseconds.
#[derive(Serialize, Deserialize)]
pub(super) struct RatedCall {
    pub key: RateKey,
    pub calls: u32,
    pub window: i64,
    pub time: i64,
}

#[derive(Debug, PartialEq)]
pub(super) enum CountResult {
    Admitted,
    UsedUp,
    Wait(Duration),
}

impl Counts {
    pub fn used(&self, key: &CeilingKey) -> u64 {
        self.ceilings.get(key).map_or(0, |count| count.used)
    }

    pub fn kept_until_before(&self, second: i64) -> impl Iterator<Item = &CeilingKey> {
        self.ceilings.iter().filter(move |(_, count)| count.keep_until < second).map(|(key, _)| key)
    }

    /// Returns the result of a call if it is a refusal that changes nothing, and so need not be appended to the log.
    pub fn refusal(&self, event: &CountEvent) -> Option<CountResult> {
        let CountEvent::Call(ceiling, rated) = event else { return None };
        let count = self.count_of(ceiling);
        let is_kept =
            ceiling.as_ref().is_none_or(|(charge, _)| count.used == 0 || count.keep_until >= charge.keep_until);
        Some(self.check(count, ceiling, rated)).filter(|result| is_kept && *result != CountResult::Admitted)
    }

    pub fn apply(&mut self, event: &CountEvent) -> CountResult {
        match event {
            CountEvent::Call(ceiling, rated) => return self.call(ceiling, rated),
            CountEvent::GiveBack(key) => {
                self.ceilings.get_mut(key).into_iter().for_each(|count| count.used = count.used.saturating_sub(1));
            }
            CountEvent::AtLeast(charge, used) => self.raise(charge, *used),
            CountEvent::Recent(key, times) => drop(self.recent.insert(key.clone(), times.clone())),
            CountEvent::Forget(second) => {
                let oldest = second.saturating_sub(MAX_WINDOW_SECONDS).saturating_mul(1_000_000);
                self.ceilings.retain(|_, count| count.keep_until >= *second);
                self.recent.retain(|_, times| times.back().is_some_and(|last| *last >= oldest));
            }
            CountEvent::Erase(ceilings, rates) => {
                for key in ceilings {
                    self.ceilings.remove(key);
                }
                for key in rates {
                    self.recent.remove(key);
                }
            }
        }
        CountResult::Admitted
    }

    /// Returns the event that drops the counts of an erased actor.
    pub fn erasure(&self, holdings: &Holdings) -> CountEvent {
        let ceilings = self.ceilings.keys().filter(|key| holdings.has_count(&key.workspace, Some(&key.command)));
        let rates = self.recent.keys().filter(|(workspace, _)| holdings.has_count(workspace, None));
        CountEvent::Erase(ceilings.cloned().collect(), rates.cloned().collect())
    }

    /// Returns events that rebuild these counts from nothing.
    pub fn snapshot(&self) -> impl Iterator<Item = CountEvent> {
        let ceilings = self.ceilings.iter().map(|(key, &Count { used, keep_until })| {
            CountEvent::AtLeast(Charge { key: key.clone(), keep_until }, used)
        });
        ceilings.chain(self.recent.iter().map(|(key, times)| CountEvent::Recent(key.clone(), times.clone())))
    }

    /// The number of counts and call times in a snapshot.
    pub fn size(&self) -> usize {
        self.ceilings.len() + self.recent.values().map(VecDeque::len).sum::<usize>()
    }

    fn call(&mut self, ceiling: &Option<Ceiling>, rated: &Option<RatedCall>) -> CountResult {
        let count = self.count_of(ceiling);
        let result = self.check(count, ceiling, rated);
        if let Some((charge, _)) = ceiling {
            self.raise(charge, count.used + u64::from(result == CountResult::Admitted));
        }
        if let (CountResult::Admitted, Some(RatedCall { key, window, time, .. })) = (&result, rated) {
            let times = self.recent.entry(key.clone()).or_default();
            while times.pop_front_if(|made| made.saturating_add(*window) <= *time).is_some() {}
            times.push_back(*time);
        }
        result
    }

    fn check(&self, count: Count, ceiling: &Option<Ceiling>, rated: &Option<RatedCall>) -> CountResult {
        if ceiling.as_ref().is_some_and(|(_, max)| count.used >= *max) {
            return CountResult::UsedUp;
        }
        rated.as_ref().and_then(|call| self.wait(call)).map_or(CountResult::Admitted, CountResult::Wait)
    }

    /// A sliding window: unlike a bucket, it never lets twice the rate through.
    fn wait(&self, call: &RatedCall) -> Option<Duration> {
        let times = self.recent.get(&call.key)?;
        let oldest = times.get(times.len().checked_sub(call.calls as usize)?)?;
        let wait = oldest.saturating_add(call.window).saturating_sub(call.time);
        (wait > 0).then(|| Duration::from_micros(wait as u64))
    }

    fn count_of(&self, ceiling: &Option<Ceiling>) -> Count {
        ceiling.as_ref().and_then(|(charge, _)| self.ceilings.get(&charge.key)).copied().unwrap_or_default()
    }

    fn raise(&mut self, Charge { key, keep_until }: &Charge, used: u64) {
        match self.ceilings.get_mut(key) {
            Some(count) => *count = Count { used: used.max(count.used), keep_until: count.keep_until.max(*keep_until) },
            None => drop(self.ceilings.insert(key.clone(), Count { used, keep_until: *keep_until })),
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn key(command: &str) -> CeilingKey {
        CeilingKey { workspace: "acme".into(), command: command.into(), grant: None }
    }

    pub fn call(command: &str, max: u64, keep_until: i64) -> CountEvent {
        CountEvent::Call(Some((Charge { key: key(command), keep_until }.into(), max)), None)
    }

    pub fn rated(calls: u32, second: i64) -> CountEvent {
        let key = ("acme".into(), "api".into());
        CountEvent::Call(None, Some(RatedCall { key, calls, window: 60_000_000, time: second * 1_000_000 }))
    }

    #[test]
    fn no_window_holds_more_calls_than_the_rate() {
        use CountResult::Admitted;
        let mut counts = Counts::default();
        let results = [0, 50, 59, 60, 61, 110].map(|second| counts.apply(&rated(2, second)));
        let wait = |seconds| CountResult::Wait(Duration::from_secs(seconds));
        assert_eq!(results, [Admitted, Admitted, wait(1), Admitted, wait(49), Admitted]);
    }

    #[test]
    fn a_count_is_kept_for_the_longest_lived_token_that_has_tried_it() {
        let mut counts = Counts::default();
        counts.apply(&call("short", 1, 100));
        counts.apply(&call("long", 1, 100));
        assert_eq!(counts.refusal(&call("long", 1, 100)), Some(CountResult::UsedUp));
        assert_eq!(counts.refusal(&call("long", 1, 300)), None);
        assert_eq!(counts.apply(&call("long", 1, 300)), CountResult::UsedUp);
        counts.apply(&CountEvent::Forget(200));
        assert_eq!(["short", "long"].map(|command| counts.used(&key(command))), [0, 1]);
    }
}
