//! Which count a call goes against, and the refusals when a ceiling or a rate is reached.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::catalog::RUN_PREFIX;
use crate::model::notation::Rate;
use crate::model::record::{CeilingKey, Charge};
use crate::model::refusal::Refusal;
use crate::policy::{Claims, Grant};
use crate::wire::Code;

/// Identifies a command's counts: a [`CeilingKey`] without its grant.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CommandKey {
    pub workspace: String,
    pub command: String,
}

impl CommandKey {
    pub fn new(incarnation_key: &str, command: &str) -> Self {
        // Each run has its own workspace, but runs with the same command id share their counts.
        let workspace = if incarnation_key.starts_with(RUN_PREFIX) { RUN_PREFIX } else { incarnation_key };
        Self { workspace: workspace.into(), command: command.into() }
    }
}

/// A count, and its limit.
pub(super) type Ceiling = (Arc<Charge>, u64);

pub(super) fn ceiling_of(claims: &Claims, grant: &Grant, default_ceiling: u64, now: Timestamp) -> Option<Ceiling> {
    let (scope, ceiling) = match grant.max_calls() {
        Some(own) => (Some(grant.id().into()), own),
        None => grant.account().map(|_| (None, claims.max_calls.unwrap_or(default_ceiling)))?,
    };
    let CommandKey { workspace, command } = CommandKey::new(&claims.ws, &claims.cmd);
    let key = CeilingKey { workspace, command, grant: scope };
    // The process that forgets counts may have a lower `limits.max_ttl` than the token was minted under.
    Some((Charge { key, keep_until: now.as_second().max(claims.exp as i64) }.into(), ceiling))
}

pub(super) fn ceiling_reached((charge, ceiling): &Ceiling) -> Refusal {
    let on = charge.key.grant.as_ref().map(|id| format!(" on `{id}`")).unwrap_or_default();
    let hint = "Do not retry. Finish with what you have, and tell the user what is left.";
    Refusal::new(Code::CallCeiling, format!("this command has used all of its {ceiling} calls{on}"), hint)
        .recorded_whole()
}

pub(super) fn rate_limited(grant: &Grant, rate: Rate, wait: Duration) -> Refusal {
    let wait = Duration::from_secs(wait.as_secs() + 1);
    let hint = format!("Wait {} s, then try again.", wait.as_secs());
    Refusal {
        retry_after: Some(wait),
        ..Refusal::new(Code::RateLimited, format!("`{}` is limited to {rate}", grant.id()), hint).recorded_whole()
    }
}
