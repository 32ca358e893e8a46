//! A process's place among the replicas. Whichever of them a guest reaches must know its token, and be trusted by it.

use std::time::Duration;

use anyhow::{Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Gateway;
use crate::credential::Ca;
use crate::policy::TokenKeys;
use crate::store::Store;

pub const SHOW_LIFE_EVERY: Duration = Duration::from_secs(2);

/// The master key is not among them: with another, the store does not open.
#[derive(Serialize, Deserialize)]
pub struct Fingerprints {
    /// The first signs.
    token_keys: Vec<String>,
    ca: String,
}

pub(super) struct Presence {
    id: String,
    /// Absent for a process that serves no tokens but its own.
    keys: Option<String>,
}

impl Gateway {
    /// Takes a place among the replicas, if there can be any. One that `serves_all` must agree with those that are alive.
    pub fn join(&self, serves_all: bool) -> Result<()> {
        if !self.registry.db.is_shared {
            return Ok(());
        }
        let own = serves_all.then(|| Fingerprints::of(&self.callers.keys, &self.ca));
        let presence =
            Presence { id: crate::model::new_id("rep"), keys: own.as_ref().map(serde_json::to_string).transpose()? };
        self.registry.db.blocking(|store| {
            store.transact(|store| {
                own.iter().try_for_each(|own| own.check_against_others(store))?;
                store.show_life(&presence.id, presence.keys.as_deref())
            })
        })?;
        self.presence.set(presence).ok();
        Ok(())
    }

    /// Blocks.
    pub fn show_life(&self) -> Result<()> {
        let Some(Presence { id, keys }) = self.presence.get() else { return Ok(()) };
        self.registry.db.blocking(|store| store.show_life(id, keys.as_deref()))
    }

    /// Blocks.
    pub(super) fn leave(&self) -> Result<()> {
        self.presence.get().map_or(Ok(()), |presence| self.registry.db.blocking(|store| store.leave(&presence.id)))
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
                self.knows_tokens_of(&other) && other.knows_tokens_of(self),
                "a running replica has another NH_TOKEN_SECRET. Give all the same; to change it, first add the new key \
                 after the old on each, then move it to the front. One that was killed, or is in a restored dump, \
                 counts as running for 10 s"
            );
            ensure!(self.ca == other.ca, "a running replica has another CA. Give all the same `ca`, or none");
        }
        Ok(())
    }

    fn knows_tokens_of(&self, other: &Self) -> bool {
        other.token_keys.first().is_some_and(|signing| self.token_keys.contains(signing))
    }
}
