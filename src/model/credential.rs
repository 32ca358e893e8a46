//! References to where a credential's secrets are kept. Nothing here holds a plaintext secret.

use std::path::PathBuf;

use indexmap::IndexMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub enum CredentialSource {
    Fields(IndexMap<String, SecretRef>),
    /// A JSON object of fields, sealed under the master key for `context`.
    Stored {
        context: String,
        sealed: Vec<u8>,
        sign_in: Option<SignIn>,
    },
    /// The operator's `credential_resolver` endpoint.
    Resolver,
    Nango(NangoRef),
    /// An agent's own login, for one run.
    Login(LoginFile),
}

impl CredentialSource {
    pub fn sign_in(&self) -> Option<&SignIn> {
        if let Self::Stored { sign_in, .. } = self { sign_in.as_ref() } else { None }
    }
}

/// One incarnation of a workspace with no actor, as the owner of an account that was connected in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwningWorkspace {
    pub id: String,
    pub incarnation: u64,
}

/// What is known of a stored account that came from an OAuth sign-in. No request can supply it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignIn {
    /// Whether the client is the one in `oauth_clients`, rather than one that was registered for this account.
    pub has_configured_client: bool,
    pub scopes: Option<Vec<String>>,
    /// These two are of the access token that the sign-in gave.
    pub renew_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

/// A JSON file in which another program keeps its login.
#[derive(Clone, Debug, PartialEq)]
pub struct LoginFile {
    pub path: PathBuf,
    /// JSON Pointers into the file.
    pub token: String,
    pub expires_at: Option<String>,
    /// What the user does to renew it.
    pub log_in: String,
}

/// A connection stored in Nango.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NangoRef {
    pub connection: String,
    /// Default: from `nango.integrations`, or else `NANGO_PROVIDER_CONFIG_KEY`.
    pub integration: Option<String>,
}

/// Where one value is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum SecretRef {
    /// The name of a variable in the gateway's environment.
    Env(String),
    /// A file that holds just the value.
    File(PathBuf),
    /// `MOUNT/PATH#KEY` in the KV v2 engine of Vault or OpenBao.
    Vault(String),
    /// A program that prints the value.
    Command(
        /// The program and its arguments, such as `[pass, show, linear]`. There is no shell.
        Vec<String>,
    ),
    /// The value itself. Only for a field of type `text`.
    Value(String),
}

impl SecretRef {
    pub fn path(&self) -> Option<&PathBuf> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    pub fn variable(&self) -> Option<&str> {
        if let Self::Env(name) = self { Some(name) } else { None }
    }

    pub fn vault(&self) -> Option<&str> {
        if let Self::Vault(reference) = self { Some(reference) } else { None }
    }

    pub fn command(&self) -> Option<&[String]> {
        if let Self::Command(words) = self { Some(words) } else { None }
    }

    pub fn path_mut(&mut self) -> Option<&mut PathBuf> {
        if let Self::File(path) = self { Some(path) } else { None }
    }
}
