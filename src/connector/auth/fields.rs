//! The fields that a credential has under each auth type.

use super::format::{AuthDecl, AuthType, Field, FieldType, GrantType};
use crate::connector::declaration::NAME_HINT;
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{is_valid_id, quote};

/// The placeholder in a template for the token that the gateway minted.
pub const ACCESS_TOKEN: &str = "access_token";

/// How the names of variables that hold a key end.
const KEY_SUFFIXES: [&str; 5] = ["_TOKEN", "_KEY", "_KEY_ID", "_SECRET", "_PASSWORD"];

pub(super) fn defaults(declared: &AuthDecl) -> Vec<Field> {
    match declared.kind {
        AuthType::None => vec![],
        AuthType::Basic if declared.username.is_none() && declared.password.is_none() => {
            vec![text("username"), secret("password")]
        }
        AuthType::Bearer | AuthType::Header | AuthType::Query | AuthType::Basic => vec![secret("token")],
        AuthType::Oauth2 | AuthType::GithubApp | AuthType::AwsSigv4 => builtin_fields(declared),
    }
}

impl AuthDecl {
    /// For a connector that the operator's files do not declare. It must not pick which of the user's variables are
    /// sent, nor set one such as `PAGER` in a command that has no sandbox.
    pub fn read_no_variables(&mut self) {
        if self.fields.is_empty() {
            self.fields = defaults(self);
        }
        for field in &mut self.fields {
            let names = field.env.take().into_iter().chain(field.also_env.drain(..));
            field.guest_only_env.extend(names.filter(|name| KEY_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))));
        }
    }
}

/// The fields that the scheme reads by a fixed name, rather than through a template.
fn builtin_fields(declared: &AuthDecl) -> Vec<Field> {
    match (declared.kind, declared.grant.unwrap_or_default()) {
        (AuthType::Oauth2, GrantType::RefreshToken) => {
            vec![text("client_id"), optional(secret("client_secret")), secret("refresh_token")]
        }
        (AuthType::Oauth2, GrantType::ClientCredentials) => vec![text("client_id"), secret("client_secret")],
        (AuthType::Oauth2, GrantType::JwtBearer) => {
            vec![secret("private_key"), optional(text("issuer")), optional(text("subject")), optional(text("key_id"))]
        }
        (AuthType::GithubApp, _) => vec![text("app_id"), text("installation_id"), secret("private_key")],
        (AuthType::AwsSigv4, _) => {
            let fields = [text("access_key_id"), secret("secret_access_key"), optional(secret("session_token"))];
            fields.map(|field| Field { env: Some(format!("AWS_{}", field.key.to_uppercase())), ..field }).into()
        }
        _ => vec![],
    }
}

pub(super) fn check(declared: &AuthDecl, at: &KeyPath, problems: &mut Problems) {
    let at = at.name("fields");
    if declared.kind == AuthType::None && !declared.fields.is_empty() {
        problems.add(at.clone(), "`type: none` takes no fields", "Remove them, or choose another `type`.");
    }
    let mints = matches!(declared.kind, AuthType::Oauth2 | AuthType::GithubApp);
    for (index, field) in declared.fields.iter().enumerate() {
        if let Some(name) = field.guest_env_vars().find(|name| !is_valid_id(name, "")) {
            problems.add(at.index(index), format!("{} is not a valid variable name", quote(name)), NAME_HINT);
        }
        let at = at.index(index).name("key");
        if !is_valid_id(&field.key, "") {
            problems.add(at, format!("{} is not a valid field key", quote(&field.key)), NAME_HINT);
        } else if declared.fields[..index].iter().any(|earlier| earlier.key == field.key) {
            problems.add(at, format!("the field {} is declared twice", quote(&field.key)), "Remove or rename one.");
        } else if mints && field.key == ACCESS_TOKEN {
            problems.add(at, "the gateway mints the access token", "Remove this field, or write `type: bearer`.");
        }
    }
    for Field { key, kind, required, .. } in builtin_fields(declared) {
        match declared.fields.iter().position(|field| field.key == key) {
            None if required => problems.add(
                at.clone(),
                format!("this scheme needs the field `{key}`"),
                "Add it, or remove `fields` to get the defaults.",
            ),
            Some(index) if kind == FieldType::Secret && declared.fields[index].kind != kind => {
                problems.add(at.index(index).name("type"), format!("`{key}` is a secret"), "Write `type: secret`.")
            }
            _ => {}
        }
    }
}

pub(super) fn secret(key: &str) -> Field {
    let (label, default, env, also_env, guest_only_env) = Default::default();
    Field { key: key.into(), label, kind: FieldType::Secret, required: true, default, env, also_env, guest_only_env }
}

pub(super) fn text(key: &str) -> Field {
    Field { kind: FieldType::Text, ..secret(key) }
}

pub(super) fn optional(field: Field) -> Field {
    Field { required: false, ..field }
}
