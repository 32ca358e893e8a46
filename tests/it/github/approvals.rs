//! What an approver and a guest are told about held GitHub calls.

use super::*;

const MERGE: &str = "mutation($input: MergePullRequestInput!) { mergePullRequest(input: $input) { clientMutationId } }";

fn approval(world: &World, held: &TestResponse) -> Value {
    held.refused(403, "approval_pending");
    let id = held.json()["error"]["approval_id"].take();
    world.gateway.api(&format!("GET /api/approvals/{}", id.as_str().unwrap()), Value::Null).ok().json()
}

fn merge_by_id(world: &World, repo: &str, number: u32) -> TestResponse {
    let (unlimited, args) =
        (World::token(json!({"cmd": "other"})), json!({"owner": "acme", "repo": repo, "pull_number": number}));
    let id = world.gateway.call(&unlimited, "github", "get_pull_request", args).ok().json()["node_id"].take();
    let args = json!({"query": MERGE, "variables": {"input": {"pullRequestId": id, "mergeMethod": "SQUASH"}, "spare": "more"}});
    world.gateway.call(&world.token, "github", "graphql_merge_pull_request", args)
}

#[test]
#[ignore = "needs Node"]
fn a_merge_is_described_in_words_by_rest_and_by_graphql() {
    let (world, github) = start(|_| {});
    for held in [call(&world, "merge_pull_request", json!({"pull_number": 4})), merge_by_id(&world, "web", 4)] {
        assert_eq!(approval(&world, &held)["description"]["title"], "Merge acme/web#4, “Fix login”, into main");
    }
    let shown = world.dir.keyhatch(&["approval", "list"]).ok().stdout;
    for part in [
        "│ input.pullRequestId (acme/web#4, title “Fix login”",
        "│ input.mergeMethod: SQUASH",
        "│ variables.spare: more",
        MERGE,
    ] {
        assert_contains(&shown, part);
    }
    assert!(
        writes(&github).iter().all(|request| !request.body.contains("mergePullRequest") && request.method != "PUT")
    );
}

#[test]
#[ignore = "needs Node"]
fn an_approver_sees_which_repositories_a_query_or_a_search_has_read() {
    let (mut world, _github) = start(|_| {});
    world.token = World::token(json!({}));
    let query = r#"{ repository(owner: "acme", name: "secrets") { description } }"#;
    for (tool, args) in [("graphql_query", json!({"query": query})), ("search_code", json!({"q": "A repo:other/lib"}))]
    {
        world.gateway.call(&world.token, "github", tool, args).ok();
    }
    let held = call(&world, "create_issue", json!({"title": "T"}));
    let description = approval(&world, &held)["description"].to_string();
    for place in ["github acme/secrets", "github other/lib"] {
        assert_contains(&description, place);
    }
}

#[test]
#[ignore = "needs Node"]
fn a_held_query_or_search_says_what_it_reads_and_how_far_it_reaches() {
    let (world, _github) = start(|_| {});
    let title = |tool: &str, args: Value| {
        let held = world.gateway.call(&world.token, "github", tool, args);
        approval(&world, &held)["description"]["title"].take()
    };
    let query = |text: &str| title("graphql_query", json!({"query": text}));
    let issue = r#"{ repository(owner: "acme", name: "secrets") { name ...F } }
        fragment F on Repository { label: issue(number: 1) { body } }"#;
    assert_eq!(query(issue), "Read repository.issue in acme/secrets");
    let anything = "which may reach anything that the account can see";
    assert_eq!(query("{ viewer { repositories { totalCount } } }"), format!("Read viewer.repositories, {anything}"));
    assert_eq!(title("search_issues", json!({"q": "login"})), format!("Search issues for login, {anything}"));
    assert_eq!(
        title("search_code", json!({"q": "a repo:other/lib"})),
        "Search code for “a repo:other/lib” in other/lib"
    );
}

#[test]
#[ignore = "needs Node"]
fn a_guest_is_not_told_the_repository_behind_an_id() {
    let (world, _github) = start(|_| {});
    let held = merge_by_id(&world, "secrets", 2);
    assert_contains(approval(&world, &held)["description"]["why"].as_str().unwrap(), "acme/secrets is not one of");
    assert_contains(&held.body, "the command's targets");
    assert!(!held.body.contains("secrets") && !held.body.contains("CONFIDENTIAL"), "{held:?}");
}

#[test]
#[ignore = "needs gh and Node"]
fn one_answer_covers_a_clone_and_one_all_the_pages_that_gh_reads() {
    let (mut world, _github) = start(|_| {});
    world.config["approvals"]["wait"] = "60s".into();
    let script = r#"git clone -q https://github.com/acme/web /tmp/web
        gh api --paginate 'repos/acme/web/issues?per_page=1' --jq '.[].title'
        gh api graphql --paginate --jq '.data.repository.issues.nodes[].title' -f query='query($endCursor: String) {
            repository(owner: "acme", name: "web") { issues(first: 1, after: $endCursor) { nodes { title } pageInfo { hasNextPage endCursor } } } }'"#;
    let words = ["run", "--workspace", "acme", "--target", "github:other/lib", "--", "bash", "-ec", script];
    let mut run = world.dir.spawn(&mut world.save().keyhatch_command(&words), "run.log");
    let list = |flag| world.dir.keyhatch(&["approval", "list", "--json", flag]).ok().json();
    let status = eventually("the run to end", || {
        if let Some(id) = list("--state=pending")[0]["id"].as_str() {
            world.dir.keyhatch(&["approval", "approve", id]).ok();
        }
        run.0.try_wait().unwrap()
    });
    let log = world.dir.read("run.log");
    assert!(status.success() && log.matches("Slow search\n").count() == 2, "{log}");
    assert_eq!(list("--all").as_array().unwrap().len(), 3);
}
