//! Takes a token from the file in which another program keeps its login.
//!
//! The file is only read. Its refresh token is good for one use, so spending it here would log that program out.

use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use secrecy::zeroize::Zeroizing;
use serde_json::Value;

use super::fetched_fields::{FetchedFields, field_value};
use crate::credential::{CredentialError, CredentialErrorKind};
use crate::model::credential::LoginFile;
use crate::model::json::scalar_text;
use crate::model::text::visible;
use crate::secret::Secret;

/// The program may renew its login at any time.
const CACHE_TTL: Duration = Duration::from_secs(10);
const MAX_FILE_BYTES: u64 = 1 << 20;
/// As seconds, a larger time would be thousands of years away.
const MIN_MILLISECONDS: i64 = 100_000_000_000;

/// What a login's file held when it was read.
pub struct SavedLogin {
    token: Secret,
    content: Value,
}

impl SavedLogin {
    /// Returns `None` if there is no such file, or no token in it. A token that has expired is an error.
    pub fn read(login: &LoginFile) -> Result<Option<Self>, CredentialError> {
        let mut text = Zeroizing::new(String::new());
        // A pipe in its place must not block.
        let file = std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&login.path);
        match file.and_then(|file| file.take(MAX_FILE_BYTES).read_to_string(&mut text)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(needs_login(login, &format!("cannot be read ({error})"))),
            Ok(_) => {}
        }
        let content: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|_| needs_login(login, "is not JSON"))?;
        let Some(token) = content.pointer(&login.token).and_then(field_value) else { return Ok(None) };
        let expires_at = match &login.expires_at {
            Some(pointer) => content.pointer(pointer).and_then(Value::as_i64),
            None => jwt_claims(token.expose()).and_then(|claims| claims.get("exp")?.as_i64()),
        };
        let seconds = expires_at.map(|time| if time >= MIN_MILLISECONDS { time / 1000 } else { time });
        if seconds.is_some_and(|seconds| seconds <= jiff::Timestamp::now().as_second()) {
            return Err(needs_login(login, "has expired"));
        }
        Ok(Some(Self { token, content }))
    }

    /// A value for the guest. A JWT ends after its second dot, since with its signature it may be a credential.
    pub fn shown(&self, pointer: &str) -> String {
        let text = self.content.pointer(pointer).and_then(scalar_text).unwrap_or_default();
        match text.rsplit_once('.').filter(|_| jwt_claims(&text).is_some()) {
            Some((unsigned, _)) => format!("{unsigned}."),
            None if text.contains(self.token.expose()) => String::new(),
            None => text.to_string(),
        }
    }
}

/// The token is the value of the field `key`.
pub(super) fn fetch(login: &LoginFile, key: &str) -> Result<FetchedFields, CredentialError> {
    let SavedLogin { token, .. } = SavedLogin::read(login)?.ok_or_else(|| needs_login(login, "is gone"))?;
    let values = std::iter::once((key.to_string(), token)).collect();
    Ok(FetchedFields { values, ttl: Some(CACHE_TTL), ..FetchedFields::default() })
}

fn jwt_claims(token: &str) -> Option<serde_json::Map<String, Value>> {
    let [_, claims, _] = token.split('.').collect::<Vec<_>>()[..] else { return None };
    serde_json::from_slice(&BASE64URL.decode(claims.trim_end_matches('=')).ok()?).ok()
}

fn needs_login(login: &LoginFile, what: &str) -> CredentialError {
    let reason = format!("the login in {} {what}. Outside the sandbox, {}", login.path.display(), login.log_in);
    CredentialError { kind: CredentialErrorKind::NeedsLogin, reason: visible(&reason) }
}
