//! Descriptions as their APIs publish them.

use super::*;

pub fn github() -> String {
    std::fs::read_to_string(tool("node/node_modules/@octokit/openapi/generated/api.github.com.json")).unwrap()
}

#[test]
#[ignore = "needs GitHub's API description"]
fn github_s_whole_description_imports_and_serves_calls() {
    let (mut setup, description) = (Setup::new(), github());
    let hosts = ["api.github.com", "uploads.github.com"];
    let upstream = Upstream::start_as(&setup.ca, Protocol::Http1, &hosts);
    setup.config["egress"]["allow_private"] = json!(hosts);
    setup.config["egress"]["connect_to"] =
        hosts.iter().map(|host| (format!("{host}:443"), upstream.address.to_string())).collect();
    setup.upstream = upstream;
    setup.grant()["where"] = json!({"owner": "acme"});
    let (world, _) = start(setup, &description, &[]);
    world.dir.keyhatch(&["check", "imported.yaml"]).ok();

    let paths = description.parse::<Value>().unwrap()["paths"].take();
    let operations: usize = paths.as_object().unwrap().values().map(|item| item.as_object().unwrap().len()).sum();
    let tools = world.dir.read("imported.yaml").matches("\n  - name: ").count();
    assert!(operations > 1000 && tools * 100 >= operations * 99, "{tools} of {operations}");

    let seen = sent(&world, "issues_create", json!({"owner": "acme", "repo": "web", "title": "T", "labels": ["bug"]}));
    assert_eq!(
        [&seen.host, &seen.target, seen.text()],
        [hosts[0], "/repos/acme/web/issues", r#"{"title":"T","labels":["bug"]}"#]
    );
    assert_eq!(seen.header("authorization"), Some(&*format!("Bearer {SECRET}")));

    // `private` defaults to false: sent unasked, it would publish the repository.
    let seen = sent(&world, "repos_update", json!({"owner": "acme", "repo": "web", "homepage": "h"}));
    assert_eq!(seen.text(), r#"{"homepage":"h"}"#);

    let asset = json!({"owner": "acme", "repo": "web", "release_id": 1, "name": "a.txt", "body": "YQ=="});
    let seen = sent(&world, "repos_upload_release_asset", asset);
    assert_eq!(
        [&seen.host, &seen.target, seen.text()],
        [hosts[1], "/repos/acme/web/releases/1/assets?name=a.txt", "a"]
    );

    world.call("repos_delete", json!({"owner": "other", "repo": "web"})).refused(403, "constraint");
    assert_eq!(world.upstream.requests().len(), 3);
}

#[test]
#[ignore = "needs GitHub's API description"]
fn github_s_whole_description_is_summed_up_and_searched() {
    let (world, _) = start(Setup::new(), github(), &[]);
    let list = |words: &[&str]| world.nh(&[&["list"], words].concat()).ok().stdout;
    let overview = list(&[]);
    assert!(overview.len() < 2000 && overview.contains(" repos (") && overview.contains("nh list WORD"), "{overview}");
    assert_eq!([list(&["api"]), world.nh(&["docs", "api"]).ok().stdout], [&*overview; 2]);
    for (words, best) in [
        (&["create", "an", "issue"][..], "issues_create("),
        (&["Merge pull requests"], "pulls_merge("),
        (&["latest", "release"], "repos_get_latest_release("),
        (&["repos_delete"], "repos_delete("),
    ] {
        let found = list(words);
        assert!(found.lines().nth(1).unwrap().trim().starts_with(best) && found.lines().count() < 30, "{found}");
    }
    assert_contains(&list(&["repos"]), "These are the best 25 of ");
    assert_contains(&list(&["gist", "xylophone"]), "No tool has all of these words");
    assert_contains(&list(&["xylophone"]), "No tool matches `xylophone`");
    assert_eq!(world.mcp("tools/list", json!({}))["tools"][0]["name"], "search");
}

#[test]
#[ignore = "needs Gitea"]
fn tools_imported_from_gitea_s_own_description_run_gitea() {
    let mut setup = Setup::new();
    let gitea = Gitea::start(&setup.dir, &setup.ca);
    setup.dir.env.insert("API_KEY".into(), gitea.token.clone());
    setup.config["egress"]["allow_private"] = json!(["gitea.example"]);
    setup.config["egress"]["connect_to"] = json!({"gitea.example:443": format!("127.0.0.1:{}", gitea.port)});
    let (world, said) = start(setup, gitea.page("/swagger.v1.json"), &["--server", "https://gitea.example"]);
    let counts: Vec<usize> = said.lines().last().unwrap().split(' ').filter_map(|word| word.parse().ok()).collect();
    assert!(counts[0] > 400 && counts[0] == counts[1], "{said}");

    let call = |tool: &str, mut args: Value| {
        (args["owner"], args["repo"]) = (json!("acme"), json!("web"));
        world.nh(&["call", "api", tool, &args.to_string()]).ok().json()
    };
    world.call("create_current_user_repo", json!({"name": "web", "auto_init": true, "default_branch": "main"})).ok();
    call(
        "repo_create_file",
        json!({"filepath": "docs/a b.md", "content": "aGk=", "branch": "main", "new_branch": "docs"}),
    );
    let issue = call("issue_create_issue", json!({"title": "No docs"}));
    call(
        "issue_create_issue_attachment",
        json!({"index": issue["number"], "attachment": "aGk=", "attachment_filename": "log.txt"}),
    );
    call("repo_create_pull_request", json!({"title": "Add docs", "head": "docs", "base": "main"}));

    let read = |path: &str| gitea.api("GET", &format!("/repos/acme/web/{path}"), json!({}));
    assert_eq!(read("contents/docs/a%20b.md?ref=docs")["content"], "aGk=");
    let (issue, pull) = (read("issues/1"), read("pulls/2"));
    assert_eq!([&issue["title"], &issue["assets"][0]["name"]], ["No docs", "log.txt"]);
    assert_eq!([&pull["title"], &pull["head"]["ref"]], ["Add docs", "docs"]);
}
