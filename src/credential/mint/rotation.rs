//! Refresh tokens that a provider replaces at each use. Using a spent one may revoke the whole grant.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use dashmap::DashMap;
use sha2::{Digest, Sha256};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::credential::{Fault, Keyring};
use crate::model::text::hex;
use crate::secret::Secret;

const STORE_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// A successor that the store has not taken yet.
type Unstored = Option<Secret>;

/// By name in the store. It outlives the keyring's slots, which a reload may replace in the middle of a refresh.
static TURNS: LazyLock<DashMap<String, Arc<Mutex<Unstored>>>> = LazyLock::new(DashMap::new);

/// The newest successor of a configured refresh token. While this lives, nothing else in the process can use it.
pub(super) struct RefreshToken {
    current: Secret,
    place: Place,
    turn: OwnedMutexGuard<Unstored>,
}

struct Place {
    keyring: Arc<Keyring>,
    name: String,
}

impl RefreshToken {
    pub async fn take_turn(keyring: &Arc<Keyring>, reference: &str, configured: &str) -> Result<Self, Fault> {
        // Named after the configured token, so that configuring another starts afresh.
        let digest = hex(&Sha256::digest(configured)[..8]);
        let place = Place { keyring: keyring.clone(), name: format!("credential/{reference}/refresh/{digest}") };
        let lock = TURNS.entry(place.name.clone()).or_default().clone();
        let mut turn = lock.lock_owned().await;
        place.store(&mut turn).await?;
        let current = place.read().await?.unwrap_or_else(|| Secret::new(configured));
        Ok(Self { current, place, turn })
    }

    pub fn expose(&self) -> &str {
        self.current.expose()
    }

    /// If the store refuses `next`, it stays in memory and is offered again until the store takes it.
    pub async fn replace(self, next: Secret) -> Result<(), Fault> {
        let Self { current, place, mut turn } = self;
        *turn = Some(next).filter(|next| next.expose() != current.expose());
        let stored = place.store(&mut turn).await;
        if stored.is_err() {
            tokio::spawn(place.store_eventually(OwnedMutexGuard::mutex(&turn).clone()));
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
