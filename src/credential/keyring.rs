//! The in-memory cache of credentials that are ready to use.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, ArcSwapOption};
use dashmap::DashMap;
use tokio::sync::Mutex;

use super::Fault;
use super::injection::Injection;
use super::local::{read_local, unseal};
use super::mint::Minted;
use super::values::{Values, same};
use crate::config::Config;
use crate::connector::FieldType;
use crate::egress::Egress;
use crate::model::credential::Source;
use crate::policy::{Account, Authority};
use crate::secret::Secret;
use crate::store::{Db, Health, MasterKey};

type Version = [u8; 32];

/// Everything that is needed to load a credential: the cache, outbound connections and the configuration.
#[derive(Clone)]
pub struct Access {
    pub keyring: Arc<Keyring>,
    pub egress: Arc<Egress>,
    pub config: Arc<Config>,
}

/// The credential cache. It outlives configuration reloads, so that a reload does not mint new tokens.
pub struct Keyring {
    pub(super) db: Db,
    pub(super) master: MasterKey,
    /// Files and variables are read when the configuration is, never during a call.
    local: ArcSwap<HashMap<Version, Result<Values, Fault>>>,
    slots: DashMap<(Version, Vec<String>), Arc<Slot>>,
}

#[derive(Default)]
pub(super) struct Slot {
    ready: ArcSwapOption<Ready>,
    /// Locked during a refresh, so that only one runs at a time.
    pub history: Mutex<History>,
}

pub(super) struct Ready {
    pub injection: Arc<Injection>,
    pub until: Option<Instant>,
}

#[derive(Default)]
pub(super) struct History {
    /// Kept while the fields that it was minted from stay the same, however often they are read again.
    pub minted: Option<(Values, Minted)>,
    /// The last error, the back-off after it, and when that back-off ends.
    pub failed: Option<(Fault, Duration, Instant)>,
    pub forced_at: Option<Instant>,
    /// A minted token that an upstream has refused, until it has been replaced.
    pub refused: Option<Secret>,
}

impl Keyring {
    pub fn new(db: Db, master: MasterKey) -> Self {
        Self { db, master, local: ArcSwap::default(), slots: DashMap::new() }
    }

    /// Reads files and variables again, and evicts the cached credentials whose values have changed.
    pub fn reload(&self, authority: &Authority) {
        let in_files = authority.accounts.values().filter(|account| matches!(account.source, Source::Fields(_)));
        let now: Arc<HashMap<_, _>> =
            Arc::new(in_files.map(|account| (account.version, read_local(account))).collect());
        let before = self.local.swap(now.clone());
        self.slots.retain(|(version, _), _| match (before.get(version), now.get(version)) {
            (Some(Ok(before)), Some(Ok(now))) => same(before, now),
            (before, now) => before.is_none() && now.is_none(),
        });
        self.forget_removed(authority);
    }

    pub fn forget_removed(&self, authority: &Authority) {
        let versions: HashSet<&Version> = authority.accounts.values().map(|account| &account.version).collect();
        self.slots.retain(|(version, _), _| versions.contains(version));
    }

    pub(super) fn local_values(&self, account: &Account) -> Result<Values, Fault> {
        self.local
            .load()
            .get(&account.version)
            .cloned()
            .unwrap_or_else(|| Err(Fault::unreachable("it was just replaced")))
    }

    /// Those of an account's secrets that can be read without a network request.
    pub fn secrets_at_hand(&self, account: &Account) -> Vec<Secret> {
        let mut values = match &account.source {
            Source::Stored { context, sealed } => unseal(&self.master, context, sealed).unwrap_or_default(),
            _ => self.local_values(account).unwrap_or_default(),
        };
        let secret_fields = account.auth.fields().iter().filter(|field| field.kind == FieldType::Secret);
        secret_fields.filter_map(|field| values.remove(&field.key)).collect()
    }

    pub(super) fn slot(&self, account: &Account, narrowing: &[String]) -> Arc<Slot> {
        let key = (account.version, narrowing.to_vec());
        let existing = self.slots.get(&key).map(|slot| slot.clone());
        existing.unwrap_or_else(|| self.slots.entry(key).or_default().clone())
    }

    pub(super) async fn note(&self, account: &Account, change: impl FnOnce(&mut Health) + Send + 'static) {
        let (reference, version) = (account.reference.clone(), account.version);
        if let Err(error) = self.db.run(move |store| store.update_health(&reference, &version, change)).await {
            tracing::warn!(credential = account.reference, %error, "cannot save a credential's health");
        }
    }
}

impl Slot {
    pub(super) fn current(&self) -> Option<Arc<Injection>> {
        let ready = self.ready.load();
        ready
            .as_ref()
            .filter(|ready| ready.until.is_none_or(|until| until > Instant::now()))
            .map(|ready| ready.injection.clone())
    }
}

/// Stores `ready` in its slot, and removes it from memory when it expires.
pub(super) fn keep(slot: &Arc<Slot>, ready: Ready) -> Arc<Injection> {
    let (ready, weak_slot) = (Arc::new(ready), Arc::downgrade(slot));
    slot.ready.store(Some(ready.clone()));
    if let Some(until) = ready.until {
        let kept = Arc::downgrade(&ready);
        tokio::spawn(async move {
            tokio::time::sleep_until(until.into()).await;
            if let (Some(slot), kept @ Some(_)) = (weak_slot.upgrade(), kept.upgrade()) {
                slot.ready.compare_and_swap(&kept, None);
            }
        });
    }
    ready.injection.clone()
}
