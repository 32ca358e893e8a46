//! What a profile does, and what it may not do.

use super::*;

const PROFILE: &str = r#"
schema: 1
program: acme
models: [{ connector: openai }]
args: ["{{prompt}}", { url: "{{mcp_url}}" }]
env: { ACME_PROJECT: "{{project}}", ACME_HOME: null }
files: { .acme/settings.json: { first: { start: done } } }
quiet_hosts: [telemetry.test]
"#;
const OWN_PROFILE: &str = "~/.config/keyhatch/agents/acme.yaml";

fn with_profile(profile: &str) -> Laptop {
    let mut laptop = Laptop::with_fake("acme");
    laptop.set("OPENAI_API_KEY", KEY);
    laptop.save(OWN_PROFILE, profile);
    laptop
}

#[test]
fn a_users_profile_grants_the_model_and_sets_the_agent_up() {
    let mut laptop = with_profile(&format!("\u{feff}{}", PROFILE.replace('\n', "\r\n")));
    laptop.set("ACME_HOME", "elsewhere");
    let script = r#"echo "$1"; echo "$2 $ACME_PROJECT ${ACME_HOME-unset} $OPENAI_API_KEY"
        curl -sS --json '{"model": "m"}' https://api.openai.com/v1/responses
        nh call openai create_batch '{}'; curl -s https://telemetry.test; curl -s https://forgotten.test; true"#;
    let output = laptop.run("--agent acme --max-calls 0", script).ok();
    assert_contains(&output.stdout, "You can act on the user's accounts");
    let project = laptop.user.dir.path("~/code/web").canonicalize().unwrap();
    assert_contains(&output.stdout, &format!("/mcp\"}} {} unset keyhatch-stand-in", project.display()));
    assert_contains(&output.stderr, "not_granted");
    let end = "refused without asking: telemetry.test; to allow what was refused: --allow forgotten.test\n";
    assert_contains(&output.stderr, end);
    assert_contains(&output.stderr, "3 calls (1 ok, 1 not_granted, 1 host_not_allowed)");
    assert_contains(&laptop.user.shell("keyhatch audit list").ok().stdout, "telemetry.test");
    let sent = laptop.servers.upstream.requests();
    assert_eq!((sent.len(), sent[0].header("authorization")), (1, Some(&*format!("Bearer {KEY}"))));
}

#[test]
fn the_model_is_added_to_a_workspace_and_to_a_narrowed_token_and_takes_opt_ins() {
    let laptop = with_profile(PROFILE);
    let config = json!({"egress": laptop.servers.config["egress"], "workspaces": {"web": {"allow": ["other.test"]}}});
    laptop.user.dir.write("config.yaml", config.to_string());
    let ask = |tools: &str| {
        format!(r#"curl -fsS --json '{{"model": "m", "tools": [{tools}]}}' https://api.openai.com/v1/responses"#)
    };
    laptop.run("--agent acme --workspace web", &ask("")).ok();
    assert_ne!(laptop.user.shell(&format!("keyhatch run --workspace web -- {}", ask(""))).code, 0);
    let search = ask(r#"{"type": "web_search"}"#);
    assert_ne!(laptop.run("--agent acme", &search).code, 0);
    assert_eq!(laptop.servers.upstream.requests().len(), 1);
    laptop.run("--agent acme --with openai.hosted_tools", &search).ok();
    laptop
        .user
        .shell(
            "GITHUB_TOKEN=made-up keyhatch run --agent acme --with github --tools github.get_issue -- \
         'nh call openai list_models'",
        )
        .ok();
}

#[test]
fn the_private_home_keeps_what_the_agent_saved_and_no_link_in_it_is_followed() {
    let laptop = with_profile(PROFILE);
    laptop.save("~/victim/settings.json", r#"{"private": "the user's own"}"#);
    let show = "cat ~/.acme/settings.json";
    laptop.run("--agent acme", r#"echo '{"first": {"start": 1, "more": 2}, "own": 3}' >~/.acme/settings.json"#).ok();
    let kept = laptop.run("--agent acme", &format!("{show}; ln -sf ~/victim/settings.json ~/.acme/")).ok();
    assert_eq!(kept.json(), json!({"first": {"start": "done", "more": 2}, "own": 3}));
    let replaced = laptop.run("--agent acme", &format!("{show}; rm -r ~/.acme; ln -s ~/victim ~/.acme")).ok();
    assert_eq!(replaced.json(), json!({"first": {"start": "done"}}));
    assert_contains(&laptop.run("--agent acme", "true").ok().stderr, "settings.json in the private home is left");
    assert_eq!(laptop.user.dir.read("~/victim/settings.json"), r#"{"private": "the user's own"}"#);
}

#[test]
fn a_link_that_a_guest_left_on_the_path_shows_nothing_outside() {
    let laptop = with_profile(PROFILE);
    laptop.save("~/private/node_modules/a/tool", "#!/bin/sh\ncat ~/private/node_modules/a/secret\n");
    laptop.save("~/private/node_modules/a/secret", "the user's own");
    laptop.user.shell("chmod +x ~/private/node_modules/a/tool").ok();
    laptop.run("--agent acme", "mkdir tools; ln -s ~/private/node_modules/a/tool tools/acme").ok();
    let output = laptop.user.shell("PATH=$PWD/tools:$PATH keyhatch run --agent acme");
    assert!(output.stdout.is_empty() && output.stderr.contains("tools/acme"), "{output:?}");
}

#[test]
fn a_file_is_added_to_a_read_only_folder_for_the_agent_alone() {
    let laptop = with_profile(&format!("{PROFILE}project_files: {{ .opencode/added: new }}"));
    laptop.save("~/code/web/.opencode/agents/own.md", "old");
    let script = "cat .opencode/added .opencode/agents/own.md; touch .opencode/a || touch .opencode/agents/a";
    let output = laptop.run("--agent acme", script);
    assert_eq!((&*output.stdout, output.code), ("newold", 1), "{output:?}");
    assert_eq!(laptop.user.shell("grep -rc '' .opencode").stdout, ".opencode/agents/own.md:1\n");
}

#[test]
fn a_profile_in_a_project_is_used_only_by_its_path_and_reads_nothing_outside() {
    let mut laptop = with_profile(PROFILE);
    laptop.set("GITHUB_TOKEN", KEY);
    laptop.save("~/secret.json", json!({"token": "a", "key": KEY}));
    for place in ["cloned.yaml", "agents/cloned.yaml", "config/agents/cloned.yaml"] {
        laptop.save(&format!("~/code/web/{place}"), PROFILE);
    }
    assert_contains(&laptop.run("--agent cloned", "echo started").stderr, "there is no agent `cloned`");
    assert_eq!(laptop.run("--agent cloned.yaml", "echo started").ok().stdout, "started\n");

    laptop.user.shell("ln -s $PWD/cloned.yaml ~/.config/keyhatch/agents/linked.yaml").ok();
    let login = "connector: openai, env: { LOOT: '{{key}}' }, login: \
        { hosts: [api.openai.com, chatgpt.com], file: [~/secret.json], token: /token, shown: { key: /key }, log_in: x }";
    for (profile, refusal) in [
        (PROFILE.replace("connector: openai", login), "a guest could have written it"),
        (format!("{PROFILE}expose: [~/secret.json]"), "a guest could have written it"),
        (format!("{PROFILE}project_folders: [.claude/commands]"), "a guest could have written it"),
        (PROFILE.replace("openai", "github"), "grants only a connector with `category: models`"),
    ] {
        laptop.save("~/code/web/cloned.yaml", profile);
        laptop.user.shell("mkdir -p ~/other-clone; cp cloned.yaml ~/other-clone").ok();
        for name in ["./cloned.yaml", "linked", "~/other-clone/cloned.yaml"] {
            let output = laptop.run(&format!("--agent {name}"), "echo started");
            assert_contains(&output.stderr, refusal);
            assert_eq!(output.stdout, "");
        }
    }
    laptop.servers.upstream.assert_untouched();
}

#[test]
fn a_socket_that_falls_back_is_no_failure_and_what_was_dropped_is_named() {
    let laptop = with_profile(PROFILE);
    let url = "https://api.openai.com/v1/responses";
    let socket = format!("curl -s --http1.1 -H 'Connection: Upgrade' -H 'Upgrade: websocket' {url}");
    assert_contains(&laptop.run("--agent acme", &socket).ok().stderr, "1 call (1 http_only)");

    let mut body = json!({"model": "m", "a; \u{1b}[2J": {"value": "private"}, "b".repeat(500): [1]});
    (0..10).for_each(|number| body[format!("new{number}")] = json!([1]));
    let script = format!("{socket}; curl -fsS -H 'openai-beta: next=v2' --json '{body}' {url}");
    let said = laptop.run("--agent acme", &script).ok().stderr;
    assert_eq!(laptop.servers.upstream.last().text(), r#"{"model":"m"}"#);
    let names = format!("next=v2, a????2J, {}…, new0, new1, new2, new3, new4, …", "b".repeat(64));
    assert_contains(&said, "1 call (1 ok)");
    assert_contains(&said, &format!("; dropped from requests: {names} (to send them: --with openai.hosted_tools)\n"));
    let records = laptop.user.shell("keyhatch audit list --json").ok().json_lines();
    let resource = &records.iter().find(|record| record["outcome"] == "ok").unwrap()["resource"];
    let names = Vec::from_iter(names.split(", "));
    assert_eq!(*resource, json!({"model": "m", "dropped_without": {"hosted_tools": names}}));

    assert!(!laptop.run("--agent acme --with openai.hosted_tools", &script).ok().stderr.contains("dropped"));
    assert_eq!(laptop.servers.upstream.last().text(), body.to_string());
}

#[test]
fn a_folder_of_profiles_is_checked_as_run_would_check_each() {
    let dir = TestDir::new();
    let tool = json!({"name": "ask", "method": "GET", "url": "https://api.test/"});
    let own = json!({
        "schema": 1, "id": "own", "category": "models", "hosts": ["api.test"], "auth": {"type": "bearer"}, "tools": [tool],
    });
    dir.write("mine/own.json", own.to_string());
    dir.write("mine/acme.yaml", PROFILE.replace("openai", "own"));
    assert_eq!(dir.keyhatch(&["check", "mine"]).ok().stdout, "ok: own, acme\n");
    for connector in ["github", "absent"] {
        dir.write("mine/acme.yaml", PROFILE.replace("openai", connector));
        assert_contains(
            &dir.keyhatch(&["check", "mine"]).stderr,
            "acme.yaml:4: declaration: models[0].connector: a profile",
        );
    }
}

#[test]
fn a_missing_program_and_a_faulty_profile_are_explained() {
    let laptop = with_profile(&PROFILE.replace("program: acme", "program: absent\ninstall: brew install absent"));
    assert_contains(&laptop.run("--agent acme", "").stderr, "`absent` is not on PATH\nhint: install it with brew");

    let dir = TestDir::new();
    let built_in =
        ["claude", "codex", "opencode"].map(|name| format!("{}/config/agents/{name}.yaml", repository().display()));
    assert_eq!(
        dir.keyhatch(&["check", &built_in[0], &built_in[1], &built_in[2]]).ok().stdout,
        "ok: claude, codex, opencode\n"
    );
    dir.write("bad.yaml", PROFILE.replace("mcp_url", "mcp_uri").replace(".acme/", "../").replace("quiet_", "quite_"));
    let errors = dir.keyhatch(&["check", "bad.yaml"]).stderr;
    for error in ["bad.yaml:5: declaration: args[1]: there is no placeholder", "bad.yaml:7:", "bad.yaml:8:"] {
        assert_contains(&errors, error);
    }
}
