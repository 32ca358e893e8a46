//! A proposal to grant or remove tools. It has no effect until a person accepts it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Suggestion {
    pub id: String,
    pub state: SuggestionState,
    #[serde(default)]
    pub source: SuggestionSource,
    pub workspace: String,
    pub connector: String,
    /// The grant that the suggestion applies to, if known.
    #[serde(default)]
    pub grant: Option<String>,
    pub tools: Vec<String>,
    pub reason: String,
    pub suggested_by: String,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    pub decided_by: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SuggestionState {
    Open,
    Accepted,
    Dismissed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SuggestionSource {
    /// It was submitted through the API.
    #[default]
    Api,
    /// The tools match the workspace's goal.
    Goal,
    /// A call was refused as `not_granted`.
    Refusal,
    /// The tools have gone unused. Accepting this removes them.
    Unused,
}

impl Suggestion {
    /// The name of its grant, or the name that a new one would get.
    pub fn grant_name(&self) -> &str {
        self.grant.as_deref().unwrap_or(&self.connector)
    }
}

impl SuggestionState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Accepted => "accepted",
            Self::Dismissed => "dismissed",
        }
    }
}
