//! Tool pinning: compares the tools that an MCP server offers now with the definitions that were accepted.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// All that the gateway uses of one tool in a listing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Offer {
    pub description: String,
    /// Its `inputSchema`.
    pub input: Value,
    /// Its `readOnlyHint`.
    pub read_only: bool,
    /// Whether it has `destructiveHint: true`.
    pub destructive: bool,
}

/// Tool definitions by name.
pub type Offers = IndexMap<String, Offer>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pins {
    /// A tool that is no longer listed stays here, so that it can come back only as it was.
    pub accepted: Offers,
    pub offered: Offers,
}

impl Offer {
    /// Parses one entry of `tools/list`.
    pub fn from_listing(listed: &Value) -> Option<(String, Self)> {
        let offer = Self {
            description: listed["description"].as_str().unwrap_or_default().into(),
            input: listed.get("inputSchema").cloned().unwrap_or(json!({})),
            read_only: listed["annotations"]["readOnlyHint"] == true,
            destructive: listed["annotations"]["destructiveHint"] == true,
        };
        Some((listed["name"].as_str()?.into(), offer))
    }
}

impl Pins {
    /// The first listing is accepted as it is, except for tools that await review in one of `others`.
    pub fn from_first_listing(offered: Offers, others: &[&Self]) -> Self {
        let mut accepted = offered.clone();
        accepted.retain(|name, offer| {
            let holds = |offers: &Offers| offers.get(name) == Some(&*offer);
            others.iter().any(|pins| holds(&pins.accepted)) || !others.iter().any(|pins| holds(&pins.offered))
        });
        Self { accepted, offered }
    }

    pub fn active(&self) -> impl Iterator<Item = (&String, &Offer)> {
        self.offered.iter().filter(|(name, offer)| self.accepted.get(*name) == Some(offer))
    }

    pub fn withheld(&self) -> impl Iterator<Item = (&String, &Offer)> {
        self.offered.iter().filter(|(name, offer)| self.accepted.get(*name) != Some(offer))
    }
}
