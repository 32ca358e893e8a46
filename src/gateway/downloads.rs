//! The URLs on `download_hosts` that a command was lately redirected to, and that its own client may follow.

use std::time::Duration;

use http::header::LOCATION;
use http::{HeaderMap, Method};
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use super::Gateway;
use crate::connector::Request;
use crate::policy::Claims;
use crate::store::Store;

const LIFETIME: Duration = Duration::from_secs(600);
const MAX_CACHED: u64 = 100_000;

type Key = [u8; 32];

pub(super) struct DownloadRedirects {
    /// Those that this process passed on. Replicas also keep them in the store.
    cached: moka::sync::Cache<Key, ()>,
    /// One guest at a time waits for the store, so that a flood of them cannot hold up its other users.
    store_lock: Mutex<()>,
}

impl Default for DownloadRedirects {
    fn default() -> Self {
        let cached = moka::sync::Cache::builder().max_capacity(MAX_CACHED).time_to_live(LIFETIME).build();
        Self { cached, store_lock: Mutex::default() }
    }
}

impl Gateway {
    /// Before a response with these `headers` reaches the guest, whose next request may go to any replica.
    pub(super) async fn note_download_redirect(&self, claims: &Claims, headers: &HeaderMap) {
        let location = headers.get(LOCATION).and_then(|value| value.to_str().ok()?.parse().ok());
        let next = location.and_then(|url| Request::to_url(Method::GET, &url).ok());
        let Some(key) = next.and_then(|next| self.download_key(claims, &next)) else { return };
        self.redirects.cached.insert(key, ());
        Box::pin(self.in_shared_store(move |store| store.add_download_redirect(&key, LIFETIME))).await;
    }

    pub(super) async fn was_redirected(&self, claims: &Claims, request: &Request) -> bool {
        let Some(key) = self.download_key(claims, request) else { return false };
        self.redirects.cached.contains_key(&key)
            || Box::pin(self.in_shared_store(move |store| store.has_download_redirect(&key))).await == Some(true)
    }

    /// `None` unless the request is to a download host of the token's workspace, which `allow` does not open anyway.
    fn download_key(&self, claims: &Claims, request: &Request) -> Option<Key> {
        let snapshot = &self.current().snapshot;
        let workspace =
            snapshot.workspace_of(claims).filter(|workspace| workspace.is_download_host(&request.origin))?;
        if workspace.spec.allow.iter().any(|entry| entry.admits(&request.origin) && entry.methods().is_none()) {
            return None;
        }
        let parts = serde_json::json!([snapshot.authority.life_key(&claims.ws), claims.cmd, request.url()]);
        Some(Sha256::digest(parts.to_string()).into())
    }

    /// `None` for a lone gateway, and if the store fails.
    async fn in_shared_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> anyhow::Result<T> + Send + 'static,
    ) -> Option<T> {
        if !self.registry.db.is_shared {
            return None;
        }
        let _lock = self.redirects.store_lock.lock().await;
        let done = self.registry.db.run(work).await;
        done.inspect_err(|error| tracing::warn!(%error, "cannot share a redirect with the other replicas")).ok()
    }
}
