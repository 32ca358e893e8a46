//! SSH, which cannot pass the gateway, and git remotes that would use it.

use super::*;

#[test]
fn every_spelling_of_a_remote_is_rewritten_to_https() {
    let mut setup = fixture();
    let input = json!({"properties": {"repo": {"type": "string"}}, "required": ["repo"]});
    let url = "https://api.test/acme/{repo}";
    setup.add_tool(json!({"name": "fetch", "method": "POST", "url": url, "git": "fetch", "input": input}));
    let starts = [
        "git@api.test:",
        "git@api.test:/",
        "api.test:",
        "ssh://git@api.test/",
        "ssh://git@api.test:22/",
        "ssh://api.test/",
        "git+ssh://git@api.test/",
        "git+ssh://git@api.test:22/",
        "ssh+git://git@api.test/",
        "git://api.test/",
    ];
    let script: String = starts.iter().map(|start| format!("git ls-remote {start}acme/web.git\n")).collect();
    setup.upstream.respond(|_| Reply::new(404, ""));
    run(&setup, "--with api", &script);
    let targets: Vec<_> = setup.upstream.requests().into_iter().map(|seen| seen.target).collect();
    assert_eq!(targets, starts.map(|_| "/acme/web.git/info/refs?service=git-upload-pack"));
    let other = "ssh://git@api.test.other.test/web";
    assert_eq!(run(&setup, "--with api", &format!("git ls-remote --get-url {other}")).stdout.trim(), other);
}

#[test]
fn the_users_own_git_settings_are_kept_beside_the_rewrites() {
    let mut setup = fixture();
    let input = json!({"properties": {"repo": {"type": "string"}}, "required": ["repo"]});
    setup.add_tool(
        json!({"name": "fetch", "method": "POST", "url": "https://api.test/{repo}", "git": "fetch", "input": input}),
    );
    for (index, (key, value)) in
        [("http.extraHeader", "Authorization: Bearer mine"), ("user.name", "Ada")].iter().enumerate()
    {
        setup.dir.env.insert("GIT_CONFIG_COUNT".into(), (index + 1).to_string());
        setup.dir.env.insert(format!("GIT_CONFIG_KEY_{index}"), key.to_string());
        setup.dir.env.insert(format!("GIT_CONFIG_VALUE_{index}"), value.to_string());
    }
    let script = "git config user.name && git ls-remote --get-url git@api.test:web && ! git config http.extraHeader";
    let output = run(&setup, "--with api", script).ok();
    assert_eq!(output.stdout, "Ada\nhttps://api.test/web\n");
    assert_contains(&output.stderr, "withheld as likely secrets: GIT_CONFIG_VALUE_0");
}

#[test]
#[ignore = "needs ssh"]
fn ssh_prints_why_an_allowed_port_does_not_work() {
    let output = run(&fixture(), "--allow other.test:22", "ssh -F /dev/null -o BatchMode=yes git@other.test");
    assert_contains(&output.stderr, "keyhatch: only HTTP and TLS pass the gateway, even to an allowed port");
    assert_contains(&output.stderr, "so SSH and the like were refused");
}
