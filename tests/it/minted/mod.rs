//! The auth types that mint a token or sign each request.

mod aws_sigv4;
mod declarations;
mod github_app;
mod jwt_bearer;
mod oauth2;
mod rotation;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::*;

const TOKEN_URL: &str = "https://other.test/token";

/// One RSA key in several encodings, and an elliptic-curve key.
static KEYS: LazyLock<Value> = LazyLock::new(|| {
    let rsa = ["pkcs1", "pkcs8", "encrypted", "public"].map(|form| (form, test_key(&format!("rsa-{form}.pem"))));
    rsa.into_iter().chain([("elliptic", rcgen::KeyPair::generate().unwrap().serialize_pem())]).collect()
});

fn key(form: &str) -> &'static str {
    KEYS[form].as_str().unwrap()
}

fn python(script: &str, args: &[&str]) -> Value {
    let dir = TestDir::new();
    let mut command = dir.command(tool("venv/bin/python"), &[]);
    Output::of(command.arg(repository().join("tests/it/scripts").join(script)).args(args), "").ok().json()
}

/// The header and claims of a JWT that PyJWT accepts as signed by our key.
fn verified_by_pyjwt(jwt: &str) -> Value {
    python("check_rs256.py", &[jwt, key("public")])
}

/// Gives the credential `key` its own `auth`, and each field in a file.
fn set_credential(setup: &mut Setup, auth: Value, fields: &[(&str, &str)]) {
    let credential = &mut setup.config["credentials"]["key"];
    credential["auth"] = auth;
    credential["fields"] = json!({});
    for (name, value) in fields {
        credential["fields"][name] = json!({"file": setup.dir.write(&format!("secrets/{name}"), value)});
    }
}

/// The default setup with an `oauth2` credential, and the server behind its token URL.
fn with_oauth2(mut auth: Value, fields: &[(&str, &str)]) -> (Setup, Upstream) {
    let mut setup = Setup::new();
    let provider = Upstream::start(&setup.ca, Protocol::Http1);
    provider.respond(|_| Reply::json(200, json!({"access_token": "minted-token", "expires_in": 3600})));
    setup.config["egress"]["connect_to"]["other.test:443"] = provider.address.to_string().into();
    (auth["type"], auth["token_url"]) = ("oauth2".into(), TOKEN_URL.into());
    set_credential(&mut setup, auth, fields);
    (setup, provider)
}

/// The form of a token request, which must be as RFC 6749 has it.
fn form(seen: &ReceivedRequest) -> Value {
    assert_eq!((seen.method.as_str(), seen.target.as_str()), ("POST", "/token"));
    assert_eq!(seen.header("content-type"), Some("application/x-www-form-urlencoded"));
    assert_eq!(seen.header("accept"), Some("application/json"));
    let pairs = url::form_urlencoded::parse(&seen.body);
    let fields: BTreeMap<_, _> = pairs.collect();
    assert_eq!(fields.len(), pairs.count(), "a parameter is repeated");
    json!(fields)
}

fn bearer(seen: &ReceivedRequest) -> String {
    seen.header("authorization").unwrap().strip_prefix("Bearer ").unwrap().into()
}

fn echo_authorization(seen: &ReceivedRequest) -> Reply {
    Reply::new(200, seen.header("authorization").unwrap().to_string())
}

/// What `keyhatch credential verify` says, as `result: reason`.
fn verify(setup: &Setup) -> String {
    let line = &setup.save().keyhatch(&["credential", "verify", "key", "--json"]).json()[0];
    format!("{}: {}", line["result"].as_str().unwrap(), line["reason"].as_str().unwrap_or_default())
}
