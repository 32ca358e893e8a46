//! git in a run, against a real Gitea.

use super::*;

pub const AS_AGENT: &str =
    "git config --global user.name Agent; git config --global user.email agent@gitea.example; set -e";
pub const CLONE: &str = "git clone -q git@gitea.example:acme/web.git; cd web; git commit -q --allow-empty -m Work";

fn with_gitea() -> (Setup, Gitea) {
    let mut setup = fixture();
    let gitea = Gitea::start(&setup.dir, &setup.ca);
    for name in ["web", "payroll"] {
        gitea.api("POST", "/user/repos", json!({"name": name, "private": true, "auto_init": true}));
    }
    setup.dir.env.insert("GITEA_TOKEN".into(), gitea.token.clone());
    setup.config["connectors"] = json!([repository().join("config/examples/gitea.yaml")]);
    setup.config["egress"]["allow_private"] = json!(["gitea.example"]);
    setup.config["egress"]["connect_to"] = json!({"gitea.example:443": format!("127.0.0.1:{}", gitea.port)});
    (setup, gitea)
}

fn refs(gitea: &Gitea) -> Vec<(String, String)> {
    let text = |value: &Value| value.as_str().unwrap().to_string();
    let all = gitea.api("GET", "/repos/acme/web/git/refs", json!({}));
    all.as_array().unwrap().iter().map(|one| (text(&one["ref"]), text(&one["object"]["sha"]))).collect()
}

#[test]
#[ignore = "needs Gitea"]
fn git_clones_and_pushes_within_its_where() {
    let (setup, gitea) = with_gitea();
    let flags = "--with gitea --autonomous gitea --where owner=acme repo=web git_push.ref=refs/heads/agent/*";
    let before = refs(&gitea);
    run(&setup, &format!("{flags} --mode read_only"), &format!("{AS_AGENT}; {CLONE}")).ok();
    for (flags, command, said) in [
        (flags, "git push origin HEAD:main", "constraint: this grant limits `ref`"),
        (flags, "git push origin HEAD:refs/heads/agent/a HEAD:refs/tags/v1", "--where git_push.ref=refs/tags/v1"),
        (flags, "git push -o repo.private=false origin HEAD:refs/heads/agent/a", "push_options"),
        (flags, "git fetch https://gitea.example/acme/payroll", "constraint: this grant limits `repo`"),
        ("--with gitea --mode read_only", "git push origin HEAD:refs/heads/agent/a", "read_only"),
        ("--with gitea --tools gitea.git_fetch", "git push --dry-run origin HEAD:refs/heads/agent/a", "not_granted"),
    ] {
        let output = run(&setup, flags, &format!("cd web; {command}"));
        assert_ne!(output.code, 0, "{command}");
        assert_contains(&output.stderr, said);
    }
    assert_eq!(refs(&gitea), before);

    let large = "cd web; head -c 100M /dev/urandom >large; git -c core.compression=0 add large; git commit -qm Large
        git -c core.compression=0 push -q origin HEAD:refs/heads/agent/large; git rev-parse HEAD";
    let head = run(&setup, flags, large).ok().stdout;
    assert_eq!(refs(&gitea)[0], ("refs/heads/agent/large".into(), head.trim().into()));
    let pushed = records(&setup).into_iter().rfind(|record| record["mutating"] == true).unwrap();
    assert_eq!(pushed["resource"], json!({"owner": "acme", "repo": "web", "ref": ["refs/heads/agent/large"]}));
}

#[test]
#[ignore = "needs Gitea"]
fn approved_pushes_of_any_shape_reach_gitea() {
    let (mut setup, gitea) = with_gitea();
    setup.config["approvals"]["wait"] = "120s".into();
    setup.save();
    // The first has deltas of files that are too large for memory. The second would be thin, if git were not told.
    let script = format!(
        "{AS_AGENT}; {CLONE}; git config core.compression 0; head -c 5M /dev/urandom >large; seq 9000 >text
        mkdir -p a/b; touch a/b/empty; ln -s text link
        for n in 1 2 3; do echo $n | tee -a large >>text; git add .; git commit -qm $n; done
        git tag -am Tag v1; git push -q origin HEAD:refs/heads/work v1
        echo more >>text; git commit -qam More; git push -q origin HEAD:work
        git push -q origin HEAD:refs/heads/same; git rev-parse HEAD >../head"
    );
    let mut running = setup.dir.spawn(&mut run_command(&setup, "--with gitea", &script), "run.log");
    for _ in 0..3 {
        decide(&setup, "approve", &next_approval(&setup));
    }
    assert!(running.0.wait().unwrap().success(), "{}", setup.dir.read("run.log"));
    let (head, refs) = (setup.dir.read("head"), refs(&gitea));
    assert_eq!((&*refs[1].1, &*refs[2].1, &*refs[3].0), (head.trim(), head.trim(), "refs/tags/v1"));
}

#[test]
#[ignore = "needs Gitea"]
fn a_push_takes_one_approval_that_names_its_refs_and_commits() {
    let (mut setup, gitea) = with_gitea();
    let push = "cd web; git push origin HEAD:refs/heads/work";
    let prepare =
        format!("{AS_AGENT}; {CLONE}; head -c 3M /dev/urandom >a; git add a; git commit -qm A; git rev-parse HEAD");
    let head = run(&setup, "--with gitea", &prepare).ok().stdout.trim().to_string();
    let approvals = |setup: &Setup| {
        setup.dir.keyhatch(&["approval", "list", "--all", "--json"]).ok().json().as_array().unwrap().len()
    };

    // Told to wait, git sends the same push again, and that is the one that was approved.
    let retry = format!(
        "{push}; until [ -e ../go ]; do sleep 0.05; done; git push origin HEAD~:refs/heads/work; git push origin HEAD:refs/heads/work"
    );
    let mut running = setup.dir.spawn(&mut run_command(&setup, "--with gitea", &retry), "run.log");
    let approval = next_approval(&setup);
    assert_eq!(approval["args"]["updates"], json!([{"ref": "refs/heads/work", "old": "0".repeat(40), "new": head}]));
    eventually("git's message", || {
        setup.dir.read("run.log").contains("approval_pending: this write waits").then_some(())
    });
    eventually("git's hint", || setup.dir.read("run.log").find("the very same `git push` again"));
    // Too large to be stored, so the gateway cannot send it.
    let sent = setup.dir.keyhatch(&["approval", "approve", approval["id"].as_str().unwrap(), "--run"]);
    assert_contains(&sent.stderr, "it must push or connect again");
    let record = eventually("its record", || records(&setup).into_iter().find(|call| call["outcome"] == "bad_request"));
    let shown = json!([record["tool"], record["mutating"], record["host"], record["resource"]["repo"]]);
    assert_eq!(shown, json!(["git_push", true, "gitea.example", "web"]));
    assert_eq!((sent.code, refs(&gitea).len()), (1, 1));
    setup.dir.write("go", "");
    assert!(running.0.wait().unwrap().success(), "{}", setup.dir.read("run.log"));
    assert_eq!((&refs(&gitea)[1].1, approvals(&setup)), (&head, 2));

    setup.config["approvals"]["wait"] = "60s".into();
    setup.save();
    let mut running =
        setup.dir.spawn(&mut run_command(&setup, "--with gitea", "cd web; git push origin :work"), "run.log");
    decide(&setup, "approve", &next_approval(&setup));
    assert!(running.0.wait().unwrap().success(), "{}", setup.dir.read("run.log"));
    assert_eq!((refs(&gitea).len(), approvals(&setup)), (1, 3));
}

#[test]
#[ignore = "needs Gitea"]
fn under_a_target_only_a_routine_push_reaches_gitea_unseen() {
    let (mut setup, gitea) = with_gitea();
    let flags = "--with gitea --target gitea:acme/web";
    let script = format!(
        "{AS_AGENT}; {CLONE}; git push -q origin HEAD:refs/heads/work
        echo more >>README.md; git commit -qam More; git push -q origin HEAD:work; git rev-parse HEAD"
    );
    let head = run(&setup, flags, &script).ok().stdout;
    let before = refs(&gitea);
    assert_eq!(before[1], ("refs/heads/work".into(), head.trim().into()));

    let workflow = "mkdir -p .gitea/workflows; echo a >.gitea/workflows/a.yml; git add .; git commit -qm CI";
    setup.config["approvals"]["wait"] = "60s".into();
    setup.save();
    for (command, reason) in [
        ("git push origin HEAD:main", "is the default branch"),
        ("git push origin +HEAD~:work", "it forces"),
        (&format!("{workflow}; git push origin HEAD:work"), "changes the protected path"),
    ] {
        let script = format!("{AS_AGENT}; cd web; {command}");
        let mut running = setup.dir.spawn(&mut run_command(&setup, flags, &script), "run.log");
        let approval = next_approval(&setup);
        let summary = &approval["push"];
        assert_contains(&summary["not_routine"].to_string(), reason);
        assert_contains(summary["refs"][0]["diff"].as_str().unwrap(), "\n+++ b/");
        assert_eq!(summary["left_out"], json!([]));
        decide(&setup, "deny", &approval);
        assert!(!running.0.wait().unwrap().success());
    }
    assert_eq!(refs(&gitea), before);
}
