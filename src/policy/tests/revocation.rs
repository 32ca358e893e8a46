//! What becomes of a running or a held call when its grant changes.

use super::*;
use crate::model::approval::{HeldRawRequest, HeldRequest};

fn api(keys: &str) -> Fixture {
    Fixture::with_grant(&format!("connector: api, {keys}"))
}

fn outlives(before: &Fixture, case: &str, after: &Fixture) -> bool {
    let Decision { grant, tool, verdict, .. } = before.decide(case);
    let basis = AuthorizationBasis { origin: verdict.unwrap().request().origin.clone(), granted: grant.zip(tool) };
    basis.is_still_granted(&after.authority, &after.caller.claims)
}

/// The approval and the request that the gateway would store for `case`.
fn stored(scene: &Fixture, case: &str) -> (Approval, HeldRequest) {
    let Decision { grant, tool, args, verdict, .. } = scene.decide(case);
    let (grant, held) = (grant.unwrap(), held(verdict));
    let approval = Approval {
        workspace: "w".into(),
        connector: grant.connector.id.clone(),
        grant: grant.id().into(),
        tool: tool.unwrap().name.clone(),
        credential: grant.account().map(|account| account.reference.clone()),
        ..Approval::default()
    };
    let request = HeldRequest {
        door: "shim".into(),
        claims: json!(scene.caller.claims),
        account: account_version(&grant),
        args: serde_json::value::to_raw_value(&args).unwrap(),
        method: held.request().method.to_string(),
        url: held.request().url(),
        own: held.is_relayed().then(|| HeldRawRequest { headers: Vec::new(), body: None }),
        details: Default::default(),
        scope: held.scope().clone(),
        push: None,
    };
    (approval, request)
}

fn rechecked((approval, request): &(Approval, HeldRequest), after: &Fixture) -> &'static str {
    recheck(&after.authority, approval, request).map_or_else(|refusal| refusal.code.as_str(), |()| "ok")
}

#[test]
fn a_running_call_ends_once_its_grant_allows_less_than_it_did() {
    let (read, write, route) = ("api.read {repo: web}", "api.write {repo: web}", "PUT api.example/stars");
    let routed = "tools: '*', autonomous: true, routes: ['PUT /*']";
    for (before, case, after, goes_on) in [
        ("tools: [read]", read, "tools: '*'", true),
        ("tools: [read]", read, "tools: [write]", false),
        ("tools: [read]", read, "tools: [read], id: other", false),
        ("tools: [read]", read, "tools: [read], credential: other", false),
        ("tools: [read]", read, "tools: [read], where: {repo: web}", false),
        ("tools: [read], where: {repo: web}", read, "tools: [read], where: {repo: [web, docs]}", true),
        ("tools: [read], where: {repo: [web, docs]}", read, "tools: [read], where: {repo: web}", false),
        ("tools: '*', autonomous: true", read, "tools: '*'", true),
        ("tools: '*', autonomous: true", write, "tools: '*'", false),
        ("tools: '*'", write, "tools: '*', autonomous: true", true),
        ("tools: [read, loud]", read, "tools: [read, loud]", true),
        ("tools: [read, loud]", read, "tools: [read]", false),
        (routed, route, routed, true),
        (routed, route, "tools: '*', routes: ['PUT /*']", false),
        (routed, route, "tools: '*', autonomous: true", false),
    ] {
        assert_eq!(outlives(&api(before), case, &api(after)), goes_on, "{before} -> {after}: {case}");
    }
    let http = |host| Fixture::with_grant(&format!("connector: http, tools: '*', hosts: [{host}]"));
    assert!(!outlives(&http("a.example"), "GET a.example/", &http("b.example")));
}

#[test]
fn a_call_with_no_credential_ends_once_its_host_is_no_longer_allowed() {
    let basis = AuthorizationBasis { origin: origin("a.example"), granted: None };
    for (workspace, goes_on) in [("allow: [a.example]", true), ("allow: [b.example]", false)] {
        let Fixture { authority, caller } = Fixture::new(workspace);
        assert_eq!(basis.is_still_granted(&authority, &caller.claims), goes_on, "{workspace}");
    }
}

#[test]
fn a_held_call_is_withdrawn_once_it_would_be_refused() {
    let held = stored(&api("tools: ['*', loud]"), "api.write {repo: web, notify: true}");
    for (after, expected) in [
        ("tools: [write, loud], where: {repo: web}", "ok"),
        ("tools: [write, loud], where: {repo: docs}", "constraint"),
        ("tools: [write]", "not_granted"),
        ("tools: [loud], routes: ['* /**']", "not_granted"),
        ("tools: [write, loud], credential: other", "not_granted"),
        ("tools: [write, loud], id: other", "not_granted"),
    ] {
        assert_eq!(rechecked(&held, &api(after)), expected, "{after}");
    }
    let comment = stored(&forge("", ""), "forge.comment {owner: acme, repo: web, pin: true}");
    assert_eq!(rechecked(&comment, &forge("where: {repo: web}", "")), "ok");
    assert_eq!(rechecked(&comment, &forge("where: {repo: docs}", "")), "constraint");
}

#[test]
fn a_held_call_is_withdrawn_once_it_would_go_elsewhere_or_for_somebody_else() {
    type Change = fn(&mut Approval, &mut HeldRequest);
    let scene = api("tools: '*'");
    let cases: [(Change, &str); 6] = [
        (|_, request| request.account = None, "ok"),
        (|_, request| request.account = Some("older".into()), "not_granted"),
        (|_, request| request.url = "https://gone.example/repos/web/notes".into(), "not_granted"),
        (|approval, _| approval.actor = Some("old".into()), "not_granted"),
        (|approval, _| approval.connector = "app".into(), "not_granted"),
        (|approval, _| approval.workspace = "gone".into(), "not_granted"),
    ];
    for (index, (change, expected)) in cases.into_iter().enumerate() {
        let mut held = stored(&scene, "api.write {repo: web}");
        change(&mut held.0, &mut held.1);
        assert_eq!(rechecked(&held, &scene), expected, "{index}");
    }
    assert_eq!(account_version(scene.grant()), Some("ab".repeat(32)));
}

#[test]
fn a_held_route_lasts_as_long_as_a_route_covers_it() {
    let routed = |route: &str| api(&format!("tools: [], routes: ['{route}']"));
    let held = stored(&routed("PUT /*"), "PUT api.example/stars");
    assert_eq!(["* /stars", "PUT /other"].map(|route| rechecked(&held, &routed(route))), ["ok", "not_granted"]);
    let tool = stored(&api("tools: '*'"), "POST api.example/repos/web/notes");
    assert_eq!(rechecked(&tool, &routed("* /**")), "not_granted");
}

#[test]
fn a_new_where_applies_to_what_a_held_text_was_found_to_reach() {
    let scene = forge("", "'forge:acme/docs'");
    let (named, unknown) = ("forge.search {q: 'repo:acme/web'}", "forge.search {q: bug}");
    for (case, after, expected) in [
        (named, "where: {repo: web}", "ok"),
        (named, "where: {repo: docs}", "constraint"),
        (unknown, "where: {repo: web}", "constraint"),
        (unknown, "", "ok"),
    ] {
        assert_eq!(rechecked(&stored(&scene, case), &forge(after, "")), expected, "{case} {after}");
    }
}
