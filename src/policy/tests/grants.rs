//! What a workspace and its grants report: hosts, permissions and token scopes.

use super::*;
use crate::model::workspace::Mode;

#[test]
fn a_workspace_is_attached_by_an_active_grant_or_an_allowed_host() {
    let unconnected = "connectors: [{connector: api, tools: '*', credential: null}]";
    for (workspace, mode, active, attached) in [
        ("{}", Mode::Mock, false, false),
        ("allow: [any.example]", Mode::Live, false, true),
        (unconnected, Mode::Live, false, false),
        (unconnected, Mode::Mock, true, true),
        ("connectors: [{connector: api, tools: '*'}]", Mode::Live, true, true),
    ] {
        let scene = Fixture::new(workspace);
        let found = (scene.workspace().has_active_grant(mode), scene.workspace().has_any_access(mode));
        assert_eq!(found, (active, attached), "{workspace}");
    }
}

#[test]
fn its_hosts_are_those_of_grants_downloads_and_allow() {
    let scene = Fixture::new(
        "{allow: [any.example], connectors: [{connector: api, tools: []}, {connector: http, tools: [], hosts: [open.example]}]}",
    );
    let hosts: Vec<_> = scene.workspace().hosts().collect();
    assert_eq!(json!(hosts), json!(["api.example", "git.example", "files.example", "open.example", "any.example"]));
}

#[test]
fn its_ports_are_the_web_s_and_those_that_it_names() {
    assert_eq!(Vec::from_iter(Fixture::new("allow: ['a.example:22']").workspace().ports()), [443, 80, 22]);
}

#[test]
fn a_grant_s_host_is_foreign_if_its_account_may_not_go_there() {
    for (hosts, foreign) in [("'*.example'", None), ("open.example, other.example", Some("other.example"))] {
        let spec = yaml(&format!("{{connector: http, tools: [], hosts: [{hosts}]}}"));
        assert_eq!(account(&spec).first_foreign_host(&spec).map(ToString::to_string).as_deref(), foreign);
    }
}

#[test]
fn powers_spell_out_what_can_be_used() {
    let powers = |keys| {
        json!(Fixture::with_grant(&format!("connector: api, {keys}")).workspace().authority_snapshot().grants[0])
    };
    let limited = powers("tools: [read, search, loud], where: {repo: web}, max_calls: 3");
    assert_eq!(
        limited["tools"],
        json!([{"tool": "read", "kind": "read", "autonomous": false, "where": {"repo": "web"}}])
    );
    assert_eq!((&limited["opt_ins"], &limited["max_calls"]), (&json!(["loud"]), &json!(3)));
    let routed = powers("tools: '*', routes: ['GET /a']");
    assert_eq!(
        (&routed["opt_ins"], &routed["max_calls"], &routed["routes"]),
        (&Value::Null, &json!(70), &json!(["GET /a"]))
    );
}

#[test]
fn the_reason_that_nothing_can_be_called_is_the_first_tool_s() {
    for (keys, id, code) in [
        ("tools: '*', credential: null", "api", "not_connected"),
        ("tools: []", "api", "not_granted"),
        ("tools: '*'", "other", "not_granted"),
    ] {
        let Fixture { authority, caller } = Fixture::with_grant(&format!("connector: api, {keys}"));
        assert_eq!(no_tools_refusal(&authority, &caller.claims, id).code.as_str(), code, "{keys}");
    }
}

#[test]
fn a_minted_credential_is_narrowed_only_where_every_repository_is_named() {
    let narrowing = |keys: &str| Fixture::with_grant(keys).grant().scoped_repositories().map(|names| names.join(" "));
    for (keys, names) in [
        ("connector: app, tools: '*', where: {repo: [web, acme/docs]}", Some("docs web")),
        ("connector: app, tools: [read], where: {repo: 'web*'}", None),
        ("connector: app, tools: [{name: read, where: {repo: {not: docs}}}, '*'], where: {repo: web}", None),
        ("connector: app, tools: [read, {name: me, where: {}}], where: {repo: web}", None),
        ("connector: app, tools: [me], where: {repo: web}", None),
        ("connector: app, tools: '*'", None),
        ("connector: api, tools: [read], where: {repo: web}", None),
    ] {
        assert_eq!(narrowing(keys).as_deref(), names, "{keys}");
    }
    let many = |count| {
        narrowing(&format!(
            "connector: app, tools: '*', where: {{repo: {:?}}}",
            Vec::from_iter((0..count).map(|n| format!("r{n}")))
        ))
    };
    assert!(many(500).is_some() && many(501).is_none());
}

#[test]
fn a_limit_covers_another_only_if_it_allows_as_much() {
    let covers = |wide: &str, narrow: &str| {
        let limit = |text: &str| serde_json::from_str::<crate::model::workspace::Alternatives>(text).unwrap();
        limit(wide).covers(&limit(narrow))
    };
    for (wide, narrow) in [
        (r#"{"max":9}"#, r#"{"min":1,"max":5}"#),
        (r#"{"max":5.0}"#, r#"{"max":5}"#),
        (r#"{"not":"a"}"#, r#"{"not":["a","b"]}"#),
        (r#"{"not":"a"}"#, r#"{"is":"*","not":"a"}"#),
        (r#"["a","b"]"#, r#"{"is":"a","max":5}"#),
    ] {
        assert!(covers(wide, wide) && covers(wide, narrow) && !covers(narrow, wide), "{wide} {narrow}");
    }
}

#[test]
fn graphql_passes_a_where_only_if_the_credential_keeps_it() {
    for (keys, outcome) in [
        ("tools: '*', where: {repo: web}", "send"),
        ("tools: '*', where: {owner: acme, repo: [web, docs]}", "send"),
        ("tools: '*', where: {repo: web, ref: main}", "constraint"),
        ("tools: '*', where: {repo: 'web*'}", "constraint"),
        ("tools: '*', where: {repo: {is: [web, docs], not: docs}}", "constraint"),
        ("tools: '*', where: {owner: {not: acme}, repo: web}", "constraint"),
        ("tools: [query, {name: read, where: {repo: [web, docs]}}], where: {repo: web}", "constraint"),
    ] {
        assert_eq!(
            Fixture::with_grant(&format!("connector: app, {keys}")).outcome("app.query {query: '{ a }'}"),
            outcome,
            "{keys}"
        );
    }
}
