//! Mistakes in a connector with a host field, and in its credentials.

use super::*;

/// The key and message of each error.
fn errors(setup: &Setup) -> String {
    let report = setup.save().keyhatch(&["check", "--json"]).json();
    report["errors"]
        .as_array()
        .unwrap()
        .iter()
        .map(|error| format!("{} {}\n", error["key"], error["message"]))
        .collect()
}

#[test]
fn a_field_in_a_host_must_be_declared_and_be_text() {
    let mut setup = with_sites();
    let valid = setup.connector.clone();
    let consent = json!({"authorize_url": "https://other.test/a", "token_url": "https://other.test/t"});
    for (pointer, value, said) in [
        ("/hosts", json!(["x{site}.wild.test"]), "one field as a whole label"),
        ("/hosts", json!(["{tenant}.wild.test"]), "names no field"),
        ("/hosts", json!(["{site}.wild.test", "{site}"]), "not the field that `hosts` holds"),
        ("/hosts", json!(["*.wild.test"]), "only in the path"),
        ("/download_hosts", json!(["{token}.wild.test"]), "not the field that `hosts` holds"),
        ("/auth/fields/0/type", json!("secret"), "is no secret"),
        ("/auth/fields/0/required", json!(false), "needs a value"),
        ("/auth/fields/0/default", json!("a.b"), "not valid in `hosts`"),
        ("/auth/fields/1/default", json!("a"), "only a field that stands in `hosts`"),
        ("/auth/consent", consent, "signing in needs a constant host"),
        ("/tools/2/url", json!("https://{site}.other.test/"), "outside `hosts`"),
        ("/tools/2/url", json!("https://{project}.wild.test/"), "only in the path"),
    ] {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        setup.connector = valid.clone();
        setup.connector.pointer_mut(parent).unwrap()[key] = value;
        assert_contains(&errors(&setup), said);
    }
}

#[test]
fn the_operator_s_client_secret_goes_to_no_endpoint_that_a_customer_names() {
    let mut setup = with_whole_names();
    let consent = json!({"authorize_url": "https://api.test/a"});
    let mut auth = json!({"type": "oauth2", "token_url": "https://{host}/t", "consent": consent});
    auth["fields"] = json!([setup.connector["auth"]["fields"][0], {"key": "client_id"}, {"key": "refresh_token"}]);
    setup.connector["auth"] = auth;
    assert_contains(&errors(&setup), "`consent` needs a constant `token_url`");
    setup.connector["auth"]["consent"]["token_url"] = "https://{host}/t".into();
    assert_contains(&errors(&setup), "this URL takes no placeholder");
}

#[test]
fn a_host_comes_from_no_file_or_program() {
    let mut setup = with_sites();
    setup.dir.write("site", "acme");
    for source in [json!({"file": "site"}), json!({"command": ["echo", "acme"]})] {
        setup.config["credentials"]["key"]["fields"]["site"] = source;
        assert_contains(&errors(&setup), "a host cannot come from this source");
    }
    setup.config["credentials"]["key"]["fields"]["site"] = json!({"env": "API_KEY"});
    let errors = errors(&setup);
    assert!(errors.contains("is not valid in a host") && !errors.contains(SECRET), "{errors}");
}
