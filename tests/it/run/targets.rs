//! `run --target`, with real git.

use super::*;

/// `api` has repositories as targets, and the project is a repository with no remote.
fn with_repositories() -> Setup {
    let mut setup = fixture();
    let input =
        json!({"properties": {"owner": {"type": "string", "audit": true}, "repo": {"type": "string", "audit": true}}});
    let (url, issues) = ("https://api.test/{owner}/{repo}.git", "https://api.test/repos/{owner}/{repo}/issues");
    setup.connector["targets"] = json!({"repository": {"value": "{owner}/{repo}", "ignore_case": true}});
    setup.connector["tools"] = json!([
        {"name": "git_fetch", "method": "POST", "git": "fetch", "url": url, "input": input},
        {"name": "list_issues", "method": "GET", "url": issues, "input": input},
        {"name": "create_issue", "method": "POST", "url": issues, "input": input, "routine": true},
    ]);
    git(&setup, &["init", "-q"]);
    setup
}

fn git(setup: &Setup, args: &[&str]) {
    Output::of(&mut setup.dir.command("git", args), "").ok();
}

fn call(tool: &str, owner: &str, repo: &str) -> String {
    format!("nh call api {tool} '{}'\n", json!({"owner": owner, "repo": repo}))
}

#[test]
fn the_working_folders_origin_is_the_target_however_it_is_spelled() {
    let setup = with_repositories();
    assert_contains(&run(&setup, "--with api --target .", "touch ran").stderr, "has no `origin`");
    git(&setup, &["remote", "add", "origin", "https://ada:hunter2@other.test/acme/web"]);
    let refused = run(&setup, "--with api --target .", "touch ran").stderr;
    assert!(refused.contains("not a repository of a granted connector") && !refused.contains("hunter2"), "{refused}");
    assert!(!setup.dir.path("ran").exists());

    for url in ["https://ada:hunter2@API.test/acme/web/", "git@api.test:acme/web.git", "ssh://git@api.test:22/acme/web"]
    {
        git(&setup, &["remote", "set-url", "origin", url]);
        let output = run(&setup, "--with api --target .", &call("create_issue", "Acme", "web")).ok();
        assert_contains(&output.stderr, "keyhatch: the target is api:acme/web\n");
    }
    assert_eq!(setup.upstream.requests().len(), 3);
}

#[test]
fn a_likely_mistake_in_a_target_is_answered_with_the_right_one() {
    let setup = with_repositories();
    for target in [
        "acme/web",
        "api:acme/web.git",
        "api.test/acme/web",
        "git@api.test:acme/web.git",
        "https://ada:hunter2@api.test/acme/web",
    ] {
        let refused = run(&setup, &format!("--with api --target {target}"), "touch ran").stderr;
        assert!(refused.contains("Did you mean `api:acme/web`?") && !refused.contains("hunter2"), "{refused}");
    }
    git(&setup, &["remote", "add", "origin", "git@api-work:acme/web.git"]);
    let refused = run(&setup, "--with api --target ./", "touch ran").stderr;
    assert!(refused.contains("`origin`, on `api-work`,") && refused.contains("api:acme/web"), "{refused}");
    assert!(!setup.dir.path("ran").exists());
}

#[test]
fn targets_are_whole_values_and_the_summary_advises_them() {
    let setup = with_repositories();
    let script =
        [("acme", "lib"), ("other", "web"), ("acme/web", "x")].map(|(owner, repo)| call("list_issues", owner, repo));
    let output = run(&setup, "--with api --target api:acme/web api:other/lib api:acme/web/x", &script.concat());
    assert_contains(&output.stderr, "routine writes too): --target api:acme/lib --target api:other/web\n");

    let output = run(&setup, "--with api --where owner=acme repo=web", &call("list_issues", "other", "lib"));
    assert_contains(&output.stderr, "in place of --where: --target api:acme/web --target api:other/lib\n");
    setup.upstream.assert_untouched();
}

#[test]
fn the_summary_advises_no_autonomy_under_a_target_and_nothing_that_a_person_denied() {
    let mut setup = with_repositories();
    setup.connector["tools"][2].as_object_mut().unwrap().remove("routine");
    setup.save();
    let rest = call("create_issue", "acme", "web") + &call("list_issues", "acme", "lib");
    let script = format!("{}until [ -e go ]; do sleep 0.05; done\n{rest}", call("list_issues", "acme", "secrets"));
    let mut running = setup.dir.spawn(&mut run_command(&setup, "--with api --target api:acme/web", &script), "run.log");
    decide(&setup, "deny", &next_approval(&setup));
    setup.dir.write("go", "");
    running.0.wait().unwrap();
    assert_contains(&setup.dir.read("run.log"), "routine writes too): --target api:acme/lib\n");
    setup.upstream.assert_untouched();
}

#[test]
fn a_public_repository_is_cloned_with_no_credential_and_a_private_one_waits() {
    let setup = with_repositories();
    let script =
        "git init -q lib; git -C lib -c user.name=A -c user.email=a@api.test commit -q --allow-empty -m Public";
    Output::of(&mut setup.dir.command("bash", &["-c", script]), "").ok();
    let folder = setup.dir.path("lib");
    setup.upstream.respond(move |seen| {
        if !seen.target.starts_with("/other/lib") {
            return Reply::new(401, "");
        }
        let (mut git, is_discovery) = (Command::new("git"), seen.method == "GET");
        git.args(["upload-pack", "--stateless-rpc"]).args(is_discovery.then_some("--advertise-refs")).arg(&folder);
        git.env("GIT_PROTOCOL", "version=2").stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::piped());
        let mut child = git.spawn().unwrap();
        std::io::Write::write_all(&mut child.stdin.take().unwrap(), &seen.body).unwrap();
        let kind = if is_discovery { "advertisement" } else { "result" };
        Reply::new(200, child.wait_with_output().unwrap().stdout)
            .header("content-type", &format!("application/x-git-upload-pack-{kind}"))
    });
    let script = "cd /tmp; git clone -q https://api.test/other/lib; git -C lib log --format=%s
        git clone -q https://api.test/acme/secrets";
    let output = run(&setup, "--with api --target api:acme/web --allow api.test", script);
    assert_eq!(output.stdout, "Public\n");
    assert_contains(&output.stderr, "approval_pending");
    assert!(setup.upstream.requests().iter().all(|seen| seen.header("authorization").is_none()));
}
