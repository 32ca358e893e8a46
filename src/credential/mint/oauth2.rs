//! Mints access tokens at an OAuth 2 token endpoint (RFC 6749, RFC 7523).

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};
use serde_json::json;
use url::form_urlencoded;

use super::MintedToken;
use super::header::authorization;
use super::jwt::SigningKey;
use super::rotation::RefreshToken;
use super::token_response::TokenResponse;
use crate::connector::{ClientAuth, GrantType, Oauth2};
use crate::credential::values::{FieldValues, required, value};
use crate::credential::{CredentialError, CredentialLoader};
use crate::policy::{Account, Permit};
use crate::secret::Secret;

/// Allows for clock skew, since a provider rejects an assertion that is issued in the future.
const BACKDATE_SECONDS: i64 = 10;
const ASSERTION_LIFETIME_SECONDS: i64 = 3600;

pub(super) async fn mint(
    access: &CredentialLoader,
    account: &Account,
    client: &Oauth2,
    values: &FieldValues,
) -> Result<MintedToken, CredentialError> {
    let scope = client.scopes.join(" ");
    let exchange = async |form: &[(&str, &str)]| {
        let response = access.egress.fetch(&token_request(client, values, form)?).await?;
        let fields = TokenResponse::read(&response);
        fields.check(&client.endpoint().origin, &response).map(|()| fields)
    };
    let response = match client.grant {
        GrantType::RefreshToken => {
            let token = RefreshToken::lock(&access.keyring, account, required(values, "refresh_token")?).await?;
            let form = [("grant_type", "refresh_token"), ("refresh_token", token.expose()), ("scope", &scope)];
            let response = exchange(&form).await?;
            // Save the new refresh token before validating the rest of the response, since the old one is now invalid.
            if let Some(next) = response.refresh_token() {
                token.replace(next).await?;
            }
            response
        }
        GrantType::ClientCredentials => {
            required(values, "client_id").and(required(values, "client_secret"))?;
            exchange(&[("grant_type", "client_credentials"), ("scope", &scope)]).await?
        }
        GrantType::JwtBearer => {
            let assertion = assertion(client, values, &scope)?;
            exchange(&[
                ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
                ("assertion", assertion.expose()),
            ])
            .await?
        }
    };
    response.access_token(client)
}

/// Pairs of `form` that have no value are left out.
fn token_request(client: &Oauth2, values: &FieldValues, form: &[(&str, &str)]) -> Result<Permit, CredentialError> {
    let mut headers = HeaderMap::new();
    let mut body = form_urlencoded::Serializer::new(String::new());
    body.extend_pairs(form.iter().filter(|(_, value)| !value.is_empty()));
    body.extend_pairs(client.resource.iter().map(|resource| ("resource", resource)));
    match (value(values, "client_id"), value(values, "client_secret"), client.client_auth) {
        (Some(id), Some(secret), ClientAuth::Basic) => {
            let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            let pair = BASE64.encode(format!("{}:{}", encoded(id), encoded(secret)));
            headers.insert(AUTHORIZATION, authorization("Basic", &pair)?);
        }
        (id, secret, _) => {
            body.extend_pairs(id.map(|id| ("client_id", id)));
            body.extend_pairs(secret.map(|secret| ("client_secret", secret)));
        }
    }
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
    headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
    Ok(Permit::for_oauth2_token(client, headers, body.finish().into()))
}

fn assertion(client: &Oauth2, values: &FieldValues, scope: &str) -> Result<Secret, CredentialError> {
    let mut key = SigningKey::parse(required(values, "private_key")?)?;
    key.id = value(values, "key_id").map(String::from).or(key.id);
    let issuer = required(values, "issuer").or_else(|missing| key.owner.as_deref().ok_or(missing))?;
    let issued = jiff::Timestamp::now().as_second() - BACKDATE_SECONDS;
    let mut claims =
        json!({"iss": issuer, "aud": client.audience, "iat": issued, "exp": issued + ASSERTION_LIFETIME_SECONDS});
    if let Some(subject) = value(values, "subject") {
        claims["sub"] = subject.into();
    }
    if !scope.is_empty() {
        claims["scope"] = scope.into();
    }
    key.sign(&claims)
}
