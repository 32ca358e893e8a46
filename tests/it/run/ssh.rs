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
#[ignore = "needs ssh"]
fn ssh_prints_why_an_allowed_port_does_not_work() {
    let output = run(&fixture(), "--allow other.test:22", "ssh -F /dev/null -o BatchMode=yes git@other.test");
    assert_contains(&output.stderr, "keyhatch: only HTTP and TLS pass the gateway, even to an allowed port");
    assert_contains(&output.stderr, "so SSH and the like were refused");
}
