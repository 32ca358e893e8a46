//! What the console and `keyhatch connect` share of an OAuth sign-in.

use std::sync::Arc;

use super::{Admin, AdminError, CredentialBody, Result};
use crate::connector::Connector;
use crate::credential::{CredentialError, SignInFlow, SignedIn};
use crate::policy::Account;

impl Admin {
    /// `scopes` are those of the tools to be used, and `replaced` is the account that they have now. With no `origin`
    /// to come back to, the sign-in is by device code.
    pub async fn begin_sign_in(
        &self,
        connector: &Connector,
        mut scopes: Vec<String>,
        replaced: Option<Arc<Account>>,
        origin: Option<&str>,
    ) -> Result<SignInFlow> {
        if let Some(old) = replaced {
            let health = self.registry.db.run(move |store| store.health(&old.reference, &old.version)).await?;
            // A server names only what the refused call needs, so keep what the other calls had.
            if !health.wanted_scopes.is_empty() {
                scopes.extend(health.scopes.into_iter().flatten().chain(health.wanted_scopes));
            }
        }
        let redirect_uri = origin.map(|origin| format!("{origin}{}", callback_path(&connector.id)));
        let generation = self.registry.current();
        SignInFlow::begin(&generation.access, connector, scopes, redirect_uri).await.map_err(sign_in_failed)
    }
}

/// Each connector has its own, so that one provider's code is never taken for another's (RFC 9700, 4.4.2.2).
pub fn callback_path(connector: &str) -> String {
    format!("/connect/callback/{connector}")
}

pub(super) fn sign_in_failed(error: CredentialError) -> AdminError {
    AdminError::new(424, "sign_in_failed", error.reason, "Nothing was changed.")
}

impl From<SignedIn> for CredentialBody {
    fn from(SignedIn { auth, fields, sign_in }: SignedIn) -> Self {
        // A host among the fields is the one that the connector declares for its sign-in.
        Self { auth: Some(auth), fields, sign_in: Some(sign_in), trust_host: true, ..Self::default() }
    }
}
