use super::*;

#[test]
fn a_wrong_auth_is_reported_at_its_key() {
    let oauth2 = |key: &str, value: Value| json!({"type": "oauth2", "token_url": TOKEN_URL, key: value});
    let aws =
        |key: &str, value: Value| json!({"type": "aws_sigv4", "service": "s3", "region": "us-east-1", key: value});
    let cases = [
        (json!({"type": "oauth2"}), "token_url", "needs `token_url`"),
        (oauth2("token_url", json!("other.test/token")), "token_url", "no scheme"),
        (oauth2("token_url", json!("https://other.test/{tenant}/token")), "token_url", "no placeholder"),
        (oauth2("token_url", json!("https://app:secret@other.test/token")), "token_url", "password"),
        (oauth2("grant", json!("password")), "grant", "password"),
        (oauth2("audience", json!("api")), "audience", "jwt_bearer"),
        (oauth2("region", json!("us-east-1")), "region", "only `aws_sigv4`"),
        (oauth2("headers", json!({"Authorization": "Bearer {client_secret}"})), "headers", "never be sent"),
        (oauth2("fields", json!([{"key": "client_id"}])), "fields", "`refresh_token`"),
        (
            oauth2("fields", json!([{"key": "client_id"}, {"key": "refresh_token", "type": "text"}])),
            "fields[1].type",
            "secret",
        ),
        (json!({"type": "bearer", "scopes": ["read"]}), "scopes", "only `oauth2`"),
        (json!({"type": "github_app", "api_url": "ftp://other.test"}), "api_url", "https://"),
        (json!({"type": "aws_sigv4", "service": "s3"}), "region", "needs `region`"),
        (aws("region", json!("US East")), "region", "not the name"),
        (aws("headers", json!({"X-Amz-Date": "today"})), "headers.X-Amz-Date", "signature"),
    ];
    let mut setup = Setup::new();
    for (auth, key, part) in cases {
        setup.connector["auth"] = auth;
        let errors = &setup.save().keyhatch(&["check", "--json", "api.json"]).json()["errors"];
        assert_eq!(
            (errors.as_array().unwrap().len(), &errors[0]["key"]),
            (1, &json!(format!("auth.{key}"))),
            "{errors}"
        );
        assert_contains(errors[0]["message"].as_str().unwrap(), part);
    }
}

#[test]
fn explain_shows_each_scheme_masked_and_mints_nothing() {
    let cases = [
        (json!({"type": "oauth2", "token_url": TOKEN_URL}), "Bearer ***", "***"),
        (json!({"type": "github_app", "api_url": "https://other.test"}), "Bearer ***", "***"),
        (
            json!({"type": "aws_sigv4", "service": "s3", "region": "us-east-1"}),
            "AWS4-HMAC-SHA256 Credential=***/",
            "Signature=***",
        ),
    ];
    let mut setup = Setup::new();
    (setup.config["credentials"], setup.grant()["credential"]) = (json!({}), Value::Null);
    for (auth, start, end) in cases {
        setup.connector["auth"] = auth;
        let explained =
            setup.save().keyhatch(&["explain", "--json", "--workspace", "acme", "--mode", "mock", "api", "ping"]);
        let shown = explained.ok().json()["request"]["headers"]["authorization"].take();
        assert!(shown.as_str().is_some_and(|shown| shown.starts_with(start) && shown.ends_with(end)), "{shown}");
    }
    setup.upstream.assert_untouched();
}

#[test]
fn the_manuals_credentials_pass_check() {
    let page = std::fs::read_to_string(repository().join("docs/connectors/auth-schemes.md")).unwrap();
    let examples: Vec<_> = page.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert_eq!(examples.len(), 4);
    for example in examples {
        let dir = TestDir::new();
        dir.write("keyhatch.yaml", example);
        assert_eq!(dir.keyhatch(&["check", "--json"]).json()["errors"], json!([]), "{example}");
    }
}
