//! Storing, reading and deleting connectors.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::body::MAX_BODY_BYTES;
use super::precondition::{self, Precondition};
use super::{Admin, AdminError, Result};
use crate::audit::{Author, Change};
use crate::catalog::{ConnectorSpec, Snapshot, is_built_in};
use crate::connector::{Connector, Declaration};
use crate::model::new_id;
use crate::model::text::quote;
use crate::store::{CONNECTOR, Definition};

/// Other routes have these names under `/api/connectors/`.
const RESERVED_IDS: [&str; 2] = ["session", "connections"];

/// A declaration that fits its schema, kept as it was written.
#[derive(Serialize, Deserialize)]
pub struct ConnectorBody(pub Value);

impl JsonSchema for ConnectorBody {
    fn schema_name() -> Cow<'static, str> {
        "Declaration".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Declaration::json_schema(generator)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ConnectorView {
    pub id: String,
    /// `stored`, `config` or `built_in`.
    pub source: &'static str,
    /// The connector as the list of connectors shows it. `null` if it cannot be used.
    pub connector: Option<Value>,
    /// What was stored, which can be sent back as it is. `null` for any other source, or a damaged row.
    pub declaration: Option<Value>,
    /// Why a stored connector with this id is not in force.
    pub error: Option<String>,
    /// For `If-Match`.
    pub etag: String,
    /// After saving: the credentials that the change has disconnected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disconnected: Option<Vec<String>>,
}

impl Admin {
    pub fn connector(&self, id: &str) -> Result<ConnectorView> {
        build_view(&self.registry.current().snapshot, id).ok_or_else(|| AdminError::not_found("connector", id))
    }

    /// The credentials that storing `body` would disconnect.
    pub fn credentials_at_stake(&self, id: &str, ConnectorBody(declaration): &ConnectorBody) -> Vec<String> {
        let generation = self.registry.current();
        let new = ConnectorSpec { declaration: declaration.clone(), revision: String::new() };
        match generation.snapshot.stored_connectors.get(id) {
            Some(old) if old.spec.destination() != new.destination() => credentials_of(&generation.snapshot, id),
            _ => Vec::new(),
        }
    }

    /// Checks the connector as a file is checked, then stores it.
    pub async fn put_connector(
        &self,
        author: &Author,
        id: String,
        ConnectorBody(declaration): ConnectorBody,
        condition: Precondition,
    ) -> Result<ConnectorView> {
        refuse_if_fixed(&self.registry.current().snapshot, &id)?;
        if RESERVED_IDS.contains(&id.as_str()) {
            return Err(AdminError::invalid(format!("{} cannot be the id of a stored connector", quote(&id))));
        }
        let name = id.clone();
        let checking = tokio::task::spawn_blocking(move || check(&name, declaration));
        let mut spec = checking.await.map_err(|_| AdminError::invalid("the connector could not be checked"))??;
        let change = Change::new(author, "connector.put", &id);
        let saving = self.registry.change(change, move |_, snapshot, _| {
            refuse_if_fixed(snapshot, &id)?;
            check_condition(snapshot, &id, &condition)?;
            let old = snapshot.stored_connectors.get(&id).map(|stored| &stored.spec);
            let (mut definitions, mut disconnected) = (Vec::new(), Vec::new());
            match old.filter(|old| old.destination() == spec.destination()) {
                Some(old) => spec.revision.clone_from(&old.revision),
                None => disconnected = credentials_of(snapshot, &id),
            }
            if old.is_some_and(|old| old.declaration["server_url"] != spec.declaration["server_url"]) {
                definitions = snapshot.pin_removals(&id)?;
            }
            definitions.push(Definition::new(CONNECTOR, &id, Some(json!(spec).to_string())));
            Ok::<_, AdminError>((definitions, (id, disconnected)))
        });
        let (id, disconnected) = saving.await?;
        Ok(ConnectorView { disconnected: Some(disconnected), ..self.connector(&id)? })
    }

    /// Its grants stop working, and its credentials are disconnected for good.
    pub async fn delete_connector(&self, author: &Author, id: String, condition: Precondition) -> Result<()> {
        self.registry
            .change(Change::new(author, "connector.delete", &id), move |_, snapshot, _| {
                check_condition(snapshot, &id, &condition)?;
                if !snapshot.stored_connectors.contains_key(&id) {
                    refuse_if_fixed(snapshot, &id)?;
                    return Err(AdminError::not_found("connector", &id));
                }
                let mut definitions = vec![Definition::new(CONNECTOR, &id, None)];
                if !snapshot.is_fixed_connector(&id) {
                    definitions.extend(snapshot.pin_removals(&id)?);
                }
                Ok((definitions, ()))
            })
            .await
    }
}

/// Checks the row as every process will read it back.
fn check(id: &str, declaration: Value) -> Result<ConnectorSpec> {
    let text = json!(ConnectorSpec { declaration, revision: new_id("rev") }).to_string();
    if text.len() > MAX_BODY_BYTES {
        let message = format!("a stored connector has at most {} MiB", MAX_BODY_BYTES >> 20);
        return Err(AdminError::new(413, "too_large", message, "Split it, or list it in the configuration."));
    }
    let spec: ConnectorSpec =
        serde_json::from_str(&text).map_err(|_| AdminError::invalid("the connector is nested too deeply"))?;
    spec.compile(id, Connector::build)?;
    Ok(spec)
}

fn refuse_if_fixed(snapshot: &Snapshot, id: &str) -> Result<()> {
    if is_built_in(id) {
        let message = format!("the connector {} is built in, and is read-only", quote(id));
        Err(AdminError::new(409, "read_only", message, "Store yours under another id."))
    } else if snapshot.is_fixed_connector(id) {
        Err(AdminError::defined_in_file("connector", id))
    } else {
        Ok(())
    }
}

fn check_condition(snapshot: &Snapshot, id: &str, condition: &Precondition) -> Result<()> {
    condition.check("connector", id, etag(snapshot, id).as_deref())
}

/// `None` if there is no such connector.
fn etag(snapshot: &Snapshot, id: &str) -> Option<String> {
    let content = match snapshot.stored_connectors.get(id) {
        Some(stored) => json!(stored.spec),
        None => snapshot.authority.connectors.get(id)?.to_json(),
    };
    Some(precondition::etag(&Sha256::digest(content.to_string())))
}

fn credentials_of(snapshot: &Snapshot, id: &str) -> Vec<String> {
    let own = snapshot.authority.accounts.values().filter(|account| account.connector.id == id);
    own.map(|account| account.reference.clone()).collect()
}

fn build_view(snapshot: &Snapshot, id: &str) -> Option<ConnectorView> {
    let stored = snapshot.stored_connectors.get(id);
    let source = match snapshot.connectors_in_files.iter().any(|known| known == id) {
        true => "config",
        false if is_built_in(id) => "built_in",
        false => "stored",
    };
    Some(ConnectorView {
        etag: etag(snapshot, id)?,
        id: id.into(),
        source,
        connector: snapshot.authority.connectors.get(id).map(|connector| connector.to_json()),
        declaration: stored.map(|stored| stored.spec.declaration.clone()).filter(Value::is_object),
        error: stored.and_then(|stored| stored.error.clone()),
        disconnected: None,
    })
}
