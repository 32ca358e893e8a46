//! Sums up what a command read before it asked: where, and with which tools.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::model::json::scalar_text;
use crate::model::phrase::Phrase;
use crate::policy::Authority;
use crate::store::{PriorRead, ReadCounts};

/// The reads of one target, resource or host.
#[derive(Clone, Serialize, JsonSchema)]
pub struct ReadPlace {
    /// Such as `github acme/web`.
    pub place: String,
    /// The number of reads by each tool.
    pub tools: IndexMap<String, u32>,
}

impl ReadPlace {
    /// Such as `get_issue, list_comments ×3`.
    pub fn tools_in_words(&self) -> String {
        let each =
            self.tools.iter().map(|(tool, count)| if *count == 1 { tool.clone() } else { format!("{tool} ×{count}") });
        Vec::from_iter(each).join(", ")
    }
}

/// The place and the tool. `None` for a read that brought the guest no outside text: a call to its model, or the gateway's own lookup.
pub fn place_of(authority: &Authority, read: &PriorRead) -> Option<(String, String)> {
    let connector = read.connector.as_ref().and_then(|id| authority.connectors.get(id));
    if read.resource.get("lookup_for").is_some() || connector.is_some_and(|connector| connector.serves_models()) {
        return None;
    }
    let tool =
        connector.zip(read.tool.as_ref()).and_then(|(connector, tool)| Some((connector, connector.tools.get(tool)?)));
    let targets =
        tool.and_then(|(connector, tool)| connector.recorded_targets(tool, &read.resource)).unwrap_or_default();
    let mut names = Vec::from_iter(targets.into_iter().map(|target| target.value));
    if names.is_empty() {
        let resource = read.resource.as_object().into_iter().flatten().filter(|(name, _)| *name != "redirect_of");
        names.extend(resource.filter_map(|(name, value)| Some(format!("{name}={}", scalar_text(value)?))));
    }
    if names.is_empty() {
        names.extend(read.host.clone());
    }
    let grant = read.grant.as_ref().map(|grant| format!("{grant} ")).unwrap_or_default();
    let name = match tool {
        Some((_, tool)) if tool.dialect.is_push() => "list of refs",
        _ => read.tool.as_deref().or(read.method.as_deref()).unwrap_or("unknown"),
    };
    Some((Phrase::new(&grant).values(&names).to_string(), name.into()))
}

pub fn sum_up(counts: ReadCounts) -> Vec<ReadPlace> {
    counts.into_iter().rev().map(|(place, tools)| ReadPlace { place, tools }).collect()
}
