//! An agent's profile, as people write it. The doc comments become the published JSON Schema.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::connector::AuthDecl;
use crate::model::host::HostPattern;

/// How `keyhatch run --agent` starts an agent. In `args`, `env` and `files`, `{{prompt}}`, `{{prompt_file}}`,
/// `{{mcp_url}}` and `{{project}}` are filled in, and `{{NAME:json}}` is the same as a quoted string.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Keyhatch agent profile")]
pub struct AgentProfile {
    /// The format's version: 1.
    pub schema: u32,
    /// The program's name.
    pub program: String,
    /// How to install it. Shown if it is missing.
    pub install: Option<String>,
    /// Folders to look for the program in, after those on `PATH`.
    #[serde(default)]
    pub search: Vec<String>,
    /// Other paths that the program needs to read, if they exist.
    #[serde(default)]
    pub expose: Vec<String>,
    /// The ways to reach a model. The first whose key or login is found is used.
    pub models: Vec<ModelAccess>,
    /// The ceiling for the model's calls. Default: the connector's.
    pub max_calls: Option<u64>,
    /// The arguments that come before the user's. A mapping is passed as JSON.
    #[serde(default)]
    pub args: Vec<Value>,
    /// The arguments that resume its last conversation. `run` shows them at its end, on a terminal.
    #[serde(default)]
    pub resume: Vec<String>,
    /// Variables. A mapping is passed as JSON, and `null` or an empty value removes one.
    #[serde(default)]
    pub env: IndexMap<String, Value>,
    /// JSON files in the private home. Each mapping is merged into what the file holds, and `null` removes a key.
    #[serde(default)]
    pub files: IndexMap<String, Map<String, Value>>,
    /// Files that the agent would fail to create in a read-only folder of the project, as `FOLDER/NAME`, with their
    /// text. Only the agent sees them.
    #[serde(default)]
    pub project_files: IndexMap<String, String>,
    /// Folders that the agent must write in a read-only folder of the project, as `FOLDER/NAME`. Name none from which
    /// a program takes settings or commands.
    #[serde(default)]
    pub project_folders: Vec<String>,
    /// Hosts for telemetry and updates. They are refused and recorded, but nobody is asked or advised to allow them.
    #[serde(default)]
    pub quiet_hosts: Vec<HostPattern>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelAccess {
    /// A connector of the category `models`. Its tools that read are granted.
    pub connector: String,
    /// The agent's own login. Without it, the connector's key is found as for `--with`.
    pub login: Option<AgentLogin>,
    /// More variables, for when this entry is used.
    #[serde(default)]
    pub env: IndexMap<String, Value>,
    /// More files, for when this entry is used.
    #[serde(default)]
    pub files: IndexMap<String, Map<String, Value>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentLogin {
    /// The only hosts that the login goes to. Of the connector's tools, only those on them are granted.
    pub hosts: Vec<HostPattern>,
    /// A variable that holds the token. It comes before `file`.
    pub env: Option<String>,
    /// The JSON file that holds the token. A path starts with `/`, `~/` or `$VARIABLE/`, and the first whose variable
    /// is set counts. The file is never written.
    #[serde(default)]
    pub file: Vec<String>,
    /// A JSON Pointer to the token in `file`.
    pub token: Option<String>,
    /// A JSON Pointer to when the token expires, in seconds or milliseconds since 1970. Default: a JWT's `exp`.
    pub expires_at: Option<String>,
    /// JSON Pointers to values that are not secret, by the names that stand for them in this entry's `env` and
    /// `files`. A JWT is given without its signature.
    #[serde(default)]
    pub shown: IndexMap<String, String>,
    /// An auth scheme that overrides the connector's. The token is its first field.
    pub auth: Option<AuthDecl>,
    /// What the user does to log in or to renew the login, such as "run `acme login`".
    pub log_in: String,
}
