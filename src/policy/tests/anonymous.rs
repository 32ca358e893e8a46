//! Traffic with no credential.

use super::*;

const WORKSPACE: &str = "
allow: [any.example, git.example, {host: read.example, methods: [GET]}, {host: post.example, methods: [POST]}]
connectors: [{connector: api, tools: [read]}]
";

#[test]
fn only_an_unlimited_host_of_no_grant_is_tunnelled_and_only_for_a_live_command() {
    for (host, mode, expected) in [
        ("any.example", "live", "tunnel"),
        ("any.example", "read_only", "intercept"),
        ("any.example", "mock", "intercept"),
        ("any.example:22", "live", "host_not_allowed"),
        ("read.example", "live", "intercept"),
        ("git.example", "live", "intercept"),
        ("api.example", "live", "intercept"),
        ("files.example", "live", "intercept"),
        ("other.example", "live", "host_not_allowed"),
    ] {
        let Fixture { authority, caller } = Fixture::new(WORKSPACE).with_claims(&format!("mode: {mode}"));
        let found = match decide_connect(&authority, &caller.claims, &origin(host)) {
            Ok(ConnectDecision::Tunnel(_)) => "tunnel",
            Ok(ConnectDecision::Intercept) => "intercept",
            Err(refusal) => refusal.code.as_str(),
        };
        assert_eq!(found, expected, "{host} {mode}");
    }
}

#[test]
fn methods_and_mode_limit_an_allowed_host() {
    Fixture::new(WORKSPACE).expect(&[
        ("POST any.example/", "anonymous"),
        ("GET any.example/ | upgrade: websocket", "anonymous"),
        ("HEAD read.example/", "anonymous"),
        ("POST read.example/", "host_not_allowed"),
        ("GET read.example/ | upgrade: websocket", "host_not_allowed"),
        ("GET post.example/", "host_not_allowed"),
        ("GET any.example/ | grant: api", "host_not_allowed"),
        ("GET any.example/s1gn4ture", "invalid_args"),
        ("GET any.example/?s1gn4ture", "invalid_args"),
        ("POST any.example/ < s1gn4ture", "invalid_args"),
    ]);
    Fixture::new(WORKSPACE).with_claims("mode: read_only").expect(&[
        ("GET any.example/", "anonymous"),
        ("POST any.example/", "read_only"),
        ("GET any.example/ | upgrade: websocket", "read_only"),
    ]);
}

#[test]
fn a_download_host_is_open_only_to_the_request_that_was_sent_there() {
    Fixture::new(WORKSPACE).expect(&[
        ("GET files.example/ | redirected: yes", "anonymous"),
        ("GET files.example/", "host_not_allowed"),
        ("PUT files.example/ | redirected: yes", "anonymous"),
        ("PUT files.example/", "host_not_allowed"),
    ]);
    let read_only = Fixture::new(WORKSPACE).with_claims("mode: read_only");
    read_only.expect(&[("PUT files.example/ | redirected: yes", "host_not_allowed")]);
}

#[test]
fn a_stand_in_is_dropped_at_a_connector_s_host_and_the_guest_s_own_key_kept_elsewhere() {
    let Fixture { authority, caller } = Fixture::new(WORKSPACE);
    for (host, is_kept) in [("git.example", false), ("any.example", true)] {
        let permit =
            decide_anonymous(&authority, &caller, &raw_request(&format!("GET {host}/ | authorization: a"))).unwrap();
        assert_eq!(
            (permit.request().headers.contains_key("authorization"), permit.purpose()),
            (is_kept, Purpose::Anonymous)
        );
    }
}
