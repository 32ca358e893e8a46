//! Registers a process among the replicas. A guest may reach any of them, so all must agree on token keys and the CA.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::credential::Ca;
use crate::policy::TokenKeys;
use crate::store::{Db, Store};

pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);

pub struct Heartbeat {
    db: Db,
    fingerprints: Fingerprints,
    registration: OnceLock<Registration>,
}

struct Registration {
    id: String,
    /// The fingerprints as JSON. A `keyhatch run` has none, since only its own guest reaches it.
    keys: Option<String>,
}

/// The master key needs no fingerprint, because the store does not open with another one.
#[derive(Serialize, Deserialize)]
pub struct Fingerprints {
    /// The first key is the one that signs.
    token_keys: Vec<String>,
    ca: String,
}

impl Heartbeat {
    pub(super) fn new(db: Db, fingerprints: Fingerprints) -> Self {
        Self { db, fingerprints, registration: OnceLock::new() }
    }

    /// Does nothing unless the store is shared. `serve` sets `serves_all`: any guest may reach it, so it must agree
    /// with the live replicas.
    pub fn join(&self, serves_all: bool) -> Result<()> {
        if !self.db.is_shared {
            return Ok(());
        }
        let own = serves_all.then_some(&self.fingerprints);
        let registration =
            Registration { id: crate::model::new_id("rep"), keys: own.map(serde_json::to_string).transpose()? };
        self.db.blocking(|store| {
            store.transact(|store| {
                own.iter().try_for_each(|own| own.check_against_others(store))?;
                store.record_heartbeat(&registration.id, registration.keys.as_deref())
            })
        })?;
        self.registration.set(registration).ok();
        Ok(())
    }

    /// Blocks.
    pub fn send(&self) -> Result<()> {
        let Some(Registration { id, keys }) = self.registration.get() else { return Ok(()) };
        self.db.blocking(|store| store.record_heartbeat(id, keys.as_deref()))
    }

    /// Blocks.
    pub(super) fn leave(&self) -> Result<()> {
        let Some(Registration { id, .. }) = self.registration.get() else { return Ok(()) };
        self.db.blocking(|store| store.deregister_replica(id))
    }
}

impl Fingerprints {
    pub fn of(keys: &TokenKeys, ca: &Ca) -> Self {
        Self { token_keys: keys.fingerprints(), ca: BASE64URL.encode(Sha256::digest(&ca.pem)) }
    }

    pub fn check_against_others(&self, store: &Store) -> Result<()> {
        for other in store.replicas()?.into_iter().flatten() {
            let other: Self = serde_json::from_str(&other)?;
            ensure!(
                self.accepts_tokens_of(&other) && other.accepts_tokens_of(self),
                "a running replica has another NH_TOKEN_SECRET. Give all the same; to change it, first add the new key \
                 after the old on each, then move it to the front. One that was killed, or is in a restored dump, \
                 counts as running for 10 s"
            );
            ensure!(self.ca == other.ca, "a running replica has another CA. Give all the same `ca`, or none");
        }
        Ok(())
    }

    fn accepts_tokens_of(&self, other: &Self) -> bool {
        other.token_keys.first().is_some_and(|signing| self.token_keys.contains(signing))
    }
}
