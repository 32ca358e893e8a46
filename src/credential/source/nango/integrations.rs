//! Chooses the Nango integration for a grant or a connection.

use super::Nango;
use crate::config::{Config, Integrations};
use crate::credential::CredentialError;
use crate::credential::source::service::env_var;
use crate::model::credential::NangoRef;
use crate::policy::Grant;

const DEFAULT_INTEGRATION: &str = "NANGO_PROVIDER_CONFIG_KEY";

impl Nango<'_> {
    /// The narrowest integration that covers the granted tools.
    pub fn integration_for(config: &Config, grant: &Grant) -> Option<String> {
        let (connector, tools) = (&grant.connector, || grant.usable_tools().map(|(tool, _)| tool));
        match config.nango.integrations.get(&connector.id) {
            None => env_var(DEFAULT_INTEGRATION),
            Some(Integrations::One(only)) => Some(only.clone()),
            Some(Integrations::ByAccess { read, write }) => {
                let writes = tools().any(|tool| tool.kind.is_mutating());
                read.clone().filter(|_| !writes).or(write.clone())
            }
            Some(Integrations::ByScopes(listed)) => listed
                .iter()
                .map(|one| (&one.integration, connector.expand_scopes(&one.scopes)))
                .filter(|(_, within)| tools().flat_map(|tool| &tool.scopes).all(|scope| within.contains(scope)))
                .min_by_key(|(_, within)| within.len())
                .map(|(integration, _)| integration.clone()),
        }
    }

    /// `connection`, with the integration that `config` implies if it names none. Fails if there are several.
    pub fn with_integration(config: &Config, connector: &str, connection: &NangoRef) -> Result<NangoRef, String> {
        let mut candidates: Vec<&String> = match (&connection.integration, config.nango.integrations.get(connector)) {
            (Some(only), _) | (None, Some(Integrations::One(only))) => vec![only],
            (None, Some(Integrations::ByAccess { read, write })) => read.iter().chain(write).collect(),
            (None, Some(Integrations::ByScopes(listed))) => listed.iter().map(|one| &one.integration).collect(),
            (None, None) => vec![],
        };
        candidates.dedup();
        if candidates.len() > 1 {
            return Err(format!("`{connector}` has several integrations, so the connection must name its own"));
        }
        Ok(NangoRef { integration: candidates.pop().cloned(), ..connection.clone() })
    }

    /// The connection's integration, or else the default. Call [`Self::with_integration`] on the connection first.
    pub(in crate::credential::source) fn integration_of(connection: &NangoRef) -> Result<String, CredentialError> {
        connection.integration.clone().or_else(|| env_var(DEFAULT_INTEGRATION)).ok_or_else(|| {
            CredentialError::refused(format!(
                "the connection has no `integration`, and neither `nango.integrations` nor {DEFAULT_INTEGRATION} gives one"
            ))
        })
    }
}
