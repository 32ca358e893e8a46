//! Raw requests under a grant.

use super::super::raw_request::{body_need, resolve_base_origin};
use super::*;
use crate::connector::BodyNeed;

const READ: &str = "GET api.example/repos/web";
const WRITE: &str = "POST api.example/repos/web/notes";

#[test]
fn a_request_is_decided_as_the_tool_that_it_is() {
    let mut scene = Fixture::with_grant("connector: api, tools: [read, write, upload], where: {repo: web}");
    scene.expect(&[
        (READ, "send"),
        (WRITE, "hold"),
        ("GET api.example/repos/other", "constraint"),
        ("GET api.example/repos/web?other=1", "invalid_args"),
        ("POST api.example/search", "not_granted"),
        ("GET api.example/unknown", "not_granted"),
        ("GET other.example/repos/web", "host_not_allowed"),
        ("GET other.example/repos/web | grant: api", "host_not_allowed"),
        ("GET api.example/repos/web | grant: api", "send"),
        ("GET api.example/repos/web | grant: other", "not_granted"),
        ("POST api.example/repos/web/notes < {…", "too_large"),
        ("PUT api.example/repos/web/file < whole", "hold"),
        ("PUT api.example/repos/web/file < start…", "too_large"),
        ("PUT api.example/repos/web/file | x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD", "bad_request"),
    ]);
    scene.caller.claims.ws = "other".into();
    assert_eq!(scene.refusal(READ).code.as_str(), "host_not_allowed");
    Fixture::with_grant("connector: api, tools: '*', autonomous: true")
        .expect(&[("PUT api.example/repos/web/file < start…", "send")]);
}

#[test]
fn a_default_that_is_not_sent_does_not_meet_a_limit() {
    Fixture::with_grant("connector: api, tools: '*', where: {state: open}")
        .expect(&[(READ, "constraint"), ("GET api.example/repos/web?state=open", "send")]);
}

#[test]
fn a_push_is_limited_by_its_refs_and_its_first_request_by_the_rest() {
    let start = |repo| format!("GET git.example/{repo}.git/info/refs?service=git-receive-pack");
    Fixture::with_grant("connector: api, tools: [push], where: {repo: web, ref: 'refs/heads/agent/*'}").expect(&[
        (&start("web"), "send"),
        (&start("other"), "constraint"),
        (&push("web", "refs/heads/agent/a"), "read push"),
        (&push("web", "refs/heads/main"), "constraint"),
        (&push("other", "refs/heads/agent/a"), "constraint"),
    ]);
}

#[test]
fn headers_are_dropped_where_they_could_undo_a_limit() {
    for (keys, kept) in [
        ("autonomous: true", vec!["sudo", "x-request-id"]),
        ("autonomous: false", vec!["sudo", "x-request-id"]),
        ("autonomous: true, where: {repo: web}", vec![]),
    ] {
        let scene = Fixture::with_grant(&format!("connector: api, tools: '*', {keys}"));
        let sent = scene.sent(&format!("{WRITE} | sudo: root | x-request-id: 1 | authorization: mine"));
        let names = ["authorization", "sudo", "x-request-id"].into_iter();
        assert_eq!(Vec::from_iter(names.filter(|name| sent.headers.contains_key(*name))), kept, "{keys}");
    }
}

#[test]
fn the_call_token_is_overwritten_in_the_body_of_a_read_and_refused_elsewhere() {
    let scene = Fixture::with_grant("connector: api, tools: '*'");
    let sent = scene.sent(r#"POST api.example/search < {"text":"s1gn4tures1gn4ture, s1gn4ture"}"#);
    assert_eq!(sent.body, r#"{"text":"******************, *********"}"#);
    scene.expect(&[
        (&format!(r#"{WRITE} < {{"text":"s1gn4ture"}}"#), "invalid_args"),
        (&format!("{READ} | x-note: s1gn4ture"), "invalid_args"),
        (&format!("{READ}?state=s1gn%34ture"), "invalid_args"),
    ]);
}

#[test]
fn a_route_covers_only_what_no_tool_could_be_taken_for() {
    let scene = || Fixture::with_grant("connector: api, tools: [read], routes: ['* /repos/**']");
    scene().expect(&[
        ("GET api.example/repos/web/stars", "send"),
        ("POST api.example/repos/web/stars", "hold"),
        ("GET api.example/stars", "not_granted"),
        (WRITE, "not_granted"),
        ("POST api.example/repos/web/NOTES/", "not_granted"),
        ("GET api.example/repos/web/stars | upgrade: websocket", "not_granted"),
    ]);
    assert_eq!(scene().decide(READ).tool.unwrap().name, "read");
    scene().with_claims("tools: [api.read]").expect(&[("GET api.example/repos/web/stars", "not_granted")]);
    scene().with_claims("mode: read_only").expect(&[("POST api.example/repos/web/stars", "read_only")]);
    Fixture::with_grant("connector: api, tools: [read], routes: ['* /**'], where: {repo: web}")
        .expect(&[("GET api.example/stars", "not_granted")]);
}

#[test]
fn a_declared_tool_comes_before_one_that_takes_any_url() {
    let open = "{connector: http, tools: '*', autonomous: true, hosts: [api.example]}";
    Fixture::new(&format!("connectors: [{open}, {{connector: api, tools: [read]}}]"))
        .expect(&[(WRITE, "not_granted"), ("POST api.example/other", "send")]);
}

#[test]
fn a_request_that_two_accounts_could_serve_must_name_one() {
    let scene = |first: &str, second: &str| {
        Fixture::new(&format!("connectors: [{{connector: api, id: a, {first}}}, {{connector: api, id: b, {second}}}]"))
    };
    let (one, two) = ("credential: one, tools: '*'", "credential: two, tools: '*'");
    scene(one, two).expect(&[(READ, "bad_request"), (&format!("{READ} | grant: b"), "send")]);
    scene(one, one).expect(&[(READ, "send")]);
    assert_eq!(scene("credential: one, tools: []", two).decide(READ).grant.unwrap().id(), "b");
    // The most informative refusal is the one returned.
    scene("tools: []", "tools: '*', where: {repo: other}").expect(&[(READ, "constraint")]);
}

#[test]
fn an_unknown_request_is_told_of_the_nearest_tool() {
    let scene = Fixture::with_grant("connector: api, tools: '*'");
    for (case, nearest) in [
        ("POST api.example/repo/web/notes", "write"),
        ("PUT api.example/repo/web/file", "upload"),
        ("POST api.example/REPOS/web/NOTES/", "write"),
        ("GET api.example/repos/web/a/b", "read"),
    ] {
        let hint = scene.refusal(case).hint;
        assert!(hint.starts_with(&format!("The nearest is `api.{nearest}`")), "{case}: {hint}");
    }
}

#[test]
fn as_much_of_a_body_is_read_as_the_decision_needs() {
    let (upload, push) = ("PUT api.example/repos/web/file", &*push("web", "refs/heads/a"));
    for (keys, case, need) in [
        ("connector: api, autonomous: true", upload, BodyNeed::Nothing),
        ("connector: api, autonomous: true, where: {data: a}", upload, BodyNeed::Whole),
        ("connector: api", upload, BodyNeed::Whole),
        ("connector: api", push, BodyNeed::Start),
        ("connector: api, where: {repo: web}", push, BodyNeed::Start),
        ("connector: api", "POST git.example/web.git/git-upload-pack", BodyNeed::Nothing),
        ("connector: api, where: {repo: web}", "POST git.example/web.git/git-upload-pack", BodyNeed::Whole),
        ("connector: api", "PUT api.example/unknown", BodyNeed::Nothing),
        ("connector: api, routes: ['PUT /*']", "PUT api.example/unknown", BodyNeed::Whole),
        ("connector: bucket, autonomous: true", "PUT bucket.example/o", BodyNeed::Nothing),
        ("connector: queue, autonomous: true", "PUT queue.example/o", BodyNeed::Whole),
    ] {
        let Fixture { authority, caller } = Fixture::with_grant(&format!("tools: '*', {keys}"));
        assert!(
            classify_request(&authority, &caller.claims, &raw_request(case)) == RequestClass::Granted,
            "{keys}: {case}"
        );
        assert_eq!(body_need(&authority, &caller.claims, &raw_request(case)), need, "{keys}: {case}");
    }
}

#[test]
fn a_body_is_decoded_only_for_a_tool_that_parses_it() {
    let Fixture { authority, caller } =
        Fixture::new("connectors: [{connector: api, tools: '*'}, {connector: pay, tools: '*'}]");
    for (case, is_form, is_decompressed) in [
        ("POST pay.example/charges", true, false),
        ("POST pay.example/refunds | content-encoding: gzip", false, true),
        ("PUT api.example/repos/web/file | content-encoding: gzip", false, false),
    ] {
        let (raw, claims) = (raw_request(case), &caller.claims);
        let found = (raw.may_be_read_as_form(&authority, claims), raw.needs_decompression(&authority, claims));
        assert_eq!(found, (is_form, is_decompressed), "{case}");
    }
}

#[test]
fn only_a_request_that_a_tool_takes_as_a_post_is_told_to_leave_the_websocket() {
    Fixture::with_grant("connector: api, tools: '*'").expect(&[
        ("GET api.example/search | upgrade: websocket", "http_only"),
        ("GET api.example/search", "not_granted"),
    ]);
}

#[test]
fn a_base_url_stands_for_the_host_whose_tools_fit() {
    let Fixture { authority, caller } = Fixture::new(
        "connectors: [{connector: api, tools: '*'}, {connector: http, tools: '*', hosts: ['*.example', open.example]},
          {connector: http, id: wide, tools: '*', hosts: ['*.example']}]",
    );
    for (id, path, host) in [
        ("api", "repos/web", Ok("api.example")),
        ("api", "web.git/info/refs?service=git-upload-pack", Ok("git.example")),
        ("api", "unknown", Ok("api.example")),
        ("http", "anything", Ok("open.example")),
        ("wide", "anything", Err("not_granted")),
        ("other", "anything", Err("not_granted")),
    ] {
        let mut request = raw_request(&format!("GET unset.example/{path}")).request;
        let found = resolve_base_origin(&authority, &caller.claims, id, &mut request);
        assert_eq!(found.map(|()| &*request.origin.host).map_err(|refusal| refusal.code.as_str()), host, "{id} {path}");
    }
}
