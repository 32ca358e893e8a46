//! Loads and renews credentials: one refresh at a time for each cache slot, with back-off after a failure.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::injection::Injection;
use super::keyring::{Access, History, Ready, keep};
use super::values::same;
use super::verify::verify;
use super::{Fault, FaultKind, Verified, mint, source};
use crate::policy::Account;
use crate::store::Health;

/// A guest can provoke a 401 at will, and must not exhaust a broker's rate limit by forcing refreshes.
const FORCE_AT_MOST_EVERY: Duration = Duration::from_secs(30);
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);

/// Why a slot is being filled.
enum Need {
    Any,
    /// The upstream rejected this credential with a 401.
    OtherThan(Arc<Injection>),
    /// A person asked for a check, so the cached value and the back-off are ignored.
    Checked,
}

impl Access {
    pub(super) async fn load_uncached(
        &self,
        account: &Arc<Account>,
        narrowing: &[String],
    ) -> Result<Arc<Injection>, Fault> {
        self.fill(account, narrowing.into(), Need::Any).await
    }

    /// Returns a different credential to replace `refused`, which an upstream rejected, if one can be obtained.
    pub(super) async fn renew(
        &self,
        account: &Arc<Account>,
        narrowing: &[String],
        refused: &Arc<Injection>,
    ) -> Option<Arc<Injection>> {
        let fresh = self.fill(account, narrowing.into(), Need::OtherThan(refused.clone())).await;
        fresh.ok().filter(|fresh| !fresh.is_same_as(refused))
    }

    /// Resolves the account afresh, runs its `verify`, and saves the result for the readiness report.
    pub async fn check(&self, account: &Arc<Account>) -> Verified {
        let verified = match self.fill(account, Vec::new(), Need::Checked).await {
            Ok(credential) => verify(&self.egress, account, &*credential).await,
            Err(fault) => return fault.into(),
        };
        match verified.clone() {
            Verified::Refused(why) => self.keyring.note(account, |health| health.failed_check = Some(why)).await,
            Verified::Ok => self.keyring.note(account, |health| health.failed_check = None).await,
            _ => {}
        }
        verified
    }

    /// Runs in its own task, because a refresh that was cancelled half-way would lose a rotated token.
    async fn fill(&self, account: &Arc<Account>, narrowing: Vec<String>, need: Need) -> Result<Arc<Injection>, Fault> {
        let (access, account) = (self.clone(), account.clone());
        let task = tokio::spawn(async move { access.fill_in_turn(&account, &narrowing, need).await });
        task.await.unwrap_or_else(|_| Err(Fault::unreachable("the gateway is stopping")))
    }

    async fn fill_in_turn(&self, account: &Account, narrowing: &[String], need: Need) -> Result<Arc<Injection>, Fault> {
        let slot = self.keyring.slot(account, narrowing);
        let mut history = slot.history.lock().await;
        let (current, now) = (slot.current(), Instant::now());
        let force = match &need {
            Need::OtherThan(refused) => {
                current.as_ref().is_none_or(|current| current.is_same_as(refused))
                    && history.forced_at.is_none_or(|at| now - at >= FORCE_AT_MOST_EVERY)
            }
            _ => false,
        };
        if !matches!(need, Need::Checked) {
            if let Some(current) = current.filter(|_| !force) {
                return Ok(current);
            }
            if let Some((fault, ..)) = history.failed.as_ref().filter(|(.., until)| *until > now) {
                return Err(fault.clone());
            }
        }
        if force {
            history.forced_at = Some(now);
            history.refused = history.minted.take().map(|(_, minted)| minted.token);
        }
        match self.refresh(account, narrowing, force, &mut history).await {
            Ok((ready, scopes)) => {
                history.failed = None;
                let injection = keep(&slot, ready);
                // With no `verify`, getting the credential is the whole check.
                let has_verify = account.auth.verify.is_some();
                let mark_resolved = move |health: &mut Health| {
                    *health = Health {
                        unresolved: None,
                        scopes,
                        failed_check: health.failed_check.take().filter(|_| has_verify),
                    }
                };
                self.keyring.note(account, mark_resolved).await;
                Ok(injection)
            }
            Err(fault) => {
                tracing::warn!(credential = account.reference, error = fault.reason, "this credential cannot be used");
                let doubled = history.failed.as_ref().map_or(FIRST_BACK_OFF, |(_, wait, _)| *wait * 2);
                let asked = if let FaultKind::Throttled(Some(wait)) = fault.kind { wait } else { Duration::ZERO };
                let wait = doubled.max(asked).min(LONGEST_BACK_OFF);
                history.failed = Some((fault.clone(), wait, Instant::now() + wait));
                if fault.kind == FaultKind::Refused {
                    let reason = fault.reason.clone();
                    self.keyring.note(account, |health| health.unresolved = Some(reason)).await;
                }
                Err(fault)
            }
        }
    }

    async fn refresh(
        &self,
        account: &Account,
        narrowing: &[String],
        force: bool,
        history: &mut History,
    ) -> Result<(Ready, Option<Vec<String>>), Fault> {
        let found = source::fetch(self, account, force).await?;
        let cached_until = found.ttl.map(|ttl| Instant::now() + ttl);
        history.minted.take_if(|(from, minted)| minted.renew_at <= Instant::now() || !same(from, &found.values));
        if history.minted.is_none() && found.token.is_none() {
            let minted = mint::mint(self, account, &found.values, narrowing, history.refused.clone()).await?;
            (history.minted, history.refused) = (minted.map(|minted| (found.values.clone(), minted)), None);
        }
        let minted = history.minted.as_ref().map(|(_, minted)| minted);
        let token = found.token.as_ref().or(minted.map(|minted| &minted.token));
        let injection =
            Injection::new(&account.auth, &found.values, token).map_err(|error| Fault::refused(error.to_string()))?;
        let until = cached_until.into_iter().chain(minted.map(|minted| minted.renew_at)).min();
        Ok((
            Ready { injection: injection.into(), until },
            found.scopes.or(minted.and_then(|minted| minted.scopes.clone())),
        ))
    }
}
