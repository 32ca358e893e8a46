//! What a held GraphQL call or search was found to reach. It is stored with the approval.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HeldScope {
    /// By id. An id that the upstream did not resolve is missing. Never show these to the guest.
    pub nodes: IndexMap<String, Node>,
    /// The target arguments of all that it reaches, such as `{owner, repo}`. `None` if that cannot be told.
    pub resources: Option<Vec<Value>>,
    /// Why it cannot be told, if the call's own text shows that.
    pub problem: Option<String>,
}

impl HeldScope {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// What a node id stands for, in the upstream's words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// Such as `acme/web#7`.
    pub name: String,
    /// Such as its `title`.
    pub facts: IndexMap<String, String>,
}
