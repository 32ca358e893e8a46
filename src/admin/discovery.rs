//! Reviewing and accepting the tools of MCP servers.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::pagination::matches_filter;
use super::{Admin, AdminError, Result};
use crate::audit::{Author, Change};
use crate::catalog::{DiscoveryKey, Snapshot};
use crate::connector::Connector;
use crate::connector::mcp::Offer;
use crate::gateway::McpSession;
use crate::model::text::{hex, quote, shorten, suggest};

const MAX_CONCURRENT_DISCOVERIES: usize = 8;
const MAX_TARGET_BYTES: usize = 4096;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Discover {
    /// Default: each credential of the connector.
    pub credential: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Accept {
    /// The `digest` of each withheld tool to accept.
    pub digests: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Review {
    pub listings: Vec<Listing>,
}

/// A server's tools, as one credential sees them.
#[derive(Default, Serialize, JsonSchema)]
pub struct Listing {
    pub credential: Option<String>,
    /// Whether the server was asked. False if the credential is unknown here, as when `keyhatch run` took it from a
    /// variable.
    pub asked: bool,
    /// Why the server could not be asked just now. The other fields then show the last known state.
    pub error: Option<String>,
    /// The tools in force.
    pub tools: Vec<String>,
    pub withheld: Vec<Withheld>,
    /// The tools that cannot be used, and why.
    pub left_out: IndexMap<String, String>,
    /// Names in grants or `tool_kinds` that the server does not offer, each with a hint.
    pub unknown: IndexMap<String, String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Withheld {
    pub tool: String,
    /// Identifies this tool exactly as it is `offered` to this credential.
    pub digest: String,
    /// `null` for a new tool.
    pub accepted: Option<Offer>,
    pub offered: Offer,
}

impl Admin {
    /// Fetches the server's tool list again. No tool is accepted, unless this is the server's first listing.
    pub async fn discover_tools(&self, id: &str, Discover { credential }: Discover) -> Result<Review> {
        let generation = self.registry.current();
        let connector = find_mcp_connector(&generation.snapshot, id)?;
        let own = generation.snapshot.authority.accounts.values().filter(|account| account.connector.id == id);
        let mut accounts: Vec<_> =
            own.filter(|account| matches_filter(&credential, Some(&account.reference))).map(Some).collect();
        if !connector.auth.needs_credential() && credential.is_none() {
            accounts.push(None);
        }
        let mut requests = Vec::new();
        for account in accounts {
            let both = DiscoveryKey::of(connector, account).zip(McpSession::new(&self.registry, connector, account));
            requests.extend(both.map(|(discovery_key, remote)| async move {
                let error = remote.discover().await.err().map(|refusal| refusal.message);
                remote.close().await;
                (discovery_key, error)
            }));
        }
        let mut errors: IndexMap<_, _> = stream::iter(requests).buffered(MAX_CONCURRENT_DISCOVERIES).collect().await;

        let asked_count = errors.len();
        // Only `keyhatch run` knows the credential that it took from a variable, but the tools it found are stored.
        let snapshot = &self.registry.current().snapshot;
        for known in snapshot
            .discovered
            .keys()
            .filter(|known| known.connector() == id && matches_filter(&credential, known.credential()))
        {
            errors.entry(known.clone()).or_default();
        }
        if let Some(reference) = credential.as_ref().filter(|_| errors.is_empty()) {
            return Err(AdminError::not_found("credential", reference));
        }
        let listings = errors.into_iter().enumerate().map(|(index, (discovery_key, error))| Listing {
            asked: index < asked_count,
            error,
            ..build_listing(snapshot, &discovery_key)
        });
        Ok(Review { listings: listings.collect() })
    }

    /// Accepts all the given tools or none. A digest matches only the exact tool definition that was reviewed.
    pub async fn accept_tools(&self, author: &Author, id: String, Accept { digests }: Accept) -> Result<()> {
        let change = Change::new(author, "tools.accept", &id);
        let accept = move |_: &_, snapshot: &Snapshot, change: &mut Change| {
            find_mcp_connector(snapshot, &id)?;
            let mut wanted: IndexSet<String> = digests.iter().map(|digest| digest.trim().to_lowercase()).collect();
            let (mut definitions, mut names) = (Vec::new(), IndexSet::new());
            for (discovery_key, found) in snapshot.discovered.iter().filter(|(known, _)| known.connector() == id) {
                let mut pins = found.pins.clone();
                for (name, offer) in found.pins.withheld() {
                    if wanted.swap_remove(&tool_digest(discovery_key, name, offer)) {
                        pins.accepted.insert(name.clone(), offer.clone());
                        names.insert(format!("{id}.{name}"));
                    }
                }
                if pins != found.pins {
                    definitions.push(discovery_key.definition(&pins)?);
                }
            }
            if let Some(stray) = wanted.first() {
                let message = format!("no withheld tool has the digest {}, so nothing was accepted", quote(stray));
                return Err(AdminError::conflict(message, "It may have changed again. Review the tools once more."));
            }
            if names.is_empty() {
                return Err(AdminError::invalid("`digests` is empty"));
            }
            change.target = shorten(&Vec::from_iter(names).join(", "), MAX_TARGET_BYTES).into();
            Ok((definitions, ()))
        };
        self.registry.change(change, accept).await
    }
}

fn find_mcp_connector<'a>(snapshot: &'a Snapshot, id: &str) -> Result<&'a Arc<Connector>> {
    let connector = snapshot.authority.connectors.get(id).filter(|connector| connector.mcp.is_some());
    connector.ok_or_else(|| AdminError::not_found("MCP connector", id))
}

fn build_listing(snapshot: &Snapshot, discovery_key: &DiscoveryKey) -> Listing {
    let credential = discovery_key.credential().map(String::from);
    let Some(found) = snapshot.discovered.get(discovery_key) else {
        return Listing { credential, ..Listing::default() };
    };
    let withheld = found.pins.withheld().map(|(name, offer)| Withheld {
        tool: name.clone(),
        digest: tool_digest(discovery_key, name, offer),
        accepted: found.pins.accepted.get(name).cloned(),
        offered: offer.clone(),
    });
    let (tools, left_out) = (found.connector.tools.keys().cloned().collect(), found.left_out.clone());
    let grants = snapshot.authority.workspaces.values().flat_map(|workspace| workspace.grants.values());
    let granted = grants.filter(|grant| DiscoveryKey::of_grant(grant).as_ref() == Some(discovery_key));
    let named = granted
        .flat_map(|grant| grant.tools.keys())
        .chain(found.connector.mcp.iter().flat_map(|server| server.kinds.keys()));
    let offered = &found.pins.offered;
    let unknown = named.filter(|name| !offered.contains_key(*name));
    let unknown = unknown.map(|name| (name.clone(), suggest(name, offered.keys().map(String::as_str)))).collect();
    Listing { credential, tools, withheld: withheld.collect(), left_out, unknown, ..Listing::default() }
}

fn tool_digest(discovery_key: &DiscoveryKey, name: &str, offer: &Offer) -> String {
    let hash = Sha256::digest(serde_json::json!([discovery_key, name, offer]).to_string());
    hex(&hash[..16])
}
