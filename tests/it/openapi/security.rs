use super::*;

fn secured(schemes: Value, security: Value) -> Value {
    let mut description = openapi(json!({"/t": {"get": {"operationId": "t"}}}));
    (description["components"], description["security"]) = (json!({"securitySchemes": schemes}), security);
    description
}

fn api_key(place: &str, name: &str) -> Value {
    json!({"type": "apiKey", "in": place, "name": name})
}

/// Each field's value is its name and `-value`.
pub fn with_fields(names: &[&str]) -> Setup {
    let mut setup = Setup::new();
    let fields = names.iter().map(|name| (*name, json!({"file": setup.dir.write(name, format!("{name}-value"))})));
    setup.config["credentials"]["key"]["fields"] = fields.collect();
    setup
}

#[test]
fn each_scheme_puts_the_credential_in_its_place() {
    let mut prefixed = api_key("header", "Authorization");
    prefixed["description"] = json!("Write `Bearer`, a space and the key.");
    let token = &["token"][..];
    let cases = [
        (json!({"type": "http", "scheme": "Bearer"}), token, "authorization", "Bearer token-value"),
        (json!({"type": "oauth2", "flows": {"implicit": {}}}), token, "authorization", "Bearer token-value"),
        (prefixed, token, "authorization", "Bearer token-value"),
        (api_key("header", "X-Key"), token, "x-key", "token-value"),
        (api_key("cookie", "sid"), token, "cookie", "sid=token-value"),
        (api_key("query", "key"), token, "", "/t?key=token-value"),
        (
            json!({"type": "http", "scheme": "basic"}),
            &["username", "password"],
            "authorization",
            "Basic dXNlcm5hbWUtdmFsdWU6cGFzc3dvcmQtdmFsdWU=",
        ),
    ];
    for (scheme, fields, header, expected) in cases {
        let (world, _) = start(with_fields(fields), secured(json!({"s": scheme}), json!([{"s": []}])), &[]);
        let seen = sent(&world, "t", json!({}));
        assert_eq!(seen.header(header).unwrap_or(&seen.target), expected);
    }
}

#[test]
fn schemes_required_together_are_all_sent_and_are_no_arguments() {
    let schemes = json!({"appId": api_key("header", "X-App"), "appKey": api_key("query", "k")});
    let mut description = secured(schemes, json!([{"appId": [], "appKey": []}]));
    description["paths"]["/t"]["parameters"] = json!([{"name": "k", "in": "query", "required": true}]);
    let (world, _) = start(with_fields(&["app_id", "app_key"]), description, &[]);
    let seen = sent(&world, "t", json!({}));
    assert_eq!([seen.header("x-app").unwrap(), &seen.target], ["app_id-value", "/t?k=app_key-value"]);
    assert_refused(&world, "t", json!({"k": "mine"}));
}

#[test]
fn client_credentials_mint_a_token_for_the_scopes_of_the_chosen_operations() {
    let flows = json!({"clientCredentials": {"tokenUrl": "/token", "scopes": {"read": "", "admin": ""}}});
    let mut description = secured(json!({"s": {"type": "oauth2", "flows": flows}}), json!([{"s": ["read"]}]));
    description["paths"]["/t"]["put"] = json!({"security": [{"s": ["admin"]}]});
    let (world, said) = start(with_fields(&["client_id", "client_secret"]), description, &["--operation", "t"]);
    world.upstream.respond(|_| Reply::json(200, json!({"access_token": "minted-token"})));
    assert_eq!(sent(&world, "t", json!({})).header("authorization"), Some("Bearer minted-token"));
    let minting = &world.upstream.requests()[0];
    assert_eq!([&minting.target, minting.text()], ["/token", "grant_type=client_credentials&scope=read"]);
    assert_contains(&said, "secrets will be sent to https://api.test/token");
}

#[test]
fn the_scheme_that_serves_most_operations_is_chosen_and_the_rest_are_listed() {
    let schemes = json!({"jwt": {"type": "http", "scheme": "bearer"}, "key": api_key("header", "X-Key"), "tls": {"type": "mutualTLS"}});
    let mut description = secured(schemes, json!([{"tls": []}, {"key": []}]));
    description["paths"]["/u"] = json!({"get": {}, "put": {"security": [{"jwt": []}]}});
    let (world, said) = start(Setup::new(), description, &[]);
    assert_eq!(sent(&world, "t", json!({})).header("x-key"), Some(SECRET));
    for what in ["the security scheme `jwt`", "the security scheme `tls`", "put_u: its security scheme"] {
        assert_contains(&said, &format!("left out: {what}: "));
    }
}

#[test]
fn with_no_scheme_a_bearer_token_is_optional() {
    let description = secured(json!({}), json!([]));
    assert_eq!(
        sent(&serving(&description), "t", json!({})).header("authorization"),
        Some(&*format!("Bearer {SECRET}"))
    );
    let mut setup = Setup::new();
    setup.grant().as_object_mut().unwrap().remove("credential");
    assert_eq!(sent(&start(setup, &description, &[]).0, "t", json!({})).header("authorization"), None);
}
