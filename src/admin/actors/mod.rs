//! Exporting and erasing all that is held about an actor.

mod erase;
mod export;
mod history;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::export::ActorExport;
use super::{Admin, AdminError, Result};
use crate::store::{Db, Holdings, Store, StoredEntry};

/// The part of the log that one query reads.
const SCAN_WINDOW: i64 = 10_000;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Erasure {
    /// The id of the `actor.erase` change that records it.
    pub id: String,
    /// The workspaces that were the actor's, now or earlier.
    pub workspaces: usize,
    pub credentials: usize,
    pub approvals: usize,
    pub calls: usize,
    /// Those that concern the actor alone, as in an export.
    pub changes: usize,
    /// Entries that did not verify. They were erased too, and `audit verify` goes on reporting them.
    pub unverified: usize,
    /// Credentials that the actor's workspaces used, and that stay because they have no `actor`.
    pub kept_credentials: Vec<String>,
}

impl Admin {
    /// Opens a connection for work that scans the whole log, which must hold no other request up. By then the log has
    /// the calls of this process, and of those that died.
    async fn open_for_actor(&self, actor: &str) -> Result<Db> {
        if actor.is_empty() {
            return Err(AdminError::invalid("the actor is empty"));
        }
        self.flush_records().await?;
        let registry = self.registry.clone();
        let open = move || {
            let store = Store::open_with_long_timeout(&registry.location)?;
            crate::audit::replay(&store, registry.state.path(), || Ok(registry.chain_key.clone()))?;
            anyhow::Ok(Db::new(store))
        };
        Ok(crate::task::run_blocking(open).await??)
    }
}

/// Reads the entries up to `last_seq` that may be the actor's calls, a window at a time.
fn scan_calls<'a>(
    store: &'a Store,
    holdings: &'a Holdings,
    last_seq: i64,
) -> impl Iterator<Item = anyhow::Result<Vec<StoredEntry>>> + 'a {
    let starts = (0..=last_seq).step_by(SCAN_WINDOW as usize);
    starts.map(move |start| store.call_entries(&holdings.actor, start..(start + SCAN_WINDOW).min(last_seq + 1)))
}
