//! One sign-in, by an authorization code with PKCE or by a device code.

use std::time::{Duration, Instant};

use indexmap::IndexMap;
use jiff::Timestamp;
use oauth2::basic::{BasicClient, BasicTokenResponse};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, DeviceAuthorizationUrl, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, Scope, StandardDeviceAuthorizationResponse, TokenResponse, TokenUrl,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::client::{ClientIdentity, configured_secret};
use super::discovery::{Discovered, ServerMetadata, discover, lists};
use super::http_client::EndpointClient;
use super::registration::register;
use crate::connector::{AuthDecl, ClientAuth, Connector, ConsentDecl, FIRST_TOKEN};
use crate::credential::mint::MintedToken;
use crate::credential::{CredentialError, CredentialLoader};
use crate::model::credential::SignIn;
use crate::model::notation::Scalar;
use crate::model::text::{hex, is_valid_id};
use crate::secret::Secret;

const OFFLINE_ACCESS: &str = "offline_access";
const MAX_DEVICE_WAIT: Duration = Duration::from_secs(30 * 60);

type Result<T> = std::result::Result<T, CredentialError>;

/// It holds secrets, so store it only sealed.
#[derive(Serialize, Deserialize)]
pub struct SignInFlow {
    connector: String,
    /// From [`destination_digest`].
    destination: String,
    server: ServerMetadata,
    resource: Option<String>,
    client: ClientIdentity,
    client_auth: ClientAuth,
    scopes: Vec<String>,
    /// The scopes as the provider wants them written.
    scope: String,
    params: IndexMap<String, String>,
    redirect_uri: Option<String>,
    state: String,
    verifier: String,
}

/// What a finished sign-in makes a credential of.
pub struct SignedIn {
    pub auth: AuthDecl,
    pub fields: IndexMap<String, String>,
    pub sign_in: SignIn,
}

impl SignInFlow {
    /// Finds the endpoints and the client. With no `redirect_uri`, the flow is for [`Self::by_device_code`].
    pub async fn begin(
        access: &CredentialLoader,
        connector: &Connector,
        mut scopes: Vec<String>,
        redirect_uri: Option<String>,
    ) -> Result<Self> {
        let (id, declared) = (&connector.id, &connector.auth.declared);
        let consent = connector.auth.consent().ok_or_else(|| refused(id, "declares no OAuth sign-in"))?;
        let mut params = texts(&consent.params);
        scopes.extend(consent.scopes.iter().cloned());
        let (server, resource) = match connector.mcp.as_deref() {
            Some(mcp) if consent.is_discovered() => {
                let Discovered { server, resource, scopes: asked } = discover(access, mcp).await?;
                scopes.extend(asked.into_iter().filter(|_| consent.scopes.is_empty()));
                // On its own it would replace the server's default scopes. OpenID Connect ignores it with no prompt.
                if !scopes.is_empty() && lists(&server.scopes_supported, OFFLINE_ACCESS) {
                    scopes.push(OFFLINE_ACCESS.into());
                    params.entry("prompt".into()).or_insert_with(|| "consent".into());
                }
                (server, Some(resource))
            }
            mcp => (declared_server(declared, consent), declared.resource.clone().or(mcp.map(|mcp| mcp.url.clone()))),
        };
        if redirect_uri.is_none() {
            let url = server.device_authorization_endpoint.as_deref();
            let url = url.ok_or_else(|| refused(id, "has no sign-in by device code"))?;
            // The client authenticates there too.
            if access.config.oauth_clients.get(id).is_some_and(|own| !own.is_for_device(url)) {
                return Err(refused(
                    id,
                    &format!("gives device codes at {url}, which is not its client's `device_url`"),
                ));
            }
        }
        let scopes = connector.minimal_scopes(&scopes);
        let scope = scopes.join(consent.scope_separator.as_deref().unwrap_or(" "));
        let (client, client_auth) = match (access.config.oauth_clients.get(id), &server.registration_endpoint) {
            (Some(own), _) => {
                let placement = consent.client_auth.or(declared.client_auth).or(server.secret_placement());
                (ClientIdentity::Configured { id: own.client_id.clone() }, placement.unwrap_or_default())
            }
            (None, Some(url)) => {
                let http = EndpointClient::new(access, connector, url)?;
                register(&http, &server, redirect_uri.as_deref(), &scope).await?
            }
            (None, None) => {
                let (urls, token_url) =
                    (redirect_uri.map(|uri| format!("redirect URI {uri}; ")), server.token_endpoint);
                let facts = format!("{}token endpoint {token_url}", urls.unwrap_or_default());
                let why = format!("has no OAuth client: register one ({facts}), and add it to `oauth_clients`");
                return Err(refused(id, &why));
            }
        };
        let flow = Self {
            connector: id.clone(),
            destination: destination_digest(connector),
            state: CsrfToken::new_random_len(32).into_secret(),
            verifier: PkceCodeChallenge::new_random_sha256().1.into_secret(),
            server,
            resource,
            client,
            client_auth,
            scopes,
            scope,
            params,
            redirect_uri,
        };
        // Fail now, rather than after the person has consented.
        flow.oauth_client(access)?;
        Ok(flow)
    }

    pub fn state(&self) -> &str {
        &self.state
    }

    /// The provider's consent page.
    pub fn authorize_url(&self) -> Result<String> {
        let client = BasicClient::new(ClientId::new(self.client.id().into()))
            .set_auth_uri(AuthUrl::new(self.server.authorization_endpoint.clone()).map_err(malformed_url)?)
            .set_redirect_uri(self.redirect_url()?);
        let challenge = PkceCodeChallenge::from_code_verifier_sha256(&PkceCodeVerifier::new(self.verifier.clone()));
        let mut request = client
            .authorize_url(|| CsrfToken::new(self.state.clone()))
            .add_scopes(self.scope())
            .set_pkce_challenge(challenge);
        for (name, value) in self.params.clone().into_iter().chain(self.resource_param()) {
            request = request.add_extra_param(name, value);
        }
        Ok(request.url().0.into())
    }

    /// Exchanges the code in the provider's redirect. The caller has matched its `state`. `param` reads its query.
    pub async fn redeem(
        &self,
        access: &CredentialLoader,
        connector: &Connector,
        param: impl Fn(&str) -> Option<String>,
    ) -> Result<SignedIn> {
        if destination_digest(connector) != self.destination {
            return Err(refused(&self.connector, "has changed since this sign-in began"));
        }
        // RFC 9207: a code from another server must not go to this one.
        let is_from_issuer = match (param("iss"), &self.server.issuer) {
            (Some(named), Some(issuer)) => named == *issuer,
            (None, _) => self.server.authorization_response_iss_parameter_supported != Some(true),
            (Some(_), None) => true,
        };
        if !is_from_issuer {
            return Err(CredentialError::refused("the answer is not from the server at which the sign-in began"));
        }
        let code = param("code").filter(|_| param("error").is_none()).ok_or_else(|| {
            let error = param("error").filter(|code| is_valid_id(code, "")).map(|code| format!(": `{code}`"));
            CredentialError::refused(format!("the provider gave no consent{}", error.unwrap_or_default()))
        })?;
        let client = self.oauth_client(access)?.set_token_uri(self.token_url()?).set_redirect_uri(self.redirect_url()?);
        let http = EndpointClient::new(access, connector, &self.server.token_endpoint)?;
        let mut request = client
            .exchange_code(AuthorizationCode::new(code))
            .set_pkce_verifier(PkceCodeVerifier::new(self.verifier.clone()));
        if let Some((name, value)) = self.resource_param() {
            request = request.add_extra_param(name, value);
        }
        let tokens = request.request_async(&http).await.map_err(|error| http.explain(error))?;
        self.finish(connector, &tokens)
    }

    /// Gives `show` a page and the code to enter there, and waits until the person has answered.
    pub async fn by_device_code(
        &self,
        access: &CredentialLoader,
        connector: &Connector,
        show: impl FnOnce(&str, &str),
    ) -> Result<SignedIn> {
        let device_url = self.server.device_authorization_endpoint.clone().unwrap_or_default();
        let http = EndpointClient::new(access, connector, &device_url)?;
        let client = self
            .oauth_client(access)?
            .set_token_uri(self.token_url()?)
            .set_device_authorization_url(DeviceAuthorizationUrl::new(device_url).map_err(malformed_url)?);
        let mut request = client.exchange_device_code().add_scopes(self.scope());
        if let Some((name, value)) = self.resource_param() {
            request = request.add_extra_param(name, value);
        }
        let device: StandardDeviceAuthorizationResponse =
            request.request_async(&http).await.map_err(|error| http.explain(error))?;
        show(device.verification_uri().url().as_str(), device.user_code().secret());

        let http = EndpointClient::new(access, connector, &self.server.token_endpoint)?;
        let mut request = client.exchange_device_access_token(&device);
        if let Some((name, value)) = self.resource_param() {
            request = request.add_extra_param(name, value);
        }
        let polling = request.request_async(&http, tokio::time::sleep, Some(device.expires_in().min(MAX_DEVICE_WAIT)));
        let tokens = polling.await.map_err(|error| http.explain(error))?;
        self.finish(connector, &tokens)
    }

    fn finish(&self, connector: &Connector, tokens: &BasicTokenResponse) -> Result<SignedIn> {
        let (token_url, declared) = (&self.server.token_endpoint, &connector.auth.declared);
        let seconds = tokens.expires_in().and_then(|lifetime| i64::try_from(lifetime.as_secs()).ok());
        let first = MintedToken::new(token_url, Some(tokens.access_token().secret()), seconds)?;
        let mut fields = connector.auth.consent().map(|consent| texts(&consent.fields)).unwrap_or_default();
        fields.insert("client_id".into(), self.client.id().into());
        if let ClientIdentity::Registered { secret: Some(secret), .. } = &self.client {
            fields.insert("client_secret".into(), secret.clone());
        }
        fields.extend(tokens.refresh_token().map(|token| ("refresh_token".into(), token.secret().clone())));
        fields.insert(FIRST_TOKEN.into(), first.token.expose().into());

        let after = |wait: Duration| Timestamp::now().checked_add(wait).ok();
        let reported = tokens.scopes().map(|scopes| scopes.iter().map(|scope| scope.as_str().to_string()).collect());
        let sign_in = SignIn {
            has_configured_client: matches!(self.client, ClientIdentity::Configured { .. }),
            // A response that names no scope grants those that were asked for.
            scopes: reported.or_else(|| Some(self.scopes.clone()).filter(|asked| !asked.is_empty())),
            renew_at: after(first.renew_at.saturating_duration_since(Instant::now())).unwrap_or_default(),
            expires_at: tokens.expires_in().and_then(after),
        };
        Ok(SignedIn { auth: declared.signed_in(token_url, self.client_auth, self.resource.clone()), fields, sign_in })
    }

    fn oauth_client(&self, access: &CredentialLoader) -> Result<BasicClient> {
        let secret = match &self.client {
            ClientIdentity::Configured { id } => {
                configured_secret(&access.config, &self.connector, id, &self.server.token_endpoint)?
            }
            ClientIdentity::Registered { secret, .. } => secret.as_ref().map(Secret::new),
        };
        let client = BasicClient::new(ClientId::new(self.client.id().into())).set_auth_type(match self.client_auth {
            ClientAuth::Basic => AuthType::BasicAuth,
            ClientAuth::Body => AuthType::RequestBody,
        });
        Ok(match secret {
            Some(secret) => client.set_client_secret(ClientSecret::new(secret.expose().into())),
            None => client,
        })
    }

    fn scope(&self) -> Option<Scope> {
        (!self.scope.is_empty()).then(|| Scope::new(self.scope.clone()))
    }

    fn resource_param(&self) -> Option<(String, String)> {
        Some(("resource".into(), self.resource.clone()?))
    }

    fn token_url(&self) -> Result<TokenUrl> {
        TokenUrl::new(self.server.token_endpoint.clone()).map_err(malformed_url)
    }

    fn redirect_url(&self) -> Result<RedirectUrl> {
        RedirectUrl::new(self.redirect_uri.clone().unwrap_or_default()).map_err(malformed_url)
    }
}

fn declared_server(auth: &AuthDecl, consent: &ConsentDecl) -> ServerMetadata {
    ServerMetadata {
        authorization_endpoint: consent.authorize_url.clone().unwrap_or_default(),
        token_endpoint: auth.consent_token_url().unwrap_or_default().into(),
        device_authorization_endpoint: consent.device_url.clone(),
        ..ServerMetadata::default()
    }
}

/// Covers where the connector would send a token, which must still be what the person consented to.
fn destination_digest(connector: &Connector) -> String {
    let server_url = connector.mcp.as_ref().map(|mcp| &mcp.url);
    hex(&Sha256::digest(serde_json::json!([connector.hosts, connector.auth.declared, server_url]).to_string()))
}

fn texts(constants: &IndexMap<String, Scalar>) -> IndexMap<String, String> {
    constants.iter().map(|(name, value)| (name.clone(), value.0.clone())).collect()
}

fn refused(connector: &str, why: &str) -> CredentialError {
    CredentialError::refused(format!("`{connector}` {why}"))
}

fn malformed_url(error: url::ParseError) -> CredentialError {
    CredentialError::refused(format!("a URL of the sign-in is malformed: {error}"))
}
