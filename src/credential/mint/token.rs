//! A minted access token and the time at which to renew it.

use std::time::{Duration, Instant};

use crate::credential::CredentialError;
use crate::secret::Secret;

/// Used when the provider states no lifetime. It is short, because a write that gets a 401 is not retried.
const DEFAULT_LIFETIME: Duration = Duration::from_secs(10 * 60);
const MAX_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const MAX_RENEWAL_MARGIN: Duration = Duration::from_secs(5 * 60);
const MAX_TOKEN_BYTES: usize = 16 * 1024;

#[derive(Clone)]
pub(in crate::credential) struct MintedToken {
    pub token: Secret,
    /// When to mint another: some time before this one expires.
    pub renew_at: Instant,
    pub scopes: Option<Vec<String>>,
}

impl MintedToken {
    /// Validates a token that `server` returned. `seconds` is the lifetime that it stated.
    pub fn new(server: &str, token: Option<&str>, seconds: Option<i64>) -> Result<Self, CredentialError> {
        let token = token
            .filter(|token| (1..=MAX_TOKEN_BYTES).contains(&token.len()))
            .filter(|token| token.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()))
            .ok_or_else(|| CredentialError::unreachable(format!("{server} returned no usable access token")))?;
        let lifetime =
            seconds.filter(|seconds| *seconds > 0).map(|seconds| Duration::from_secs(seconds.unsigned_abs()));
        let lifetime = lifetime.unwrap_or(DEFAULT_LIFETIME).min(MAX_LIFETIME);
        let renew_at = Instant::now() + lifetime - (lifetime / 4).min(MAX_RENEWAL_MARGIN);
        Ok(Self { token: Secret::new(token), renew_at, scopes: None })
    }
}
