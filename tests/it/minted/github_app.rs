use super::*;

const TOKEN: &str = "ghs_1234_eyJhbGciOiJFUzI1NiJ9.eyJpbnN0YWxsYXRpb24iOjQyfQ.c2lnbmF0dXJlLW9mLXRoZS10b2tlbg-_";
const MINT_PATH: &str = "/app/installations/{installation_id}/access_tokens";

/// GitHub's description of the operation that mints, with the components that it refers to.
static DESCRIPTION: LazyLock<Value> = LazyLock::new(|| {
    let path = tool("node/node_modules/@octokit/openapi/generated/api.github.com.json");
    let mut whole: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    json!({"mint": whole["paths"][MINT_PATH]["post"].take(), "components": whole["components"].take()})
});

/// Takes only the request that the description has, and answers with its example.
fn github(seen: &ReceivedRequest) -> Reply {
    if !seen.target.ends_with(&MINT_PATH.replace("{installation_id}", "42")) {
        return echo_authorization(seen);
    }
    let mut schema = DESCRIPTION["mint"]["requestBody"]["content"]["application/json"]["schema"].clone();
    schema["additionalProperties"] = false.into();
    schema["components"] =
        json!({"schemas": {"app-permissions": DESCRIPTION["components"]["schemas"]["app-permissions"]}});
    assert!(jsonschema::is_valid(&schema, &seen.text().parse().unwrap()), "{}", seen.text());
    assert_eq!((seen.method.as_str(), seen.header("accept")), ("POST", Some("application/vnd.github+json")));
    assert!(seen.header("user-agent").is_some());

    let example = &DESCRIPTION["mint"]["responses"]["201"]["content"]["application/json"]["examples"]["default"];
    let mut response = DESCRIPTION.pointer(&example["$ref"].as_str().unwrap()[1..]).unwrap()["value"].clone();
    response["token"] = TOKEN.into();
    response["expires_at"] = jiff::Timestamp::from_second(now() + 3600).unwrap().to_string().into();
    Reply::json(201, response)
}

/// The built-in connector with an App, on the grant's `terms`.
fn with_app(terms: Value) -> Setup {
    LazyLock::force(&DESCRIPTION);
    let mut setup = Setup::new().with_built_ins();
    setup.upstream = Upstream::start_as(&setup.ca, Protocol::Http2, &["api.github.com", "api.test"]);
    setup.upstream.respond(github);
    let address = setup.upstream.address.to_string();
    setup.config["egress"]["connect_to"] = json!({"api.github.com:443": address, "api.test:443": address});
    setup.config["egress"]["allow_private"] = json!(["api.github.com", "api.test"]);
    let fields = [("app_id", "1234"), ("installation_id", "42"), ("private_key", key("pkcs1"))];
    set_credential(&mut setup, json!({"type": "github_app"}), &fields);
    setup.config["credentials"]["key"]["connector"] = "github".into();
    *setup.grant() = terms;
    (setup.grant()["connector"], setup.grant()["credential"]) = ("github".into(), "key".into());
    setup
}

fn get_repository(world: &World, grant: &str, repo: &str) -> TestResponse {
    world.gateway.call(&world.token, grant, "get_repository", json!({"owner": "acme", "repo": repo}))
}

fn mints(world: &World) -> Vec<Value> {
    world
        .upstream
        .requests()
        .iter()
        .filter(|seen| seen.method == "POST")
        .map(|seen| seen.text().parse().unwrap())
        .collect()
}

#[test]
#[ignore = "needs GitHub's API description and Python"]
fn an_installation_token_is_minted_once_scrubbed_and_never_kept() {
    let mut world = with_app(json!({"tools": "*"})).start();
    let before = now();
    let call =
        || assert_eq!(get_repository(&world, "github", "web").ok().body, format!("Bearer {}", "*".repeat(TOKEN.len())));
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(call))));
    assert_eq!((mints(&world), bearer(&world.upstream.last())), (vec![json!({})], TOKEN.into()));

    let jwt = bearer(&world.upstream.requests()[0]);
    let claims = &verified_by_pyjwt(&jwt)["claims"];
    assert_eq!(claims["iss"], "1234");
    assert!((before - 60..=now() - 60).contains(&claims["iat"].as_i64().unwrap()));
    assert!(claims["exp"].as_i64().unwrap() <= now() + 600);
    world.assert_never_kept(TOKEN);
    assert!(!world.dir.read("serve.log").contains(&jwt));
}

#[test]
#[ignore = "needs GitHub's API description"]
fn a_token_is_narrowed_only_when_every_tool_that_can_run_names_its_repositories() {
    let own = |limits| json!(["get_repository", {"name": "list_issues", "where": limits}]);
    let cases = [
        // Searches have no `repo`, and so cannot run.
        (json!({"tools": "*", "where": {"repo": ["web", "docs"]}}), json!({"repositories": ["docs", "web"]})),
        (
            json!({"tools": own(json!({"repo": "api"})), "where": {"repo": "web"}}),
            json!({"repositories": ["api", "web"]}),
        ),
        (json!({"tools": own(json!({"owner": "acme"})), "where": {"repo": "web"}}), json!({})),
        (json!({"tools": "*", "where": {"repo": ["web", "docs-*"]}}), json!({})),
    ];
    for (terms, asked) in cases {
        let world = with_app(terms).start();
        get_repository(&world, "github", "web").ok();
        assert_eq!(mints(&world), [asked]);
    }
}

#[test]
#[ignore = "needs GitHub's API description"]
fn grants_share_a_token_only_if_they_name_the_same_repositories() {
    let mut setup = with_app(json!({}));
    let grant =
        |id, repo| json!({"connector": "github", "id": id, "credential": "key", "tools": "*", "where": {"repo": repo}});
    let grants = [("one", "web"), ("two", "docs"), ("three", "web")];
    setup.config["workspaces"]["acme"]["connectors"] = grants.map(|(id, repo)| grant(id, repo)).into();
    let world = setup.start();
    for (id, repo) in grants {
        get_repository(&world, id, repo).ok();
    }
    assert_eq!(mints(&world), [json!({"repositories": ["web"]}), json!({"repositories": ["docs"]})]);
}

#[test]
#[ignore = "needs GitHub's API description"]
fn another_server_and_another_argument_may_be_declared() {
    let mut setup = with_app(json!({"tools": "*", "where": {"project": "acme/web"}}));
    setup.grant()["connector"] = "api".into();
    let credential = &mut setup.config["credentials"]["key"];
    credential["connector"] = "api".into();
    credential["auth"] =
        json!({"type": "github_app", "api_url": "https://api.test/api/v3/", "repo_argument": "project"});
    let world = setup.start();
    world.call("get_ticket", json!({"project": "acme/web", "id": 7})).ok();
    assert_eq!(world.upstream.requests()[0].target, "/api/v3/app/installations/42/access_tokens");
    assert_eq!(mints(&world), [json!({"repositories": ["web"]})]);
}

#[test]
#[ignore = "needs GitHub's API description"]
fn each_failure_names_its_cause_and_no_call_follows() {
    let setup = with_app(json!({"tools": "*"}));
    let cases = [
        (401, "9", "refused", "`app_id`"),
        (403, "9", "refused", "suspended"),
        (403, "0", "throttled", "403"),
        (404, "9", "refused", "`installation_id`"),
        (422, "9", "refused", "`where`"),
    ];
    for (status, remaining, result, cause) in cases {
        assert!(DESCRIPTION["mint"]["responses"][status.to_string()].is_object());
        let reply = move || Reply::json(status, json!({"message": "FREE"})).header("x-ratelimit-remaining", remaining);
        setup.upstream.respond(move |_| reply());
        let said = verify(&setup);
        assert!(said.starts_with(result) && said.contains(cause) && !said.contains("FREE"), "{said}");
    }
    setup.dir.write("secrets/installation_id", "42/../43");
    assert_eq!(verify(&setup), "refused: the field `installation_id` is not a number");
    assert_eq!(setup.upstream.requests().len(), cases.len());
}

#[test]
#[ignore = "needs GitHub's API description"]
fn a_graphql_query_passes_a_where_only_with_a_token_that_is_narrowed_to_it() {
    let query = |world: &World| world.gateway.call(&world.token, "github", "graphql_query", json!({"query": "{a}"}));
    let wider = json!({"name": "get_issue", "where": {"repo": "payroll"}});
    for terms in
        [json!({"tools": "*", "where": {"repo": "web*"}}), json!({"tools": ["*", wider], "where": {"repo": "web"}})]
    {
        let world = with_app(terms).start();
        query(&world).refused(403, "constraint");
        world.upstream.assert_untouched();
    }
    let world = with_app(json!({"tools": "*", "where": {"owner": "acme", "repo": "web"}})).start();
    query(&world).ok();
    assert_eq!(mints(&world)[0], json!({"repositories": ["web"]}));
}

#[test]
#[ignore = "needs GitHub's API description"]
fn a_narrowed_token_covers_a_graphql_tools_own_where_and_lifts_no_target() {
    let own = json!({"name": "graphql_query", "where": {"repo": "docs"}});
    let mut world = with_app(json!({"tools": ["*", own], "where": {"repo": "web"}})).start();
    let query = |world: &World, name: &str| {
        let query = format!(r#"{{ repository(owner: "acme", name: "{name}") {{ id }} }}"#);
        world.gateway.call(&world.token, "github", "graphql_query", json!({"query": query}))
    };
    query(&world, "web").refused(403, "constraint");
    world.upstream.assert_untouched();
    query(&world, "docs").ok();
    assert_eq!(mints(&world)[0], json!({"repositories": ["docs", "web"]}));

    world = with_app(json!({"tools": "*", "where": {"repo": ["web", "docs"]}})).start();
    world.token = World::token(json!({"targets": ["github:acme/web"]}));
    assert_eq!(query(&world, "docs").header("keyhatch-error"), Some("approval_pending"));
    world.upstream.assert_untouched();
}
