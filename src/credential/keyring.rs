//! The in-memory cache of credentials that are ready to use.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, ArcSwapOption};
use dashmap::DashMap;
use tokio::sync::Mutex;
use tokio_util::task::TaskTracker;

use super::CredentialError;
use super::injection::Injection;
use super::local::{decrypt_fields, read_local};
use super::mint::MintedToken;
use super::outages::RetrySchedule;
use super::recheck::RecheckState;
use super::values::{FieldValues, values_equal};
use crate::config::{Config, Pins};
use crate::connector::FieldType;
use crate::egress::{Authenticator, Egress};
use crate::model::credential::CredentialSource;
use crate::policy::{Account, Authority};
use crate::secret::Secret;
use crate::store::{CredentialHealth, Db, MasterKey};

type AccountVersion = [u8; 32];

/// Everything that is needed to load a credential: the cache, outbound connections and the configuration.
#[derive(Clone)]
pub struct CredentialLoader {
    pub keyring: Arc<Keyring>,
    pub egress: Arc<Egress>,
    pub config: Arc<Config>,
}

/// The credential cache. It outlives configuration reloads, so that a reload does not mint new tokens.
pub struct Keyring {
    pub(super) db: Db,
    pub(super) master: MasterKey,
    /// Files and variables are read when the configuration is, never during a call.
    local: ArcSwap<HashMap<AccountVersion, Result<FieldValues, CredentialError>>>,
    slots: DashMap<(AccountVersion, Vec<String>), Arc<CacheSlot>>,
    /// The exchanges of a refresh token that are under way.
    pub(super) refreshes: TaskTracker,
    pub(super) retries: RetrySchedule,
}

#[derive(Default)]
pub(super) struct CacheSlot {
    cached: ArcSwapOption<CachedCredential>,
    /// Locked during a refresh, so that only one runs at a time.
    pub refresh_state: Mutex<RefreshState>,
    pub recheck: RecheckState,
}

pub(super) struct CachedCredential {
    pub injection: Arc<Injection>,
    pub until: Option<Instant>,
}

#[derive(Default)]
pub(super) struct RefreshState {
    /// Kept while the fields that it was minted from stay the same, however often they are read again.
    pub minted: Option<(FieldValues, MintedToken)>,
    /// The last error, the back-off after it, and when that back-off ends.
    pub failed: Option<(CredentialError, Duration, Instant)>,
    pub forced_at: Option<Instant>,
    /// A minted token that an upstream has refused, until it has been replaced.
    pub refused: Option<Secret>,
}

impl Keyring {
    pub fn new(db: Db, master: MasterKey) -> Self {
        Self {
            db,
            master,
            local: ArcSwap::default(),
            slots: DashMap::new(),
            refreshes: TaskTracker::new(),
            retries: RetrySchedule::default(),
        }
    }

    /// Call it before the process ends. A provider may already have replaced the refresh token that it was sent.
    pub async fn finish_refreshes(&self) {
        self.refreshes.close();
        self.refreshes.wait().await;
    }

    /// Reads files and variables again, and evicts the cached credentials whose values have changed.
    pub fn reload(&self, authority: &Authority, pins: &Pins) {
        let in_files =
            authority.accounts.values().filter(|account| matches!(account.source, CredentialSource::Fields(_)));
        let now: Arc<HashMap<_, _>> =
            Arc::new(in_files.map(|account| (account.version, read_local(account, pins))).collect());
        let before = self.local.swap(now.clone());
        self.slots.retain(|(version, _), _| match (before.get(version), now.get(version)) {
            (Some(Ok(before)), Some(Ok(now))) => values_equal(before, now),
            (before, now) => before.is_none() && now.is_none(),
        });
        self.evict_removed(authority);
    }

    pub fn evict_removed(&self, authority: &Authority) {
        let versions: HashSet<&AccountVersion> = authority.accounts.values().map(|account| &account.version).collect();
        self.slots.retain(|(version, _), _| versions.contains(version));
    }

    pub(super) fn local_values(&self, account: &Account) -> Result<FieldValues, CredentialError> {
        self.local
            .load()
            .get(&account.version)
            .cloned()
            .unwrap_or_else(|| Err(CredentialError::unreachable("it was just replaced")))
    }

    /// Those of an account's secrets that can be read without a network request.
    pub fn local_secrets(&self, account: &Account) -> Vec<Secret> {
        let mut values = match &account.source {
            CredentialSource::Stored { context, sealed, .. } => {
                decrypt_fields(&self.master, context, sealed).unwrap_or_default()
            }
            _ => self.local_values(account).unwrap_or_default(),
        };
        let secret_fields = account.auth.fields().iter().filter(|field| field.kind == FieldType::Secret);
        secret_fields.filter_map(|field| values.remove(&field.key)).collect()
    }

    /// Whether `bytes` hold a secret of a credential that has been loaded, from whatever source.
    pub fn has_loaded_secret(&self, bytes: &[u8]) -> bool {
        self.slots.iter().filter_map(|slot| slot.current()).any(|injection| injection.scrubber().has_secret(bytes))
    }

    pub(super) fn slot(&self, account: &Account, narrowing: &[String]) -> Arc<CacheSlot> {
        let key = (account.version, narrowing.to_vec());
        let existing = self.slots.get(&key).map(|slot| slot.clone());
        existing.unwrap_or_else(|| self.slots.entry(key).or_default().clone())
    }

    pub(super) async fn update_health(
        &self,
        account: &Account,
        change: impl FnOnce(&mut CredentialHealth) + Send + 'static,
    ) {
        let (reference, version) = (account.reference.clone(), account.version);
        if let Err(error) = self.db.run(move |store| store.update_health(&reference, &version, change)).await {
            tracing::warn!(credential = account.reference, %error, "cannot save a credential's health");
        }
    }
}

impl CacheSlot {
    pub(super) fn current(&self) -> Option<Arc<Injection>> {
        let ready = self.cached.load();
        ready
            .as_ref()
            .filter(|ready| ready.until.is_none_or(|until| until > Instant::now()))
            .map(|ready| ready.injection.clone())
    }
}

/// Stores `ready` in its slot, and removes it from memory when it expires.
pub(super) fn cache_until_expiry(slot: &Arc<CacheSlot>, ready: CachedCredential) -> Arc<Injection> {
    let (ready, weak_slot) = (Arc::new(ready), Arc::downgrade(slot));
    slot.cached.store(Some(ready.clone()));
    if let Some(until) = ready.until {
        let kept = Arc::downgrade(&ready);
        tokio::spawn(async move {
            tokio::time::sleep_until(until.into()).await;
            if let (Some(slot), kept @ Some(_)) = (weak_slot.upgrade(), kept.upgrade()) {
                slot.cached.compare_and_swap(&kept, None);
            }
        });
    }
    ready.injection.clone()
}
