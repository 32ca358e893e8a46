//! Grants of an MCP server that has no known tools and one withheld tool.

use super::*;
use crate::model::notation::Span;

fn fixture(keys: &str, claims: &str) -> Fixture {
    Fixture::with_grant(keys).with_claims(claims)
}

#[test]
fn only_a_token_that_could_call_a_tool_learns_why_it_is_missing() {
    let (all, other) = ("connector: wiki, tools: '*'", "connector: wiki, tools: [other]");
    for (keys, claims, case, why) in [
        (all, "", "wiki.changed", "is withheld"),
        (all, "", "wiki.search", "is known yet"),
        ("connector: wiki, tools: '*', credential: null", "", "wiki.search", "no account is connected"),
        (other, "", "wiki.changed", "has no tool"),
        (all, "tools: [wiki.other]", "wiki.changed", "has no tool"),
        ("connector: api, tools: '*'", "", "api.changed", "has no tool"),
    ] {
        let message = fixture(keys, claims).refusal(case).message;
        assert!(message.contains(why), "{keys} {claims} {case}: {message}");
    }
}

#[test]
fn a_server_is_named_only_to_a_token_that_could_use_it() {
    let (connected, unconnected) = ("connector: wiki, tools: '*'", "connector: wiki, tools: '*', credential: null");
    for (keys, claims, awaits, why) in [
        (connected, "", true, "not_granted"),
        (connected, "tools: [wiki.search]", true, "not_granted"),
        (connected, "tools: [api.read]", false, "not_granted"),
        (unconnected, "", false, "not_connected"),
        (unconnected, "tools: [api.read]", false, "not_granted"),
        ("connector: api, tools: [write]", "mode: read_only", false, "read_only"),
    ] {
        let scene = fixture(keys, claims);
        let (grant, claims) = (scene.grant(), &scene.caller.claims);
        let found =
            (grant.awaits_tools_for(claims), no_tools_refusal(&scene.authority, claims, grant.id()).code.as_str());
        assert_eq!(found, (awaits, why), "{keys} {claims:?}");
    }
}

#[test]
fn a_token_may_name_a_granted_tool_that_is_yet_to_be_discovered() {
    for (keys, tool, is_minted) in [
        ("connector: wiki, tools: [search]", "wiki.search", true),
        ("connector: wiki, tools: [search]", "wiki.edit", false),
        ("connector: api, tools: '*'", "api.raed", false),
    ] {
        let command: CommandSpec = yaml(&format!("{{workspace: w, tools: [{tool}]}}"));
        let claims = command.claims(Fixture::with_grant(keys).workspace(), Timestamp::UNIX_EPOCH, Span::seconds(60));
        assert_eq!(claims.is_ok(), is_minted, "{tool}");
    }
}
