//! On SQLite, the gateways of one state folder count in a file that they share.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::ceiling::{Ceiling, CommandKey, ceiling_reached, rate_limited};
use super::counts::{CountEvent, CountResult, RatedCall};
use super::log::CountsLog;
use crate::model::record::{CeilingKey, Charge};
use crate::model::refusal::Refusal;
use crate::policy::Grant;
use crate::store::{Holdings, Store};

pub struct LocalMeter(Mutex<CountsLog>);

/// Takes an erased actor's counts out of the folder's file, and out of every process that reads it.
pub fn erase_counts(folder: &Path, holdings: &Holdings) -> std::io::Result<()> {
    let mut log = CountsLog::open(folder)?;
    let erasure = log.catch_up()?.erasure(holdings);
    log.submit(&erasure)?;
    log.replace_file()
}

impl LocalMeter {
    /// The file is not synced, and is in no backup. The store's counts, which are, make up for what it lacks.
    pub fn open(folder: &Path, store: &Store) -> Result<Self> {
        let stored = store.ceilings()?;
        let open = || {
            let mut log = CountsLog::open(folder)?;
            let counts = log.catch_up()?;
            let missing = Vec::from_iter(stored.into_iter().filter(|(charge, used)| counts.used(&charge.key) < *used));
            for (charge, used) in missing {
                log.submit(&CountEvent::AtLeast(charge, used))?;
            }
            std::io::Result::Ok(Self(log.into()))
        };
        open().with_context(|| format!("cannot keep counts in {}", folder.display()))
    }

    pub(super) fn admit(&self, ceiling: Option<&Ceiling>, workspace: &str, grant: &Grant) -> Result<(), Refusal> {
        let rated = grant.spec.rate.map(|rate| RatedCall {
            key: (workspace.into(), grant.id().into()),
            calls: rate.calls,
            window: rate.window.as_micros() as i64,
            time: Timestamp::now().as_microsecond(),
        });
        if ceiling.is_none() && rated.is_none() {
            return Ok(());
        }
        let event = CountEvent::Call(ceiling.cloned(), rated);
        let result = self.log().submit(&event);
        match (result, ceiling, grant.spec.rate) {
            (Ok(CountResult::Admitted), ..) => Ok(()),
            (Ok(CountResult::UsedUp), Some(ceiling), _) => Err(ceiling_reached(ceiling)),
            (Ok(CountResult::Wait(wait)), _, Some(rate)) => Err(rate_limited(grant, rate, wait)),
            _ => Err(Refusal::store_down()),
        }
    }

    pub(super) fn check(&self, ceiling @ (charge, max): &Ceiling) -> Result<(), Refusal> {
        let used = self.log().catch_up().map_err(|_| Refusal::store_down())?.used(&charge.key);
        if used < *max { Ok(()) } else { Err(ceiling_reached(ceiling)) }
    }

    /// If this fails, the command has one call fewer.
    pub fn refund(&self, key: &CeilingKey) {
        let mut log = self.log();
        // The count of an erased actor is gone, and its key must not be written again.
        if log.catch_up().is_ok_and(|counts| counts.used(key) > 0) {
            log.submit(&CountEvent::GiveBack(key.clone())).ok();
        }
    }

    pub(super) fn renew(&self, commands: &HashSet<CommandKey>, until: Timestamp) -> std::io::Result<()> {
        let (mut log, keep_until) = (self.log(), until.as_second());
        let is_wanted = |key: &&CeilingKey| commands.contains(&CommandKey::new(&key.workspace, &key.command));
        let keys = Vec::from_iter(log.catch_up()?.kept_until_before(keep_until).filter(is_wanted).cloned());
        keys.into_iter().try_for_each(|key| log.submit(&CountEvent::AtLeast(Charge { key, keep_until }, 0)).map(drop))
    }

    pub fn forget_before(&self, cutoff: Timestamp) {
        self.log().submit(&CountEvent::Forget(cutoff.as_second())).ok();
    }

    pub fn is_up(&self) -> bool {
        self.log().is_writable()
    }

    fn log(&self) -> MutexGuard<'_, CountsLog> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
