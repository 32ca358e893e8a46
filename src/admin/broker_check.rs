//! Finds out which connections Nango no longer has, before they are reported as connected.

use std::sync::Arc;

use super::Admin;
use crate::credential::{CredentialError, Nango};
use crate::model::credential::CredentialSource;
use crate::policy::Account;

impl Admin {
    /// Brings the stored health of these accounts up to date. One listing serves them all, since Nango's rate limit
    /// allows no request for each. Only those that it lacks are then checked, once.
    pub(super) async fn check_nango_connections(&self, accounts: &[Arc<Account>]) -> Result<(), CredentialError> {
        let connection = |account: &Account| match &account.source {
            CredentialSource::Nango(connection) => Some(connection.clone()),
            _ => None,
        };
        let wanted = Vec::from_iter(accounts.iter().filter_map(|account| connection(account)));
        if wanted.is_empty() {
            return Ok(());
        }
        let generation = self.registry.current();
        let missing = Nango::new(&generation.access)?.missing_connections(wanted).await?;
        let mut checked = Vec::new();
        for account in accounts {
            if connection(account).is_some_and(|own| missing.contains(&own)) && !checked.contains(&account.version) {
                checked.push(account.version);
                generation.access.check(account).await;
            }
        }
        Ok(())
    }
}
