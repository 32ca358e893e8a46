//! Refresh token rotation: some providers replace the token at each use, and revoke access if an old one is reused.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use dashmap::DashMap;
use sha2::{Digest, Sha256};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::credential::{Fault, Keyring};
use crate::model::text::hex;
use crate::secret::Secret;

const STORE_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// A new refresh token that has not been saved to the store yet.
type Unstored = Option<Secret>;

/// One lock for each refresh token, keyed by its name in the store. The map is static because a reload may replace the
/// keyring's slots in the middle of a refresh.
static TURNS: LazyLock<DashMap<String, Arc<Mutex<Unstored>>>> = LazyLock::new(DashMap::new);

/// The latest replacement of a configured refresh token. It holds a lock, so nothing else in the process can use it.
pub(super) struct RefreshToken {
    current: Secret,
    location: Place,
    guard: OwnedMutexGuard<Unstored>,
}

struct Place {
    keyring: Arc<Keyring>,
    name: String,
}

impl RefreshToken {
    pub async fn take_turn(keyring: &Arc<Keyring>, reference: &str, configured: &str) -> Result<Self, Fault> {
        // Named after the configured token, so that configuring another starts afresh.
        let digest = hex(&Sha256::digest(configured)[..8]);
        let location = Place { keyring: keyring.clone(), name: format!("credential/{reference}/refresh/{digest}") };
        let lock = TURNS.entry(location.name.clone()).or_default().clone();
        let mut guard = lock.lock_owned().await;
        location.store(&mut guard).await?;
        let current = location.read().await?.unwrap_or_else(|| Secret::new(configured));
        Ok(Self { current, location, guard })
    }

    pub fn expose(&self) -> &str {
        self.current.expose()
    }

    /// If saving `next` fails, it stays in memory and a background task retries until it is saved.
    pub async fn replace(self, next: Secret) -> Result<(), Fault> {
        let Self { current, location, mut guard } = self;
        *guard = Some(next).filter(|next| next.expose() != current.expose());
        let stored = location.store(&mut guard).await;
        if stored.is_err() {
            tokio::spawn(location.store_eventually(OwnedMutexGuard::mutex(&guard).clone()));
        }
        stored
    }
}

impl Place {
    async fn read(&self) -> Result<Option<Secret>, Fault> {
        let (name, master) = (self.name.clone(), self.keyring.master.clone());
        let kept = self.keyring.db.run(move |store| store.kept_secret(&name, &master)).await;
        kept.map_err(|error| Fault::unreachable(format!("cannot read its refresh token from the store: {error}")))
    }

    async fn store(&self, unstored: &mut Unstored) -> Result<(), Fault> {
        let Some(token) = unstored.clone() else { return Ok(()) };
        let (name, master) = (self.name.clone(), self.keyring.master.clone());
        self.keyring.db.run(move |store| store.keep_secret(&name, &token, &master)).await.map_err(|error| {
            Fault::unreachable(format!("cannot store its new refresh token, which a restart would lose: {error}"))
        })?;
        *unstored = None;
        Ok(())
    }

    async fn store_eventually(self, unstored: Arc<Mutex<Unstored>>) {
        loop {
            tokio::time::sleep(STORE_AGAIN_AFTER).await;
            if self.store(&mut *unstored.lock().await).await.is_ok() {
                return;
            }
        }
    }
}
