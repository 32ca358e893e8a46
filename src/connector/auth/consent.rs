//! A connector's `auth.consent`: where people sign in by OAuth, and the auth scheme of an account that they connect.

use http::header::AUTHORIZATION;

use super::fields::{optional, secret, text};
use super::format::{AuthDecl, AuthType, ClientAuth, ConsentDecl, Field, FieldType};
use super::scheme::token_request;
use crate::connector::declaration::Constants;
use crate::connector::{Connector, Template};
use crate::model::host::Origin;
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{quote, suggest};

/// The field that holds the access token which the sign-in itself gave.
pub const FIRST_TOKEN: &str = "first_token";

/// The parameters of an authorization request that the gateway sets.
const RESERVED_PARAMS: [&str; 8] = [
    "response_type",
    "response_mode",
    "client_id",
    "redirect_uri",
    "scope",
    "state",
    "code_challenge",
    "code_challenge_method",
];

impl ConsentDecl {
    /// Whether the endpoints come from an MCP server's metadata.
    pub fn is_discovered(&self) -> bool {
        self.authorize_url.is_none()
    }
}

impl Connector {
    /// The MCP server's origin, if its metadata says where people sign in.
    pub fn discovery_origin(&self) -> Option<&Origin> {
        self.auth.consent().filter(|consent| consent.is_discovered())?;
        Some(&self.mcp.as_ref()?.endpoint.origin)
    }
}

impl AuthDecl {
    /// The token endpoint of `consent`, unless it is discovered.
    pub fn consent_token_url(&self) -> Option<&str> {
        let consent = self.consent.as_ref().filter(|consent| !consent.is_discovered())?;
        consent.token_url.as_deref().or(self.token_url.as_deref()).map(str::trim)
    }

    /// Whether its fields are an OAuth client's, which an end user does not have.
    pub fn takes_client_secrets(&self) -> bool {
        self.kind == AuthType::Oauth2
            && self.fields.iter().any(|field| matches!(field.key.as_str(), "client_secret" | "refresh_token"))
    }

    /// The scheme of an account that signed in at `token_url`. It keeps the headers and parameters that need no key.
    pub fn signed_in(&self, token_url: &str, client_auth: ClientAuth, resource: Option<String>) -> Self {
        let is_fixed = |key: &str| self.consent.iter().any(|consent| consent.fields.contains_key(key));
        let without_keys = |constants: &Constants| -> Constants {
            let is_kept = |text: &str| Template::parse(text).is_ok_and(|parsed| parsed.placeholders().all(is_fixed));
            let mut kept = constants.clone();
            kept.retain(|name, value| !name.eq_ignore_ascii_case(AUTHORIZATION.as_str()) && is_kept(&value.0));
            kept
        };
        let own = [
            text("client_id"),
            optional(secret("client_secret")),
            optional(secret("refresh_token")),
            secret(FIRST_TOKEN),
        ];
        Self {
            kind: AuthType::Oauth2,
            fields: self.fields.iter().filter(|field| is_fixed(&field.key)).cloned().chain(own).collect(),
            headers: without_keys(&self.headers),
            query: without_keys(&self.query),
            token_url: Some(token_url.into()),
            client_auth: Some(client_auth),
            resource,
            ..Self::default()
        }
    }
}

pub(super) fn check(declared: &AuthDecl, at: &KeyPath, problems: &mut Problems) {
    let (Some(consent), at) = (&declared.consent, at.name("consent")) else { return };
    let urls = [
        ("authorize_url", &consent.authorize_url),
        ("token_url", &consent.token_url),
        ("device_url", &consent.device_url),
    ];
    for (key, url) in urls.into_iter().filter_map(|(key, url)| Some((key, url.as_ref()?))) {
        token_request(url, at.name(key), problems);
        if consent.is_discovered() {
            problems.add(at.name(key), format!("`{key}` needs `authorize_url`"), "Add the provider's consent page.");
        }
    }
    if !consent.is_discovered() && declared.consent_token_url().is_none_or(|url| url.contains('{')) {
        let message = "`consent` needs a constant `token_url`";
        problems.add(at.name("token_url"), message, "Add the provider's token endpoint.");
    }
    for name in consent.params.keys().filter(|name| RESERVED_PARAMS.contains(&name.as_str())) {
        problems.add(at.name("params").name(name), format!("the gateway sets `{name}`"), "Remove it.");
    }
    let is_text = |field: &&Field| field.kind == FieldType::Text && field.key != "client_id";
    let text_keys = || declared.fields.iter().filter(is_text).map(|field| field.key.as_str());
    for key in consent.fields.keys().filter(|key| text_keys().all(|known| known != *key)) {
        let message = format!("{} is not a field of type `text`", quote(key));
        problems.add(at.name("fields").name(key), message, suggest(key, text_keys()));
    }
}
