//! Counts calls against ceilings and rates: in a file with SQLite, and in the store among replicas.

mod ceiling;
mod counts;
mod local;
mod log;
mod shared;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

pub(super) use self::ceiling::CommandKey;
use self::ceiling::ceiling_of;
use self::local::LocalMeter;
pub(super) use self::local::erase_counts;
pub use self::shared::RETURN_UNUSED_INTERVAL;
use self::shared::SharedMeter;
use crate::catalog::Registry;
use crate::model::record::Charge;
use crate::model::refusal::Refusal;
use crate::policy::{Claims, Grant};
use crate::store::{Db, Store};

pub(super) enum Meter {
    Local(Box<LocalMeter>),
    Shared(SharedMeter),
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
        commands.iter().try_for_each(|key| store.extend_ceiling_retention(&key.workspace, &key.command, now))
    }

    /// Blocks. The store goes first, since a process that starts fills gaps in the file from it.
    pub fn forget_before(&self, store: &Store, cutoff: Timestamp) -> Result<()> {
        store.delete_expired_ceilings(cutoff)?;
        if let Self::Local(counts) = self {
            counts.forget_before(cutoff);
        }
        Ok(())
    }
}
