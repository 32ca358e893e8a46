//! Hosts that come through the admin API, where a customer may have typed them.

use super::*;
use crate::proxy::curl;

fn put(world: &World, body: Value) -> TestResponse {
    world.gateway.api("PUT /api/credentials/theirs", body)
}

#[test]
fn a_host_is_checked_on_saving() {
    let world = with_sites().start();
    for site in ["a.b", "other.test/", "other.test#", "u@other.test", "a:443", "*", "a%2eb", "-a"] {
        let body = json!({"connector": "api", "fields": {"site": site, "token": "t"}, "trust_host": true});
        assert_contains(&put(&world, body).refused(422, "declaration"), "`site` is not valid in a host");
    }
    let missing = put(&world, json!({"connector": "api", "fields": {"token": "t"}}));
    assert_contains(&missing.refused(422, "declaration"), "`site` is missing");
    world.upstream.assert_untouched();

    let world = with_whole_names().start();
    let port = world.upstream.address.port();
    for host in [format!("localhost:{port}"), format!("127.0.0.1:{port}"), "intranet".into()] {
        let body = json!({"connector": "api", "fields": {"host": host, "token": "t"}});
        assert_contains(&put(&world, body).refused(422, "declaration"), "must be a public host's name");
    }
    world.gateway.api("GET /api/credentials/theirs", Value::Null).refused(404, "not_found");
    world.upstream.assert_untouched();
}

#[test]
fn a_customer_s_host_opens_no_private_address_even_in_allow_private() {
    let world = with_sites().start();
    // The operator's own credential has opened a route to the very same host.
    world.ping().ok();
    let fields = json!({"site": "acme", "token": "theirs"});
    let saved = store(&world, "theirs", json!({"fields": fields}));
    assert_contains(saved["verify"]["reason"].as_str().unwrap(), "private_address");
    assert_contains(&world.ping_with(&token_of("theirs")).refused(403, "private_address"), "trust_host");

    let secret = json!({"site": "acme", "client_id": "app", "client_secret": "theirs"});
    let key = json!({"site": "acme", "app_id": "1", "installation_id": "2", "private_key": test_key("rsa-pkcs8.pem")});
    for (auth, fields) in [
        (json!({"type": "oauth2", "grant": "client_credentials", "token_url": "https://{site}.wild.test/t"}), secret),
        (json!({"type": "github_app", "api_url": "https://{site}.wild.test/api"}), key),
    ] {
        let name = auth["type"].as_str().unwrap();
        let saved = store(&world, name, json!({"auth": auth, "fields": fields}));
        assert_contains(saved["verify"]["reason"].as_str().unwrap(), "acme.wild.test is at an address that is not");
    }
    assert_eq!((received(&world.upstream), world.upstream.connections()), (vec!["acme.wild.test/ping KEY".into()], 1));

    store(&world, "theirs", json!({"fields": fields, "trust_host": true}));
    world.ping_with(&token_of("theirs")).ok();
    assert_eq!(received(&world.upstream)[1..], ["acme.wild.test/me theirs", "acme.wild.test/ping theirs"]);
}

#[test]
fn a_parent_proxy_never_resolves_a_customer_s_host() {
    let mut setup = with_whole_names();
    let parent = Upstream::start(&setup.ca, Protocol::Plain);
    setup.config["egress"]["parent_proxy"] = json!({"url": format!("http://{}", parent.address), "resolves": true});
    setup.dns.set("wiki.corp.test", &["127.0.0.1"], 60);
    let world = setup.start();
    store(&world, "theirs", json!({"fields": {"host": "wiki.corp.test", "token": "t"}}));
    world.ping_with(&token_of("theirs")).refused(403, "private_address");
    parent.assert_untouched();
}

#[test]
fn a_token_is_minted_at_the_credential_s_own_host() {
    let mut setup = with_sites();
    setup.connector["auth"] = json!({
        "type": "oauth2", "grant": "client_credentials", "token_url": "https://{site}.wild.test/token",
        "client_auth": "body", "headers": {"X-Site": "{site}"},
        "fields": [{"key": "site", "type": "text"}, {"key": "client_id", "type": "text"}, {"key": "client_secret"}],
    });
    setup.config["credentials"]["key"]["fields"] =
        json!({"site": {"value": "ACME"}, "client_id": {"value": "app"}, "client_secret": {"env": "API_KEY"}});
    setup.upstream.respond(|_| Reply::json(200, json!({"access_token": "m1nted", "token_type": "Bearer"})));
    let world = setup.start();
    world.ping().ok();
    assert_eq!(received(&world.upstream), ["acme.wild.test/token -", "acme.wild.test/ping m1nted"]);
    assert_eq!(world.upstream.last().header("x-site"), Some("acme"));
}

#[test]
fn a_stored_secret_never_moves_to_another_host() {
    let mut world = with_whole_names().start();
    store(&world, "usual", json!({"fields": {"token": "usual"}, "trust_host": true}));
    store(&world, "theirs", json!({"fields": {"host": "files.test", "token": "theirs"}, "trust_host": true}));
    let alone = put(&world, json!({"connector": "api", "fields": {"host": "other.test"}, "trust_host": true}));
    assert_contains(&alone.refused(422, "declaration"), "`token` is missing");

    world.gateway.stop();
    let database = rusqlite::Connection::open(world.dir.path("state/keyhatch.db")).unwrap();
    let edit = "UPDATE definitions SET spec = replace(spec, 'files.test', 'other.test') WHERE kind = 'credential'";
    database.execute(edit, []).unwrap();
    world.connector["auth"]["fields"][0]["default"] = "other.test".into();
    world.save();
    world.restart();
    assert_eq!(world.ping_with(&token_of("theirs")).header("keyhatch-error"), Some("credential_failed"));
    world.ping_with(&token_of("usual")).ok();
    assert_eq!(received(&world.upstream), ["api.test/me usual", "files.test/me theirs", "api.test/ping usual"]);
}

#[test]
fn a_resolver_s_secret_goes_only_to_the_host_that_it_names() {
    let mut setup = with_sites();
    let resolver = Upstream::start(&setup.ca, Protocol::Plain);
    resolver.respond(|_| Reply::json(200, json!({"fields": {"site": "acme", "token": "resolved"}})));
    setup.dir.env.insert("HOOK_SECRET".into(), "whsec_YS1zaWduaW5nLWtleS1vZi0zMi1ieXRlcy1sb25nISE=".into());
    setup.config["credential_resolver"] =
        json!({"url": format!("http://{}/", resolver.address), "secret": {"env": "HOOK_SECRET"}});
    let world = setup.start();
    let body = |site: &str, trust_host: bool| json!({"connector": "api", "resolver": true, "fields": {"site": site}, "trust_host": trust_host});
    put(&world, body("acme", true)).ok();
    assert_contains(&put(&world, body("beta", true)).refused(422, "credential_refused"), "the same `site`");
    resolver.respond(|_| Reply::json(200, json!({"fields": {"token": "resolved"}})));
    assert_contains(&put(&world, body("beta", false)).refused(422, "credential_refused"), "the same `site`");
    assert_eq!(received(&world.upstream), ["acme.wild.test/me resolved"]);
}

#[test]
fn a_write_that_was_approved_for_one_site_is_not_sent_to_another() {
    let world = with_sites().start();
    let connect = |site: &str| {
        put(&world, json!({"connector": "api", "fields": {"site": site, "token": "t"}, "trust_host": true})).ok()
    };
    connect("acme");
    let grant = json!({"connector": "api", "credential": "theirs", "tools": "*"});
    world.gateway.api("PUT /api/workspaces/team", json!({"connectors": [grant]})).ok();
    let write = || world.gateway.call(&token_of("team"), "api", "create_ticket", json!({"project": "a", "title": "b"}));
    let id = write().json()["error"]["approval_id"].take();
    world.gateway.api(&format!("POST /api/approvals/{}/approve", id.as_str().unwrap()), json!({"run": false})).ok();
    connect("beta");
    write().refused(403, "approval_pending");
    assert!(world.upstream.requests().iter().all(|seen| seen.method == "GET"));
}

#[test]
fn a_download_under_a_customer_s_credential_opens_no_private_address() {
    let mut setup = with_sites();
    setup.connector["download_hosts"] = json!(["files.test"]);
    setup.connector["auth"]["verify"] = Value::Null;
    setup.upstream.respond(|_| Reply::redirect(302, "https://files.test/export"));
    let mut world = setup.start();
    world.token = token_of("theirs");
    let fields = json!({"site": "acme", "token": "theirs"});
    // Only a trusted host can be on loopback, so the redirect comes before the credential becomes a customer's.
    store(&world, "theirs", json!({"fields": fields, "trust_host": true}));
    assert_eq!(curl(&world, &["https://acme.wild.test/ping"]).status, 302);
    put(&world, json!({"connector": "api", "fields": fields})).ok();
    curl(&world, &["https://files.test/export"]).refused(403, "private_address");
    assert_eq!(received(&world.upstream), ["acme.wild.test/ping theirs"]);
}

#[test]
fn naming_the_operator_s_client_brings_no_secret_to_another_host() {
    let mut setup = with_whole_names();
    setup.connector["auth"]["consent"] =
        json!({"authorize_url": "https://api.test/authorize", "token_url": "https://api.test/token"});
    setup.dir.env.insert("CLIENT_SECRET".into(), "the-operator-s-secret".into());
    setup.config["oauth_clients"] = json!({"api": {"client_id": "ours", "client_secret": {"env": "CLIENT_SECRET"}}});
    setup.upstream.respond(|_| Reply::json(200, json!({"access_token": "m1nted", "token_type": "Bearer"})));
    let world = setup.start();
    let auth = json!({"type": "oauth2", "token_url": "https://{host}/token", "client_auth": "body"});
    let fields = json!({"host": "other.test", "client_id": "ours", "refresh_token": "theirs"});
    store(&world, "theirs", json!({"auth": auth, "fields": fields, "trust_host": true}));
    assert_eq!(received(&world.upstream), ["other.test/token -", "other.test/me m1nted"]);
    assert_eq!(world.upstream.requests()[0].text(), "grant_type=refresh_token&refresh_token=theirs&client_id=ours");
}
