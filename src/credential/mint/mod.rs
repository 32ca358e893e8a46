//! Short-lived tokens that the gateway gets in exchange for a credential's fields.

mod github_app;
mod header;
mod jwt;
mod oauth2;
mod rotation;
mod shared_token;
mod token;
mod token_response;

use futures_util::future::Either;

pub(super) use self::jwt::key_material;
use self::shared_token::SharedToken;
pub(super) use self::token::MintedToken;
use super::values::FieldValues;
use super::{CredentialError, CredentialLoader};
use crate::connector::AuthScheme;
use crate::policy::Account;
use crate::secret::Secret;

/// Returns `None` for a scheme that sends its fields directly. `refused` is a token that the upstream has rejected.
pub(super) async fn mint(
    access: &CredentialLoader,
    account: &Account,
    values: &FieldValues,
    narrowing: &[String],
    refused: Option<Secret>,
) -> Result<Option<MintedToken>, CredentialError> {
    let minting = match &account.auth.scheme {
        AuthScheme::Oauth2(client) => Either::Left(oauth2::mint(access, account, client, values)),
        AuthScheme::GithubApp(app) => Either::Right(github_app::mint(access, app, values, narrowing)),
        AuthScheme::Templates | AuthScheme::Basic { .. } | AuthScheme::AwsSigv4(_) => return Ok(None),
    };
    let keyring = &access.keyring;
    if keyring.db.is_shared {
        return SharedToken::new(keyring, account, values, narrowing)
            .get_or_mint(keyring, refused, minting)
            .await
            .map(Some);
    }
    minting.await.map(Some)
}
