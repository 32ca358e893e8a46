//! Dynamic client registration (RFC 7591).

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};
use serde::Deserialize;
use serde_json::json;

use super::client::ClientIdentity;
use super::discovery::{ServerMetadata, lists};
use super::http_client::{EndpointClient, parse_json};
use crate::connector::ClientAuth;
use crate::credential::CredentialError;

#[derive(Deserialize)]
struct Registration {
    client_id: String,
    client_secret: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

/// Registers a client for one sign-in. With no `redirect_uri`, it is one for the device flow.
pub(super) async fn register(
    endpoint: &EndpointClient,
    server: &ServerMetadata,
    redirect_uri: Option<&str>,
    scope: &str,
) -> Result<(ClientIdentity, ClientAuth), CredentialError> {
    let method = match server.secret_placement() {
        _ if lists(&server.token_endpoint_auth_methods_supported, "none") => "none",
        Some(ClientAuth::Body) => "client_secret_post",
        _ => "client_secret_basic",
    };
    let grant = redirect_uri.map_or("urn:ietf:params:oauth:grant-type:device_code", |_| "authorization_code");
    let refreshes = server.grant_types_supported.is_none() || lists(&server.grant_types_supported, "refresh_token");
    let mut body = json!({
        "client_name": "Keyhatch",
        "application_type": if redirect_uri.is_some_and(|uri| uri.starts_with("https:")) { "web" } else { "native" },
        "redirect_uris": Vec::from_iter(redirect_uri),
        "response_types": Vec::from_iter(redirect_uri.map(|_| "code")),
        "grant_types": Vec::from_iter([grant].into_iter().chain(refreshes.then_some("refresh_token"))),
        "token_endpoint_auth_method": method,
    });
    if !scope.is_empty() {
        body["scope"] = scope.into();
    }
    let headers = [ACCEPT, CONTENT_TYPE].map(|name| (name, HeaderValue::from_static("application/json")));
    let response = endpoint.send(HeaderMap::from_iter(headers), body.to_string().into()).await?;
    let Some(Registration { client_id, client_secret, token_endpoint_auth_method }) = parse_json(&response) else {
        let mut failure = CredentialError::from_response(&endpoint.origin().to_string(), &response);
        failure.reason += ", and registered no client; register one yourself, and add it to `oauth_clients`";
        return Err(failure);
    };
    // The server may have chosen another method than the one that was asked for.
    let placement = match token_endpoint_auth_method.as_deref() {
        Some("none") => None,
        Some("client_secret_post") => Some(ClientAuth::Body),
        Some(_) => Some(ClientAuth::Basic),
        None => server.secret_placement(),
    };
    let secret = client_secret.filter(|secret| placement.is_some() && !secret.is_empty());
    Ok((ClientIdentity::Registered { id: client_id, secret }, placement.unwrap_or_default()))
}
