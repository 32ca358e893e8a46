//! Counts calls against ceilings and rates: in a file with SQLite, and in the store among replicas.

mod counts;
mod local;
mod log;
mod shared;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::local::LocalMeter;
pub use self::shared::RETURN_UNUSED_INTERVAL;
use self::shared::SharedMeter;
use crate::catalog::{RUN_PREFIX, Registry};
use crate::model::notation::Rate;
use crate::model::record::{CeilingKey, Charge};
use crate::model::refusal::Refusal;
use crate::policy::{Claims, Grant};
use crate::store::{Db, Store};
use crate::wire::Code;

pub(super) enum Meter {
    Local(Box<LocalMeter>),
    Shared(SharedMeter),
}

/// Identifies a command's counts: a [`CeilingKey`] without its grant.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct CommandKey {
    pub workspace: String,
    pub command: String,
}

impl CommandKey {
    pub fn new(life_key: &str, command: &str) -> Self {
        // Each run has its own workspace, but runs with the same command id share their counts.
        let workspace = if life_key.starts_with(RUN_PREFIX) { RUN_PREFIX } else { life_key };
        Self { workspace: workspace.into(), command: command.into() }
    }
}

impl Meter {
    pub fn open(store: &Store, registry: &Registry) -> Result<Self> {
        Ok(match store.is_shared() {
            true => Self::Shared(SharedMeter::new(Db::new(Store::open(&registry.location)?))),
            false => Self::Local(LocalMeter::open(registry.state.path(), store)?.into()),
        })
    }

    /// Counts a call against its ceiling and its rate, or against neither. Returns the ceiling, if one applies.
    pub async fn admit(
        &self,
        claims: &Claims,
        grant: &Grant,
        default_ceiling: u64,
        now: Timestamp,
    ) -> Result<Option<Arc<Charge>>, Refusal> {
        let ceiling = ceiling_of(claims, grant, default_ceiling, now);
        match self {
            Self::Local(counts) => counts.admit(ceiling.as_ref(), &claims.ws, grant)?,
            Self::Shared(leases) => Box::pin(leases.admit(ceiling.as_ref(), &claims.ws, grant)).await?,
        }
        Ok(ceiling.map(|(charge, _)| charge))
    }

    /// Checks that the ceiling has room, and counts nothing.
    pub async fn check(&self, claims: &Claims, grant: &Grant, default_ceiling: u64) -> Result<(), Refusal> {
        let Some(ceiling) = ceiling_of(claims, grant, default_ceiling, Timestamp::now()) else { return Ok(()) };
        match self {
            Self::Local(counts) => counts.check(&ceiling),
            Self::Shared(leases) => leases.lease(&ceiling).await.map(drop),
        }
    }

    pub fn refund(&self, Charge { key, .. }: &Charge) {
        match self {
            Self::Local(counts) => counts.refund(key),
            Self::Shared(leases) => leases.refund(key),
        }
    }

    /// Blocks. Returns this replica's unused leased calls to the store: all of them if `stopping`.
    pub fn return_unused(&self, stopping: bool) -> Result<()> {
        match self {
            Self::Local(_) => Ok(()),
            Self::Shared(leases) => leases.return_unused(stopping),
        }
    }

    pub fn is_up(&self) -> bool {
        match self {
            Self::Local(counts) => counts.is_up(),
            Self::Shared(_) => true,
        }
    }

    /// Blocks. Keeps the counts of `commands` as if each had just called.
    pub fn renew(&self, store: &Store, commands: &HashSet<CommandKey>) -> Result<()> {
        let now = Timestamp::now();
        if let Self::Local(counts) = self {
            counts.renew(commands, now)?;
        }
        commands.iter().try_for_each(|key| store.keep_ceilings(&key.workspace, &key.command, now))
    }

    /// Blocks. The store goes first, since a process that starts fills gaps in the file from it.
    pub fn forget_before(&self, store: &Store, cutoff: Timestamp) -> Result<()> {
        store.forget_ceilings(cutoff)?;
        if let Self::Local(counts) = self {
            counts.forget_before(cutoff);
        }
        Ok(())
    }
}

/// A count, and its limit.
type Ceiling = (Arc<Charge>, u64);

fn ceiling_of(claims: &Claims, grant: &Grant, default_ceiling: u64, now: Timestamp) -> Option<Ceiling> {
    let (scope, ceiling) = match grant.max_calls() {
        Some(own) => (Some(grant.id().into()), own),
        None => grant.account().map(|_| (None, claims.max_calls.unwrap_or(default_ceiling)))?,
    };
    let CommandKey { workspace, command } = CommandKey::new(&claims.ws, &claims.cmd);
    let key = CeilingKey { workspace, command, grant: scope };
    // The process that forgets counts may have a lower `limits.max_ttl` than the token was minted under.
    Some((Charge { key, keep_until: now.as_second().max(claims.exp as i64) }.into(), ceiling))
}

fn ceiling_reached((charge, ceiling): &Ceiling) -> Refusal {
    let on = charge.key.grant.as_ref().map(|id| format!(" on `{id}`")).unwrap_or_default();
    let hint = "Do not retry. Finish with what you have, and tell the user what is left.";
    Refusal::new(Code::CallCeiling, format!("this command has used all of its {ceiling} calls{on}"), hint)
}

fn rate_limited(grant: &Grant, rate: Rate, wait: Duration) -> Refusal {
    let wait = Duration::from_secs(wait.as_secs() + 1);
    let hint = format!("Wait {} s, then try again.", wait.as_secs());
    Refusal {
        retry_after: Some(wait),
        ..Refusal::new(Code::RateLimited, format!("`{}` is limited to {rate}", grant.id()), hint)
    }
}
