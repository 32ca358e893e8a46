//! All that a workspace may do, as plain data for the record.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Workspace;
use crate::connector::Kind;
use crate::model::host::HostPattern;
use crate::model::notation::Rate;
use crate::model::route::Route;
use crate::model::text::hex;
use crate::model::workspace::{Allow, Mode, Where};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Powers {
    pub actor: Option<String>,
    pub allow: Vec<Allow>,
    pub grants: Vec<GrantPowers>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GrantPowers {
    pub grant: String,
    pub connector: String,
    pub credential: Option<String>,
    /// Changes whenever the credential is defined anew.
    pub credential_version: Option<String>,
    /// Whether it has an account or needs none.
    pub active: bool,
    pub hosts: Vec<HostPattern>,
    pub rate: Option<Rate>,
    pub max_calls: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<Route>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub opt_ins: Vec<String>,
    pub tools: Vec<ToolPowers>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ToolPowers {
    pub tool: String,
    pub kind: Kind,
    pub autonomous: bool,
    #[serde(rename = "where")]
    pub limits: Where,
}

impl Workspace {
    /// `"*"` is spelled out, since what it stands for changes with the connector.
    pub fn powers(&self) -> Powers {
        let grants = self.grants.values().map(|grant| GrantPowers {
            grant: grant.id().into(),
            connector: grant.connector.id.clone(),
            credential: grant.spec.credential.clone().flatten(),
            credential_version: grant.account().map(|account| hex(&account.version[..6])),
            active: grant.is_active(Mode::Live),
            hosts: grant.hosts().into(),
            rate: grant.spec.rate,
            max_calls: grant.max_calls(),
            routes: grant.routes().into(),
            opt_ins: grant.connector.opt_ins.keys().filter(|name| grant.tools.contains_key(*name)).cloned().collect(),
            tools: grant
                .usable_tools()
                .map(|(tool, terms)| ToolPowers {
                    tool: tool.name.clone(),
                    kind: tool.kind,
                    autonomous: terms.autonomous,
                    limits: terms.limits.clone(),
                })
                .collect(),
        });
        Powers { actor: self.spec.actor.clone(), allow: self.spec.allow.clone(), grants: grants.collect() }
    }
}
