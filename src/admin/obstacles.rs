//! What would keep an open approval's call from being sent, though its authority stands. An approval whose authority is
//! withdrawn is closed at once, by `catalog`.

use anyhow::Result;
use jiff::Timestamp;

use super::readiness::{self, Readiness};
use crate::catalog::RUN_PREFIX;
use crate::gateway::Gateway;
use crate::model::approval::Approval;
use crate::policy::recheck_grant;
use crate::store::Store;

pub(super) enum Obstacle {
    /// Its temporary workspace went with a `run` that was killed.
    RunEnded,
    /// Its account does not work, for this reason.
    Account(Option<String>),
}

/// It takes a gateway, since another process may not see the files and variables that an account is read from.
pub(super) fn find(gateway: &Gateway, store: &Store, approval: &Approval) -> Result<Option<Obstacle>> {
    if !approval.is_open(Timestamp::now()) {
        return Ok(None);
    }
    if approval.workspace.starts_with(RUN_PREFIX) {
        return Ok(gateway.limiter.has_run_ended(&approval.command)?.then_some(Obstacle::RunEnded));
    }
    // A grant that this gateway does not have is that of a `run` with other files.
    let generation = gateway.registry.current();
    let grant = recheck_grant(&generation.snapshot.authority, approval).ok();
    let Some(account) = grant.and_then(|grant| grant.account()) else { return Ok(None) };
    let (status, health) = readiness::of_account(store, account)?;
    // A guest can provoke a 401, and only a call that succeeds clears it.
    let is_broken = status.readiness == Readiness::Error && status.reason != health.rejected_call;
    Ok(is_broken.then_some(Obstacle::Account(status.reason)))
}
