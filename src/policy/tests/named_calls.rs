//! Calls that name their tool.

use super::*;
use crate::model::jq::JqError;

const READ: &str = "api.read {repo: web}";
const WRITE: &str = "api.write {repo: web}";

#[test]
fn only_what_is_granted_runs() {
    let mut scene = Fixture::with_grant("connector: api, tools: [read, clone]");
    scene.expect(&[
        (READ, "send"),
        (WRITE, "not_granted"),
        ("api.none", "not_granted"),
        ("app.me", "not_granted"),
        ("api.read", "invalid_args"),
        ("api.read {repo: web, other: 1}", "invalid_args"),
        ("api.clone {repo: web}", "invalid_args"),
    ]);
    scene.caller.claims.ws = "other".into();
    scene.expect(&[(READ, "not_granted")]);
}

#[test]
fn a_hint_names_only_what_this_grant_can_call() {
    let scene = Fixture::new("connectors: [{connector: api, tools: [read]}, {connector: app, tools: [query]}]");
    assert_eq!(scene.refusal("api.reads").hint, "Did you mean `read`?");
    assert_eq!(scene.refusal("apis.read").hint, "Did you mean `api`?");
    assert!(!scene.refusal("api.querys").hint.contains("query"));
}

#[test]
fn mode_terms_and_account_decide_what_becomes_of_a_call() {
    for (grant, mode, read, write) in [
        ("tools: '*'", "live", "send", "hold"),
        ("tools: '*', autonomous: true", "live", "send", "send"),
        ("tools: ['*', {name: write, autonomous: false}], autonomous: true", "live", "send", "hold"),
        ("tools: '*', autonomous: true", "read_only", "send", "read_only"),
        ("tools: '*'", "mock", "mock", "mock"),
        ("tools: '*', credential: null", "live", "not_connected", "not_connected"),
        ("tools: '*', credential: null", "mock", "mock", "mock"),
    ] {
        let scene = Fixture::with_grant(&format!("connector: api, {grant}")).with_claims(&format!("mode: {mode}"));
        assert_eq!([scene.outcome(READ), scene.outcome(WRITE)], [read, write], "{grant} {mode}");
        let claims = &scene.caller.claims;
        let held = callable_tools(scene.workspace(), claims).filter(|tool| tool.needs_approval(claims));
        let held: Vec<&str> = held.map(|held| held.tool.name.as_str()).collect();
        assert_eq!((held.contains(&"read"), held.contains(&"write")), (false, write == "hold"), "{grant} {mode}");
    }
}

#[test]
fn a_where_holds_for_every_value_or_the_call_is_refused() {
    Fixture::with_grant("connector: api, tools: '*', where: {repo: [web, 'docs-*', '7']}").expect(&[
        (READ, "send"),
        ("api.read {repo: docs-2}", "send"),
        ("api.read {repo: 7}", "send"),
        ("api.read {repo: [web, docs-2]}", "send"),
        ("api.read {repo: other}", "constraint"),
        ("api.read {repo: [web, other]}", "constraint"),
        ("api.read {repo: {web: web}}", "constraint"),
        ("api.search", "constraint"),
        ("api.query {query: '{ a }'}", "constraint"),
    ]);
    let scene = Fixture::with_grant("connector: api, tools: '*', where: {state: open}");
    scene.expect(&[(READ, "send"), ("api.read {repo: web, state: []}", "constraint")]);
    assert!(scene.refusal("api.query").message.contains("GraphQL"));
    // Only a push may leave its `ref` for later.
    Fixture::with_grant("connector: app, tools: '*', where: {ref: main}")
        .expect(&[("app.read {owner: a, repo: b, ref: main}", "send"), ("app.read {owner: a, repo: b}", "constraint")]);
}

#[test]
fn an_opt_in_must_be_named_by_the_grant_and_left_in_by_the_token() {
    let (quiet, loud) = ("api.write {repo: web, notify: false}", "api.write {repo: web, notify: true}");
    Fixture::with_grant("connector: api, tools: '*'").expect(&[(quiet, "hold"), (loud, "not_granted")]);
    let named = || Fixture::with_grant("connector: api, tools: ['*', loud]");
    named().expect(&[(loud, "hold")]);
    named().with_claims("tools: [api.write]").expect(&[(quiet, "hold"), (loud, "not_granted")]);
}

#[test]
fn what_is_dropped_for_lack_of_an_opt_in_is_named() {
    let scene = Fixture::with_grant("connector: model, tools: '*'");
    let both = "model.ask {beta: 'known,new'}";
    assert_eq!(
        (scene.sent(both).header("beta"), json!(scene.decide(both).dropped)),
        ("known", json!([["betas", ["new"]]]))
    );
    assert!(scene.decide("model.ask {beta: known}").dropped.is_empty());
}

#[test]
fn the_call_token_is_found_anywhere_in_the_arguments() {
    let scene = Fixture::with_grant("connector: api, tools: '*'");
    for text in ["a.s1gn4ture", "[1, s1gn4ture]", "{a: 1, s1gn4ture: 1}", "{a: {b: [s1gn4ture]}}"] {
        scene.expect(&[(&format!("api.search {{text: {text}}}"), "invalid_args")]);
    }
    scene.expect(&[("api.search {text: {a: [1, null, s1gn]}}", "send")]);
}

#[test]
fn arguments_reach_the_record_only_once_they_are_checked() {
    let scene = Fixture::with_grant("connector: api, tools: '*', where: {repo: web}");
    assert_eq!(scene.decide("api.read {repo: x}").args, Some(json!({"repo": "x", "state": "open"})));
    assert_eq!(scene.decide("api.read {other: x}").args, None);
}

#[test]
fn a_credential_goes_only_where_both_it_and_its_grant_may() {
    let get = |host| format!("http.get {{url: 'https://{host}/'}}");
    let scene = |keys| Fixture::with_grant(&format!("connector: http, tools: '*', {keys}"));
    let (open, other) = (&*get("open.example"), &*get("other.example"));
    scene("credential: c, hosts: ['*.example']").expect(&[(open, "send"), (other, "host_not_allowed")]);
    scene("credential: c, hosts: [other.example]").expect(&[(open, "host_not_allowed"), (other, "host_not_allowed")]);
    scene("hosts: [other.example]").expect(&[(open, "host_not_allowed"), (other, "send")]);

    let standings =
        |permit: Permit| ["api.example", "git.example", "files.example"].map(|host| permit.host_access(&origin(host)));
    let granted = Fixture::with_grant("connector: api, tools: '*'").permit(READ);
    let own = service_permit(granted.request().clone());
    assert_eq!(granted.host_access(&origin("other.example")), HostAccess::Refused);
    assert_eq!(
        standings(granted),
        [HostAccess::WithCredential, HostAccess::WithCredential, HostAccess::WithoutCredential]
    );
    assert_eq!(standings(own), [HostAccess::WithCredential, HostAccess::Refused, HostAccess::Refused]);
}

#[test]
fn only_a_fetch_that_reads_may_be_sent_again() {
    let scene = Fixture::new(
        "{connectors: [{connector: api, tools: '*', autonomous: true}, {connector: http, tools: '*', hosts: [open.example]}]}",
    );
    for (case, mutating, repeatable) in
        [(READ, false, true), (WRITE, true, false), ("api.search", false, false), ("api.ping", true, false)]
    {
        let permit = scene.permit(case);
        assert_eq!((permit.is_mutating(), permit.is_repeatable()), (mutating, repeatable), "{case}");
    }
    assert!(!service_permit(raw_request("GET api.example/ < …").request).is_repeatable());
}

#[expect(clippy::disallowed_methods, reason = "nothing is sent")]
fn service_permit(request: Request) -> Permit {
    Permit::for_service(request)
}

#[test]
fn a_permit_for_any_url_carries_no_credential_and_only_an_mcp_call_can_be_reshaped() {
    let service = service_permit(raw_request("GET api.example/").request);
    assert_eq!((service.purpose(), service.carries_credential()), (Purpose::Service, false));
    assert!(service.tenant().is_some_and(|tenant| tenant.workspace.is_none()));
    let granted = Fixture::with_grant("connector: api, tools: '*'").permit(READ);
    assert!(McpPermit::for_call(&service).is_none() && McpPermit::for_call(&granted).is_none());
}

#[test]
fn a_held_write_is_released_only_by_an_approval_that_was_used_up() {
    let scene = Fixture::with_grant("connector: api, tools: '*'");
    let held = |case| scene.held(case);
    for state in ["pending", "approved", "denied", "expired", "executed"] {
        let approval: Approval = yaml(&format!(
            "{{id: a, state: {state}, workspace: w, command: c, connector: api, grant: api, tool: write, resource: {{}},
              created_at: '2030-01-01T00:00:00Z', expires_at: '2030-01-02T00:00:00Z'}}"
        ));
        assert_eq!(held(WRITE).release(&approval).is_some(), state == "executed", "{state}");
    }
    assert!(!held(WRITE).is_relayed() && held("POST api.example/repos/web/notes").is_relayed());
}

#[test]
fn a_shaped_tool_is_sent_only_once_its_shape_has_run() {
    let Fixture { authority, caller } = forge("", "");
    let intent = |tool: &str, args| Intent { grant: "forge".into(), tool: tool.into(), args: yaml(args) };
    let names = "{owner: acme, repo: web}";
    for (tool, args, expected) in
        [("readme", names, (true, true)), ("readme", "{repo: []}", (true, false)), ("me", "{}", (false, false))]
    {
        let intent = intent(tool, args);
        assert_eq!(
            (is_shaped(&authority, &caller, &intent), shape_job(&authority, &caller, &intent).is_some()),
            expected
        );
    }
    for (request, expected) in [
        (CallRequest::Named(intent("readme", names)), "unavailable"),
        (CallRequest::Shaped(intent("readme", names), Ok(yaml(names)).into()), "send"),
        (CallRequest::Shaped(intent("readme", names), Err(JqError::Evaluation("no".into())).into()), "invalid_args"),
    ] {
        assert_eq!(outcome(&request.decide(&authority, &caller).verdict), expected);
    }
}

#[test]
fn arguments_cannot_turn_a_call_into_that_of_another_tool() {
    let scene = Fixture::with_grant("connector: api, tools: [read, write]");
    scene.expect(&[
        ("GET api.example/repos/keys", "not_granted"),
        ("api.read {repo: keys}", "invalid_args"),
        ("api.read {repo: keys2}", "send"),
        ("api.write {repo: keys}", "hold"),
    ]);
}
