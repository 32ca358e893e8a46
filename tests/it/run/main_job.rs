//! The main job, with only git and curl installed: a guest calls an API, and a person approves its writes.

use std::io::Write;
use std::process::Stdio;

use super::git::{AS_AGENT, CLONE};
use super::*;

#[test]
fn a_guest_reads_at_once_and_writes_after_approval_with_nh_and_curl() {
    let mut setup = fixture();
    setup.config["approvals"]["wait"] = "60s".into();
    setup.upstream.respond(|seen| Reply::new(200, format!("{}\n", seen.header("authorization").unwrap())));
    let script = r#"set -e; nh call api ping; curl -fsS https://api.test/ping
        nh call api create_ticket '{"project": "web", "title": "By nh"}'
        curl -fsS --json '{"title": "By curl"}' https://api.test/projects/web/tickets
        curl -sS --json '{"title": "Unwanted"}' https://api.test/projects/web/tickets"#;
    let mut running = setup.save().spawn(&mut run_command(&setup, "--with api", script), "run.log");
    for (title, verb, sent_so_far) in [("By nh", "approve", 2), ("By curl", "approve", 3), ("Unwanted", "deny", 4)] {
        let approval = next_approval(&setup);
        assert_eq!((&approval["args"]["title"], setup.upstream.requests().len()), (&json!(title), sent_so_far));
        decide(&setup, verb, &approval);
    }
    assert!(running.0.wait().unwrap().success(), "{}", setup.dir.read("run.log"));

    let (output, sent) = (setup.dir.read("run.log"), setup.upstream.requests());
    assert_eq!(output.matches(&format!("Bearer {}\n", "*".repeat(SECRET.len()))).count(), 4, "{output}");
    assert_contains(&output, "approval_denied");
    assert_eq!(Vec::from_iter(sent.iter().map(|seen| &*seen.method)), ["GET", "GET", "POST", "POST"]);
    assert!(sent.iter().all(|seen| seen.header("authorization") == Some(&format!("Bearer {SECRET}"))));
    assert_eq!(records(&setup).iter().filter(|record| record["outcome"] == "ok").count(), 4);
    setup.dir.keyhatch(&["audit", "verify"]).ok();
}

#[test]
fn a_guest_clones_at_once_and_pushes_after_approval() {
    let mut setup = with_git_server();
    setup.config["approvals"]["wait"] = "60s".into();
    let script = format!("{AS_AGENT}; {CLONE}; git rev-parse HEAD >../head; git push -q origin HEAD:refs/heads/work");
    let mut running = setup.save().spawn(&mut run_command(&setup, "--with gitea", &script), "run.log");
    let (approval, head) = (next_approval(&setup), setup.dir.read("head"));
    let update = json!({"ref": "refs/heads/work", "old": "0".repeat(40), "new": head.trim()});
    assert_eq!(approval["args"]["updates"], json!([update]));
    assert_eq!(setup.dir.read("served/refs/heads/work"), "");

    decide(&setup, "approve", &approval);
    assert!(running.0.wait().unwrap().success(), "{}", setup.dir.read("run.log"));
    assert_eq!(setup.dir.read("served/refs/heads/work"), head);
    let basic = base64::Engine::encode(&base64::engine::general_purpose::STANDARD, format!("git:{SECRET}"));
    assert!(
        setup.upstream.requests().iter().all(|seen| seen.header("authorization") == Some(&format!("Basic {basic}")))
    );
}

#[test]
fn git_speaks_http1_to_a_granted_host() {
    let setup = with_git_server();
    let output = run(&setup, "--with gitea", "GIT_TRACE_CURL=1 git ls-remote git@gitea.example:acme/web.git").ok();
    assert_contains(&output.stderr, "GET /acme/web.git/info/refs?service=git-upload-pack HTTP/1.1");
    assert_contains(&output.stdout, "refs/heads/main");
}

/// The upstream is `gitea.example`, and serves the bare repository `served` over git's smart HTTP protocol.
fn with_git_server() -> Setup {
    let mut setup = fixture();
    setup.stand_in_for(&["gitea.example"]);
    setup.dir.env.insert("GITEA_TOKEN".into(), SECRET.into());
    setup.config["connectors"][0] = json!(repository().join("config/examples/gitea.yaml"));
    let create =
        "git init -q -b main seed; git -C seed -c user.name=A -c user.email=a@api.test commit -q --allow-empty -m One
        git clone -q --bare seed served";
    Output::of(&mut setup.dir.command("bash", &["-ec", create]), "").ok();

    let served = setup.dir.path("served");
    setup.upstream.respond(move |seen| serve_git(seen, &served));
    setup
}

pub(super) fn serve_git(seen: &ReceivedRequest, served: &std::path::Path) -> Reply {
    let service = seen.target.rsplit_once("git-").unwrap().1;
    let mut git = Command::new("git");
    git.env_clear().env("PATH", search_path()).args([service, "--stateless-rpc"]);
    let (kind, preamble) = if seen.method == "GET" {
        git.arg("--advertise-refs");
        let line = format!("# service=git-{service}\n");
        ("advertisement", format!("{:04x}{line}0000", line.len() + 4))
    } else {
        ("result", String::new())
    };
    let mut git = git.arg(served).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    git.stdin.take().unwrap().write_all(&seen.body).unwrap();
    let body = [preamble.into_bytes(), git.wait_with_output().unwrap().stdout].concat();
    Reply::new(200, body).header("content-type", &format!("application/x-git-{service}-{kind}"))
}
