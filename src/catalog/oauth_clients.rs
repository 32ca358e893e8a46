//! Validates `oauth_clients`, and binds each client to its endpoints.

use crate::config::OauthClient;
use crate::connector::Connector;
use crate::model::credential::SecretRef;
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::quote;

/// `connector` is the built-in or configured one of this id. The admin API can change a stored connector, and an MCP
/// server its metadata, so neither may decide where the secret goes.
pub(super) fn bind(id: &str, client: &mut OauthClient, connector: Option<&Connector>, problems: &mut Problems) {
    let at = KeyPath::default().name("oauth_clients").name(id);
    if client.client_id.trim().is_empty() {
        problems.add(at.name("client_id"), "this is empty", "Write the id that the provider gave you.");
    }
    if client.client_secret.as_ref().is_some_and(|secret| !matches!(secret, SecretRef::Env(_) | SecretRef::File(_))) {
        let hint = "Use `{env: NAME}` or `{file: PATH}`.";
        problems.add(at.name("client_secret"), "this secret must be in a variable or a file", hint);
    }
    if connector.is_some_and(|connector| connector.auth.consent().is_none()) {
        return problems.add(at, format!("`{id}` has no OAuth sign-in"), "Add `auth.consent` to the connector.");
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
            "Check the connector's id. For a stored connector or an MCP server, add `token_url`.",
        ),
        _ => {}
    }
}
