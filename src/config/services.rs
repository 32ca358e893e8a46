//! Settings for the write gate and for the operator's own services.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::connector::Request;
use crate::model::credential::SecretRef;
use crate::model::notation::{Size, Span};
use crate::model::problem::{Key, Problems};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ApprovalSettings {
    /// How long a held call waits before the guest gets `approval_pending`.
    pub wait: Span,
    /// How long after it was asked for an approval can be given and used.
    pub ttl: Span,
    /// The most open approvals that one workspace may have.
    pub max_pending: u32,
    /// The most that one workspace's held requests may take up.
    pub max_bytes: Size,
    /// Told of each `approval.*` event.
    pub webhook: Option<Hook>,
}

impl Default for ApprovalSettings {
    fn default() -> Self {
        Self {
            wait: Span::seconds(60),
            ttl: Span::seconds(24 * 3600),
            max_pending: 100,
            max_bytes: Size(64 << 20),
            webhook: None,
        }
    }
}

/// An endpoint of the host's. Requests to it are signed as Standard Webhooks describes.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    pub url: String,
    pub secret: SecretRef,
}

impl Hook {
    /// A POST with no body yet.
    pub fn request(&self) -> Result<Request, String> {
        Request::to_url(http::Method::POST, &self.url.parse().map_err(|_| "this is not a whole URL")?)
    }

    pub(super) fn check(&self, at: &Key, problems: &mut Problems) {
        if let Err(fault) = self.request() {
            problems.add(at.name("url"), fault, "Write one such as `https://app.example/hooks/keyhatch`.");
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
    /// Each connector's integration at Nango.
    pub integrations: IndexMap<String, Integrations>,
    /// How long an access token is kept in memory. 0 fetches one for each call.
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
    /// A grant gets the one with the fewest scopes among those that cover its tools.
    ByScopes(Vec<ScopedIntegration>),
    /// `read` serves a grant with no mutating tool.
    ByAccess {
        read: Option<String>,
        write: Option<String>,
    },
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScopedIntegration {
    pub integration: String,
    /// The OAuth scopes that it asks the user for.
    pub scopes: Vec<String>,
}
