//! Maps the credentials of a Nango connection to the fields of an auth scheme.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::connector::{Auth, AuthScheme, FieldType};
use crate::credential::CredentialError;
use crate::credential::source::fetched_fields::FetchedFields;
use crate::credential::values::FieldValues;
use crate::secret::Secret;

/// Allows for clock skew and for the time that the call takes.
const EXPIRY_MARGIN: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
pub(super) struct NangoConnection {
    credentials: Credentials,
    connection_config: Option<ConnectionConfig>,
}

#[derive(Deserialize)]
struct ConnectionConfig {
    /// `true` while an app's installation waits for approval.
    #[serde(default)]
    pending: Value,
}

#[derive(Deserialize)]
struct Credentials {
    #[serde(rename = "type")]
    kind: Option<String>,
    access_token: Option<String>,
    token: Option<String>,
    #[serde(rename = "apiKey")]
    api_key: Option<String>,
    username: Option<String>,
    password: Option<String>,
    expires_at: Option<Timestamp>,
    /// The provider's own token response.
    #[serde(default)]
    raw: Value,
    /// Of type `CUSTOM`: an app installation's token, beside that of the user who installed it.
    app: Option<Box<Credentials>>,
}

impl NangoConnection {
    pub fn into_fields(self, auth: &Auth, cache_ttl: Duration) -> Result<FetchedFields, CredentialError> {
        let mut held = self.credentials;
        // An app's connection always acts as the installation, and never as the user, whose token comes first.
        if let Some(app) = held.app.take().filter(|_| held.kind.as_deref() == Some("CUSTOM")) {
            held = *app;
        }
        if held.kind.as_deref() == Some("OAUTH2") && self.connection_config.is_some_and(|own| own.pending == true) {
            return Err(CredentialError::refused("the app's installation waits for an owner's approval"));
        }
        let (values, token) = match held.kind.as_deref() {
            Some("OAUTH2" | "APP") => token_fields(auth, held.access_token)?,
            Some("OAUTH2_CC" | "JWT" | "TWO_STEP") => token_fields(auth, held.token)?,
            Some("API_KEY") => token_fields(auth, held.api_key)?,
            Some("BASIC") => (basic_auth_fields(auth, held.username, held.password)?, None),
            Some(_) => {
                return Err(CredentialError::refused("Nango holds a type of credential that the gateway cannot send"));
            }
            None => {
                return Err(CredentialError::refused(
                    "Nango gave no credentials: NANGO_SECRET_KEY needs the scope `environment:connections:read_credentials`",
                ));
            }
        };
        let usable_for = held.expires_at.map(usable_for).transpose()?;
        let ttl = usable_for.map_or(cache_ttl, |usable_for| usable_for.min(cache_ttl));
        Ok(FetchedFields { values, token, ttl: Some(ttl), scopes: scopes(&held.raw["scope"]) })
    }
}

fn token_fields(auth: &Auth, token: Option<String>) -> Result<(FieldValues, Option<Secret>), CredentialError> {
    let token = token.map(|token| Secret::trimmed(&token)).filter(|token| !token.expose().is_empty());
    let token = token.ok_or_else(|| CredentialError::refused("Nango holds no token for this connection"))?;
    let first_secret = auth.fields().iter().find(|field| field.kind == FieldType::Secret);
    Ok((first_secret.map(|field| (field.key.clone(), token.clone())).into_iter().collect(), Some(token)))
}

fn basic_auth_fields(
    auth: &Auth,
    username: Option<String>,
    password: Option<String>,
) -> Result<FieldValues, CredentialError> {
    let declared = |key| auth.fields().iter().any(|field| field.key == key).then_some(key);
    let keys = if let AuthScheme::Basic { username, password } = &auth.scheme {
        [username.placeholders().next(), password.placeholders().next()]
    } else {
        [declared("username"), declared("password")]
    };
    if keys == [None, None] {
        return Err(CredentialError::refused(
            "Nango holds a user name and a password, and the auth scheme takes neither",
        ));
    }
    // Some providers take an API key as the user name or the password, and leave the other empty.
    let halves = [username, password].map(Option::unwrap_or_default);
    if halves.iter().all(String::is_empty) {
        return Err(CredentialError::refused("Nango holds no user name or password for this connection"));
    }
    Ok(keys.into_iter().zip(halves).filter_map(|(key, half)| Some((key?.into(), Secret::new(half)))).collect())
}

/// With no refresh token, Nango hands out an expired token as if it were good.
fn usable_for(expires_at: Timestamp) -> Result<Duration, CredentialError> {
    let left = Duration::try_from(expires_at.duration_since(Timestamp::now())).map_err(|_| {
        CredentialError::refused("its token has expired and Nango cannot refresh it: the user must connect again")
    })?;
    // A margin longer than what is left would send every call to Nango.
    Ok(left - EXPIRY_MARGIN.min(left / 2))
}

/// Providers separate scopes by spaces or by commas, or send a list.
fn scopes(scope: &Value) -> Option<Vec<String>> {
    let texts: Vec<&str> = match scope {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        text => vec![text.as_str()?],
    };
    let words = texts.into_iter().flat_map(|text| text.split([' ', ',']));
    Some(words.filter(|word| !word.is_empty()).map(String::from).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scopes_are_read_however_they_are_separated() {
        for scope in [json!("repo gist"), json!("repo,gist"), json!("repo, gist"), json!(["repo", "gist"])] {
            assert_eq!(scopes(&scope).unwrap(), ["repo", "gist"]);
        }
        assert_eq!(scopes(&Value::Null), None);
    }
}
