//! A proposal to grant tools, or to take them away. It does nothing until a person accepts it.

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
    /// The grant that it is about, where that is known.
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
    /// A program sent it.
    #[default]
    Api,
    /// The tools match the workspace's goal.
    Goal,
    /// A call was refused as `not_granted`.
    Refusal,
    /// The tools have gone unused. Accepting this removes them.
    Unused,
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
