use serde_json::json;

use crate::support::*;

/// Each request is redirected to the next location, and the last one is answered.
fn redirect_through(world: &World, status: u16, locations: &[&str]) {
    let locations = std::sync::Mutex::new(Vec::from_iter(locations.iter().rev().map(|location| location.to_string())));
    world.upstream.respond(move |_| match locations.lock().unwrap().pop() {
        Some(location) => Reply::redirect(status, &location),
        None => Reply::new(200, format!("arrived {SECRET}")),
    });
}

fn hops(world: &World) -> Vec<String> {
    let hop = |seen: ReceivedRequest| {
        format!("{} {}{} {}", seen.method, seen.host, seen.target, seen.headers.contains_key("authorization"))
    };
    world.upstream.requests().into_iter().map(hop).collect()
}

#[test]
fn the_credential_follows_within_hosts_and_never_to_a_download_host_or_back() {
    let mut setup = Setup::new();
    setup.connector["download_hosts"] = json!(["files.test"]);
    let world = setup.start();
    redirect_through(&world, 302, &["moved?a=1", "https://FILES.test./blob?sig=x#part", "https://api.test/back"]);
    assert_eq!(world.ping().ok().body, format!("arrived {}", "*".repeat(SECRET.len())));
    let expected = [
        "GET api.test/ping true",
        "GET api.test/moved?a=1 true",
        "GET files.test/blob?sig=x false",
        "GET api.test/back false",
    ];
    assert_eq!(hops(&world), expected);
}

#[test]
fn each_hop_is_checked_against_hosts_and_the_address_guard() {
    let mut setup = Setup::new();
    setup.connector["download_hosts"] = json!(["files.test"]);
    setup.config["egress"]["allow_private"] = json!(["api.test", "other.test"]);
    let world = setup.start();
    let cases = [
        ("https://other.test/", "host_not_allowed"),
        ("//elsewhere.test/", "host_not_allowed"),
        ("file:///etc/passwd", "host_not_allowed"),
        ("https://files.test/", "private_address"),
    ];
    for (location, code) in cases {
        redirect_through(&world, 307, &[location]);
        world.ping().refused(403, code);
    }
    assert_eq!(hops(&world), ["GET api.test/ping true"; 4]);
    assert_eq!(world.dns.asked(), [""; 0]);
}

#[test]
fn redirects_end_at_the_limit() {
    let mut setup = Setup::new();
    setup.config["limits"] = json!({"max_redirects": 2});
    let world = setup.start();
    redirect_through(&world, 301, &["/a", "/b"]);
    world.ping().ok();
    redirect_through(&world, 301, &["/a", "/b", "/c"]);
    world.ping().refused(502, "too_many_redirects");
    assert_eq!(hops(&world).len(), 6);
}

#[test]
fn a_write_is_never_sent_again() {
    let world = Setup::new().start();
    for status in [301, 307, 308] {
        redirect_through(&world, status, &["/again"]);
        let response = world.write();
        assert_eq!((response.status, response.header("location")), (status, Some("/again")));
    }
    redirect_through(&world, 303, &["/result"]);
    world.write().ok();
    let post = "POST api.test/projects/web/tickets true";
    assert_eq!(hops(&world), [post, post, post, post, "GET api.test/result true"]);
    assert_eq!((world.upstream.last().text(), world.upstream.last().header("content-type")), ("", None));
}

#[test]
fn a_secret_echoed_in_a_location_does_not_leave_its_slot() {
    let mut setup = Setup::new();
    setup.dir.env.insert("API_KEY".into(), "PlainSecret0123".into());
    setup.connector["auth"] = json!({"type": "query", "query": {"key": "{token}"}});
    setup.connector["download_hosts"] = json!(["files.test", "*.wild.test"]);
    let mut world = setup.start();
    redirect_through(&world, 302, &["/a?key=PlainSecret0123&x=1", "https://files.test/b?key=PlainSecret0123"]);
    world.ping().ok();
    assert_eq!(hops(&world)[1..], ["GET api.test/a?x=1&key=PlainSecret0123 false", "GET files.test/b false"]);

    for location in [
        "https://files.test/?from=PlainSecret0123",
        "https://PlainSecret0123.wild.test/",
        "https://PlainSecret0123.test/",
    ] {
        redirect_through(&world, 302, &[location]);
        assert!(!world.ping().refused(403, "host_not_allowed").to_lowercase().contains("plainsecret"));
    }
    assert_eq!((hops(&world).len(), world.dns.asked().len()), (6, 0));
    world.assert_never_kept("plainsecret0123");
}

#[test]
fn a_failure_after_a_write_was_answered_does_not_invite_a_retry() {
    let mut setup = Setup::new();
    setup.connector["hosts"] = json!(["api.test", "nowhere.test"]);
    let world = setup.start();
    redirect_through(&world, 303, &["https://nowhere.test/"]);
    assert_contains(&world.write().refused(502, "upstream_failed"), "may have happened");
    assert_eq!(hops(&world).len(), 1);
}

#[test]
fn each_hop_is_decided_as_a_call_and_recorded() {
    let mut setup = Setup::new();
    setup.add_tool(json!({"name": "keys", "method": "GET", "url": "https://api.test/keys"}));
    setup.add_tool(json!({"name": "revoke", "method": "GET", "url": "https://api.test/revoke", "kind": "write"}));
    setup.grant()["tools"] = json!(["revoke", {"name": "get_ticket", "where": {"project": ["web", "site"]}}]);
    let world = setup.start();
    let read = || world.call("get_ticket", json!({"project": "web", "id": 1}));
    let refused = ["/keys", "/KEYS/", "/projects/secret/tickets/1", "/projects/secret/tickets/1/", "/revoke", "/other"];
    for location in refused {
        redirect_through(&world, 301, &[location]);
        assert_contains(&read().refused(403, "not_granted"), "redirected to");
    }
    assert_eq!(hops(&world), ["GET api.test/projects/web/tickets/1 true"; 6]);

    redirect_through(&world, 301, &["/projects/site/tickets/1", "/projects/site/tickets/1/"]);
    let followed = read().ok();
    let mut records = world.records(2 * refused.len() + 3);
    records.retain(|record| record["resource"]["redirect_of"].is_string());
    records.sort_by_key(|record| (record["time"].to_string(), record["status"] == 200));
    let shown: Vec<_> =
        records.iter().map(|hop| format!("{} {} {}", hop["path"], hop["outcome"], hop["status"])).collect();
    let mut expected = Vec::from(refused.map(|path| format!("\"{path}\" \"not_granted\" null")));
    expected
        .extend([r#""/projects/site/tickets/1" "ok" 301"#.into(), r#""/projects/site/tickets/1/" "ok" 200"#.into()]);
    assert_eq!(shown, expected);
    assert_eq!((&records[0]["tool"], &records[7]["resource"]["project"]), (&json!("keys"), &json!("site")));
    assert_eq!(records[7]["resource"]["redirect_of"].as_str(), followed.header("keyhatch-call-id"));
}

#[test]
fn a_token_narrows_redirects_too_and_no_grant_follows_one_to_a_write() {
    let mut setup = Setup::new();
    setup.add_tool(json!({"name": "revoke", "method": "GET", "url": "https://api.test/revoke", "kind": "write"}));
    let world = setup.start();
    let narrowed = World::token(json!({"tools": ["api.ping"]}));
    let cases = [("/projects/web/tickets/1", &narrowed), ("/other", &narrowed)].into_iter();
    for (location, token) in cases.chain(["/revoke", "/revoke?x=1", "/Revoke/"].map(|path| (path, &world.token))) {
        redirect_through(&world, 302, &[location]);
        world.ping_with(token).refused(403, "not_granted");
    }
    assert_eq!(hops(&world), ["GET api.test/ping true"; 5]);
}

#[test]
fn a_renamed_repository_is_followed_by_a_grant_that_covers_its_new_name() {
    let (moved, lookup) =
        ("GET api.github.com/repositories/42/issues/1 true", "GET api.github.com/repositories/42 true");
    for (limits, status, after_the_first) in [
        (json!({}), 200, &[moved][..]),
        (json!({"owner": "acme"}), 200, &[lookup, moved]),
        (json!({"owner": "acme", "repo": "web"}), 403, &[lookup]),
    ] {
        let mut setup = Setup::new().with_built_ins();
        setup.stand_in_for(&["api.github.com"]);
        setup.config["credentials"]["key"]["connector"] = json!("github");
        *setup.grant() = json!({"connector": "github", "credential": "key", "tools": ["get_issue"], "where": limits});
        let world = setup.start();
        world.upstream.respond(|seen| match &*seen.target {
            "/repos/acme/web/issues/1" => Reply::redirect(301, "https://api.github.com/repositories/42/issues/1"),
            "/repos/acme/web/issues/2" => Reply::redirect(301, "https://api.github.com/repositories/42/pulls/2"),
            _ => Reply::json(200, json!({"full_name": "acme/site"})),
        });
        let read = |number| {
            let args = json!({"owner": "acme", "repo": "web", "issue_number": number});
            world.gateway.call(&world.token, "github", "get_issue", args)
        };
        assert_eq!(read(1).status, status, "{limits}");
        assert_eq!(hops(&world)[1..], *after_the_first);
        read(2).refused(403, "not_granted");
        assert!(!hops(&world).concat().contains("/pulls/"));
    }
}

#[test]
fn a_write_whose_result_may_not_be_read_is_still_reported_as_made() {
    let mut setup = Setup::new();
    setup.grant()["tools"] = json!(["create_ticket"]);
    let world = setup.start();
    redirect_through(&world, 303, &["/projects/web/tickets/1"]);
    let response = world.write();
    assert_eq!((response.status, response.header("location")), (303, Some("https://api.test/projects/web/tickets/1")));
    assert_eq!(hops(&world), ["POST api.test/projects/web/tickets true"]);
    let records = world.records(2);
    let outcome = |tool: &str| &records.iter().find(|record| record["tool"] == tool).unwrap()["outcome"];
    assert_eq!([outcome("create_ticket"), outcome("get_ticket")], ["ok", "not_granted"]);

    redirect_through(&world, 303, &["/projects/web/tickets/1"]);
    let made = world.nh(&["call", "api", "create_ticket", r#"{"project":"web","title":"t"}"#]).ok();
    assert_contains(&made.stderr, "/projects/web/tickets/1");
}
