//! A credential that is in use by a call, and its renewal when an upstream rejects it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::StatusCode;

use super::CredentialError;
use super::injection::Injection;
use super::keyring::{CacheSlot, CredentialLoader};
use crate::egress::{SendError, UpstreamResponse};
use crate::model::refusal::Refusal;
use crate::policy::{Account, Grant};

pub struct ActiveCredential {
    account: Arc<Account>,
    /// The repositories that a minted token is limited to.
    repositories: Vec<String>,
    injection: Arc<Injection>,
    slot: Arc<CacheSlot>,
    has_been_sent: AtomicBool,
}

impl CredentialLoader {
    /// Returns `None` if the grant has no account.
    pub async fn for_grant(&self, grant: &Grant) -> Result<Option<ActiveCredential>, CredentialError> {
        let Some(account) = grant.account() else { return Ok(None) };
        self.activate(account, grant.scoped_repositories().unwrap_or_default()).await.map(Some)
    }

    pub async fn for_account(&self, account: &Arc<Account>) -> Result<ActiveCredential, CredentialError> {
        self.activate(account, Vec::new()).await
    }

    /// Calls `send` with the credential. After a 401, renews the credential and, if `may_repeat`, calls `send` once more.
    /// Returns the last response, and the credential that it was sent with.
    pub async fn send_with<F: Future<Output = Result<UpstreamResponse, SendError>>>(
        &self,
        credential: Option<&ActiveCredential>,
        may_repeat: bool,
        send: impl Fn(Option<Arc<Injection>>) -> F,
    ) -> Result<(UpstreamResponse, Option<Arc<Injection>>), SendError> {
        let injection = match credential {
            Some(active) => Some(self.latest(active).await.map_err(Refusal::from)?),
            None => None,
        };
        let response = send(injection.clone()).await?;
        if let (StatusCode::UNAUTHORIZED, Some(active), Some(rejected)) = (response.status, credential, &injection)
            && let Some(renewed) = Box::pin(self.renew(&active.account, &active.repositories, rejected)).await
            && may_repeat
        {
            let repeated = Box::pin(send(Some(renewed.clone()))).await;
            return repeated
                .map(|response| (response, Some(renewed)))
                .map_err(|error| SendError { sent: true, ..error });
        }
        Ok((response, injection))
    }

    async fn latest(&self, active: &ActiveCredential) -> Result<Arc<Injection>, CredentialError> {
        // A later request of a long MCP call may come after the secret has expired or been rotated.
        if active.has_been_sent.swap(true, Ordering::Relaxed) {
            return Ok(Box::pin(self.activate(&active.account, active.repositories.clone())).await?.injection);
        }
        // An MCP handshake may have renewed it since it was loaded.
        Ok(active.slot.current().unwrap_or_else(|| active.injection.clone()))
    }

    async fn activate(
        &self,
        account: &Arc<Account>,
        repositories: Vec<String>,
    ) -> Result<ActiveCredential, CredentialError> {
        let slot = self.keyring.slot(account, &repositories);
        let injection = match slot.current() {
            Some(injection) => injection,
            None => self.load_uncached(account, &repositories).await?,
        };
        Ok(ActiveCredential { account: account.clone(), repositories, injection, slot, has_been_sent: false.into() })
    }
}
