//! Short-lived tokens that the gateway gets in exchange for a credential's fields.

mod github_app;
mod jwt;
mod oauth2;
mod rotation;
mod token_answer;

use std::time::{Duration, Instant};

pub(super) use self::jwt::key_material;
use super::injection::{Values, value};
use super::{Access, Fault};
use crate::connector::Scheme;
use crate::policy::Account;
use crate::secret::Secret;

/// For a token whose provider does not say. Short, because a write that meets a 401 is not sent again.
const ASSUMED_LIFE: Duration = Duration::from_secs(10 * 60);
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 3600);
const LONGEST_MARGIN: Duration = Duration::from_secs(5 * 60);
const LONGEST_TOKEN: usize = 16 * 1024;

#[derive(Clone)]
pub(super) struct Minted {
    pub token: Secret,
    /// When to mint another: some time before this one expires.
    pub renew_at: Instant,
    pub scopes: Option<Vec<String>>,
}

/// `None` for a scheme that sends its fields as they are.
pub(super) async fn mint(
    access: &Access,
    account: &Account,
    values: &Values,
    narrowing: &[String],
) -> Result<Option<Minted>, Fault> {
    match &account.auth.scheme {
        Scheme::Oauth2(client) => oauth2::mint(access, &account.reference, client, values).await.map(Some),
        Scheme::GithubApp(app) => github_app::mint(access, app, values, narrowing).await.map(Some),
        Scheme::Templates | Scheme::Basic { .. } | Scheme::AwsSigv4(_) => Ok(None),
    }
}

impl Minted {
    /// From what `who` answered. `seconds` is how long it says that the token lasts.
    fn new(who: &str, token: Option<&str>, seconds: Option<i64>) -> Result<Self, Fault> {
        let token = token
            .filter(|token| (1..=LONGEST_TOKEN).contains(&token.len()))
            .filter(|token| token.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()))
            .ok_or_else(|| Fault::unreachable(format!("{who} answered with no usable access token")))?;
        let life = seconds.filter(|seconds| *seconds > 0).map(|seconds| Duration::from_secs(seconds.unsigned_abs()));
        let life = life.unwrap_or(ASSUMED_LIFE).min(LONGEST_LIFE);
        let renew_at = Instant::now() + life - (life / 4).min(LONGEST_MARGIN);
        Ok(Self { token: Secret::new(token), renew_at, scopes: None })
    }
}

fn required<'a>(values: &'a Values, key: &str) -> Result<&'a str, Fault> {
    value(values, key).ok_or_else(|| Fault::refused(format!("the field `{key}` has no value")))
}

/// A header that holds a secret.
fn authorization(scheme: &str, secret: &str) -> Result<http::HeaderValue, Fault> {
    let mut value = http::HeaderValue::try_from(format!("{scheme} {secret}"))
        .map_err(|_| Fault::refused("the credential does not fit in a header"))?;
    value.set_sensitive(true);
    Ok(value)
}
