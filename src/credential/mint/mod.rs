//! Short-lived tokens that the gateway gets in exchange for a credential's fields.

mod github_app;
mod jwt;
mod oauth2;
mod rotation;
mod sharing;
mod token_answer;

use std::time::{Duration, Instant};

use futures_util::future::Either;

pub(super) use self::jwt::key_material;
use self::sharing::Shelf;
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

/// `None` for a scheme that sends its fields as they are. `refused` is a token that the upstream no longer takes.
pub(super) async fn mint(
    access: &Access,
    account: &Account,
    values: &Values,
    narrowing: &[String],
    refused: Option<Secret>,
) -> Result<Option<Minted>, Fault> {
    let minting = match &account.auth.scheme {
        Scheme::Oauth2(client) => Either::Left(oauth2::mint(access, &account.reference, client, values)),
        Scheme::GithubApp(app) => Either::Right(github_app::mint(access, app, values, narrowing)),
        Scheme::Templates | Scheme::Basic { .. } | Scheme::AwsSigv4(_) => return Ok(None),
    };
    let keyring = &access.keyring;
    if keyring.db.is_shared {
        return Shelf::new(keyring, account, values, narrowing).get(keyring, refused, minting).await.map(Some);
    }
    minting.await.map(Some)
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
