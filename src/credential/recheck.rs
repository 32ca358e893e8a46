//! Keeps a credential's health up to date from how calls with it end. A revoked key still resolves, so nothing else
//! would notice.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::keyring::CredentialLoader;
use super::refresh::MIN_FORCED_REFRESH_INTERVAL;
use crate::model::credential::CredentialSource;
use crate::policy::Account;

/// How often a successful call looks for a failure that another process has stored.
const SUCCESS_INTERVAL_SECONDS: i64 = 30;
/// How often a rejection is stored with no `verify`. A guest could otherwise make each of its calls a write to the store.
const MIN_REJECTION_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct RecheckState {
    /// When a rejected call was last acted on.
    rejected_at: Mutex<Option<Instant>>,
    /// The Unix time until which successful calls leave the store alone.
    quiet_until: AtomicI64,
}

impl RecheckState {
    pub fn note_next_success(&self) {
        self.quiet_until.store(0, Ordering::Relaxed);
    }

    fn is_rejection_due(&self, interval: Duration) -> bool {
        let mut last = self.rejected_at.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|at| at.elapsed() >= interval);
        let is_due = last.is_none();
        last.get_or_insert_with(Instant::now);
        is_due
    }

    fn is_success_due(&self) -> bool {
        let now = Timestamp::now().as_second();
        let postpone = |until: i64| (until <= now).then_some(now + SUCCESS_INTERVAL_SECONDS);
        self.quiet_until.fetch_update(Ordering::Relaxed, Ordering::Relaxed, postpone).is_ok()
    }
}

impl CredentialLoader {
    /// A guest can provoke a rejection at will, so the connector's `verify` decides if it has one, at a bounded rate.
    pub fn note_rejected_call(&self, account: &Arc<Account>) {
        let (slot, has_verify) = (self.keyring.slot(account, &[]), account.auth.verify.is_some());
        let interval = if has_verify { MIN_FORCED_REFRESH_INTERVAL } else { MIN_REJECTION_INTERVAL };
        if matches!(account.source, CredentialSource::Login(_)) || !slot.recheck.is_rejection_due(interval) {
            return;
        }
        let (access, account) = (self.clone(), account.clone());
        tokio::spawn(async move {
            if has_verify {
                access.verify_cached(&account).await;
            } else {
                let why = "the last call with it was answered 401 Unauthorized";
                access.keyring.update_health(&account, |health| health.rejected_call = Some(why.into())).await;
            }
            slot.recheck.note_next_success();
        });
    }

    pub fn note_successful_call(&self, account: &Arc<Account>) {
        if !self.keyring.slot(account, &[]).recheck.is_success_due() {
            return;
        }
        let (access, account) = (self.clone(), account.clone());
        tokio::spawn(async move {
            let (reference, version) = (account.reference.clone(), account.version);
            let Ok(health) = access.keyring.db.run(move |store| store.health(&reference, &version)).await else {
                return;
            };
            // The call may have needed no credential, so only `verify` undoes its own refusal.
            if health.failed_check.is_some() {
                access.verify_cached(&account).await;
            } else if health.rejected_call.is_some() || health.check_outage.is_some() {
                let keyring = &access.keyring;
                keyring
                    .update_health(&account, |health| (health.rejected_call, health.check_outage) = (None, None))
                    .await;
            }
        });
    }

    async fn verify_cached(&self, account: &Arc<Account>) {
        if let Ok(credential) = self.load_uncached(account, &[]).await {
            self.verify_loaded(account, &credential).await;
        }
    }
}
