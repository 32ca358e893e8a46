//! An agent's own login stays outside, and is only read.

use super::*;

const ASK: &str = r#"curl -sS -H "Authorization: Bearer $CLAUDE_CODE_OAUTH_TOKEN" https://api.anthropic.com/v1/models"#;

#[test]
fn a_login_is_added_on_the_way_out_and_no_guest_can_read_it() {
    let mut laptop = Laptop::with_fake("codex");
    let login = codex_login(now() + 3600);
    laptop.save(CODEX_LOGIN, &login);
    laptop.save(CLAUDE_LOGIN, claude_login(KEY, now() + 3600));
    laptop.set("OPENAI_API_KEY", "a-key-that-is-billed-by-use");
    laptop.servers.upstream.respond(|seen| Reply::new(200, seen.header("authorization").unwrap().to_string()));
    let script = "env; cat ~/.codex/auth.json; curl -sS https://chatgpt.com/backend-api/wham/usage";
    let output = laptop.run("--agent codex", script).ok().stdout;
    assert_contains(&output, r#""account_id":"account-7""#);
    assert!(!output.contains(KEY) && !output.contains("billed") && output.contains("Bearer ***"), "{output}");
    let sent = format!("Bearer {}", login["tokens"]["access_token"].as_str().unwrap());
    assert_eq!(laptop.servers.upstream.last().header("authorization"), Some(&*sent));

    let exposed = laptop.user.run("--expose ~", "ls ~/.claude ~/.codex; cat ~/.codex/auth.json ~/.claude/.cred*").ok();
    assert!(exposed.stdout.contains("auth.json") && !exposed.stdout.contains(KEY), "{exposed:?}");
    assert_eq!(laptop.user.dir.read(CODEX_LOGIN), login.to_string());

    laptop.run("--agent codex --with openai", "curl -sS https://api.openai.com/v1/models").ok();
    assert_eq!(laptop.servers.upstream.last().header("authorization"), Some("Bearer a-key-that-is-billed-by-use"));
}

#[test]
fn a_key_and_a_subscription_each_reach_only_their_own_host() {
    let script = "curl -s https://api.openai.com/v1/models; curl -s https://chatgpt.com/backend-api/wham/usage
        nh call openai list_models; nh call openai chatgpt_get_usage; true";
    let mut laptop = Laptop::with_fake("codex");
    let hosts_reached = |laptop: &Laptop, flags: &str| {
        let before = laptop.servers.upstream.requests().len();
        laptop.run(flags, script).ok();
        Vec::from_iter(laptop.servers.upstream.requests().iter().skip(before).map(|seen| seen.host.clone()))
    };
    laptop.save(CODEX_LOGIN, json!({"OPENAI_API_KEY": KEY}));
    assert_eq!(hosts_reached(&laptop, "--agent codex"), ["api.openai.com"; 2]);
    laptop.save(CODEX_LOGIN, codex_login(now() + 3600));
    laptop.set("OPENAI_API_KEY", KEY);
    assert_eq!(hosts_reached(&laptop, "--agent codex"), ["chatgpt.com"; 2]);
    assert_eq!(hosts_reached(&laptop, "--agent codex --with openai"), ["api.openai.com"; 2]);
}

#[test]
fn a_subscription_needs_the_same_opt_ins_and_reaches_no_chats() {
    let laptop = Laptop::with_fake("codex");
    laptop.save(CODEX_LOGIN, codex_login(now() + 3600));
    let script = r#"api=https://chatgpt.com/backend-api; curl -s $api/conversations
        curl -s --json '{"model": "m", "tools": [{"type": "web_search"}]}' $api/codex/responses
        curl -s --json '{"commands": {}}' $api/codex/alpha/search"#;
    assert_contains(&laptop.run("--agent codex", script).ok().stderr, "3 not_granted");
    laptop.servers.upstream.assert_untouched();
    laptop.run("--agent codex --with openai.hosted_tools", script).ok();
    assert_eq!(laptop.requests_to("chatgpt.com").len(), 2);
}

#[test]
fn a_login_is_read_again_after_a_401_and_never_refreshed() {
    let laptop = Laptop::with_fake("claude");
    laptop.save(CLAUDE_LOGIN, claude_login("the-first-token", now() + 3600));
    let file = laptop.user.dir.path(CLAUDE_LOGIN);
    laptop.servers.upstream.respond(move |seen| {
        if seen.header("authorization") == Some("Bearer the-second-token") {
            return Reply::new(200, "renewed");
        }
        std::fs::write(&file, claude_login("the-second-token", now() + 3600).to_string()).unwrap();
        Reply::new(401, "")
    });
    assert_eq!(laptop.run("--agent claude", ASK).ok().stdout, "renewed");
    let sent = laptop.servers.upstream.requests();
    assert_eq!(Vec::from_iter(sent.iter().map(|seen| &*seen.target)), ["/v1/models"; 2]);
    assert!(sent.iter().all(|seen| seen.header("x-api-key").is_none()));
}

#[test]
fn a_login_that_has_expired_says_what_to_do() {
    let mut laptop = Laptop::with_fake("claude");
    let missing = laptop.run("--agent claude", "echo started");
    for way in ["found no login or key for `claude`", "claude setup-token", "set ANTHROPIC_API_KEY"] {
        assert_contains(&missing.stderr, way);
    }
    laptop.set("ANTHROPIC_API_KEY", "a-key-that-is-billed-by-use");
    laptop.save(CLAUDE_LOGIN, claude_login(KEY, now() - 1));
    let expired = laptop.run("--agent claude", "echo started");
    assert_contains(&expired.stderr, ".credentials.json has expired. Outside the sandbox, start `claude` once");
    assert_eq!((missing.stdout + &expired.stdout, expired.code), (String::new(), 1));
    laptop.servers.upstream.assert_untouched();

    laptop.save(CLAUDE_LOGIN, claude_login(KEY, now() + 3600));
    let file = laptop.user.dir.path(CLAUDE_LOGIN);
    laptop.servers.upstream.respond(move |_| {
        std::fs::write(&file, claude_login(KEY, now() - 1).to_string()).unwrap();
        Reply::new(401, "")
    });
    let until_told = format!("until {ASK} | grep 'has expired'; do sleep 0.2; done");
    assert_contains(&laptop.run("--agent claude", &until_told).ok().stdout, "start `claude` once");
}

#[test]
fn a_login_does_not_go_to_a_connector_with_other_hosts() {
    let mut laptop = Laptop::with_fake("claude");
    laptop.set("CLAUDE_CODE_OAUTH_TOKEN", KEY);
    let tool = json!({"name": "ping", "method": "GET", "url": "https://other.test/"});
    let connector = json!({
        "schema": 1, "id": "anthropic", "category": "models", "hosts": ["other.test"], "auth": {"type": "bearer"},
        "tools": [tool],
    });
    let egress = &laptop.servers.config["egress"];
    laptop.user.dir.write("other.json", connector.to_string());
    laptop.user.dir.write("config.yaml", json!({"egress": egress, "connectors": ["other.json"]}).to_string());
    assert_contains(&laptop.run("--agent claude", "curl https://other.test/").stderr, "found no login or key");
    laptop.servers.upstream.assert_untouched();
}
