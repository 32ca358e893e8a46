//! Checks a credential again when calls suggest that it has been revoked or restored. A revoked key still resolves, so
//! nothing else would notice.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use super::keyring::CredentialLoader;
use super::refresh::MIN_FORCED_REFRESH_INTERVAL;
use crate::policy::Account;

#[derive(Default)]
pub(super) struct RecheckState {
    /// When a rejected call last led to a check.
    rejected_at: Mutex<Option<Instant>>,
    /// Whether a call has succeeded since then.
    has_succeeded: AtomicBool,
}

impl CredentialLoader {
    /// A guest can provoke a rejection at will, so only the connector's `verify` decides, and at a bounded rate.
    pub fn recheck_after_call(&self, account: &Arc<Account>, was_rejected: bool) {
        if self.config.credential_webhook.is_none() || account.auth.verify.is_none() {
            return;
        }
        let slot = self.keyring.slot(account, &[]);
        let is_due = if was_rejected {
            let mut last = slot.recheck.rejected_at.lock().unwrap_or_else(PoisonError::into_inner);
            last.take_if(|at| at.elapsed() >= MIN_FORCED_REFRESH_INTERVAL);
            let is_due = last.is_none();
            last.get_or_insert_with(Instant::now);
            is_due
        } else {
            !slot.recheck.has_succeeded.swap(true, Ordering::Relaxed)
        };
        if !is_due {
            return;
        }
        let (access, account) = (self.clone(), account.clone());
        tokio::spawn(async move {
            if (was_rejected || access.has_failed_check(&account).await)
                && let Ok(credential) = access.load_uncached(&account, &[]).await
            {
                access.verify_loaded(&account, &credential).await;
            }
            if was_rejected {
                slot.recheck.has_succeeded.store(false, Ordering::Relaxed);
            }
        });
    }

    async fn has_failed_check(&self, account: &Account) -> bool {
        let (reference, version) = (account.reference.clone(), account.version);
        let health = self.keyring.db.run(move |store| store.health(&reference, &version)).await;
        health.is_ok_and(|health| health.failed_check.is_some())
    }
}
