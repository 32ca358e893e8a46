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
pub(super) use self::token_response::{MAX_SCOPES, TokenResponse, is_scope};
use super::sign_in::first_token;
use super::values::FieldValues;
use super::{CredentialError, CredentialLoader};
use crate::connector::{AuthScheme, GrantType};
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
    let (keyring, sign_in) = (&access.keyring, account.source.sign_in());
    let may_rotate =
        matches!(&account.auth.scheme, AuthScheme::Oauth2(own) if matches!(own.grant, GrantType::RefreshToken));
    let _under_way = may_rotate.then(|| keyring.refreshes.token());
    let first = sign_in.filter(|_| refused.is_none()).and_then(|sign_in| first_token(sign_in, values));
    let minting = match first {
        Some(first) => Either::Left(std::future::ready(Ok(first))),
        None => Either::Right(minting),
    };
    // Several runs on one machine use a signed-in account at once, and its refresh token usually works only once.
    if keyring.db.is_shared || sign_in.is_some() {
        return SharedToken::new(keyring, account, values, narrowing)
            .get_or_mint(keyring, refused, minting)
            .await
            .map(Some);
    }
    minting.await.map(Some)
}
