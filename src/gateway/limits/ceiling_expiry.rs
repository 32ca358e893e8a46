//! A command's counts are forgotten `limits.max_ttl` after its last token, run and open approval have ended.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::meter::{CommandKey, Meter};
use super::run;
use crate::store::Store;

/// Allows for clock skew, and for [`RENEW_COUNTS_INTERVAL`].
pub(super) const MARGIN: Duration = Duration::from_secs(60);
/// A replica cannot see the runs of another state folder, so each run renews its own counts.
pub const RENEW_COUNTS_INTERVAL: Duration = Duration::from_secs(20);

pub(super) fn forget_idle_counts(meter: &Meter, store: &Store, state_folder: &Path, max_ttl: Duration) -> Result<()> {
    let mut active = commands_with_approvals(store)?;
    active.extend(run::live_commands(state_folder)?);
    meter.renew(store, &active)?;
    // A run's files may set a lower limit than those of `serve`.
    let end = store.incarnation_end_now()?;
    let max_ttl = max_ttl.max(end.last_expiry.duration_since(end.at).unsigned_abs());
    meter.forget_before(store, Timestamp::now().checked_sub(max_ttl + MARGIN)?)
}

/// An approved write counts against its command's ceiling, however late it is sent.
fn commands_with_approvals(store: &Store) -> Result<HashSet<CommandKey>> {
    let (mut held, now) = (store.approvals_held()?, Timestamp::now());
    held.retain(|approval| now < approval.expires_at);
    let keys = held.iter().map(|approval| {
        let incarnation = store.incarnation(&approval.workspace)?.unwrap_or_default();
        Ok(CommandKey::new(&incarnation.key(&approval.workspace), &approval.command))
    });
    keys.collect()
}
