//! Refresh token rotation: some providers replace the token at each use, and revoke access if an old one is reused.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use dashmap::DashMap;
use sha2::{Digest, Sha256};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::credential::{CredentialError, Keyring};
use crate::model::text::hex;
use crate::policy::Account;
use crate::secret::Secret;
use crate::store::Store;

const SAVE_RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// A new refresh token that has not been saved to the store yet.
type UnsavedToken = Option<Secret>;

/// One lock for each refresh token, keyed by its name in the store. The map is static because a reload may replace the
/// keyring's slots in the middle of a refresh.
static LOCKS: LazyLock<DashMap<String, Arc<Mutex<UnsavedToken>>>> = LazyLock::new(DashMap::new);

/// The latest replacement of a configured refresh token. It holds a lock, so nothing else in the process can use it.
pub(super) struct RefreshToken {
    current: Secret,
    location: TokenLocation,
    guard: OwnedMutexGuard<UnsavedToken>,
}

struct TokenLocation {
    keyring: Arc<Keyring>,
    name: String,
    /// The version of the credential.
    version: [u8; 32],
}

impl RefreshToken {
    pub async fn lock(keyring: &Arc<Keyring>, account: &Account, configured: &str) -> Result<Self, CredentialError> {
        // Named after the configured token, so that configuring another starts afresh.
        let digest = hex(&Sha256::digest(configured)[..8]);
        let name = format!("credential/{}/refresh/{digest}", account.reference);
        let location = TokenLocation { keyring: keyring.clone(), name, version: account.version };
        let lock = LOCKS.entry(location.name.clone()).or_default().clone();
        let mut guard = lock.lock_owned().await;
        location.save(&mut guard).await?;
        let current = location.read().await?.unwrap_or_else(|| Secret::new(configured));
        Ok(Self { current, location, guard })
    }

    pub fn expose(&self) -> &str {
        self.current.expose()
    }

    /// If saving `next` fails, it stays in memory and a background task retries until it is saved.
    pub async fn replace(self, next: Secret) -> Result<(), CredentialError> {
        let Self { current, location, mut guard } = self;
        *guard = Some(next).filter(|next| next.expose() != current.expose());
        let stored = location.save(&mut guard).await;
        if stored.is_err() {
            tokio::spawn(location.retry_save(OwnedMutexGuard::mutex(&guard).clone()));
        }
        stored
    }
}

impl TokenLocation {
    async fn read(&self) -> Result<Option<Secret>, CredentialError> {
        let (name, master) = (self.name.clone(), self.keyring.master.clone());
        let kept = self.keyring.db.run(move |store| store.load_secret(&name, &master)).await;
        kept.map_err(|error| {
            CredentialError::unreachable(format!("cannot read its refresh token from the store: {error}"))
        })
    }

    async fn save(&self, unstored: &mut UnsavedToken) -> Result<(), CredentialError> {
        let Some(token) = unstored.clone() else { return Ok(()) };
        let (name, version, master) = (self.name.clone(), self.version, self.keyring.master.clone());
        let save = move |store: &Store| store.save_credential_secret(&version, &name, &token, &master);
        self.keyring.db.run(save).await.map_err(|error| {
            CredentialError::unreachable(format!(
                "cannot store its new refresh token, which a restart would lose: {error}"
            ))
        })?;
        *unstored = None;
        Ok(())
    }

    async fn retry_save(self, unstored: Arc<Mutex<UnsavedToken>>) {
        loop {
            tokio::time::sleep(SAVE_RETRY_INTERVAL).await;
            if self.save(&mut *unstored.lock().await).await.is_ok() {
                return;
            }
        }
    }
}
