//! The services' own client libraries, under `keyhatch run`.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::*;

/// Runs a script that calls every tool of `id` but those `left_out`, which only a call by name can reach.
fn drive(id: &str, script: &str, left_out: &[&str]) -> Setup {
    let mut setup = service(id);
    let modules = tool("node/node_modules");
    setup.dir.env.insert("NODE_PATH".into(), modules.display().to_string());
    let (python, path) = (tool("venv/bin/python"), repository().join("tests/it/scripts/catalogue").join(script));
    let program = if script.ends_with(".py") { python.to_str().unwrap() } else { "node" };
    let flags = ["run", "--with", id, "--autonomous", id, "--max-calls", "200", "--"];
    setup.save().keyhatch(&[&flags[..], &[program, path.to_str().unwrap(), id]].concat()).ok();

    let (records, declared) = (setup.dir.keyhatch(&["audit", "list", "--json"]).ok().json_lines(), declaration(id));
    assert!(records.iter().all(|record| record["outcome"] == "ok"), "{records:#?}");
    let called = BTreeSet::from_iter(records.iter().map(|record| text(&record["tool"])));
    let names = items(&declared["tools"]).iter().map(|tool| text(&tool["name"]));
    assert_eq!(Vec::from_iter(names.filter(|name| !called.contains(name))), left_out);

    let authorization = match id {
        "jira" => format!("Basic {}", BASE64.encode(format!("ada@acme.test:{KEY}"))),
        "linear" => KEY.into(),
        _ => format!("Bearer {KEY}"),
    };
    assert_eq!(received(&setup).len(), records.len());
    for seen in received(&setup) {
        assert_eq!((seen.header("authorization"), seen.header("private-token")), (Some(&*authorization), None));
    }
    setup
}

fn request_to(setup: &Setup, method: &str, start: &str) -> ReceivedRequest {
    received(setup).into_iter().find(|seen| seen.method == method && seen.target.starts_with(start)).unwrap()
}

#[test]
#[ignore = "needs Slack's SDKs"]
fn both_of_slacks_sdks_call_every_tool() {
    for script in ["slack_calls.py", "node_calls.cjs"] {
        let setup = drive("slack", script, &[]);
        let posted: Value = request_to(&setup, "POST", "/api/chat.postMessage").text().parse().unwrap();
        let blocks = json!([{"type": "divider"}]);
        let expected = json!({
            "channel": "C1", "text": "a & b", "blocks": blocks, "mrkdwn": true, "unfurl_links": false, "unfurl_media": false,
        });
        assert_eq!(posted, expected, "{script}");
        let listed = request_to(&setup, "GET", "/api/conversations.list").target;
        assert!(listed.contains("exclude_archived=true") && listed.contains("types=public_channel,im"), "{listed}");
        assert!(!format!("{:?}", received(&setup)).contains("xoxb-own"), "{script}");
    }
}

#[test]
#[ignore = "needs Google's Python client"]
fn googles_client_calls_every_tool() {
    drive("gmail", "google_calls.py", &["send_message", "create_draft"]);
    drive("google_calendar", "google_calls.py", &[]);
    let setup = drive("google_drive", "google_calls.py", &[]);
    let written = request_to(&setup, "PATCH", "/upload/");
    assert_eq!((written.header("content-type"), written.text()), (Some("text/markdown"), "# Plan"));
    assert!(request_to(&setup, "POST", "/upload/").header("content-type").unwrap().starts_with("multipart/related;"));
}

#[test]
#[ignore = "needs Stripe's SDK"]
fn stripes_sdk_calls_every_tool() {
    let refund = request_to(&drive("stripe", "stripe_calls.py", &[]), "POST", "/v1/refunds");
    assert_eq!(refund.text(), "charge=ch_1&amount=500&metadata[team]=support");
    assert_eq!(refund.header("idempotency-key"), Some("refund-1"));
    assert!(refund.header("stripe-version").is_some());
}

#[test]
#[ignore = "needs Stripe's SDK"]
fn stripes_sdk_is_held_to_a_bound_and_to_an_exception_on_metadata() {
    let (setup, python) = (service("stripe"), tool("venv/bin/python"));
    let script = repository().join("tests/it/scripts/catalogue/stripe_limits.py");
    let flags = "run --with stripe.create_refund --autonomous stripe --where amount<=5000 metadata.team!=internal-* --";
    let args = Vec::from_iter(flags.split(' ').chain([&python, &script].map(|path| path.to_str().unwrap())));
    setup.save().keyhatch(&args).ok();
    let sent = Vec::from_iter(received(&setup).iter().map(|seen| seen.text().to_string()));
    assert_eq!(sent, ["charge=ch_1&amount=5000&metadata[team]=support"]);
}

#[test]
#[ignore = "needs Notion's SDK"]
fn notions_sdk_calls_every_tool_in_its_own_version() {
    let setup = drive("notion", "node_calls.cjs", &[]);
    assert!(received(&setup).iter().all(|seen| seen.header("notion-version") == Some("2025-09-03")));
}

#[test]
#[ignore = "needs Linear's SDK"]
fn linears_sdk_calls_every_graphql_tool() {
    let declared = declaration("linear");
    let fixed = items(&declared["tools"]).iter().filter(|tool| tool["graphql"].is_null());
    drive("linear", "node_calls.cjs", &Vec::from_iter(fixed.map(|tool| text(&tool["name"]))));
}

#[test]
#[ignore = "needs Sentry's SDK"]
fn sentrys_sdk_calls_every_tool() {
    drive("sentry", "node_calls.cjs", &[]);
}

#[test]
#[ignore = "needs python-gitlab"]
fn python_gitlab_calls_every_tool_of_the_api() {
    drive("gitlab", "gitlab_calls.py", &["git_fetch", "git_push"]);
}

#[test]
#[ignore = "needs the Python package jira"]
fn the_jira_package_calls_every_tool() {
    drive("jira", "jira_calls.py", &["list_issues"]);
}

#[test]
fn git_reaches_a_gitlab_project_in_a_subgroup_that_origin_names() {
    let setup = service("gitlab");
    let git = |args: &[&str]| Output::of(&mut setup.dir.command("git", args), "").ok();
    git(&["init", "--quiet"]);
    git(&["remote", "add", "origin", "git@gitlab.com:acme/apps/web.git"]);
    setup.upstream.respond(|_| {
        let refs = format!("001e# service=git-upload-pack\n0000003e{} refs/heads/main\0\n0000", "a".repeat(40));
        Reply::new(200, refs).header("content-type", "application/x-git-upload-pack-advertisement")
    });
    let script = "git ls-remote origin && ! git ls-remote https://gitlab.com/acme/apps/web/other.git";
    let output = setup.save().keyhatch(&["run", "--with", "gitlab", "--target", ".", "--", "bash", "-c", script]).ok();
    assert_contains(&output.stderr, "the target is gitlab:acme/apps/web");
    assert_contains(&output.stdout, "refs/heads/main");
    let [seen] = &received(&setup)[..] else { panic!("{:?}", received(&setup)) };
    assert_eq!(seen.target, "/acme/apps/web.git/info/refs?service=git-upload-pack");
    assert_eq!(seen.header("authorization"), Some(&*format!("Basic {}", BASE64.encode(format!("oauth2:{KEY}")))));
}

#[test]
#[ignore = "needs glab"]
fn glabs_everyday_commands_work() {
    const SCRIPT: &str = "set -e; export GLAB_CHECK_UPDATE=false GLAB_SEND_TELEMETRY=false GLAB_NO_PROMPT=1
        git init --quiet . && git remote add origin https://gitlab.com/acme/web.git
        for command in 'issue list' 'issue view 7 --comments' 'issue create -t a -d b -y' 'issue note 7 -m a' \
            'issue close 7' 'label list' 'mr list' 'mr view 7 --comments' 'mr diff 7' 'mr note 7 -m a' \
            'mr create -s a -b main -t a -d b -y' 'mr approve 7' 'mr merge 7 -y' 'ci list' 'ci get -p 300' 'ci trace 301'
        do $0 $command -R acme/web; done";
    let (setup, glab) = (service("gitlab"), tool("conda/bin/glab"));
    let flags = "run --with gitlab --autonomous gitlab -- bash -c".split(' ');
    let script = format!("cd $(mktemp -d); {SCRIPT}");
    setup.save().keyhatch(&Vec::from_iter(flags.chain([&*script, glab.to_str().unwrap()]))).ok();
    let records = setup.dir.keyhatch(&["audit", "list", "--json"]).ok().json_lines();
    assert!(records.iter().all(|record| record["outcome"] == "ok"), "{records:#?}");
    assert_eq!(received(&setup).iter().filter(|seen| seen.method != "GET").count(), 7);
}
