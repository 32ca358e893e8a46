//! From a credential's definition to an account.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::config::CredentialSpec;
use crate::connector::{Auth, Connector, FieldType};
use crate::model::credential::{SecretRef, Source};
use crate::model::problem::{Key, Problems};
use crate::model::text::{is_name, quote, suggest};
use crate::policy::{Account, Authority};

pub(super) fn build(
    reference: &str,
    spec: &CredentialSpec,
    authority: &Authority,
    at: &Key,
    problems: &mut Problems,
) -> Option<Account> {
    check_id(reference, at, problems);
    let connector = find_connector(&spec.connector, authority, at, problems)?;
    check_hosts(connector, spec.hosts.is_empty(), at, problems);
    let hosts = if connector.is_open() { &spec.hosts } else { &connector.hosts };
    let auth = match &spec.auth {
        Some(declared) if connector.is_open() => Arc::new(Auth::build(declared, hosts, &at.name("auth"), problems)),
        Some(_) => {
            problems.add(at.name("auth"), format!("`{}` declares its own scheme", connector.id), "Remove `auth`.");
            connector.auth.clone()
        }
        None => connector.auth.clone(),
    };
    check_fields(spec, &auth, &at.name("fields"), problems);

    let source = Source::Fields(spec.fields.clone());
    let definition = serde_json::json!([reference, spec, auth.declared]).to_string();
    Some(Account {
        reference: reference.into(),
        connector: connector.clone(),
        actor: spec.actor.clone(),
        hosts: hosts.clone(),
        auth,
        source,
        version: Sha256::digest(definition).into(),
    })
}

fn check_fields(spec: &CredentialSpec, auth: &Auth, at: &Key, problems: &mut Problems) {
    for (key, reference) in &spec.fields {
        match auth.fields().iter().find(|field| field.key == *key) {
            None => {
                let hint = suggest(key, auth.fields().iter().map(|field| field.key.as_str()));
                problems.add(at.name(key), format!("the auth scheme has no field {}", quote(key)), hint);
            }
            Some(field) if field.kind == FieldType::Secret && matches!(reference, SecretRef::Value(_)) => {
                problems.add(
                    at.name(key),
                    "a secret cannot be written in the configuration",
                    "Use `{env: NAME}` or `{file: PATH}`.",
                );
            }
            Some(_) => {}
        }
    }
    for field in auth.fields().iter().filter(|field| field.required && !spec.fields.contains_key(&field.key)) {
        let hint = format!("Add `{}: {{env: {}}}` to `fields`.", field.key, field.env.as_deref().unwrap_or("NAME"));
        problems.add(at.name(&field.key), format!("the field `{}` is missing", field.key), hint);
    }
}

pub(super) fn check_id(id: &str, at: &Key, problems: &mut Problems) {
    if !is_name(id, ".:@") {
        problems.add(
            at.clone(),
            format!("{} is not a valid id", quote(id)),
            "Use 1 to 128 letters, digits and `_-.:@`.",
        );
    }
}

pub(super) fn find_connector<'a>(
    id: &str,
    authority: &'a Authority,
    at: &Key,
    problems: &mut Problems,
) -> Option<&'a Arc<Connector>> {
    let connector = authority.connectors.get(id);
    if connector.is_none() {
        let hint = suggest(id, authority.connectors.keys().map(String::as_str));
        problems.add(at.name("connector"), format!("there is no connector {}", quote(id)), hint);
    }
    connector
}

/// Grants and credentials name hosts exactly when their connector does not.
pub(super) fn check_hosts(connector: &Connector, names_none: bool, at: &Key, problems: &mut Problems) {
    let (message, hint) = match (connector.is_open(), names_none) {
        (true, true) => ("declares no hosts, so they must be named here", "Add `hosts: [api.example]`."),
        (false, false) => ("declares its own hosts", "Remove `hosts`."),
        _ => return,
    };
    problems.add(at.name("hosts"), format!("`{}` {message}", connector.id), hint);
}
