//! Short-lived tokens that the gateway gets in exchange for a credential's fields.

mod github_app;
mod header;
mod jwt;
mod oauth2;
mod rotation;
mod sharing;
mod token;
mod token_answer;

use futures_util::future::Either;

pub(super) use self::jwt::key_material;
use self::sharing::Shelf;
pub(super) use self::token::Minted;
use super::values::Values;
use super::{Access, Fault};
use crate::connector::Scheme;
use crate::policy::Account;
use crate::secret::Secret;

/// Returns `None` for a scheme that sends its fields directly. `refused` is a token that the upstream has rejected.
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
