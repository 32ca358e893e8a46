//! The tools discovered on an MCP server, and the key that they are stored under.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::connector::Connector;
use crate::connector::mcp::Pins;
use crate::policy::{Account, Grant};
use crate::store::{Definition, PINS};

/// A connector id, its server's URL and a credential reference. A server may list different tools for each credential.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DiscoveryKey(String, String, Option<String>);

#[derive(Debug)]
pub struct DiscoveredTools {
    pub pins: Pins,
    /// The connector with its active tools.
    pub connector: Arc<Connector>,
    /// Tools that cannot be used, and why.
    pub left_out: IndexMap<String, String>,
}

impl DiscoveryKey {
    /// Returns `None` if the connector is not an MCP server.
    pub fn of(connector: &Connector, account: Option<&Arc<Account>>) -> Option<Self> {
        let url = connector.mcp.as_ref()?.url.clone();
        Some(Self(connector.id.clone(), url, account.map(|account| account.reference.clone())))
    }

    pub fn of_grant(grant: &Grant) -> Option<Self> {
        Self::of(&grant.connector, grant.account())
    }

    pub fn connector(&self) -> &str {
        &self.0
    }

    pub(super) fn url(&self) -> &str {
        &self.1
    }

    pub fn credential(&self) -> Option<&str> {
        self.2.as_deref()
    }

    pub fn definition(&self, pins: &Pins) -> Result<Definition> {
        Ok(Definition::new(PINS, &serde_json::to_string(self)?, Some(serde_json::to_string(pins)?)))
    }
}
