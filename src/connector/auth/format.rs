//! A connector's `auth`, as people write it. The doc comments become the published JSON Schema.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::connector::declaration::Constants;
use crate::model::notation::Method;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuthDecl {
    #[serde(rename = "type")]
    pub kind: AuthType,
    /// What a credential holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
    /// Header values, in which `{key}` stands for a field.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub headers: Constants,
    /// Query values, in which `{key}` stands for a field.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub query: Constants,
    /// For `basic`. Default: `{username}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<String>,
    /// For `basic`. Default: `{password}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<String>,
    /// For `oauth2`: where tokens are minted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_url: Option<String>,
    /// For `oauth2`. Default: `refresh_token`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant: Option<GrantType>,
    /// For `oauth2`: the scopes to ask for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// For `oauth2`: where the client's secret goes. Default: `basic`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_auth: Option<ClientAuth>,
    /// For `oauth2` with `jwt_bearer`: the assertion's `aud`. Default: `token_url`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
    /// For `oauth2`: the resource indicator (RFC 8707) to ask for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// For `github_app`. Default: `https://api.github.com`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_url: Option<String>,
    /// For `github_app`: the argument whose limits in `where` narrow a token. Default: `repo`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo_argument: Option<String>,
    /// For `aws_sigv4`: the service's signing name, such as `s3`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    /// For `aws_sigv4`, such as `us-east-1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<VerifyDecl>,
    /// Lets people sign in by OAuth, in place of giving the fields. Only for a connector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consent: Option<ConsentDecl>,
}

/// Where people sign in. With no URLs, those of an MCP server are discovered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConsentDecl {
    /// The provider's consent page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authorize_url: Option<String>,
    /// Default: that of `auth`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_url: Option<String>,
    /// The device authorization endpoint, for `keyhatch connect --device`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_url: Option<String>,
    /// More query parameters for the consent page.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub params: Constants,
    /// Scopes to ask for beside those of the granted tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// Default: a space.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope_separator: Option<String>,
    /// Where the client's secret goes. Default: as in `auth`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_auth: Option<ClientAuth>,
    /// The values of `text` fields, for an account that signs in.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub fields: Constants,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuthType {
    #[default]
    None,
    Bearer,
    Header,
    Basic,
    Query,
    Oauth2,
    GithubApp,
    AwsSigv4,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GrantType {
    #[default]
    RefreshToken,
    ClientCredentials,
    JwtBearer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClientAuth {
    #[default]
    Basic,
    Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub key: String,
    pub label: Option<String>,
    #[serde(default, rename = "type")]
    pub kind: FieldType,
    #[serde(default = "yes")]
    pub required: bool,
    /// For a field that stands in `hosts`: its value in a credential that gives none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    /// The variable in which tools usually look for this value.
    pub env: Option<String>,
    /// Other such variables.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_env: Vec<String>,
    /// Variables that are set in a guest, and never read.
    #[serde(skip)]
    pub guest_only_env: Vec<String>,
}

impl Field {
    /// The variables from which the gateway may read this value.
    pub fn env_vars(&self) -> impl Iterator<Item = &String> {
        self.env.iter().chain(&self.also_env)
    }

    /// The variables in which a guest's programs look for it.
    pub fn guest_env_vars(&self) -> impl Iterator<Item = &String> {
        self.env_vars().chain(&self.guest_only_env)
    }
}

fn yes() -> bool {
    true
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FieldType {
    /// Scrubbed from every response.
    #[default]
    Secret,
    /// Harmless, such as a user name.
    Text,
}

/// A harmless request that shows whether a credential works.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VerifyDecl {
    #[serde(default)]
    pub method: Method,
    pub url: String,
    /// The statuses that mean a bad credential. Default: 401 and 403.
    pub refused: Option<Vec<u16>>,
    /// JSON Pointers to the values in the response that name the account, such as `/username`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub account: Vec<String>,
}
