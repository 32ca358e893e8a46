//! Where a credential's secrets are found. Never the secrets themselves.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Source {
    Fields(IndexMap<String, SecretRef>),
}

/// Where one value is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum SecretRef {
    /// The name of a variable in the gateway's environment.
    Env(String),
    /// A file that holds just the value.
    File(PathBuf),
    /// The value itself. Only for a field of type `text`.
    Value(String),
}

impl SecretRef {
    pub fn path(&self) -> Option<&PathBuf> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    pub fn path_mut(&mut self) -> Option<&mut PathBuf> {
        if let Self::File(path) = self { Some(path) } else { None }
    }
}
