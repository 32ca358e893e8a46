//! Gives an account the connector with its own host.

use std::sync::Arc;

use super::accounts::StoredCredential;
use crate::config::{CredentialSpec, env_secret};
use crate::connector::Connector;
use crate::model::credential::SecretRef;
use crate::model::problem::{KeyPath, Problems};

/// The value is read here, once, so that every decision and every view has the same host. A stored credential keeps it
/// in the `spec` that its secrets are sealed to.
pub(super) fn bind(
    connector: &Arc<Connector>,
    spec: &CredentialSpec,
    stored: Option<&StoredCredential>,
    at: &KeyPath,
    problems: &mut Problems,
) -> Arc<Connector> {
    let Some(field) = &connector.host_field else { return connector.clone() };
    let (key, at) = (field.key(), at.name("fields").name(field.key()));
    let text = match spec.fields.get(key) {
        Some(SecretRef::Value(text)) => Some(text.clone()),
        // An unset variable is reported as that of any other field is, and the account cannot be loaded.
        Some(SecretRef::Env(name)) if stored.is_none() => env_secret(name).map(|text| text.expose().into()),
        Some(_) => {
            problems.add(at.clone(), "a host cannot come from this source", "Use `{value: …}` or `{env: NAME}`.");
            None
        }
        None if connector.lacks_host() => {
            problems.add(at.clone(), format!("the field `{key}` is missing"), field.hint());
            None
        }
        None => None,
    };
    let Some(text) = text else { return connector.clone() };
    let is_untrusted = stored.is_some_and(|stored| !stored.trust_host);
    // The text is not quoted, since a secret may have been pasted in its place.
    match field.parse(&text) {
        Some(value) if field.value.as_ref() == Some(&value) => {}
        Some(value) if is_untrusted && !field.could_be_public(&value) => {
            problems.add(at, format!("the field `{key}` must be a public host's name"), field.hint())
        }
        Some(value) => return connector.with_host(value, is_untrusted).into(),
        None => problems.add(at, format!("the field `{key}` is not valid in a host"), field.hint()),
    }
    connector.clone()
}
