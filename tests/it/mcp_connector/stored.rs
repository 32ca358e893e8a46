//! Servers that are stored rather than configured, and servers at a credential's own host.

use super::*;
use crate::host_fields::{store, token_of, with_sites};

#[test]
fn a_server_is_added_by_its_url_and_keeps_its_pins_until_it_is_removed() {
    let world = Setup::new().start();
    let server = Server::on(&world.upstream);
    server.state().tools = vec![tool("search")];
    let add = || world.dir.keyhatch(&["connector", "add", "wiki", "--mcp", "https://api.test/mcp"]).ok();
    assert_contains(&add().stdout, "wiki: stored; its credentials go to api.test");
    let grant = json!({"connector": "wiki", "tools": "*"});
    world.gateway.api("PUT /api/workspaces/team", json!({"connectors": [grant]})).ok();
    let call = |name| world.gateway.call(&token_of("team"), "wiki", name, json!({"space": "eng"}));
    call("search").refused(403, "approval_pending");

    server.state().tools.push(tool("export"));
    let mut declared = world.gateway.api("GET /api/connectors/wiki", Value::Null).ok().json()["declaration"].take();
    declared["tool_kinds"] = json!({"search": "read", "export": "read"});
    world.gateway.api("PUT /api/connectors/wiki", declared.clone()).ok();
    call("search").ok();
    assert_contains(&call("export").refused(403, "not_granted"), "is withheld");

    world.dir.keyhatch(&["connector", "remove", "wiki"]).ok();
    world.gateway.api("PUT /api/connectors/wiki", declared).ok();
    call("export").ok();
    assert_eq!(server.heard("tools/call").len(), 2);
}

#[test]
fn each_credential_s_session_and_calls_go_to_its_own_site() {
    let mut setup = with_sites();
    setup.connector = json!({
        "schema": 1, "id": "api", "kind": "mcp", "hosts": ["{site}.wild.test"],
        "server_url": "https://{site}.wild.test/mcp",
        "auth": {"type": "bearer", "fields": setup.connector["auth"]["fields"]},
    });
    let server = Server::on(&setup.upstream);
    server.state().tools = vec![tool("search")];
    let world = setup.start();
    store(&world, "beta", json!({"fields": {"site": "beta", "token": "b3ta"}, "trust_host": true}));
    store(&world, "theirs", json!({"fields": {"site": "theirs", "token": "t"}}));
    search(&world).ok();
    let call = |workspace| world.gateway.call(&token_of(workspace), "api", "search", json!({"space": "eng"}));
    call("beta").ok();
    assert_contains(&call("theirs").body, "not public");
    review(&world);
    assert_eq!(server.heard("tools/call").len(), 2);
    for seen in world.upstream.requests() {
        let is_beta = seen.header("authorization") == Some("Bearer b3ta");
        assert_eq!(seen.host, if is_beta { "beta.wild.test" } else { "acme.wild.test" });
    }
}
