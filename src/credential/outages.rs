//! Checks again, with back-off, the credentials that could not be checked.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::keyring::CredentialLoader;
use super::refresh::LoadReason;
use crate::policy::{Account, Authority};

const INITIAL_BACKOFF: Duration = Duration::from_secs(5);
const MAX_BACKOFF: Duration = Duration::from_secs(300);
/// An outage of a broker hits all its accounts at once, and they share its rate limit.
const MAX_CHECKS_AT_ONCE: usize = 2;

/// For each version of an account: when its next check is due, and the wait that leads up to it.
#[derive(Default)]
pub(super) struct RetrySchedule(Mutex<HashMap<[u8; 32], (Instant, Duration)>>);

impl CredentialLoader {
    pub async fn retry_outages(&self, authority: &Authority) -> Result<()> {
        let rows = self.keyring.db.run(|store| store.credentials_in_outage()).await?;
        let accounts = rows.iter().filter_map(|(reference, version)| {
            authority.accounts.get(reference).filter(|account| account.version[..] == version[..]).cloned()
        });
        let due = self.keyring.retries.take_due(accounts.collect());
        let checks = Vec::from_iter(due.iter().map(|account| self.load_and_verify(account, LoadReason::Retry)));
        futures_util::future::join_all(checks).await;
        Ok(())
    }
}

impl RetrySchedule {
    /// Forgets all but `accounts`, and returns those that have been due longest.
    fn take_due(&self, mut accounts: Vec<Arc<Account>>) -> Vec<Arc<Account>> {
        let (mut schedule, now) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let known = std::mem::take(&mut *schedule);
        let entry = |account: &Account| {
            known.get(&account.version).copied().unwrap_or((now + INITIAL_BACKOFF, INITIAL_BACKOFF))
        };
        schedule.extend(accounts.iter().map(|account| (account.version, entry(account))));
        accounts.retain(|account| entry(account).0 <= now);
        accounts.sort_by_key(|account| entry(account).0);
        accounts.truncate(MAX_CHECKS_AT_ONCE);
        for account in &accounts {
            let wait = (entry(account).1 * 2).min(MAX_BACKOFF);
            schedule.insert(account.version, (now + wait, wait));
        }
        accounts
    }
}
