//! Mints installation tokens for a GitHub App.

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Minted;
use super::header::authorization;
use super::jwt::SigningKey;
use crate::connector::GithubApp;
use crate::credential::values::{Values, required};
use crate::credential::{Access, Fault, FaultKind};
use crate::egress::Fetched;
use crate::policy::Permit;

/// GitHub rejects a JWT that is issued in the future or expires over ten minutes from now. This constant and the next
/// leave room for clock skew.
const BACKDATE_SECONDS: i64 = 60;
const JWT_SECONDS: i64 = 9 * 60;
const TOKEN_SECONDS: i64 = 3600;

/// With no `repositories`, the token covers all of the installation's repositories.
pub(super) async fn mint(
    access: &Access,
    app: &GithubApp,
    values: &Values,
    repositories: &[String],
) -> Result<Minted, Fault> {
    let answer = access.egress.fetch(&token_request(app, values, repositories)?).await?;
    let server = app.api.origin.to_string();
    if !answer.status.is_success() {
        return Err(fault(&server, &answer));
    }
    let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
    let expiry = body["expires_at"].as_str().and_then(|text| text.parse::<Timestamp>().ok());
    let seconds = expiry.map(|expiry| (expiry.as_second() - Timestamp::now().as_second()).min(TOKEN_SECONDS));
    Minted::new(&server, body["token"].as_str(), seconds)
}

fn token_request(app: &GithubApp, values: &Values, repositories: &[String]) -> Result<Permit, Fault> {
    let installation: u64 = required(values, "installation_id")?
        .parse()
        .map_err(|_| Fault::refused("the field `installation_id` is not a number"))?;
    let now = Timestamp::now().as_second();
    let claims = json!({"iss": required(values, "app_id")?, "iat": now - BACKDATE_SECONDS, "exp": now + JWT_SECONDS});
    let jwt = SigningKey::parse(required(values, "private_key")?)?.sign(&claims)?;

    let mut headers = HeaderMap::new();
    headers.insert(AUTHORIZATION, authorization("Bearer", jwt.expose())?);
    headers.insert(ACCEPT, HeaderValue::from_static("application/vnd.github+json"));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let body = if repositories.is_empty() { json!({}) } else { json!({"repositories": repositories}) };
    Ok(Permit::for_github_app_token(app, installation, headers, body.to_string().into()))
}

fn fault(server: &str, answer: &Fetched) -> Fault {
    let mut fault = Fault::of_answer(server, answer);
    let number = |name: &str| answer.headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    let wait = number(RETRY_AFTER.as_str());
    match answer.status.as_u16() {
        403 if wait.is_some() || number("x-ratelimit-remaining") == Some(0) => {
            fault.kind = FaultKind::Throttled(Some(std::time::Duration::from_secs(wait.unwrap_or(60))));
        }
        401 => fault.reason += ": check `app_id`, `private_key` and this machine's clock",
        403 => fault.reason += ": the installation may be suspended",
        404 => fault.reason += ": check `installation_id` and `api_url`",
        422 => fault.reason += ": the installation may lack a repository that the grant's `where` names",
        _ => {}
    }
    fault
}
