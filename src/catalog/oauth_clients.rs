//! Validates `oauth_clients`, and binds each client to its endpoints.

use crate::config::OauthClient;
use crate::connector::Catalogue;
use crate::model::credential::SecretRef;
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{nearest, quote};

/// `connectors` are the built-in and configured ones. The admin API can change a stored connector, and an MCP
/// server its metadata, so neither may decide where the secret goes.
pub(super) fn bind(id: &str, client: &mut OauthClient, connectors: &Catalogue, problems: &mut Problems) {
    let connector = connectors.get(id);
    let at = KeyPath::default().name("oauth_clients").name(id);
    if client.client_id.trim().is_empty() {
        problems.add(at.name("client_id"), "this is empty", "Write the id that the provider gave you.");
    }
    if client.client_secret.as_ref().is_some_and(|secret| !matches!(secret, SecretRef::Env(_) | SecretRef::File(_))) {
        let hint = "Use `{env: NAME}` or `{file: PATH}`.";
        problems.add(at.name("client_secret"), "this secret must be in a variable or a file", hint);
    }
    if connector.is_some_and(|connector| connector.auth.consent().is_none()) {
        return problems.add(
            at,
            format!("`{id}` has no OAuth sign-in"),
            "Remove this, and connect it by a key or Nango. A connector of your own can declare `auth.consent`.",
        );
    }
    let declared_device_url = connector.and_then(|connector| connector.auth.consent()?.device_url.clone());
    client.device_url = client.device_url.take().or(declared_device_url);
    match (connector.and_then(|connector| connector.auth.declared.consent_token_url()), &client.token_url) {
        (Some(declared), None) => client.token_url = Some(declared.into()),
        (Some(declared), Some(_)) if !client.is_for(declared) => {
            problems.add(at.name("token_url"), format!("`{id}` gets its tokens at {declared}"), "Remove `token_url`.")
        }
        (None, Some(url)) if !client.is_for(url) => {
            problems.add(at.name("token_url"), "this is not a whole URL", "Start it with `https://`.")
        }
        (None, None) if client.client_secret.is_some() => problems.add(
            at,
            format!("no file declares a token endpoint for {}, so the secret could go anywhere", quote(id)),
            match nearest(id, connectors.keys().map(String::as_str)).filter(|_| connector.is_none()) {
                Some(near) => format!("Did you mean `{near}`? For a stored connector, add `token_url`."),
                None => "For a stored connector or an MCP server, add `token_url`.".to_string(),
            },
        ),
        _ => {}
    }
}
