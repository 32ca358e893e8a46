//! Finds an MCP server's authorization server, as the MCP specification says (RFC 9728, RFC 8414, OpenID Discovery).

use std::time::Duration;

use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use super::challenge::{Challenge, valid_scopes};
use super::http_client::{parse_json, request_to};
use crate::config::EgressSettings;
use crate::connector::ClientAuth;
use crate::connector::mcp::ServerSettings;
use crate::credential::{CredentialError, CredentialLoader};
use crate::model::host::Origin;
use crate::model::text::quote;
use crate::policy::{McpPermit, Permit};

/// Some servers answer `initialize` without a token, so this asks for something that needs one.
const PROBE: &str = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

/// An authorization server's metadata. A connector that declares its endpoints fills in only those.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ServerMetadata {
    pub issuer: Option<String>,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub device_authorization_endpoint: Option<String>,
    pub registration_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub grant_types_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

pub(super) struct Discovered {
    pub server: ServerMetadata,
    pub resource: String,
    /// The scopes that the MCP server asks for.
    pub scopes: Vec<String>,
}

struct Discovery<'a> {
    access: &'a CredentialLoader,
    mcp: &'a ServerSettings,
}

pub(super) async fn discover(access: &CredentialLoader, mcp: &ServerSettings) -> Result<Discovered, CredentialError> {
    let discovery = Discovery { access, mcp };
    discovery.check_url(&mcp.url)?;
    let (status, challenge) = discovery.probe().await?;
    let (origin, path) = (&mcp.endpoint.origin, mcp.endpoint.path.trim_end_matches('/'));
    let well_known = [path, ""].map(|path| format!("{origin}/.well-known/oauth-protected-resource{path}"));
    let places = challenge.get("resource_metadata").map(String::from).into_iter().chain(well_known).collect();
    let (server, resource, supported) = match discovery.first_found::<ResourceMetadata>(places).await? {
        Some(ResourceMetadata { resource, authorization_servers, scopes_supported }) => {
            // Otherwise this server would get a token that is meant for another.
            if !mcp.is_within(&resource) {
                return Err(CredentialError::refused(format!("{origin} says that it is {}", quote(&resource))));
            }
            let issuer = authorization_servers.into_iter().next().unwrap_or_default();
            (discovery.server_of(&issuer).await?, resource, scopes_supported)
        }
        None if status == StatusCode::UNAUTHORIZED => (discovery.server_at_origin().await?, mcp.url.clone(), None),
        None => {
            let reason = format!("{origin} offers no OAuth sign-in, and answered {status} to a request with no token");
            return Err(CredentialError::refused(reason));
        }
    };
    let optional = server.device_authorization_endpoint.iter().chain(&server.registration_endpoint);
    for url in [&server.authorization_endpoint, &server.token_endpoint].into_iter().chain(optional) {
        discovery.check_url(url)?;
    }
    let mut scopes = challenge.scopes();
    if scopes.is_empty() {
        scopes = valid_scopes(supported.iter().flatten().map(String::as_str));
    }
    Ok(Discovered { server, resource, scopes })
}

impl Discovery<'_> {
    async fn probe(&self) -> Result<(StatusCode, Challenge), CredentialError> {
        let permit = McpPermit::for_session(self.mcp, None).message(Method::POST, &HeaderMap::new(), PROBE.into());
        let sent = tokio::time::timeout(PROBE_TIMEOUT, self.access.egress.send(&permit, None)).await;
        let sent = sent.map_err(|_| CredentialError::unreachable("the MCP server did not answer in time"))?;
        let response = sent.map_err(|failure| failure.refusal)?;
        Ok((response.status, Challenge::of(&response.headers)))
    }

    async fn server_of(&self, issuer: &str) -> Result<ServerMetadata, CredentialError> {
        let url = self.check_url(issuer)?;
        let (origin, path) = (url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
        let places = vec![
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
            format!("{origin}/.well-known/openid-configuration{path}"),
            format!("{origin}{path}/.well-known/openid-configuration"),
        ];
        let refused = |why: &str| CredentialError::refused(format!("the authorization server {url} {why}"));
        let server: ServerMetadata = self.first_found(places).await?.ok_or_else(|| refused("has no metadata"))?;
        if server.issuer.as_deref().map(|own| own.trim_end_matches('/')) != Some(issuer.trim_end_matches('/')) {
            return Err(refused("has the metadata of another issuer"));
        }
        server.require_pkce()
    }

    /// Revision 2025-03-26 had no resource metadata: the MCP server's own origin signs people in.
    async fn server_at_origin(&self) -> Result<ServerMetadata, CredentialError> {
        let at = |path: &str| format!("{}/{path}", self.mcp.endpoint.origin);
        match self.first_found::<ServerMetadata>(vec![at(".well-known/oauth-authorization-server")]).await? {
            Some(server) => server.require_pkce(),
            None => Ok(ServerMetadata {
                authorization_endpoint: at("authorize"),
                token_endpoint: at("token"),
                registration_endpoint: Some(at("register")),
                ..ServerMetadata::default()
            }),
        }
    }

    /// Returns the first of `urls` that holds a `T`. If none does, a failure to ask one is the error.
    async fn first_found<T: DeserializeOwned>(&self, mut urls: Vec<String>) -> Result<Option<T>, CredentialError> {
        urls.dedup();
        let mut failure = None;
        for url in urls {
            self.check_url(&url)?;
            let mut request = request_to(Method::GET, &url)?;
            request.headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
            let public_only =
                self.access.config.egress.must_be_public(&request.origin, Some(&self.mcp.endpoint.origin));
            match self.access.egress.fetch(&Permit::for_sign_in(request, public_only)).await {
                Ok(response) => match parse_json(&response) {
                    None => {}
                    found => return Ok(found),
                },
                Err(refusal) => failure = failure.or(Some(refusal)),
            }
        }
        failure.map_or(Ok(None), |refusal| Err(refusal.into()))
    }

    fn check_url(&self, url: &str) -> Result<Url, CredentialError> {
        check_url(&self.access.config.egress, &self.mcp.endpoint.origin, url)
    }
}

/// The MCP server at `server` chose `url`. `allow_private` opens hosts for the operator's connectors, and not for it.
fn check_url(settings: &EgressSettings, server: &Origin, url: &str) -> Result<Url, CredentialError> {
    let origin = request_to(Method::GET, url)?.origin;
    let refused = |why: &str| CredentialError::refused(format!("the MCP server's sign-in leads to {origin}, {why}"));
    if settings.may_resolve_to_private(&origin) && !settings.is_private_allowed(server) {
        return Err(refused("which is in `allow_private` while the server is not"));
    }
    if !origin.tls && !settings.is_private_allowed(&origin) {
        return Err(refused("which is plain HTTP and not in `egress.allow_private`"));
    }
    url.parse().map_err(|_| refused("which is not a URL"))
}

impl ServerMetadata {
    fn require_pkce(self) -> Result<Self, CredentialError> {
        if !lists(&self.code_challenge_methods_supported, "S256") {
            return Err(CredentialError::refused("the authorization server does not offer PKCE with S256"));
        }
        Ok(self)
    }

    /// Where the server takes a client's secret, if it takes one.
    pub fn secret_placement(&self) -> Option<ClientAuth> {
        let methods = &self.token_endpoint_auth_methods_supported;
        if methods.is_none() || lists(methods, "client_secret_basic") {
            return Some(ClientAuth::Basic);
        }
        lists(methods, "client_secret_post").then_some(ClientAuth::Body)
    }
}

pub(super) fn lists(supported: &Option<Vec<String>>, wanted: &str) -> bool {
    supported.iter().flatten().any(|one| one == wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_server_cannot_lead_to_a_host_in_allow_private() {
        let settings = serde_json::json!({"allow_private": ["wiki.internal", "sso.internal"]});
        let settings: EgressSettings = serde_json::from_value(settings).unwrap();
        let passes = |server: &str, url: &str| {
            check_url(&settings, &Origin { tls: true, host: server.into(), port: 443 }, url).is_ok()
        };
        assert!(passes("mcp.example", "https://sso.example/") && passes("wiki.internal", "http://sso.internal/"));
        assert!(!passes("mcp.example", "https://sso.internal/") && !passes("mcp.example", "https://SSO.internal:8/"));
    }
}
