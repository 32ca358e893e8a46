//! The OAuth clients that the operator has registered with providers.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::credential::SecretRef;

/// The client that you registered with a connector's provider.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OauthClient {
    pub client_id: String,
    /// Leave it out for a public client.
    pub client_secret: Option<SecretRef>,
    /// The one token endpoint that gets the secret. Default: the one that a built-in connector or a connector file declares.
    pub token_url: Option<String>,
    /// The same for the device authorization endpoint, which only `keyhatch connect --device` uses.
    pub device_url: Option<String>,
}

impl OauthClient {
    pub fn is_for(&self, token_url: &str) -> bool {
        self.admits(self.token_url.as_deref(), token_url)
    }

    pub fn is_for_device(&self, device_url: &str) -> bool {
        self.admits(self.device_url.as_deref(), device_url)
    }

    fn admits(&self, own: Option<&str>, url: &str) -> bool {
        match own {
            Some(own) => url::Url::parse(own).is_ok_and(|own| Ok(own) == url.parse()),
            None => self.client_secret.is_none(),
        }
    }
}
