//! Parses the response of an OAuth 2 token endpoint, which may be JSON or form-encoded.

use serde_json::{Map, Value};

use super::MintedToken;
use crate::connector::Oauth2;
use crate::credential::{CredentialError, CredentialErrorKind};
use crate::egress::FetchedResponse;
use crate::model::host::Origin;
use crate::secret::Secret;

pub(in crate::credential) const MAX_SCOPES: usize = 256;
const MAX_SCOPE_BYTES: usize = 256;
const MAX_POLL_SECONDS: i64 = 60;

/// The error codes that may be quoted in a message, each with its meaning. Other provider text could hold a secret.
const ERRORS: [(&str, CredentialErrorKind, &str); 12] = [
    ("invalid_grant", CredentialErrorKind::Refused, "the account needs new consent, or the assertion is wrong"),
    ("invalid_client", CredentialErrorKind::Refused, "check `client_id`, `client_secret` and `client_auth`"),
    ("unauthorized_client", CredentialErrorKind::Refused, "this client may not use this `grant` or these `scopes`"),
    ("unsupported_grant_type", CredentialErrorKind::Refused, "check `grant`"),
    ("invalid_scope", CredentialErrorKind::Refused, "check `scopes`"),
    ("invalid_request", CredentialErrorKind::Refused, "check `grant`, `client_auth` and the fields"),
    ("access_denied", CredentialErrorKind::Refused, "the account does not allow this client"),
    ("invalid_target", CredentialErrorKind::Refused, "it gives no tokens for this `resource`"),
    ("expired_token", CredentialErrorKind::Refused, "the code was not entered in time"),
    ("slow_down", CredentialErrorKind::Throttled(None), "too many requests"),
    ("temporarily_unavailable", CredentialErrorKind::Unreachable, "it may work later"),
    ("server_error", CredentialErrorKind::Unreachable, "it may work later"),
];

pub(in crate::credential) struct TokenResponse(Map<String, Value>);

impl TokenResponse {
    pub fn read(response: &FetchedResponse) -> Self {
        let body = response.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&response.body).trim_ascii();
        // Detect the format from the body, since providers send forms under several content types.
        Self(serde_json::from_slice(body).unwrap_or_else(|_| {
            url::form_urlencoded::parse(body).map(|(name, value)| (name.into(), value.into())).collect()
        }))
    }

    /// A response with an `error` field is a failure, whatever its status.
    pub fn check(&self, server: &Origin, response: &FetchedResponse) -> Result<(), CredentialError> {
        let error_field = self.0.get("error").filter(|error| !error.is_null() && *error != "" && *error != false);
        if response.status.is_success() && error_field.is_none() {
            return Ok(());
        }
        let mut failure = CredentialError::from_response(&server.to_string(), response);
        match ERRORS.iter().find(|(code, ..)| self.text("error") == Some(code)) {
            Some((code, kind, meaning)) => {
                failure.reason += &format!(" with `{code}`: {meaning}");
                if failure.kind == CredentialErrorKind::Refused {
                    failure.kind = *kind;
                }
            }
            None if error_field.is_some() => failure.reason += " with an error that is not a standard one",
            None => {}
        }
        Err(failure)
    }

    pub fn refresh_token(&self) -> Option<Secret> {
        self.text("refresh_token").map(Secret::new)
    }

    pub fn access_token(&self, client: &Oauth2) -> Result<MintedToken, CredentialError> {
        let server = client.endpoint().origin.to_string();
        let minted = MintedToken::new(&server, self.text("access_token"), self.seconds("expires_in"))?;
        // A response that names no scope grants those that were asked for.
        let asked = || Some(client.scopes.clone()).filter(|scopes| !scopes.is_empty());
        Ok(MintedToken { scopes: self.scopes().or_else(asked), ..minted })
    }

    /// The response with each field in the form that RFC 6749 and RFC 8628 give it.
    pub fn to_standard_json(&self) -> Value {
        let mut fields = Value::from(self.0.clone());
        fields["token_type"] = "bearer".into();
        fields["refresh_token"] = self.text("refresh_token").into();
        fields["scope"] = self.scopes().filter(|scopes| !scopes.is_empty()).map(|scopes| scopes.join(" ")).into();
        fields["expires_in"] = self.seconds("expires_in").filter(|seconds| *seconds > 0).into();
        fields["interval"] = self.seconds("interval").map(|seconds| seconds.clamp(1, MAX_POLL_SECONDS)).into();
        fields
    }

    fn seconds(&self, name: &str) -> Option<i64> {
        let value = self.0.get(name)?;
        value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).map(|seconds| seconds as i64)
    }

    /// These are stored and shown, so whatever does not look like a scope is dropped.
    fn scopes(&self) -> Option<Vec<String>> {
        let tokens = [self.text("access_token"), self.text("refresh_token")];
        let is_kept = |word: &&str| is_scope(word) && !tokens.iter().flatten().any(|token| word.contains(token));
        Some(self.text("scope")?.split([' ', ',']).filter(is_kept).take(MAX_SCOPES).map(String::from).collect())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str().filter(|text| !text.is_empty())
    }
}

pub(in crate::credential) fn is_scope(word: &str) -> bool {
    (1..=MAX_SCOPE_BYTES).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_graphic())
}
