//! Applies stored connectors to a snapshot. One that is damaged is left out, and affects no other.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Snapshot, extending, is_built_in};
use crate::connector::{Connector, Declaration};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{hex, quote};
use crate::store::{CONNECTOR, Definition};

/// The keys of a declaration that decide where a credential goes, and how.
const DESTINATION_KEYS: [&str; 5] = ["hosts", "login_hosts", "hosts_from_grant", "server_url", "auth"];

/// A stored connector's row.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ConnectorSpec {
    pub declaration: Value,
    /// Changes with the connector's hosts or auth, so that changing them back reconnects nothing.
    pub revision: String,
}

#[derive(Debug)]
pub struct StoredConnector {
    /// Empty if the row cannot be read.
    pub spec: ConnectorSpec,
    /// Why it is not in force, if so.
    pub error: Option<String>,
    /// A digest of its revision, hosts and auth. A credential is sealed to it, and works only while it stays the same.
    pub binding: String,
}

impl ConnectorSpec {
    pub fn destination(&self) -> Value {
        let mut destination = Value::from_iter(DESTINATION_KEYS.map(|key| self.declaration[key].clone()));
        destination.sort_all_objects();
        destination
    }

    /// `build` is [`Connector::build`], or the quicker [`Connector::build_built_in`] once that has passed.
    pub fn compile(&self, id: &str, build: fn(Declaration, &mut Problems) -> Connector) -> Result<Connector, Problems> {
        let mut problems = Problems::default();
        if self.declaration["id"] != id {
            problems.add(KeyPath::default().name("id"), format!("this must be {}", quote(id)), "Use the same id.");
        }
        let connector = extending::resolve(&self.declaration, &mut problems).map(|mut declared| {
            declared.auth.read_no_variables();
            build(declared, &mut problems)
        });
        connector.filter(|_| problems.0.is_empty()).ok_or(problems)
    }
}

impl Snapshot {
    /// Whether a built-in or configured connector has this id. No stored one takes its place.
    pub fn is_fixed_connector(&self, id: &str) -> bool {
        is_built_in(id) || self.connectors_in_files.iter().any(|known| known == id)
    }

    /// `None` unless the connector in force is a stored one.
    pub fn connector_binding(&self, id: &str) -> Option<&str> {
        self.stored_connectors.get(id).filter(|stored| stored.error.is_none()).map(|stored| stored.binding.as_str())
    }

    /// Returns the ids of the connectors that have changed.
    pub(super) fn apply_connectors<'a>(&mut self, definitions: &'a [Definition]) -> HashSet<&'a str> {
        let mut changed = HashSet::new();
        for Definition { id, spec, .. } in definitions.iter().filter(|definition| definition.kind == CONNECTOR) {
            let is_fixed = self.is_fixed_connector(id);
            self.stored_connectors.swap_remove(id);
            if !is_fixed {
                self.authority.connectors.remove(id);
                changed.insert(id.as_str());
            }
            let Some(text) = spec else { continue };
            let spec: ConnectorSpec = serde_json::from_str(text).unwrap_or_default();
            let compiled = match spec.declaration.is_object() {
                _ if is_fixed => Err("a built-in or configured connector has the same id".to_string()),
                true => spec.compile(id, Connector::build_built_in).map_err(|problems| problems.to_string()),
                false => Err("its row in the store is damaged".into()),
            };
            let error = compiled.map(|connector| self.authority.connectors.insert(connector)).err();
            if let Some(error) = &error {
                tracing::warn!(connector = id, error, "a stored connector was left out");
            }
            let binding = hex(&Sha256::digest(json!([spec.revision, spec.destination()]).to_string()));
            self.stored_connectors.insert(id.clone(), Arc::new(StoredConnector { spec, error, binding }));
        }
        if !changed.is_empty() {
            self.has_mcp = self.authority.connectors.has_mcp();
        }
        changed
    }
}
