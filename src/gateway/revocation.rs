//! Ending calls, tunnels, WebSockets and streams that have lost their authority.

use std::time::Duration;

use jiff::Timestamp;

use super::Gateway;
use crate::catalog::Generation;
use crate::model::refusal::Refusal;
use crate::policy::{Authority, Basis, Claims};

/// Nothing announces a lost database. And a sleeping laptop stops the clock of timers, but not that of tokens.
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);

impl Gateway {
    /// Ends once the token has expired or been revoked, or the authority no longer passes `still_holds`.
    pub async fn lapse(&self, claims: &Claims, still_holds: impl Fn(&Authority) -> bool) {
        let expired = async {
            while let Ok(left) = Duration::try_from_secs_f64(claims.exp - Timestamp::now().as_duration().as_secs_f64())
            {
                tokio::time::sleep(left.min(RECHECK_INTERVAL)).await;
            }
        };
        tokio::select! { _ = self.until_refused(claims, still_holds) => {}, () = expired => {} }
    }

    /// For a response that is still streaming. It may outlive its token, as any call may.
    pub async fn until_revoked(&self, claims: &Claims, basis: Option<Basis>) -> Refusal {
        self.until_refused(claims, |authority| basis.as_ref().is_none_or(|basis| basis.holds(authority, claims))).await
    }

    /// For a call that was decided under `then`, just before it is sent.
    pub(super) fn check_still_granted(&self, then: &Generation, claims: &Claims, basis: &Basis) -> Result<(), Refusal> {
        let now = self.current();
        if std::ptr::eq(&*now, then) {
            return Ok(());
        }
        self.check_not_revoked(claims)?;
        if basis.holds(&now.snapshot.authority, claims) { Ok(()) } else { Err(Basis::withdrawn()) }
    }

    /// Also ends when the store is out of reach, since a revocation would then go unnoticed.
    async fn until_refused(&self, claims: &Claims, still_holds: impl Fn(&Authority) -> bool) -> Refusal {
        let mut changed = self.registry.changed.subscribe();
        loop {
            if let Err(refusal) = self.check_standing(claims).await {
                return refusal;
            }
            let holds = |authority: &Authority| authority.workspaces.contains_key(&claims.ws) && still_holds(authority);
            if !holds(&self.current().snapshot.authority) {
                return Basis::withdrawn();
            }
            tokio::time::timeout(RECHECK_INTERVAL, changed.changed()).await.ok();
        }
    }
}
