//! Ceilings and rates.

mod counts;
mod local;
mod log;
mod shared;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use self::local::Local;
use self::shared::Leases;
pub use self::shared::RETURN_EVERY;
use crate::catalog::{RUN_PREFIX, Registry};
use crate::model::notation::Rate;
use crate::model::record::{CeilingKey, Charge};
use crate::model::refusal::Refusal;
use crate::policy::{Claims, Grant};
use crate::store::{Db, Store};
use crate::wire::Code;

pub(super) enum Meter {
    Local(Box<Local>),
    Shared(Leases),
}

impl Meter {
    pub fn open(store: &Store, registry: &Registry) -> Result<Self> {
        Ok(match store.is_shared() {
            true => Self::Shared(Leases::new(Db::new(Store::open(&registry.location)?))),
            false => Self::Local(Local::open(registry.state.path(), store)?.into()),
        })
    }

    /// Counts a call against its ceiling and its rate, or against neither. Gives the ceiling, if one applies.
    pub async fn admit(
        &self,
        claims: &Claims,
        grant: &Grant,
        usual: u64,
        now: Timestamp,
    ) -> Result<Option<Arc<Charge>>, Refusal> {
        let ceiling = ceiling_of(claims, grant, usual, now);
        match self {
            Self::Local(counts) => counts.admit(ceiling.as_ref(), &claims.ws, grant)?,
            Self::Shared(leases) => Box::pin(leases.admit(ceiling.as_ref(), &claims.ws, grant)).await?,
        }
        Ok(ceiling.map(|(charge, _)| charge))
    }

    /// Whether the ceiling has room now. Counts nothing.
    pub async fn check(&self, claims: &Claims, grant: &Grant, usual: u64) -> Result<(), Refusal> {
        let Some(ceiling) = ceiling_of(claims, grant, usual, Timestamp::now()) else { return Ok(()) };
        match self {
            Self::Local(counts) => counts.check(&ceiling),
            Self::Shared(leases) => leases.lease(&ceiling).await.map(drop),
        }
    }

    pub fn give_back(&self, Charge { key, .. }: &Charge) {
        match self {
            Self::Local(counts) => counts.give_back(key),
            Self::Shared(leases) => leases.give_back(key),
        }
    }

    /// Blocks. Hands the calls that this replica has not used back to the others: all of them if `stopping`.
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

    pub fn forget_before(&self, cutoff: Timestamp) {
        if let Self::Local(counts) = self {
            counts.forget_before(cutoff);
        }
    }
}

/// Which count, and how far it may go.
type Ceiling = (Arc<Charge>, u64);

fn ceiling_of(claims: &Claims, grant: &Grant, usual: u64, now: Timestamp) -> Option<Ceiling> {
    let (scope, ceiling) = match grant.max_calls() {
        Some(own) => (Some(grant.id().into()), own),
        None => grant.account().map(|_| (None, claims.max_calls.unwrap_or(usual)))?,
    };
    // Each run makes up a workspace of its own, but runs that name one command are that one command.
    let workspace = if claims.ws.starts_with(RUN_PREFIX) { RUN_PREFIX } else { &claims.ws };
    let key = CeilingKey { workspace: workspace.into(), command: claims.cmd.clone(), grant: scope };
    // A run's token may outlive `limits.max_ttl`, by which another process forgets counts.
    Some((Charge { key, keep_until: now.as_second().max(claims.exp as i64) }.into(), ceiling))
}

fn used_up((charge, ceiling): &Ceiling) -> Refusal {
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
