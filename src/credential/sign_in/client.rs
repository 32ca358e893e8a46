//! The client under which an account signs in: the operator's, or one that was registered for this account alone.

use serde::{Deserialize, Serialize};

use crate::config::{Config, read_secret};
use crate::credential::CredentialError;
use crate::secret::Secret;

#[derive(Serialize, Deserialize)]
pub(super) enum ClientIdentity {
    Configured { id: String },
    Registered { id: String, secret: Option<String> },
}

impl ClientIdentity {
    pub fn id(&self) -> &str {
        let (Self::Configured { id } | Self::Registered { id, .. }) = self;
        id
    }
}

/// The one way to the secret of an operator's client. It is read at each use, so that it can be rotated alone.
pub(super) fn configured_secret(
    config: &Config,
    connector: &str,
    client_id: &str,
    token_url: &str,
) -> Result<Option<Secret>, CredentialError> {
    let refused = |why: &str| CredentialError::refused(format!("`oauth_clients.{connector}` {why}"));
    let client = config.oauth_clients.get(connector).ok_or_else(|| refused("is not in the configuration"))?;
    if client.client_id != client_id {
        return Err(refused("is not the client that this account signed in with, so it must connect again"));
    }
    if !client.is_for(token_url) {
        return Err(refused(&format!("is not for the token endpoint {token_url}")));
    }
    let secret = client.client_secret.as_ref().map(|reference| read_secret(reference, &config.pins));
    secret.transpose().map_err(|error| refused(&format!("has no secret: {error:#}")))
}
