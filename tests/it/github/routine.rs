//! Which of GitHub's writes run with no approval within a target.

use super::*;

#[test]
fn exactly_these_rest_and_lfs_tools_can_be_routine() {
    let shown = TestDir::new().keyhatch(&["connector", "show", "github", "--json"]).ok().json();
    let routine = shown["tools"].as_array().unwrap().iter().filter(|tool| tool["routine"] == true);
    let mut names: Vec<_> = routine.map(|tool| tool["name"].as_str().unwrap()).collect();
    names.retain(|name| !name.starts_with("git_") && !name.starts_with("graphql_"));
    names.sort_unstable();
    let expected = "add_assignees add_labels create_issue create_issue_comment create_label create_or_update_file \
        create_pull_request create_ref create_review create_review_comment lfs_upload remove_assignees remove_label \
        remove_reviewers reply_to_review_comment request_reviewers update_issue update_issue_comment \
        update_pull_request update_review_comment";
    assert_eq!(names.join(" "), expected);
}

#[track_caller]
fn assert_waits(world: &World, tool: &str, args: Value) {
    let response = call(world, tool, args.clone());
    assert_eq!(response.header("keyhatch-error"), Some("approval_pending"), "{tool} {args}: {}", response.body);
}

#[test]
#[ignore = "needs Node"]
fn a_file_is_routine_only_on_another_branch_than_the_default_and_outside_the_workflows() {
    let (world, github) = start(|_| {});
    let file = |path: &str, branch: &str| json!({"path": path, "branch": branch, "message": "M", "content": "eAo="});
    assert_waits(&world, "create_or_update_file", json!({"path": "a.txt", "message": "M", "content": "eAo="}));
    // Branches that a push could have made, and whose names GitHub may take for the default one.
    for name in ["heads/main", "refs/heads/main", "Main"] {
        served(&github, "acme/web", &["update-ref", &format!("refs/heads/{name}"), "fix-login"]);
    }
    for branch in ["main", "Main", "heads/main", "refs/heads/main", "HEAD", "", " main", "main ", "v1.0.0", "master"] {
        assert_waits(&world, "create_or_update_file", file("a.txt", branch));
    }
    for path in [
        ".github/workflows/ci.yml",
        ".GitHub/Workflows/new.yml",
        ".github/workflows",
        ".github",
        ".github./workflows/ci.yml",
        ".github\\workflows\\ci.yml",
        ".github%2Fworkflows%2Fci.yml",
        "%2Egithub/workflows/ci.yml",
        ".git\u{200c}hub/workflows/ci.yml",
    ] {
        assert_waits(&world, "create_or_update_file", file(path, "fix-login"));
    }
    assert_eq!(writes(&github).len(), 0);

    for path in ["docs/café.md", ".github/ISSUE_TEMPLATE/bug.md", ".gitignore"] {
        call(&world, "create_or_update_file", file(path, "fix-login")).ok();
        assert_eq!(served(&github, "acme/web", &["show", &format!("fix-login:{path}")]), "x");
    }
}

#[test]
#[ignore = "needs Node"]
fn a_ref_is_routine_only_as_a_branch_at_the_default_branchs_tip() {
    let (world, github) = start(|_| {});
    let tip = served(&github, "acme/web", &["rev-parse", "main"]);
    let from_fork = served(&github, "other/web", &["rev-parse", "patch"]);
    for (name, sha) in [
        ("refs/tags/v2", &*tip),
        ("refs/heads/heads/main", &tip),
        ("refs/heads/HEAD", &tip),
        ("refs/heads/Head", &tip),
        ("refs/heads/Main", &tip),
        ("refs/heads/v1.0.0", &tip),
        (&format!("refs/heads/{from_fork}"), &tip),
        ("refs/heads/work", &from_fork),
        ("refs/heads/work", "main"),
    ] {
        assert_waits(&world, "create_ref", json!({"ref": name, "sha": sha}));
    }
    assert_eq!(writes(&github).len(), 0);
    call(&world, "create_ref", json!({"ref": "refs/heads/work", "sha": tip})).ok();
    assert_eq!(served(&github, "acme/web", &["rev-parse", "work"]), tip);
}

#[test]
#[ignore = "needs Node"]
fn an_approving_review_and_a_new_base_wait() {
    let (world, github) = start(|_| {});
    assert_waits(&world, "create_review", json!({"pull_number": 4, "event": "APPROVE"}));
    let held = call(&world, "update_pull_request", json!({"pull_number": 4, "base": "main"}));
    assert_contains(&held.refused(403, "approval_pending"), "a routine edit does not set the base");
    assert_eq!(writes(&github).len(), 0);
    call(&world, "create_review", json!({"pull_number": 4, "event": "COMMENT", "body": "Why?"})).ok();
    call(&world, "update_pull_request", json!({"pull_number": 4, "title": "Mend the login"})).ok();
    assert_eq!(writes(&github).len(), 2);
}

fn pull(head: &str, head_repo: Option<&str>) -> Value {
    let mut args = json!({"title": "T", "base": "main", "head": head});
    args.as_object_mut().unwrap().extend(head_repo.map(|name| ("head_repo".into(), name.into())));
    args
}

#[test]
#[ignore = "needs Node"]
fn an_argument_that_names_another_repository_is_within_no_target_and_no_where() {
    let elsewhere = [
        ("create_pull_request", pull("other:patch", None)),
        ("create_pull_request", pull("acme:secrets:plans", None)),
        ("create_pull_request", pull("acme:plans", Some("acme/secrets"))),
        ("create_issue", json!({"title": "T", "parent_issue_id": 1010})),
        ("update_issue", json!({"issue_number": 1, "state": "closed", "duplicate_issue_id": 1010})),
    ];
    let (mut world, github) = start(|grant| grant["autonomous"] = true.into());
    for (tool, args) in &elsewhere {
        assert_waits(&world, tool, args.clone());
    }
    world.token = World::token(json!({}));
    world.grant()["where"] = json!({"owner": "acme", "repo": "web"});
    world.reload();
    for (tool, args) in elsewhere {
        assert_contains(&call(&world, tool, args).refused(403, "constraint"), "can name another");
    }
    assert_eq!(writes(&github).len(), 0);

    call(&world, "create_pull_request", pull("fix-login", None)).ok();
    call(&world, "create_pull_request", pull("ACME:fix-login", Some("acme/web"))).ok();
    let limits = json!({"owner": "acme", "repo": "web", "head": "other:*"});
    world.grant()["tools"] = json!([{"name": "create_pull_request", "where": limits}]);
    world.reload();
    call(&world, "create_pull_request", pull("other:patch", None)).ok();
    assert_eq!(writes(&github).len(), 3);
}
