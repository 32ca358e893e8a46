//! A proposal to grant tools. It does nothing until a person accepts it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Suggestion {
    pub id: String,
    pub state: SuggestionState,
    pub workspace: String,
    pub connector: String,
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

impl SuggestionState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Accepted => "accepted",
            Self::Dismissed => "dismissed",
        }
    }
}
