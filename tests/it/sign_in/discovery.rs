//! An MCP server whose metadata is wrong or hostile.

use super::*;

/// The server is at `api.test`, and its authorization server at `other.test`. `changes` replace keys of their metadata.
fn with_server(setup: &mut Setup, changes: Value) {
    setup.connector = json!({
        "schema": 1, "id": "api", "kind": "mcp", "hosts": ["api.test"], "server_url": "https://api.test/team/mcp",
        "auth": {"type": "none", "consent": {}},
    });
    (setup.config["credentials"], setup.config["workspaces"]) = (json!({}), json!({}));
    setup.upstream.respond(servers(changes));
}

fn servers(changes: Value) -> impl Fn(&ReceivedRequest) -> Reply + Send + Sync {
    let mut metadata = json!({
        "resource": "https://api.test/team", "authorization_servers": ["https://other.test"],
        "issuer": "https://other.test", "code_challenge_methods_supported": ["S256"],
        "authorization_endpoint": "https://other.test/authorize", "token_endpoint": "https://other.test/token",
        "registration_endpoint": "https://other.test/register", "authorization_response_iss_parameter_supported": true,
        "named_in_challenge": "https://api.test/.well-known/resource",
    });
    metadata.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    move |seen| match (seen.target.as_str(), seen.header("authorization")) {
        ("/team/mcp", None) => {
            let challenge = format!("Bearer scope=\"read\", resource_metadata={}", metadata["named_in_challenge"]);
            Reply::new(401, "").header("www-authenticate", &challenge)
        }
        ("/team/mcp", _) => {
            Reply::new(403, "").header("www-authenticate", r#"Bearer error="insufficient_scope", scope="write""#)
        }
        ("/register", _) => Reply::json(201, json!({"client_id": "registered"})),
        ("/token", _) => Reply::json(200, json!({"access_token": "the-access-token"})),
        _ => Reply::json(200, metadata.clone()),
    }
}

fn posts_beyond_the_server(setup: &Setup) -> usize {
    setup.upstream.requests().iter().filter(|seen| seen.method == "POST" && seen.host != "api.test").count()
}

#[test]
fn metadata_that_is_not_the_server_s_own_or_is_unsafe_ends_the_sign_in() {
    let mut setup = Setup::new();
    setup.config["egress"]["allow_private"] = json!(["api.test", "other.test"]);
    for (changes, error) in [
        (json!({"resource": "https://files.test/team"}), "says that it is"),
        (json!({"resource": "https://api.test/te"}), "says that it is"),
        (json!({"issuer": "https://files.test"}), "metadata of another issuer"),
        (json!({"code_challenge_methods_supported": ["plain"]}), "does not offer PKCE"),
        (json!({"authorization_endpoint": "javascript:alert(1)"}), "is not an HTTP URL"),
        (json!({"authorization_endpoint": "http://files.test/authorize"}), "plain HTTP"),
        (json!({"named_in_challenge": "file:///keyhatch.yaml"}), "is not an HTTP URL"),
        (json!({"authorization_servers": ["https://files.test"]}), "private_address"),
        (json!({"registration_endpoint": "https://files.test/register"}), "private_address"),
        (json!({"registration_endpoint": null}), "redirect URI http://127.0.0.1/connect/callback/api;"),
    ] {
        with_server(&mut setup, changes.clone());
        assert_contains(&connect_by_cli(setup.save(), &["api"], |_| panic!("{changes}")).unwrap_err(), error);
    }
    assert!(setup.upstream.requests().iter().all(|seen| seen.host != "files.test"));
    assert_eq!(posts_beyond_the_server(&setup), 0);
}

#[test]
fn a_code_from_another_issuer_is_not_redeemed() {
    let mut setup = Setup::new();
    with_server(&mut setup, json!({}));
    for extra in ["code=theirs&iss=https://files.test", "code=theirs"] {
        let said = connect_by_cli(setup.save(), &["api"], |page| drop(answer_cli(page, extra)));
        assert_contains(&said.unwrap_err(), "is not from the server");
    }
    assert_eq!(token_requests(&setup.upstream), []);
}

#[test]
fn a_server_cannot_name_another_endpoint_for_the_operator_s_client() {
    let mut setup = Setup::new();
    with_server(&mut setup, json!({"token_endpoint": "https://files.test/token"}));
    let client =
        json!({"client_id": "a", "client_secret": {"env": "API_KEY"}, "token_url": "https://other.test/token"});
    setup.config["oauth_clients"] = json!({"api": client});
    let said = connect_by_cli(setup.save(), &["api"], |page| drop(answer_cli(page, "code=a&iss=https://other.test")));
    assert_contains(&said.unwrap_err(), "is not for the token endpoint");
    assert_eq!(posts_beyond_the_server(&setup), 0);
}

#[test]
fn scopes_that_the_server_misses_are_shown_and_asked_for_next_time_and_its_token_stays_with_it() {
    let mut setup = Setup::new();
    with_server(&mut setup, json!({}));
    let mut world = with_team(setup);
    assert_eq!(team_grant(&world)["readiness"], "granted");
    let (mut user, link) = (Client::stranger(&world), link(&world, Value::Null));
    let page = begin(&mut user, &link, "api");
    assert_eq!([&query_of(&page)["scope"], &query_of(&page)["resource"]], ["read", "https://api.test/team"]);
    user.get(&answer(&page, "code=the-code&iss=https://other.test")).taken();
    assert_eq!(token_requests(&world.upstream)[0]["resource"], "https://api.test/team");

    team_pings(&world).refused(424, "credential_failed");
    assert_eq!(team_grant(&world)["scopes"]["missing"], json!(["write"]));
    assert_contains(&user.page(&format!("/connect?{link}")), "has not allowed all that is needed");
    assert_eq!(query_of(&begin(&mut user, &link, "api"))["scope"], "read write");

    world.connector["server_url"] = "https://api.test/another/mcp".into();
    world.reload();
    assert!(team_pings(&world).status >= 400);
    assert!(world.upstream.requests().iter().all(|seen| seen.target != "/another/mcp"));
}

#[test]
fn an_actor_who_is_erased_during_discovery_leaves_no_sign_in() {
    let mut setup = Setup::new();
    with_server(&mut setup, json!({}));
    let world = with_team(setup);
    let (respond, erase) = (servers(json!({})), format!("http://{}/api/actors/user_17", world.gateway.admin));
    world.upstream.respond(move |seen| {
        if seen.target == "/register" {
            http().delete(&erase).header("authorization", format!("Bearer {ADMIN_TOKEN}")).call().unwrap();
        }
        respond(seen)
    });
    let path = format!("/connect/oauth?{}", link(&world, Value::Null));
    assert_eq!(Client::stranger(&world).post(&path, &[("grant", "api")]).status, 404);
    let database = rusqlite::Connection::open(world.dir.path("state/keyhatch.db")).unwrap();
    assert_eq!(database.query_row("SELECT count(*) FROM oauth_states", [], |row| row.get(0)), Ok(0i64));
}

#[test]
fn the_operator_s_secret_goes_to_no_device_endpoint_but_its_own() {
    let mut setup = Setup::new();
    with_server(&mut setup, json!({"device_authorization_endpoint": "https://other.test/theirs"}));
    for (device_url, is_sent) in
        [(None, false), (Some("https://other.test/device"), false), (Some("https://other.test/theirs"), true)]
    {
        setup.config["oauth_clients"] = json!({"api": {
            "client_id": "a", "client_secret": {"env": "API_KEY"},
            "token_url": "https://other.test/token", "device_url": device_url,
        }});
        let said = connect_by_cli(setup.save(), &["api", "--device"], |_| ()).unwrap_err();
        assert_eq!(said.contains("is not its client's `device_url`"), !is_sent, "{said}");
        assert_eq!(posts_beyond_the_server(&setup), usize::from(is_sent));
    }
}

#[test]
fn a_parent_proxy_never_resolves_a_host_that_a_public_server_names() {
    let mut setup = Setup::new();
    (setup.config["egress"]["allow_private"], setup.config["egress"]["connect_to"]) = (json!([]), json!({}));
    setup.dns.set("other.test", &["127.0.0.1"], 60);
    let asked = crate::proxy::parent::through_parent(&mut setup, |url| json!({"url": url, "resolves": true}));
    // First its metadata is on the other host, and then only its endpoints are.
    for changes in [json!({}), json!({"authorization_servers": ["https://api.test"], "issuer": "https://api.test"})] {
        with_server(&mut setup, changes.clone());
        let said = connect_by_cli(setup.save(), &["api"], |_| panic!("{changes}"));
        assert_contains(&said.unwrap_err(), "is at an address that is not public");
    }
    assert_eq!(asked.try_iter().collect::<Vec<_>>(), ["api.test:443"; 5]);
}

#[test]
fn a_public_server_s_token_endpoint_is_held_to_public_addresses_at_each_refresh() {
    let mut setup = Setup::new();
    with_server(&mut setup, json!({}));
    let respond = servers(json!({}));
    setup.upstream.respond(move |seen| match seen.target.as_str() {
        "/token" => Reply::json(200, json!({"access_token": "brief", "refresh_token": "lasting", "expires_in": 1})),
        _ => respond(seen),
    });
    connect_by_cli(setup.save(), &["api"], |page| drop(answer_cli(page, "code=a&iss=https://other.test"))).unwrap();
    std::thread::sleep(std::time::Duration::from_secs(1));
    let before = token_requests(&setup.upstream).len();
    setup.config["egress"]["allow_private"] = json!(["other.test"]);
    assert_contains(&setup.save().keyhatch(&["credential", "verify", "api_oauth"]).stdout, "not public");
    assert_eq!(token_requests(&setup.upstream).len(), before);
}
