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
pub(super) const MIN_FORCED_REFRESH_INTERVAL: Duration = Duration::from_secs(30);
const INITIAL_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// Why a slot is being filled.
pub(super) enum LoadReason {
    CacheMiss,
    /// The upstream rejected this credential with a 401.
    Rejected(Arc<Injection>),
    /// A person asked for a check, so the cached value and the back-off are ignored.
    ManualCheck,
    /// An outage may be over, so the cached value is ignored.
    Retry,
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
        self.load_and_verify(account, LoadReason::ManualCheck).await
    }

    pub(super) async fn load_and_verify(&self, account: &Arc<Account>, reason: LoadReason) -> Verified {
        let credential = match self.load(account, Vec::new(), reason).await {
            Ok(credential) => credential,
            Err(error) => return error.into(),
        };
        let verified = self.verify_loaded(account, &credential).await;
        self.keyring.slot(account, &[]).recheck.note_next_success();
        verified
    }

    pub(super) async fn verify_loaded(&self, account: &Account, credential: &Injection) -> Verified {
        let (verified, name) = verify(&self.egress, account, credential).await;
        let result = verified.clone();
        let save = move |health: &mut CredentialHealth| {
            health.check_outage = result.outage();
            match result {
                Verified::Refused(why) => health.failed_check = Some(why),
                Verified::Ok => {
                    (health.failed_check, health.has_passed_check, health.account_name) = (None, true, name)
                }
                _ => {}
            }
        };
        self.keyring.update_health(account, save).await;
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
            if let Some(current) = current.filter(|_| !force && !matches!(need, LoadReason::Retry)) {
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
                let (has_verify, is_minted) = (account.auth.verify.is_some(), history.minted.is_some());
                let mark_resolved = move |health: &mut CredentialHealth| {
                    (health.unresolved, health.source_outage, health.scopes) = (None, None, scopes);
                    health.has_passed_check |= is_minted;
                    if !has_verify {
                        (health.failed_check, health.check_outage) = (None, None);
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
                if !is_login {
                    let (is_refused, reason) = (error.kind == CredentialErrorKind::Refused, Some(error.reason.clone()));
                    let save = move |health: &mut CredentialHealth| match is_refused {
                        true => (health.unresolved, health.source_outage, health.check_outage) = (reason, None, None),
                        false => health.source_outage = reason,
                    };
                    self.keyring.update_health(account, save).await;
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
