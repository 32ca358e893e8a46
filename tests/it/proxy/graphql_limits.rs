//! GraphQL and searches under a `where` and under targets, by the built-in `github` connector's list of fields.

use super::*;

const URL: &str = "https://api.github.com/graphql";
const FROM_A_FORK: &str =
    r#"mutation { createPullRequest(input: { repositoryId: "web", headRefName: "other:main" }) { __typename } }"#;
const WEB: &str = r#"repository(owner: "Acme", name: "web")"#;
const COMMENT: &str =
    "mutation($input: AddCommentInput!) { addComment(input: $input) { commentEdge { node { url } } } }";

/// Answers the gateway's lookup for the ids `web` and `payroll`, which are pull requests, and for the user `ada`.
fn github(seen: &ReceivedRequest) -> Reply {
    let node = |id: &Value| match id.as_str().unwrap() {
        name @ ("web" | "payroll") => json!({
            "__typename": "PullRequest", "PullRequest_number": 7, "PullRequest_title": "Fix login",
            "PullRequest_repository": {
                "owner": {"login": "acme"}, "name": name.replace("payroll", "hidden"),
                "nameWithOwner": format!("acme/{}", name.replace("payroll", "hidden")),
            },
        }),
        "ada" => json!({"__typename": "User", "User_login": "ada"}),
        _ => Value::Null,
    };
    let body: Value = seen.text().parse().unwrap_or_default();
    let nodes = body["variables"]["ids"].as_array().map(|ids| Vec::from_iter(ids.iter().map(node)));
    Reply::json(200, json!({"data": {"nodes": nodes, "done": true}}))
}

fn start(terms: Value, targets: &[&str]) -> World {
    let mut setup = Setup::new().with_built_ins();
    setup.stand_in_for(&["api.github.com"]);
    setup.upstream.respond(github);
    setup.config["credentials"]["key"]["connector"] = "github".into();
    *setup.grant() = json!({"connector": "github", "credential": "key", "tools": "*"});
    setup.grant().as_object_mut().unwrap().extend(terms.as_object().unwrap().clone());
    let mut world = setup.start();
    world.token = World::token(json!({"targets": targets}));
    world
}

/// Both kinds of limit to `acme/web`, each with the code of a call that does not pass it.
fn limited_worlds() -> [(World, &'static str); 2] {
    [
        (start(json!({"where": {"owner": "acme", "repo": "web"}, "autonomous": true}), &[]), "constraint"),
        (start(json!({"autonomous": true}), &["github:acme/web"]), "approval_pending"),
    ]
}

fn send(world: &World, query: &str, variables: Value) -> TestResponse {
    post(world, URL, json!({"query": query, "variables": variables}))
}

fn comment(world: &World, id: &str) -> TestResponse {
    send(world, COMMENT, json!({"input": {"subjectId": id, "body": "Done."}}))
}

/// How many requests the upstream got, apart from the gateway's lookups.
fn count_sent(world: &World) -> usize {
    world.upstream.requests().iter().filter(|seen| !seen.text().contains("PullRequest_number")).count()
}

#[track_caller]
fn assert_stopped(response: &TestResponse, code: &str) {
    assert_eq!(response.header("keyhatch-error"), Some(code), "{response:?}");
}

fn approvals(world: &World) -> Vec<Value> {
    serde_json::from_value(world.dir.keyhatch(&["approval", "list", "--json"]).ok().json()).unwrap()
}

#[test]
fn a_query_passes_only_with_listed_fields_of_the_named_repositories() {
    for (world, code) in limited_worlds() {
        for (query, words) in [
            (r#"{ repository(owner: "acme", name: "payroll") { id } }"#.into(), "`acme/payroll`"),
            ("{ viewer { login: repositories { totalCount } } }".into(), "`User.repositories`"),
            (
                format!("{{ {WEB} {{ ...F parent {{ ...F }} }} }} fragment F on Repository {{ issue {{ body }} }}"),
                ".issue`",
            ),
            (r#"{ search(query: "repo:acme/web OR key", type: ISSUE_ADVANCED) { issueCount } }"#.into(), "`repo:`"),
        ] {
            let response = send(&world, &query, Value::Null);
            assert_stopped(&response, code);
            assert!(code != "constraint" || response.body.contains(words), "{}", response.body);
        }
        let by_name =
            |query: &str| world.gateway.call(&world.token, "github", "graphql_query", json!({"query": query}));
        assert_stopped(&by_name("{ viewer { gists { totalCount } } }"), code);
        let twice = r#"{ repository(owner: "acme", name: "payroll", name: "web") { id } }"#;
        send(&world, twice, Value::Null).refused(422, "invalid_args");
        world.upstream.assert_untouched();

        let query = format!("{{ viewer {{ login }} {WEB} {{ parent {{ name }} issue(number: 1) {{ body }} }} }}");
        send(&world, &query, Value::Null).ok();
        assert_eq!(world.upstream.last().text(), json!({"query": query, "variables": null}).to_string());
        by_name(r#"{ search(query: "repo:acme/web key", type: ISSUE) { issueCount } }"#).ok();
        assert_eq!(world.upstream.requests().len(), 2);
    }
}

#[test]
fn every_node_id_is_resolved_by_the_upstream_and_must_lie_within_the_limits() {
    for (world, code) in limited_worlds() {
        let update = |input: &str| {
            send(&world, &format!("mutation {{ updatePullRequest(input: {{ {input} }}) {{ __typename }} }}"), json!({}))
        };
        let read =
            |ids: &str| send(&world, &format!("{{ nodes(ids: {ids}) {{ ... on Issue {{ body }} }} }}"), json!({}));
        for response in [
            comment(&world, "payroll"),
            comment(&world, "unknown"),
            comment(&world, "ada"),
            send(&world, FROM_A_FORK, Value::Null),
            update(r#"pullRequestId: "web", labelIds: ["web", "payroll"]"#),
            update(r#"pullRequestId: "web", unlistedId: "payroll""#),
            read(r#"["web", "payroll"]"#),
            send(
                &world,
                &COMMENT.replace("url", "author { ... on User { gists } }"),
                json!({"input": {"subjectId": "web"}}),
            ),
        ] {
            assert_stopped(&response, code);
            assert!(!response.body.contains("hidden"), "{}", response.body);
        }
        assert_eq!(count_sent(&world), 0);

        comment(&world, "web").ok();
        update(r#"pullRequestId: "web", assigneeIds: ["ada", "unknown"]"#).ok();
        read(r#""web""#).ok();
        assert_eq!(count_sent(&world), 3);
    }
}

#[test]
fn a_lookup_that_fails_lets_nothing_through() {
    for (world, code) in limited_worlds() {
        for (status, body) in [(502, json!({})), (200, json!({"errors": [{}]})), (200, json!({"data": {"nodes": []}}))]
        {
            world.upstream.respond(move |_| Reply::json(status, body.clone()));
            assert_stopped(&comment(&world, "web"), &code.replace("constraint", "upstream_failed"));
        }
        assert_eq!(count_sent(&world), 0);
    }
}

#[test]
fn a_merge_a_delete_or_an_approving_review_is_never_routine() {
    let world = start(json!({"autonomous": "targets"}), &["github:acme/web"]);
    let mutate = |declared: &str, field: &str, input: &str, variables: Value| {
        send(&world, &format!("mutation{declared} {{ {field}(input: {input}) {{ __typename }} }}"), variables)
    };
    let review =
        |declared: &str, input: &str, variables: Value| mutate(declared, "addPullRequestReview", input, variables);
    let (by_variable, none) = (r#"{ pullRequestId: "web", event: $e }"#, || Value::Null);
    for response in [
        review("", r#"{ pullRequestId: "web", event: APPROVE }"#, none()),
        review("($e: E)", by_variable, json!({"e": "APPROVE"})),
        review("($e: E = APPROVE)", by_variable, none()),
        review("($e: E = APPROVE)", by_variable, json!({"e": null})),
        review(r#"($i: I = { pullRequestId: "web", event: APPROVE })"#, "$i", none()),
        mutate("", "submitPullRequestReview", r#"{ pullRequestId: "web", event: APPROVE }"#, none()),
        mutate("", "updatePullRequest", r#"{ pullRequestId: "web", baseRefName: "main" }"#, none()),
        mutate("", "deleteIssueComment", r#"{ id: "web" }"#, none()),
        mutate("", "createLinkedBranch", r#"{ issueId: "web" }"#, none()),
    ] {
        assert_stopped(&response, "approval_pending");
    }
    for field in ["mergePullRequest", "enablePullRequestAutoMerge", "enqueuePullRequest", "updatePullRequestBranch"] {
        assert_stopped(&mutate("", field, r#"{ pullRequestId: "web" }"#, none()), "approval_pending");
    }
    review("", r#"{ pullRequestId: "web", event: APPROVE, event: COMMENT }"#, none()).refused(422, "invalid_args");
    assert_eq!(count_sent(&world), 0);

    review("($e: E = APPROVE)", by_variable, json!({"e": "COMMENT"})).ok();
    mutate("", "createPullRequest", r#"{ repositoryId: "web", headRefName: "work" }"#, none()).ok();
    comment(&world, "web").ok();
    assert_eq!(count_sent(&world), 3);
}

#[test]
fn a_search_passes_only_if_its_qualifiers_confine_it() {
    for (world, code) in limited_worlds() {
        let search = |query: &str| curl(&world, &[&format!("https://api.github.com/search/issues?{query}")]);
        for query in ["q=key", "q=key+repo:acme/payroll", "q=repo:acme/web+OR+key", "q=repo:acme/web+org:acme"] {
            assert_stopped(&search(query), code);
        }
        search("q=repo:acme/web&q=key").refused(422, "invalid_args");
        world.upstream.assert_untouched();
        search("q=(+a+OR+b+)+repo%3AACME%2Fweb").ok();
        world.gateway.call(&world.token, "github", "search_code", json!({"q": "key repo:acme/web"})).ok();
        assert_eq!(world.upstream.requests().len(), 2);
    }
}

#[test]
fn rendered_markdown_is_not_asked_for_under_limits() {
    let sent = |world: &World, accept: &str| {
        curl(world, &["-H", &format!("Accept: {accept}"), "https://api.github.com/repos/acme/web/issues/1"]).ok();
        world.upstream.last().header("accept").unwrap().to_string()
    };
    let rendered =
        ["application/vnd.github.html+json", "x/y, application/vnd.github.v3.FULL", "application/vnd.github.text"];
    for (world, _) in limited_worlds() {
        for accept in rendered {
            assert_eq!(sent(&world, accept), "application/vnd.github+json");
        }
        for accept in ["application/vnd.github.raw+json", "application/vnd.github.text-match+json"] {
            assert_eq!(sent(&world, accept), accept);
        }
    }
    assert_eq!(sent(&start(json!({}), &[]), rendered[0]), rendered[0]);
}

#[test]
fn a_new_where_withdraws_the_held_mutations_that_lie_outside_it() {
    let mut world = start(json!({}), &[]);
    for id in ["payroll", "unknown", "web"] {
        assert_stopped(&comment(&world, id), "approval_pending");
    }
    world.grant()["where"] = json!({"owner": "acme", "repo": "web"});
    world.reload();
    let id = eventually("two withdrawals", || {
        let pending = Vec::from_iter(approvals(&world).into_iter().filter(|approval| approval["state"] == "pending"));
        (pending.len() == 1).then(|| pending[0]["id"].as_str().unwrap().to_string())
    });
    world.gateway.api(&format!("POST /api/approvals/{id}/approve"), json!({})).ok();
    assert_eq!(count_sent(&world), 0);
    comment(&world, "web").ok();
    assert_eq!(count_sent(&world), 1);
}

#[test]
fn with_no_limit_an_autonomous_call_is_sent_as_it_is_and_nothing_is_looked_up() {
    let world = start(json!({"autonomous": true}), &[]);
    comment(&world, "payroll").ok();
    send(&world, "{ viewer { gists { totalCount } } }", Value::Null).ok();
    assert_eq!(world.upstream.requests().len(), 2);
}

#[test]
fn explain_the_docs_and_the_authority_view_agree_with_the_decision() {
    let own = json!({"name": "graphql_query", "where": {"repo": "web"}});
    let world = start(json!({"tools": [own, "graphql_add_comment"]}), &[]);
    let explain = |more: &[&str], tool: &str, args: Value| {
        let args = args.to_string();
        let words = [&["explain", "--json", "--workspace", "acme"], more, &["github", tool, &args]].concat();
        let explained = world.dir.keyhatch(&words).json();
        format!("{}: {}", explained["decision"].as_str().unwrap(), explained["reason"].as_str().unwrap())
    };
    let query = |text: &str| explain(&[], "graphql_query", json!({"query": text}));
    assert_contains(&query(&format!("{{ {WEB} {{ id }} }}")), "allowed: ");
    assert_contains(&query(&format!("{{ {WEB} {{ forks }} }}")), "refused: this grant limits `repo`");
    assert_contains(&query(r#"{ node(id: "web") { id } }"#), "needs_lookup: ");
    let args = json!({"query": COMMENT, "variables": {"input": {"subjectId": "web"}}});
    assert_contains(&explain(&[], "graphql_add_comment", args), "needs_approval: ");
    let held = explain(&["--target", "github:acme/web"], "graphql_add_comment", json!({"query": COMMENT}));
    assert_contains(&held, "has no id of what it changes");
    world.upstream.assert_untouched();

    assert_contains(&world.nh(&["list"]).ok().stdout, "graphql_query(");
    let page = world.nh(&["docs", "github", "graphql_query"]).ok().stdout;
    assert_contains(&page, "All that it reaches must lie where repo");
    assert!(!page.contains(r#""repo":"#), "{page}");
    let view = world.dir.keyhatch(&["authority", "--workspace", "acme"]).ok().stdout;
    assert_contains(&view, "only the GraphQL fields that its connector lists");
}
