//! Mints installation tokens for a GitHub App.

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::MintedToken;
use super::header::authorization;
use super::jwt::SigningKey;
use crate::connector::GithubApp;
use crate::credential::values::{FieldValues, required};
use crate::credential::{CredentialError, CredentialErrorKind, CredentialLoader};
use crate::egress::FetchedResponse;
use crate::policy::Permit;

/// GitHub rejects a JWT that is issued in the future or expires over ten minutes from now. This constant and the next
/// leave room for clock skew.
const BACKDATE_SECONDS: i64 = 60;
const JWT_LIFETIME_SECONDS: i64 = 9 * 60;
const MAX_TOKEN_LIFETIME_SECONDS: i64 = 3600;

/// With no `repositories`, the token covers all of the installation's repositories.
pub(super) async fn mint(
    access: &CredentialLoader,
    app: &GithubApp,
    values: &FieldValues,
    repositories: &[String],
) -> Result<MintedToken, CredentialError> {
    let response = access.egress.fetch(&token_request(app, values, repositories)?).await?;
    let server = app.api().origin.to_string();
    if !response.status.is_success() {
        return Err(error_from_response(&server, &response));
    }
    let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    let expiry = body["expires_at"].as_str().and_then(|text| text.parse::<Timestamp>().ok());
    let seconds =
        expiry.map(|expiry| (expiry.as_second() - Timestamp::now().as_second()).min(MAX_TOKEN_LIFETIME_SECONDS));
    MintedToken::new(&server, body["token"].as_str(), seconds)
}

fn token_request(app: &GithubApp, values: &FieldValues, repositories: &[String]) -> Result<Permit, CredentialError> {
    let installation: u64 = required(values, "installation_id")?
        .parse()
        .map_err(|_| CredentialError::refused("the field `installation_id` is not a number"))?;
    let now = Timestamp::now().as_second();
    let claims =
        json!({"iss": required(values, "app_id")?, "iat": now - BACKDATE_SECONDS, "exp": now + JWT_LIFETIME_SECONDS});
    let jwt = SigningKey::parse(required(values, "private_key")?)?.sign(&claims)?;

    let mut headers = HeaderMap::new();
    headers.insert(AUTHORIZATION, authorization("Bearer", jwt.expose())?);
    headers.insert(ACCEPT, HeaderValue::from_static("application/vnd.github+json"));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let body = if repositories.is_empty() { json!({}) } else { json!({"repositories": repositories}) };
    Ok(Permit::for_github_app_token(app, installation, headers, body.to_string().into()))
}

fn error_from_response(server: &str, response: &FetchedResponse) -> CredentialError {
    let mut error = CredentialError::from_response(server, response);
    let number = |name: &str| response.headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    let wait = number(RETRY_AFTER.as_str());
    match response.status.as_u16() {
        403 if wait.is_some() || number("x-ratelimit-remaining") == Some(0) => {
            error.kind = CredentialErrorKind::Throttled(Some(std::time::Duration::from_secs(wait.unwrap_or(60))));
        }
        401 => error.reason += ": check `app_id`, `private_key` and this machine's clock",
        403 => error.reason += ": the installation may be suspended",
        404 => error.reason += ": check `installation_id` and `api_url`",
        422 => error.reason += ": the installation may lack a repository that the grant's `where` names",
        _ => {}
    }
    error
}
