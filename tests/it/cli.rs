use serde_json::json;

use crate::support::*;

#[test]
fn a_workspace_with_nothing_attached_gets_no_token() {
    let mut setup = Setup::new();
    setup.grant()["credential"] = json!(null);
    setup.config["workspaces"]["empty"] = json!({});
    let dir = setup.save();
    for workspace in ["acme", "empty"] {
        let output = dir.keyhatch(&["token", "mint", "--workspace", workspace]);
        assert_eq!((output.code, output.stdout.as_str()), (1, ""));
        for what in ["env", "prompt"] {
            assert_eq!(dir.keyhatch(&["guest", what, "--workspace", workspace]).ok().stdout, "");
        }
    }
    assert_eq!(
        dir.keyhatch(&["token", "mint", "--workspace", "acme", "--mode", "mock"]).ok().stdout.split('.').count(),
        3
    );
}

#[test]
fn mint_refuses_a_token_that_would_not_do_what_was_asked() {
    let setup = Setup::new();
    let cases: [(&[&str], _); 3] = [
        (&["--workspace", "acmee"], "Did you mean `acme`?"),
        (&["--workspace", "acme", "--ttl", "25h"], "limits.max_ttl"),
        (&["--workspace", "acme", "--tools", "api.pign"], "Did you mean `api.ping`?"),
    ];
    for (flags, said) in cases {
        let output = setup.save().keyhatch(&[&["token", "mint"], flags].concat());
        assert_eq!((output.code, output.stdout.as_str()), (1, ""));
        assert_contains(&output.stderr, said);
    }
}

#[test]
fn guest_env_and_prompt_give_a_guest_what_it_needs_and_no_secret() {
    let mut setup = Setup::new();
    setup.config["public_url"] = json!("http://gateway:3001/");
    setup.config["workspaces"]["open"] =
        json!({"allow": ["*.mirror.test", {"host": "packages.test", "methods": ["get"]}]});
    let dir = setup.save();
    let env = dir.keyhatch(&["guest", "env", "--workspace", "acme"]).ok().stdout;
    assert!(
        env.starts_with("NH_API_URL=http://gateway:3001/connector\nNH_CALL_TOKEN=ey") && !env.contains(SECRET),
        "{env}"
    );
    assert_contains(&env, "\nNH_MCP_URL=http://gateway:3001/mcp\n");
    let prompt = dir.keyhatch(&["guest", "prompt", "--workspace", "acme"]).ok().stdout;
    ["nh list", "nh docs", "nh call", "Connected: api"].iter().for_each(|part| assert_contains(&prompt, part));

    let env = dir.keyhatch(&["guest", "env", "--workspace", "open"]).ok().stdout;
    assert!(env.contains("https_proxy=http://guest:ey") && !env.contains("NH_"), "{env}");
}

#[test]
fn explain_gives_the_decision_and_the_masked_request_and_sends_nothing() {
    let mut setup = Setup::new();
    setup.grant()["autonomous"] = json!(false);
    setup.connector["auth"]["query"] = json!({"key": "{token}"});
    let explain = |args: &[&str]| setup.save().keyhatch(&[&["explain", "--workspace", "acme"], args].concat());
    let allowed = explain(&["api", "ping"]).ok().stdout;
    assert_eq!(
        allowed,
        "allowed: it is granted, and only reads\ntool: api.ping\n\nGET https://api.test/ping?key=***\nauthorization: Bearer ***\n"
    );

    let write = ["api", "create_ticket", r#"{"project":"web","title":"t"}"#, "--json"];
    let held = explain(&write);
    assert_eq!((held.code, &held.json()["request"]["body"]), (4, &json!(r#"{"title":"t"}"#)));
    let refused = explain(&[&write[..], &["--mode", "read_only"]].concat());
    assert_eq!((refused.code, &refused.json()["code"]), (3, &json!("read_only")));
    setup.upstream.assert_untouched();
}

#[test]
fn with_no_file_the_built_ins_are_listed_and_a_file_may_replace_one() {
    let ids = |dir: &TestDir| {
        Vec::from_iter(
            dir.keyhatch(&["connector", "list", "--json"]).json().as_array().unwrap().iter().map(|c| c["id"].clone()),
        )
    };
    let built_in = ids(&TestDir::new());
    assert!(built_in.contains(&json!("github")) && built_in.contains(&json!("http")));

    let mut setup = Setup::new();
    setup.connector["id"] = json!("github");
    setup.config = json!({"connectors": ["api.json"]});
    assert_eq!(ids(setup.save()), built_in);
    assert_contains(&setup.dir.keyhatch(&["connector", "show", "github"]).ok().stdout, "GET https://api.test/ping");
}

#[test]
fn completions_load_in_bash() {
    let dir = TestDir::new();
    let script = dir.keyhatch(&["completions", "bash"]).ok().stdout;
    let ask = "COMP_WORDS=(keyhatch audit ver); COMP_CWORD=2; _keyhatch keyhatch ver audit; echo ${COMPREPLY[@]}";
    assert_eq!(Output::of(&mut dir.command("bash", &[]), &format!("{script}\n{ask}")).ok().stdout, "verify\n");
}
