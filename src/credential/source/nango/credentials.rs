//! Maps the credentials of a Nango connection to the fields of an auth scheme.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::connector::{Auth, FieldType, Scheme};
use crate::credential::Fault;
use crate::credential::source::found::Found;
use crate::credential::values::Values;
use crate::secret::Secret;

/// Allows for clock skew and for the time that the call takes.
const EXPIRY_MARGIN: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
pub(super) struct Connection {
    credentials: Credentials,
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
}

impl Connection {
    pub fn fit(self, auth: &Auth, cache_ttl: Duration) -> Result<Found, Fault> {
        let held = self.credentials;
        let (values, token) = match held.kind.as_deref() {
            Some("OAUTH2" | "APP") => as_token(auth, held.access_token)?,
            Some("OAUTH2_CC" | "JWT" | "TWO_STEP") => as_token(auth, held.token)?,
            Some("API_KEY") => as_token(auth, held.api_key)?,
            Some("BASIC") => (as_pair(auth, held.username, held.password)?, None),
            Some(_) => return Err(Fault::refused("Nango holds a type of credential that the gateway cannot send")),
            None => {
                return Err(Fault::refused(
                    "Nango gave no credentials: NANGO_SECRET_KEY needs the scope `environment:connections:read_credentials`",
                ));
            }
        };
        let usable_for = held.expires_at.map(usable_for).transpose()?;
        let ttl = usable_for.map_or(cache_ttl, |usable_for| usable_for.min(cache_ttl));
        Ok(Found { values, token, ttl: Some(ttl), scopes: scopes(&held.raw["scope"]) })
    }
}

fn as_token(auth: &Auth, token: Option<String>) -> Result<(Values, Option<Secret>), Fault> {
    let token = token.map(|token| Secret::typed(&token)).filter(|token| !token.expose().is_empty());
    let token = token.ok_or_else(|| Fault::refused("Nango holds no token for this connection"))?;
    let first_secret = auth.fields().iter().find(|field| field.kind == FieldType::Secret);
    Ok((first_secret.map(|field| (field.key.clone(), token.clone())).into_iter().collect(), Some(token)))
}

fn as_pair(auth: &Auth, username: Option<String>, password: Option<String>) -> Result<Values, Fault> {
    let declared = |key| auth.fields().iter().any(|field| field.key == key).then_some(key);
    let keys = if let Scheme::Basic { username, password } = &auth.scheme {
        [username.slots().next(), password.slots().next()]
    } else {
        [declared("username"), declared("password")]
    };
    if keys == [None, None] {
        return Err(Fault::refused("Nango holds a user name and a password, and the auth scheme takes neither"));
    }
    // Some providers take an API key as the user name or the password, and leave the other empty.
    let halves = [username, password].map(Option::unwrap_or_default);
    if halves.iter().all(String::is_empty) {
        return Err(Fault::refused("Nango holds no user name or password for this connection"));
    }
    Ok(keys.into_iter().zip(halves).filter_map(|(key, half)| Some((key?.into(), Secret::new(half)))).collect())
}

/// With no refresh token, Nango hands out an expired token as if it were good.
fn usable_for(expires_at: Timestamp) -> Result<Duration, Fault> {
    let left = Duration::try_from(expires_at.duration_since(Timestamp::now())).map_err(|_| {
        Fault::refused("its token has expired and Nango cannot refresh it: the user must connect again")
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
