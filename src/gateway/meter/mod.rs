//! Ceilings and rates.

mod alone;
mod shared;

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use self::alone::Counts;
use self::shared::Leases;
pub use self::shared::RETURN_EVERY;
use crate::model::notation::Rate;
use crate::model::record::CeilingKey;
use crate::model::refusal::Refusal;
use crate::policy::{Claims, Grant};
use crate::store::{Db, Location, Store};
use crate::wire::Code;

pub(super) enum Meter {
    Alone(Counts),
    Shared(Leases),
}

impl Meter {
    pub fn open(store: &Store, location: &Location) -> Result<Self> {
        Ok(match store.is_shared() {
            true => Self::Shared(Leases::new(Db::new(Store::open(location)?))),
            false => Self::Alone(Counts::recovered(store.ceilings()?)),
        })
    }

    /// Counts a call against its ceiling and its rate, or against neither. Gives the ceiling, if one applies.
    pub async fn admit(
        &self,
        claims: &Claims,
        grant: &Grant,
        usual: u64,
        now: Timestamp,
    ) -> Result<Option<CeilingKey>, Refusal> {
        let ceiling = ceiling_of(claims, grant, usual);
        match self {
            Self::Alone(counts) => counts.admit(ceiling.as_ref(), &claims.ws, grant, now)?,
            Self::Shared(leases) => Box::pin(leases.admit(ceiling.as_ref(), &claims.ws, grant)).await?,
        }
        Ok(ceiling.map(|(key, _)| key))
    }

    /// Whether the ceiling has room now. Counts nothing.
    pub async fn check(&self, claims: &Claims, grant: &Grant, usual: u64) -> Result<(), Refusal> {
        let Some(ceiling) = ceiling_of(claims, grant, usual) else { return Ok(()) };
        match self {
            Self::Alone(counts) => counts.check(&ceiling),
            Self::Shared(leases) => leases.lease(&ceiling).await.map(drop),
        }
    }

    pub fn give_back(&self, key: &CeilingKey) {
        match self {
            Self::Alone(counts) => counts.give_back(key),
            Self::Shared(leases) => leases.give_back(key),
        }
    }

    /// Blocks. Hands the calls that this replica has not used back to the others: all of them if `stopping`.
    pub fn return_unused(&self, stopping: bool) -> Result<()> {
        match self {
            Self::Alone(_) => Ok(()),
            Self::Shared(leases) => leases.return_unused(stopping),
        }
    }

    pub fn forget_before(&self, cutoff: Timestamp) {
        if let Self::Alone(counts) = self {
            counts.forget_before(cutoff);
        }
    }
}

/// Which count, and how far it may go.
type Ceiling = (CeilingKey, u64);

fn ceiling_of(claims: &Claims, grant: &Grant, usual: u64) -> Option<Ceiling> {
    let (scope, ceiling) = match grant.max_calls() {
        Some(own) => (Some(grant.id().into()), own),
        None => grant.account().map(|_| (None, claims.max_calls.unwrap_or(usual)))?,
    };
    Some((CeilingKey { workspace: claims.ws.clone(), command: claims.cmd.clone(), grant: scope }, ceiling))
}

fn used_up((key, ceiling): &Ceiling) -> Refusal {
    let on = key.grant.as_ref().map(|id| format!(" on `{id}`")).unwrap_or_default();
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
