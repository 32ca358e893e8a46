//! Converts the flows of an OAuth security scheme.

use serde_json::{Value, json};

use super::servers::Servers;

/// The flow in which the gateway mints tokens without user interaction, and the one by which people sign in.
#[derive(Clone)]
pub(super) struct Flows {
    pub grant: &'static str,
    pub token_url: String,
    /// The connector's `auth.consent`.
    pub consent: Option<Value>,
}

impl Flows {
    /// `None` if the scheme has neither.
    pub fn parse(scheme: &Value, servers: &Servers) -> Option<Self> {
        let flow = |name: &str, swagger_name: &str| match scheme["flow"] == swagger_name {
            true => scheme,
            false => &scheme["flows"][name],
        };
        let url = |flow: &Value, key: &str| servers.resolve_url(flow[key].as_str().filter(|url| !url.contains('{'))?);
        let code = flow("authorizationCode", "accessCode");
        let consent = url(code, "authorizationUrl").zip(url(code, "tokenUrl")).and_then(|(authorize, token)| {
            let mut page = url::Url::parse(&authorize).ok()?;
            page.set_query(None);
            page.set_fragment(None);
            let mut consent = json!({"authorize_url": page.as_str(), "token_url": token});
            // No description says so, but Google gives a refresh token only if it is asked in this way.
            if page.host_str() == Some("accounts.google.com") {
                consent["params"] = json!({"access_type": "offline", "prompt": "consent"});
            }
            Some(consent)
        });
        let (grant, token_url) = match url(flow("clientCredentials", "application"), "tokenUrl") {
            Some(token_url) => ("client_credentials", token_url),
            None => ("refresh_token", url(code, "refreshUrl").or_else(|| url(code, "tokenUrl"))?),
        };
        Some(Self { grant, token_url, consent })
    }
}
