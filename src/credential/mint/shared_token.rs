//! Shares minted tokens between processes: one mints under a lock, and the others read it, encrypted, from the store.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::MintedToken;
use crate::credential::values::FieldValues;
use crate::credential::{CredentialError, Keyring};
use crate::policy::Account;
use crate::secret::Secret;
use crate::store::{MasterKey, Store};

/// The lock lasts longer than minting can take, since a refresh token must not be used twice.
const LOCK_TTL: Duration = Duration::from_secs(60);
/// After a failure the lock is kept this long, so that saving a new refresh token can be retried first.
const LOCK_TTL_AFTER_FAILURE: Duration = Duration::from_secs(2);
const MAX_WAIT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
struct StoredToken {
    /// A digest of the fields and the account version that the token was minted from.
    source: String,
    token: String,
    renew_at: Timestamp,
    scopes: Option<Vec<String>>,
}

#[derive(Clone)]
pub(super) struct SharedToken {
    name: String,
    source: String,
    /// The version of the credential.
    version: [u8; 32],
    /// The lock's name. There is one for each credential, because all its narrowed tokens share one refresh token.
    lock_name: String,
    holder: String,
    master: MasterKey,
}

enum TokenLookup {
    Token(MintedToken),
    LockAcquired,
    LockedByOther,
}

impl SharedToken {
    pub fn new(keyring: &Keyring, account: &Account, values: &FieldValues, narrowing: &[String]) -> Self {
        let mut fields: Vec<_> =
            values.iter().map(|(key, value)| [key.as_bytes(), value.expose().as_bytes()]).collect();
        fields.sort();
        let lock_name = format!("credential/{}/minted", account.reference);
        Self {
            name: format!("{lock_name}/{}", digest(narrowing.iter().map(String::as_bytes))),
            source: digest(fields.into_iter().flatten().chain([&account.version[..]])),
            version: account.version,
            holder: crate::model::new_id("turn"),
            master: keyring.master.clone(),
            lock_name,
        }
    }

    /// Returns the shared token. If there is none, or it is `refused` or due for renewal, runs `mint` and shares that.
    pub async fn get_or_mint(
        self,
        keyring: &Keyring,
        refused: Option<Secret>,
        mint: impl Future<Output = Result<MintedToken, CredentialError>>,
    ) -> Result<MintedToken, CredentialError> {
        let began = Instant::now();
        loop {
            let (shared, refused) = (self.clone(), refused.clone());
            match keyring.db.run(move |store| shared.read_or_lock(store, refused.as_ref())).await {
                Ok(TokenLookup::Token(minted)) => return Ok(minted),
                Ok(TokenLookup::LockAcquired) => break,
                Ok(TokenLookup::LockedByOther) if began.elapsed() < MAX_WAIT => tokio::time::sleep(POLL_INTERVAL).await,
                Ok(TokenLookup::LockedByOther) => {
                    return Err(CredentialError::unreachable("another process is still renewing its token"));
                }
                Err(error) => {
                    return Err(CredentialError::unreachable(format!("cannot read its token from the store: {error}")));
                }
            }
        }
        let minted = mint.await;
        let shared = minted.as_ref().ok().cloned();
        if let Err(error) = keyring.db.run(move |store| self.save_and_unlock(store, shared)).await {
            tracing::warn!(%error, "cannot share a token with the other replicas");
        }
        minted
    }

    fn read_or_lock(&self, store: &Store, refused: Option<&Secret>) -> anyhow::Result<TokenLookup> {
        if let Some(minted) = self.read(store, refused)? {
            return Ok(TokenLookup::Token(minted));
        }
        if !store.acquire_lease(&self.lock_name, &self.holder, LOCK_TTL)? {
            return Ok(TokenLookup::LockedByOther);
        }
        // The previous holder may have stored a token between the read and taking the lock.
        match self.read(store, refused)? {
            Some(minted) => store.release_lease(&self.lock_name, &self.holder).map(|()| TokenLookup::Token(minted)),
            None => Ok(TokenLookup::LockAcquired),
        }
    }

    fn read(&self, store: &Store, refused: Option<&Secret>) -> anyhow::Result<Option<MintedToken>> {
        let kept = store.load_secret(&self.name, &self.master)?;
        Ok(kept.and_then(|kept| {
            let StoredToken { source, token, renew_at, scopes } = serde_json::from_str(kept.expose()).ok()?;
            let (token, left) =
                (Secret::new(token), Duration::try_from(renew_at.duration_since(Timestamp::now())).ok()?);
            let is_usable = source == self.source && refused.is_none_or(|refused| refused.expose() != token.expose());
            is_usable.then(|| MintedToken { token, renew_at: Instant::now() + left, scopes })
        }))
    }

    fn save_and_unlock(self, store: &Store, minted: Option<MintedToken>) -> anyhow::Result<()> {
        if store.is_erased_credential(&self.version)? {
            return store.release_lease(&self.lock_name, &self.holder);
        }
        let Some(MintedToken { token, renew_at, scopes }) = minted else {
            return store.acquire_lease(&self.lock_name, &self.holder, LOCK_TTL_AFTER_FAILURE).map(drop);
        };
        let renew_at = Timestamp::now().checked_add(renew_at.saturating_duration_since(Instant::now()))?;
        let kept = StoredToken { source: self.source, token: token.expose().into(), renew_at, scopes };
        let kept = Secret::new(serde_json::to_string(&kept)?);
        store.save_credential_secret(&self.version, &self.name, &kept, &self.master)?;
        store.release_lease(&self.lock_name, &self.holder)
    }
}

fn digest<'a>(parts: impl Iterator<Item = &'a [u8]>) -> String {
    let add = |digest: Sha256, part: &[u8]| digest.chain_update((part.len() as u64).to_be_bytes()).chain_update(part);
    BASE64URL.encode(parts.fold(Sha256::new(), add).finalize())
}
