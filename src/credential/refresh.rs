//! Loads and renews credentials: one refresh at a time for each cache slot, with back-off after a failure.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::injection::Injection;
use super::keyring::{CachedCredential, CredentialLoader, RefreshState, cache_until_expiry};
use super::values::values_equal;
use super::verify::verify;
use super::{CredentialError, CredentialErrorKind, Verified, mint, source};
use crate::policy::Account;
use crate::store::CredentialHealth;

/// A guest can provoke a 401 at will, and must not exhaust a broker's rate limit by forcing refreshes.
const MIN_FORCED_REFRESH_INTERVAL: Duration = Duration::from_secs(30);
const INITIAL_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// Why a slot is being filled.
enum LoadReason {
    CacheMiss,
    /// The upstream rejected this credential with a 401.
    Rejected(Arc<Injection>),
    /// A person asked for a check, so the cached value and the back-off are ignored.
    ManualCheck,
}

impl CredentialLoader {
    pub(super) async fn load_uncached(
        &self,
        account: &Arc<Account>,
        narrowing: &[String],
    ) -> Result<Arc<Injection>, CredentialError> {
        self.load(account, narrowing.into(), LoadReason::CacheMiss).await
    }

    /// Returns a different credential to replace `refused`, which an upstream rejected, if one can be obtained.
    pub(super) async fn renew(
        &self,
        account: &Arc<Account>,
        narrowing: &[String],
        refused: &Arc<Injection>,
    ) -> Option<Arc<Injection>> {
        let fresh = self.load(account, narrowing.into(), LoadReason::Rejected(refused.clone())).await;
        fresh.ok().filter(|fresh| !fresh.is_same_as(refused))
    }

    /// Resolves the account afresh, runs its `verify`, and saves the result for the readiness report.
    pub async fn check(&self, account: &Arc<Account>) -> Verified {
        let verified = match self.load(account, Vec::new(), LoadReason::ManualCheck).await {
            Ok(credential) => verify(&self.egress, account, &*credential).await,
            Err(error) => return error.into(),
        };
        match verified.clone() {
            Verified::Refused(why) => {
                self.keyring.update_health(account, |health| health.failed_check = Some(why)).await
            }
            Verified::Ok => self.keyring.update_health(account, |health| health.failed_check = None).await,
            _ => {}
        }
        verified
    }

    /// Runs in its own task, because a refresh that was cancelled half-way would lose a rotated token.
    async fn load(
        &self,
        account: &Arc<Account>,
        narrowing: Vec<String>,
        need: LoadReason,
    ) -> Result<Arc<Injection>, CredentialError> {
        let (access, account) = (self.clone(), account.clone());
        let task = tokio::spawn(async move { access.load_locked(&account, &narrowing, need).await });
        task.await.unwrap_or_else(|_| Err(CredentialError::unreachable("the gateway is stopping")))
    }

    async fn load_locked(
        &self,
        account: &Account,
        narrowing: &[String],
        need: LoadReason,
    ) -> Result<Arc<Injection>, CredentialError> {
        let slot = self.keyring.slot(account, narrowing);
        let mut history = slot.refresh_state.lock().await;
        let (current, now) = (slot.current(), Instant::now());
        let force = match &need {
            LoadReason::Rejected(refused) => {
                current.as_ref().is_none_or(|current| current.is_same_as(refused))
                    && history.forced_at.is_none_or(|at| now - at >= MIN_FORCED_REFRESH_INTERVAL)
            }
            _ => false,
        };
        if !matches!(need, LoadReason::ManualCheck) {
            if let Some(current) = current.filter(|_| !force) {
                return Ok(current);
            }
            if let Some((error, ..)) = history.failed.as_ref().filter(|(.., until)| *until > now) {
                return Err(error.clone());
            }
        }
        if force {
            history.forced_at = Some(now);
            history.refused = history.minted.take().map(|(_, minted)| minted.token);
        }
        match self.refresh(account, narrowing, force, &mut history).await {
            Ok((ready, scopes)) => {
                history.failed = None;
                let injection = cache_until_expiry(&slot, ready);
                // With no `verify`, getting the credential is the whole check.
                let has_verify = account.auth.verify.is_some();
                let mark_resolved = move |health: &mut CredentialHealth| {
                    *health = CredentialHealth {
                        unresolved: None,
                        scopes,
                        wanted_scopes: std::mem::take(&mut health.wanted_scopes),
                        failed_check: health.failed_check.take().filter(|_| has_verify),
                    }
                };
                self.keyring.update_health(account, mark_resolved).await;
                Ok(injection)
            }
            Err(error) => {
                if error.kind != CredentialErrorKind::NeedsLogin || history.failed.is_none() {
                    tracing::warn!(
                        credential = account.reference,
                        error = error.reason,
                        "this credential cannot be used"
                    );
                }
                let doubled = history.failed.as_ref().map_or(INITIAL_BACKOFF, |(_, wait, _)| *wait * 2);
                let asked =
                    if let CredentialErrorKind::Throttled(Some(wait)) = error.kind { wait } else { Duration::ZERO };
                // Reading a login costs nothing, and its user is waiting.
                let is_login = error.kind == CredentialErrorKind::NeedsLogin;
                let wait = if is_login { Duration::ZERO } else { doubled.max(asked).min(MAX_BACKOFF) };
                history.failed = Some((error.clone(), wait, Instant::now() + wait));
                if error.kind == CredentialErrorKind::Refused {
                    let reason = error.reason.clone();
                    self.keyring.update_health(account, |health| health.unresolved = Some(reason)).await;
                }
                Err(error)
            }
        }
    }

    async fn refresh(
        &self,
        account: &Account,
        narrowing: &[String],
        force: bool,
        history: &mut RefreshState,
    ) -> Result<(CachedCredential, Option<Vec<String>>), CredentialError> {
        let found = source::fetch(self, account, force).await?;
        let cached_until = found.ttl.map(|ttl| Instant::now() + ttl);
        history
            .minted
            .take_if(|(from, minted)| minted.renew_at <= Instant::now() || !values_equal(from, &found.values));
        if history.minted.is_none() && found.token.is_none() {
            let minted = mint::mint(self, account, &found.values, narrowing, history.refused.clone()).await?;
            (history.minted, history.refused) = (minted.map(|minted| (found.values.clone(), minted)), None);
        }
        let minted = history.minted.as_ref().map(|(_, minted)| minted);
        let token = found.token.as_ref().or(minted.map(|minted| &minted.token));
        let injection = Injection::new(&account.auth, &found.values, token)
            .map_err(|error| CredentialError::refused(error.to_string()))?;
        let until = cached_until.into_iter().chain(minted.map(|minted| minted.renew_at)).min();
        Ok((
            CachedCredential { injection: injection.into(), until },
            found.scopes.or(minted.and_then(|minted| minted.scopes.clone())),
        ))
    }
}
