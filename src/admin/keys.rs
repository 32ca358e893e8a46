//! Authentication on the admin port: the admin, approver and suggester keys. Call tokens are not accepted here.

use http::HeaderMap;
use http::header::AUTHORIZATION;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{AdminError, Result};
use crate::audit::Author;
use crate::config::{StateDir, env_secret};
use crate::model::text::shorten;

/// Names the person on whose behalf the key is used, for the record of changes.
pub(super) const BY_HEADER: &str = "keyhatch-by";

#[derive(Clone, Copy, PartialEq)]
pub enum KeyRole {
    Admin,
    Approver,
    Suggester,
}

impl KeyRole {
    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Approver => "approver",
            Self::Suggester => "suggester",
        }
    }
}

/// Holds SHA-256 digests of the tokens, so that a comparison takes the same time whatever the token's length.
pub struct AdminKeys(Vec<(KeyRole, [u8; 32])>);

impl AdminKeys {
    pub fn load(state: &StateDir) -> anyhow::Result<Self> {
        let tokens = [
            (KeyRole::Admin, Some(state.admin_token()?)),
            (KeyRole::Approver, env_secret("KEYHATCH_APPROVER_TOKEN")),
            (KeyRole::Suggester, env_secret("KEYHATCH_SUGGEST_TOKEN")),
        ];
        let keys: Vec<(KeyRole, [u8; 32])> =
            tokens.into_iter().filter_map(|(key, token)| Some((key, Sha256::digest(token?.expose()).into()))).collect();
        let distinct: std::collections::HashSet<_> = keys.iter().map(|(_, digest)| digest).collect();
        anyhow::ensure!(distinct.len() == keys.len(), "the admin, approver and suggest tokens must all differ");
        Ok(Self(keys))
    }

    pub fn role_of(&self, token: &str) -> Option<KeyRole> {
        let presented = Sha256::digest(token);
        self.0.iter().find(|(_, digest)| digest.ct_eq(&presented).into()).map(|(key, _)| *key)
    }

    /// A digest of `value` that changes when the token of `key` does. `None` if that key is not configured.
    pub fn keyed_digest(&self, key: KeyRole, value: &[u8]) -> Option<[u8; 32]> {
        let (_, digest) = self.0.iter().find(|(known, _)| *known == key)?;
        Some(Sha256::new_with_prefix(key.name()).chain_update(digest).chain_update(value).finalize().into())
    }

    /// Accepts the admin key, and the key of `extra_role` if there is one.
    pub fn authenticate(&self, headers: &HeaderMap, extra_role: Option<KeyRole>) -> Result<Author> {
        let text = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
        let authorization = text(AUTHORIZATION.as_str()).unwrap_or_default();
        let Some(key) = self.role_of(crate::wire::bearer(&authorization)) else {
            let hint =
                "Send KEYHATCH_ADMIN_TOKEN, or `admin-token` from the state folder, as `Authorization: Bearer TOKEN`.";
            return Err(AdminError::new(401, "token_invalid", "this is not a valid token for the admin API", hint));
        };
        if key != KeyRole::Admin && Some(key) != extra_role {
            return Err(AdminError::new(
                403,
                "forbidden",
                format!("the {} key is not allowed on this route", key.name()),
                "Use the admin token.",
            ));
        }
        let by = text(BY_HEADER).filter(|by| !by.is_empty());
        Ok(Author { via: key.name(), by: by.map_or(key.name().into(), |by| shorten(&by, 256).into()) })
    }
}
