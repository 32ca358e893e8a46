//! The URLs on `download_hosts` that a command was recently redirected or linked to, and that its own client may follow.

use std::time::Duration;

use http::header::LOCATION;
use http::{HeaderMap, Method};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use super::context::CallContext;
use super::limits::{buffering, request_memory};
use crate::connector::Tool;
use crate::egress::UpstreamBody;
use crate::model::footprint::max_footprint;
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::store::{Db, Store};

const LIFETIME: Duration = Duration::from_secs(600);
const MAX_CACHED: u64 = 100_000;
/// Of one response.
const MAX_LINKS: usize = 2000;
const MAX_LINKING_BODY_BYTES: usize = 4 << 20;

type UrlDigest = [u8; 32];

pub(super) struct DownloadRedirects {
    db: Db,
    /// The redirects that this process passed on. Replicas also keep them in the store.
    cached: moka::sync::Cache<UrlDigest, ()>,
    /// One guest at a time waits for the store, so that a flood of them cannot hold up its other users.
    store_lock: Mutex<()>,
}

impl DownloadRedirects {
    pub fn new(db: Db) -> Self {
        let cached = moka::sync::Cache::builder().max_capacity(MAX_CACHED).time_to_live(LIFETIME).build();
        Self { db, cached, store_lock: Mutex::default() }
    }

    /// Call it before a response with these `headers` reaches the guest, whose next request may go to any replica.
    pub async fn remember(&self, context: &CallContext, headers: &HeaderMap) {
        let location = headers.get(LOCATION).and_then(|value| value.to_str().ok());
        if let Some(key) = location.and_then(|url| digest_of_url(context, &Method::GET, url)) {
            Box::pin(self.add(vec![key])).await;
        }
    }

    /// As [`Self::remember`], for the `links` of `tool` in the body of its response.
    pub async fn remember_links(
        &self,
        context: &CallContext,
        tool: &Tool,
        body: &mut UpstreamBody,
    ) -> Result<(), Refusal> {
        let Some(whole) = buffering::read_ahead(body, MAX_LINKING_BODY_BYTES, true).await? else { return Ok(()) };
        let _parsed = request_memory::reserve(max_footprint(&whole))?;
        let response: Value = serde_json::from_slice(&whole).unwrap_or_default();
        let mut keys = Vec::new();
        for link in &tool.links {
            let urls = link.urls_in(&response).into_iter().take(MAX_LINKS - keys.len());
            keys.extend(urls.filter_map(|url| digest_of_url(context, &link.method.0, url)));
        }
        self.add(keys).await;
        Ok(())
    }

    async fn add(&self, keys: Vec<UrlDigest>) {
        keys.iter().for_each(|key| self.cached.insert(*key, ()));
        self.in_shared_store(move |store| keys.iter().try_for_each(|key| store.add_download_redirect(key, LIFETIME)))
            .await;
    }

    pub async fn contains(&self, context: &CallContext, request: &Request) -> bool {
        let Some(key) = digest(context, request) else { return false };
        self.cached.contains_key(&key)
            || Box::pin(self.in_shared_store(move |store| store.has_download_redirect(&key))).await == Some(true)
    }

    /// Returns `None` if there are no replicas, or if the store fails.
    async fn in_shared_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> anyhow::Result<T> + Send + 'static,
    ) -> Option<T> {
        if !self.db.is_shared {
            return None;
        }
        let _lock = self.store_lock.lock().await;
        let done = self.db.run(work).await;
        done.inspect_err(|error| tracing::warn!(%error, "cannot share a redirect with the other replicas")).ok()
    }
}

fn digest_of_url(context: &CallContext, method: &Method, url: &str) -> Option<UrlDigest> {
    digest(context, &Request::to_url(method.clone(), &url.parse().ok()?).ok()?)
}

/// Returns `None` unless the request is to one of the workspace's download hosts that `allow` does not open anyway.
fn digest(context: &CallContext, request: &Request) -> Option<UrlDigest> {
    let workspace = context.generation.snapshot.workspace_of(context.claims())?;
    let is_open = workspace.spec.allow.iter().any(|entry| entry.admits(&request.origin) && entry.is_unlimited());
    if is_open || !workspace.is_download_host(&request.origin) {
        return None;
    }
    let method = if request.method == Method::HEAD { "GET" } else { request.method.as_str() };
    let parts = serde_json::json!([context.workspace_key(), context.claims().cmd, method, request.url()]);
    Some(Sha256::digest(parts.to_string()).into())
}
