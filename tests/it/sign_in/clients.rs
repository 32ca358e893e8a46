//! The operator's client, and where its secret goes.

use super::*;
use crate::admin::{credential_events, with_credential_webhook};

fn secret_was_sent(world: &World) -> usize {
    world.upstream.requests().iter().filter(|seen| format!("{seen:?}").contains(CLIENT_SECRET)).count()
}

fn wait_for_renewal() {
    std::thread::sleep(std::time::Duration::from_secs(1));
}

#[test]
fn the_secret_is_rotated_alone() {
    let world = with_team(with_provider(1));
    connect_team(&world).taken();
    world.dir.write("client-secret", "the-next-client-secret");
    for _ in 0..2 {
        wait_for_renewal();
        team_pings(&world).ok();
        let sent = token_requests(&world.upstream);
        let (last, count) = (sent.last().unwrap(), sent.len());
        assert_eq!(last["client_secret"], "the-next-client-secret");
        assert_eq!(last["refresh_token"], format!("refresh-token-{}", count - 1));
        assert_eq!(world.upstream.last().header("authorization"), Some(&*format!("Bearer access-token-{count}")));
    }
}

#[test]
fn a_first_token_that_is_refused_is_not_used_again_after_a_restart() {
    let mut world = with_team(with_provider(3600));
    connect_team(&world).taken();
    world.upstream.respond(|seen| match seen.header("authorization") {
        None => Reply::json(200, json!({"access_token": "the-second-token", "expires_in": 3600})),
        Some(token) => Reply::new(if token == "Bearer the-second-token" { 200 } else { 401 }, ""),
    });
    team_pings(&world).ok();
    world.gateway.stop();
    world.restart();
    let before = world.upstream.requests().len();
    team_pings(&world).ok();
    assert_eq!(world.upstream.requests().len(), before + 1);
}

#[test]
fn an_account_stops_when_its_client_or_its_endpoint_is_another() {
    let mut world = with_team(with_provider(1));
    connect_team(&world).taken();
    wait_for_renewal();
    let before = world.upstream.requests().len();

    world.config["oauth_clients"]["api"]["client_id"] = "another".into();
    world.reload();
    team_pings(&world).refused(424, "credential_failed");

    world.config["oauth_clients"]["api"]["client_id"] = "ours".into();
    world.connector["auth"]["consent"]["token_url"] = "https://files.test/token".into();
    world.reload();
    assert_contains(team_grant(&world)["reason"].as_str().unwrap(), "no longer has the endpoints");
    assert!(team_pings(&world).status >= 400);
    assert_eq!(world.upstream.requests().len(), before);
}

#[test]
fn a_credential_from_the_api_never_gets_the_secret() {
    let world = with_team(with_provider(3600));
    for token_url in ["https://files.test/token", "https://other.test/token"] {
        let auth = json!({"type": "oauth2", "token_url": token_url, "client_auth": "body"});
        let mut body = json!({"connector": "api", "auth": auth, "fields": {"client_id": "ours", "refresh_token": "r"}});
        api(&world, "PUT /api/credentials/mine", body.clone());
        body["sign_in"] = json!({"has_configured_client": true, "renew_at": "2000-01-01T00:00:00Z"});
        assert_eq!(world.gateway.api("PUT /api/credentials/mine", body).status, 422);
    }
    assert_eq!((token_requests(&world.upstream).len(), secret_was_sent(&world)), (2, 0));
}

#[test]
fn a_stored_connector_cannot_move_the_secret() {
    let mut setup = with_provider(3600);
    let client = json!({"client_id": "ours", "client_secret": {"file": "client-secret"}, "token_url": "https://other.test/token"});
    setup.config["oauth_clients"] = json!({"stored": client});
    let world = setup.start();
    let mut connector = world.connector.clone();
    connector["id"] = "stored".into();
    api(&world, "PUT /api/connectors/stored", connector.clone());
    let grant = json!({"connector": "stored", "id": "api", "credential": null, "tools": ["ping"]});
    api(&world, "PUT /api/workspaces/team", json!({"connectors": [grant]}));
    connect_team(&world).taken();
    assert_eq!(secret_was_sent(&world), 1);

    connector["auth"]["consent"]["token_url"] = "https://files.test/token".into();
    api(&world, "PUT /api/connectors/stored", connector);
    let refused = Client::admin(&world).post("/connect/oauth?workspace=team", &[("grant", "api")]);
    refused.problem(424, "is not for the token endpoint https://files.test/token");
    assert!(team_pings(&world).status >= 400);
    assert_eq!(secret_was_sent(&world), 1);
}

#[test]
fn mistakes_in_a_client_or_in_consent_are_explained() {
    let mut setup = with_provider(3600);
    let (clients, secret) = (setup.config["oauth_clients"].clone(), json!({"env": "API_KEY"}));
    let assert_refused = |setup: &Setup, error: &str| {
        let checked = setup.save().keyhatch(&["check"]);
        assert_ne!(checked.code, 0, "{error}");
        assert_contains(&(checked.stdout + &checked.stderr), error);
    };
    for (id, client, error) in [
        ("api", json!({"client_id": "a", "client_secret": {"value": "b"}}), "must be in a variable or a file"),
        ("api", json!({"client_id": "a", "token_url": "https://files.test/"}), "gets its tokens at"),
        ("apy", json!({"client_id": "a", "client_secret": secret}), "the secret could go anywhere"),
        ("gihub", json!({"client_id": "a", "client_secret": secret}), "Did you mean `github`?"),
        ("http", json!({"client_id": "a"}), "has no OAuth sign-in"),
    ] {
        setup.config["oauth_clients"] = json!({id: client});
        assert_refused(&setup, error);
    }
    setup.config["oauth_clients"] = clients;
    let page = "https://other.test/authorize";
    for (consent, error) in [
        (json!({}), "only an MCP server's endpoints can be discovered"),
        (json!({"authorize_url": page}), "needs a constant `token_url`"),
        (json!({"authorize_url": "javascript://a/", "token_url": page}), "consent.authorize_url"),
        (json!({"authorize_url": page, "token_url": page, "params": {"state": "a"}}), "the gateway sets `state`"),
        (json!({"authorize_url": page, "token_url": page, "fields": {"token": "a"}}), "not a field of type `text`"),
    ] {
        setup.connector["auth"]["consent"] = consent;
        assert_refused(&setup, error);
    }
}

#[test]
fn a_guest_gets_neither_the_secret_s_file_nor_its_value() {
    let mut setup = with_provider(3600);
    setup.dir.env.insert("HARMLESS".into(), CLIENT_SECRET.into());
    let script = "cat client-secret; env; echo ran";
    let ran = setup.save().keyhatch(&["run", "--workspace", "acme", "--", "sh", "-c", script]).ok();
    assert!(ran.stdout.ends_with("ran\n") && !ran.stdout.contains(CLIENT_SECRET), "{}", ran.stdout);
}

#[test]
fn the_host_hears_of_a_sign_in_and_of_its_consent_being_withdrawn() {
    let mut setup = with_provider(3600);
    let host = with_credential_webhook(&mut setup);
    let world = with_team(setup);
    connect_team(&world).taken();
    world.upstream.respond(|seen| match seen.target.as_str() {
        "/token" => Reply::json(400, json!({"error": "invalid_grant", "error_description": "refresh-token-1"})),
        _ => Reply::new(401, ""),
    });
    assert!(team_pings(&world).status >= 400);
    let events = credential_events(&host, 2);
    assert_eq!([&events[0]["type"], &events[1]["type"]], ["credential.connected", "credential.failed"]);
    assert_eq!(events[0]["data"]["grants"], json!([{"workspace": "team", "grant": "api"}]));
    assert_contains(events[1]["data"]["reason"].as_str().unwrap(), "needs new consent");
    assert!(host.requests().iter().all(|seen| !seen.text().contains("-token-1")));
}
