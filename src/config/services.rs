//! Settings for the write gate and for the operator's own services.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::credential::SecretRef;
use crate::model::host::HostPattern;
use crate::model::notation::{Size, Span};
use crate::model::problem::{KeyPath, Problems};
use crate::model::request::Request;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ApprovalSettings {
    /// How long a held call waits before the guest gets `approval_pending`.
    pub wait: Span,
    /// How long an approval can be given and used, from when it was requested.
    pub ttl: Span,
    /// The maximum number of open approvals per workspace.
    pub max_pending: u32,
    /// The maximum total size of one workspace's held requests.
    pub max_bytes: Size,
    /// Hosts that nobody is asked about: unless they are allowed, they are refused at once.
    pub never_ask: Vec<HostPattern>,
    /// The endpoint that receives each `approval.*` event.
    pub webhook: Option<Hook>,
}

impl Default for ApprovalSettings {
    fn default() -> Self {
        Self {
            wait: Span::seconds(60),
            ttl: Span::seconds(24 * 3600),
            max_pending: 100,
            max_bytes: Size(64 << 20),
            never_ask: Vec::new(),
            webhook: None,
        }
    }
}

/// An HTTP endpoint of yours. Requests to it are signed according to Standard Webhooks.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    pub url: String,
    pub secret: SecretRef,
}

impl Hook {
    /// Builds a POST with no body yet.
    pub fn request(&self) -> Result<Request, String> {
        Request::to_url(http::Method::POST, &self.url.parse().map_err(|_| "this is not a whole URL")?)
    }

    pub(super) fn check(&self, at: &KeyPath, problems: &mut Problems) {
        if let Err(error) = self.request() {
            problems.add(at.name("url"), error, "Write one such as `https://app.example/hooks/keyhatch`.");
        }
        if !matches!(self.secret, SecretRef::Env(_) | SecretRef::File(_)) {
            problems.add(
                at.name("secret"),
                "this secret must be in a variable or a file",
                "Use `{env: NAME}` or `{file: PATH}`.",
            );
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NangoSettings {
    /// The Nango integration for each connector.
    pub integrations: IndexMap<String, Integrations>,
    /// How long an access token is cached in memory. 0 fetches one for each call.
    pub cache_ttl: Span,
}

impl Default for NangoSettings {
    fn default() -> Self {
        Self { integrations: IndexMap::new(), cache_ttl: Span::seconds(60) }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum Integrations {
    One(String),
    /// A grant uses the integration with the fewest scopes that covers its tools.
    ByScopes(Vec<ScopedIntegration>),
    /// A grant with no mutating tool uses `read`.
    ByAccess {
        read: Option<String>,
        write: Option<String>,
    },
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScopedIntegration {
    pub integration: String,
    /// The OAuth scopes that the integration requests from the user.
    pub scopes: Vec<String>,
}
