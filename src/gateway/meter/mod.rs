//! Ceilings and rates.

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

/// Whose counts they are: a [`CeilingKey`] without its grant.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct CommandKey {
    pub workspace: String,
    pub command: String,
}

impl CommandKey {
    pub fn new(life_key: &str, command: &str) -> Self {
        // Each run makes up a workspace of its own, but runs that name one command are that one command.
        let workspace = if life_key.starts_with(RUN_PREFIX) { RUN_PREFIX } else { life_key };
        Self { workspace: workspace.into(), command: command.into() }
    }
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

    /// Blocks. Keeps the counts of `commands` as if each had just called.
    pub fn keep(&self, store: &Store, commands: &HashSet<CommandKey>) -> Result<()> {
        let now = Timestamp::now();
        if let Self::Local(counts) = self {
            counts.keep(commands, now)?;
        }
        commands.iter().try_for_each(|key| store.keep_ceilings(&key.workspace, &key.command, now))
    }

    /// Blocks. The store goes first, since a process that starts takes from it what the file lacks.
    pub fn forget_before(&self, store: &Store, cutoff: Timestamp) -> Result<()> {
        store.forget_ceilings(cutoff)?;
        if let Self::Local(counts) = self {
            counts.forget_before(cutoff);
        }
        Ok(())
    }
}

/// Which count, and how far it may go.
type Ceiling = (Arc<Charge>, u64);

fn ceiling_of(claims: &Claims, grant: &Grant, usual: u64, now: Timestamp) -> Option<Ceiling> {
    let (scope, ceiling) = match grant.max_calls() {
        Some(own) => (Some(grant.id().into()), own),
        None => grant.account().map(|_| (None, claims.max_calls.unwrap_or(usual)))?,
    };
    let CommandKey { workspace, command } = CommandKey::new(&claims.ws, &claims.cmd);
    let key = CeilingKey { workspace, command, grant: scope };
    // The process that forgets counts may have a lower `limits.max_ttl` than the token was minted under.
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
