//! Validates a credential's definition and builds its account.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Snapshot, account_host};
use crate::config::CredentialSpec;
use crate::connector::{Auth, AuthDecl, AuthScheme, Connector, FieldType};
use crate::credential::{Nango, check_vault_reference};
use crate::model::credential::{CredentialSource, OwningWorkspace, SecretRef, SignIn};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{is_valid_id, nearest, quote, suggest};
use crate::model::time_of_id;
use crate::policy::{Account, Authority};
use crate::store::Definition;

/// A stored credential without its secrets.
#[derive(Debug, Serialize, Deserialize)]
pub struct StoredCredential {
    pub spec: CredentialSpec,
    /// The keys of its sealed fields.
    pub fields: Vec<String>,
    /// Changes on every save, so that nothing cached for an earlier secret is reused.
    pub revision: String,
    /// Whether the operator chose the value of its connector's host field.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub trust_host: bool,
    /// For a stored connector: its `binding` when this was saved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connector_binding: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sign_in: Option<SignIn>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<OwningWorkspace>,
}

pub(super) fn build(
    reference: &str,
    spec: &CredentialSpec,
    stored: Option<(&StoredCredential, &Definition)>,
    snapshot @ Snapshot { authority, config, .. }: &Snapshot,
    at: &KeyPath,
    problems: &mut Problems,
) -> Option<Account> {
    check_id(reference, at, problems);
    let connector = find_connector(&spec.connector, authority, stored.is_none(), at, problems)?;
    if snapshot.connector_binding(&connector.id) != stored.and_then(|(stored, _)| stored.connector_binding.as_deref()) {
        let message = format!("it was saved for other hosts or auth than `{}` has now", connector.id);
        problems.add(at.name("connector"), message, "Connect it again.");
        return None;
    }
    let connector = &account_host::bind(connector, spec, stored.map(|(stored, _)| stored), at, problems);
    let host_key = connector.host_field.as_ref().map(|field| field.key());
    check_hosts(connector, spec.hosts.is_empty(), at, problems);
    let hosts = if connector.takes_hosts_from_grant() { &spec.hosts } else { &connector.hosts };
    let signed_in = stored.is_some_and(|(stored, _)| stored.sign_in.is_some());
    let auth = spec.auth.as_ref().map_or_else(
        || connector.auth.clone(),
        |declared| {
            let mut auth = connector.build_auth(declared, hosts, &at.name("auth"), problems);
            if let AuthScheme::Oauth2(client) = &auth.scheme
                && signed_in
                && config.egress.must_be_public(&client.endpoint().origin, connector.discovery_origin())
            {
                auth.restrict_to_public_addresses();
            }
            auth.verify = auth.verify.or_else(|| connector.auth.verify.clone());
            Arc::new(auth)
        },
    );
    check_sign_in(spec, signed_in, connector, at, problems);
    let fields: Vec<String> =
        stored.map_or_else(|| spec.fields.keys().cloned().collect(), |(stored, _)| stored.fields.clone());
    let source = match (&spec.nango, spec.resolver, fields.iter().all(|key| Some(key.as_str()) == host_key)) {
        (Some(connection), false, true) => {
            let completed = Nango::with_integration(config, &connector.id, connection).map_err(|error| {
                problems.add(at.name("nango"), error, "Add `integration`, with one of those in `nango.integrations`.")
            });
            CredentialSource::Nango(completed.unwrap_or_else(|()| connection.clone()))
        }
        (None, true, true) => {
            if config.credential_resolver.is_none() {
                problems.add(
                    at.name("resolver"),
                    "there is no resolver to ask",
                    "Set `credential_resolver` in the configuration.",
                );
            }
            CredentialSource::Resolver
        }
        (None, false, _) => {
            // A missing host has been reported.
            let given = Vec::from_iter(fields.iter().cloned().chain(host_key.map(String::from)));
            check_fields(&given, spec, &auth, &at.name("fields"), problems);
            match stored {
                Some((stored, definition)) => CredentialSource::Stored {
                    sign_in: stored.sign_in.clone(),
                    context: definition.sealing_context(),
                    sealed: definition.sealed.clone().unwrap_or_default(),
                },
                None => CredentialSource::Fields(spec.fields.clone()),
            }
        }
        _ => {
            problems.add(at.clone(), "a credential has one source", "Keep one of `fields`, `nango` and `resolver`.");
            return None;
        }
    };
    // Where other accounts sign in has no bearing on this one, and nor has where its name is read.
    let mut declared = AuthDecl { consent: None, ..auth.declared.clone() };
    declared.verify.iter_mut().for_each(|verify| verify.account.clear());
    let mut definition = serde_json::json!([reference, spec, declared, stored.map(|(stored, _)| &stored.revision)]);
    // A token that was fetched under one integration must not outlive a change to another.
    if let CredentialSource::Nango(connection) = &source {
        definition[1]["nango"] = serde_json::json!(connection);
    }
    // The host may come from a variable.
    if let Some(value) = host_key.and_then(|key| connector.host_value(key)) {
        definition[1]["host"] = value.to_string().into();
    }
    Some(Account {
        reference: reference.into(),
        connector: connector.clone(),
        actor: spec.actor.clone(),
        workspace: stored.and_then(|(stored, _)| stored.workspace.clone()),
        saved_at: stored.and_then(|(stored, _)| time_of_id(&stored.revision)),
        hosts: hosts.clone(),
        auth,
        source,
        fields,
        version: Sha256::digest(definition.to_string()).into(),
    })
}

/// An account that signed in keeps the endpoints that it had then, and works only while they are its connector's.
fn check_sign_in(spec: &CredentialSpec, signed_in: bool, connector: &Connector, at: &KeyPath, problems: &mut Problems) {
    let Some(own) = &spec.auth else { return };
    if own.consent.is_some() {
        problems.add(at.name("auth").name("consent"), "only a connector takes `consent`", "Remove it.");
    }
    let is_unchanged = match (connector.auth.declared.consent_token_url(), &connector.mcp, &own.resource) {
        (Some(declared), ..) => own.token_url.as_deref() == Some(declared),
        (None, Some(server), Some(resource)) => server.is_within(resource),
        _ => false,
    };
    if signed_in && !is_unchanged {
        let message = format!("`{}` no longer has the endpoints at which this account signed in", connector.id);
        problems.add(at.clone(), message, "Connect it again.");
    }
}

fn check_fields(given: &[String], spec: &CredentialSpec, auth: &Auth, at: &KeyPath, problems: &mut Problems) {
    for key in given {
        let reference = spec.fields.get(key);
        match auth.fields().iter().find(|field| field.key == *key) {
            None => {
                let hint = suggest(key, auth.fields().iter().map(|field| field.key.as_str()));
                problems.add(at.name(key), format!("the auth scheme has no field {}", quote(key)), hint);
            }
            Some(field) if field.kind == FieldType::Secret && matches!(reference, Some(SecretRef::Value(_))) => {
                problems.add(
                    at.name(key),
                    "a secret cannot be written in the configuration",
                    "Use `{env: NAME}` or `{file: PATH}`.",
                );
            }
            Some(_) => {}
        }
        if reference.and_then(SecretRef::command).is_some_and(|words| words.first().is_none_or(String::is_empty)) {
            problems.add(at.name(key), "this names no program", "Write one such as `{command: [pass, show, linear]}`.");
        }
        if let Some(Err(error)) = reference.and_then(SecretRef::vault).map(check_vault_reference) {
            problems.add(at.name(key), error, "Write one such as `{vault: \"secret/github#token\"}`.");
        }
    }
    for field in auth.fields().iter().filter(|field| field.required && !given.contains(&field.key)) {
        let hint = format!("Add it to `fields`. {}", field.label.as_deref().unwrap_or_default()).trim_end().to_string();
        problems.add(at.name(&field.key), format!("the field `{}` is missing", field.key), hint);
    }
}

pub(super) fn check_id(id: &str, at: &KeyPath, problems: &mut Problems) {
    if !is_valid_id(id, ".:@") {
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
    in_file: bool,
    at: &KeyPath,
    problems: &mut Problems,
) -> Option<&'a Arc<Connector>> {
    let connector = authority.connectors.get(id);
    if connector.is_none() {
        let known = || authority.connectors.keys().map(String::as_str);
        let mut hint = suggest(id, known());
        if in_file && nearest(id, known()).is_none() {
            hint += " The configuration cannot name a stored connector.";
        }
        problems.add(at.name("connector"), format!("there is no connector {}", quote(id)), hint);
    }
    connector
}

/// A grant or credential must name hosts if its connector declares none, and must not otherwise.
pub(super) fn check_hosts(connector: &Connector, names_none: bool, at: &KeyPath, problems: &mut Problems) {
    let (message, hint) = match (connector.takes_hosts_from_grant(), names_none) {
        (true, true) => ("declares no hosts, so they must be named here", "Add `hosts: [api.example]`."),
        (false, false) => ("declares its own hosts", "Remove `hosts`."),
        _ => return,
    };
    let form_hint = names_none.then_some("Write one a line.");
    problems.add_with_form_hint(at.name("hosts"), format!("`{}` {message}", connector.id), hint, form_hint);
}
