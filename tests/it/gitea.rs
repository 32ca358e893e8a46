//! The main job, against a real server.

use serde_json::{Value, json};

use crate::support::*;

#[test]
#[ignore = "needs Gitea and the static nh"]
fn a_guest_opens_an_issue_on_gitea_with_a_credential_that_it_never_holds() {
    let mut setup = Setup::new();
    let gitea = Gitea::start(&setup.dir, &setup.ca);
    for name in ["web", "payroll"] {
        gitea.api("POST", "/user/repos", json!({"name": name, "private": true}));
    }
    setup.dir.write("gitea-token", format!("{}\n", gitea.token));
    setup.config["listen"]["guest"] = json!(format!("127.0.0.1:{}", free_port()));
    setup.config["connectors"] = json!([repository().join("config/examples/gitea.yaml")]);
    setup.config["credentials"]["key"] = json!({"connector": "gitea", "fields": {"token": {"file": "gitea-token"}}});
    setup.config["egress"]["allow_private"] = json!(["gitea.example"]);
    setup.config["egress"]["connect_to"] = json!({"gitea.example:443": format!("127.0.0.1:{}", gitea.port)});
    setup.grant()["connector"] = json!("gitea");
    setup.grant()["where"] = json!({"owner": "acme", "repo": "web"});
    let mut world = setup.start();
    assert_eq!(world.dir.keyhatch(&["credential", "verify"]).ok().stdout, "key: ok\n");

    let env = world.dir.keyhatch(&["guest", "env", "--workspace", "acme", "--command", "triage"]).ok().stdout;
    let guest = |tool: &str, args: Value| {
        let mut nh = world.dir.command(built("nh"), &["call", "gitea", tool, &args.to_string()]);
        Output::of(nh.env_clear().envs(env.lines().map(|line| line.split_once('=').unwrap())), "")
    };
    let title = "Login fails for \"é\" & co";
    let created =
        guest("create_issue", json!({"owner": "acme", "repo": "web", "title": title, "body": "Line 1\nLine 2"})).ok();
    let read = guest("get_issue", json!({"owner": "acme", "repo": "web", "index": created.json()["number"]})).ok();
    let refused = guest("create_issue", json!({"owner": "acme", "repo": "payroll", "title": title}));
    assert_eq!((&read.json()["title"], refused.code), (&json!(title), 3));
    assert!(!format!("{env}{created:?}{read:?}{refused:?}").contains(&gitea.token));

    let issues = gitea.api("GET", "/repos/issues/search", json!({}));
    assert_eq!(issues.as_array().unwrap().len(), 1);
    assert_eq!(
        [&issues[0]["title"], &issues[0]["body"], &issues[0]["repository"]["name"]],
        [title, "Line 1\nLine 2", "web"]
    );

    let record = &world.records(3)[0];
    assert_eq!([&record["command"], &record["tool"], &record["outcome"]], ["triage", "create_issue", "ok"]);
    assert_eq!((&record["status"], &record["resource"]), (&json!(201), &json!({"owner": "acme", "repo": "web"})));
    let metrics = world.gateway.probe("/metrics").body;
    assert_contains(
        &metrics,
        r#"keyhatch_calls_total{connector="gitea",door="shim",outcome="ok",tool="create_issue"} 1"#,
    );
    world.assert_never_kept(&gitea.token);
    world.dir.keyhatch(&["audit", "verify"]).ok();
}

#[test]
#[ignore = "needs Gitea"]
fn a_renamed_repository_is_read_only_by_a_grant_that_covers_its_new_name() {
    let mut setup = Setup::new();
    let gitea = Gitea::start(&setup.dir, &setup.ca);
    for (old, new) in [("web", "site"), ("notes", "payroll")] {
        gitea.api("POST", "/user/repos", json!({"name": old, "private": true}));
        gitea.api("POST", &format!("/repos/acme/{old}/issues"), json!({"title": new}));
        gitea.api("PATCH", &format!("/repos/acme/{old}"), json!({"name": new}));
    }
    setup.dir.env.insert("API_KEY".into(), gitea.token.clone());
    setup.config["connectors"] = json!([repository().join("config/examples/gitea.yaml")]);
    setup.config["credentials"]["key"]["connector"] = json!("gitea");
    setup.config["egress"]["allow_private"] = json!(["gitea.example"]);
    setup.config["egress"]["connect_to"] = json!({"gitea.example:443": format!("127.0.0.1:{}", gitea.port)});
    setup.grant()["connector"] = json!("gitea");
    setup.grant()["where"] = json!({"owner": "acme", "repo": ["web", "site", "notes"]});
    let world = setup.start();
    let read = |repo| {
        world.gateway.call(&world.token, "gitea", "get_issue", json!({"owner": "acme", "repo": repo, "index": 1}))
    };
    assert_eq!(read("web").ok().json()["title"], "site");
    assert_contains(&read("notes").refused(403, "not_granted"), "redirected to");
    assert!(!world.dir.read("gitea.log").contains("/repos/acme/payroll/"));
}
