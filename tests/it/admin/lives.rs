//! When a workspace id is reused, its new owner inherits nothing from the previous one.

use std::io::Write;

use super::*;
use crate::proxy::{client, connect, dial, exchange, gateway_ca, has_ended, tls};

const NEXT_KEY: &str = "the-next-customers-key";

/// `team`, for `user_17`, beside a stored credential `next` that anyone may use.
fn fixture(setup: Setup) -> World {
    let world = setup.start();
    put(&world, "credentials/next", json!({"connector": "api", "fields": {"token": NEXT_KEY}}));
    put(&world, "workspaces/team", workspace("key", json!("*")));
    world
}

fn owned_by(actor: &str) -> Value {
    let mut spec = workspace("next", json!("*"));
    spec["actor"] = actor.into();
    spec
}

/// Removes `team`, and makes it again as `spec` says.
fn recreate(world: &World, spec: Value) {
    delete(world, "workspaces/team").ok();
    put(world, "workspaces/team", spec);
}

fn minted(world: &World, workspace: &str) -> String {
    let started = world.gateway.api("POST /api/commands", json!({"workspace": workspace, "id": "cmd_1"}));
    started.ok().json()["token"].as_str().unwrap().into()
}

fn minted_by_cli(dir: &TestDir, workspace: &str) -> String {
    dir.keyhatch(&["token", "mint", "--workspace", workspace]).ok().stdout.trim().into()
}

/// As a host mints it, with `iat` in whole seconds.
fn dated(workspace: &str) -> String {
    World::token(json!({"ws": workspace, "iat": now()}))
}

fn every_kind_of_token(world: &World, workspace: &str) -> [String; 3] {
    [minted_by_cli(&world.dir, workspace), minted(world, workspace), dated(workspace)]
}

/// Asserts that the `old` tokens reach nothing, and that every kind of new one gets the next key.
#[track_caller]
fn assert_changed_hands(world: &World, workspace: &str, old: &[String]) {
    let (new, before) = ([dated(workspace), minted(world, workspace)], pinged_with(world).len());
    old.iter().for_each(|token| drop(world.ping_with(token).refused(401, "token_revoked")));
    assert_contains(
        &world.ping_with(&World::token(json!({"ws": workspace}))).refused(401, "token_invalid"),
        "add `iat`",
    );
    assert_eq!(pinged_with(world).len(), before);
    new.iter().chain([&minted_by_cli(&world.dir, workspace)]).for_each(|token| drop(world.ping_with(token).ok()));
    assert_eq!(pinged_with(world)[before..], [NEXT_KEY; 3]);
}

#[test]
fn a_token_dies_when_its_workspace_is_made_again_or_gets_another_actor() {
    let mut world = fixture(Setup::new());
    let mut old = every_kind_of_token(&world, "team").to_vec();
    old.iter().for_each(|token| drop(world.ping_with(token).ok()));
    recreate(&world, owned_by("user_17"));
    assert_changed_hands(&world, "team", &old);

    // The first actor's tokens stay revoked when the workspace goes back to that actor.
    for actor in ["user_18", "user_17"] {
        old.extend(every_kind_of_token(&world, "team"));
        put(&world, "workspaces/team", owned_by(actor));
        assert_changed_hands(&world, "team", &old);
    }
    let kept = minted(&world, "team");
    world.gateway.kill();
    world.restart();
    assert_changed_hands(&world, "team", &old);
    world.ping_with(&kept).ok();
}

#[test]
fn a_token_outlives_every_other_change_to_its_workspace() {
    let mut world = fixture(Setup::new());
    let tokens = [&every_kind_of_token(&world, "team")[..], &[World::token(json!({"ws": "team"}))]].concat();
    put(&world, "workspaces/team", owned_by("user_17"));
    world.config["workspaces"]["team"] = owned_by("user_17");
    world.reload();
    world.gateway.stop();
    world.restart();
    tokens.iter().for_each(|token| drop(world.ping_with(token).ok()));
    assert_eq!(pinged_with(&world), [NEXT_KEY; 4]);
}

#[test]
fn the_commands_end_a_life_with_no_gateway_running() {
    let mut world = fixture(Setup::new());
    let old = every_kind_of_token(&world, "team");
    world.gateway.stop();
    world.dir.write("next.json", json!({"workspaces": {"team": owned_by("user_17")}}).to_string());
    world.dir.keyhatch(&["workspace", "remove", "team"]).ok();
    world.dir.keyhatch(&["workspace", "import", "next.json"]).ok();
    world.restart();
    assert_changed_hands(&world, "team", &old);
}

#[test]
fn a_workspace_in_the_file_changes_hands_by_a_reload_or_while_the_gateway_is_down() {
    let mut world = fixture(Setup::new());
    let mut old = every_kind_of_token(&world, "acme").to_vec();
    world.config["workspaces"]["acme"] = owned_by("user_18");
    world.reload();
    assert_changed_hands(&world, "acme", &old);

    old.extend(every_kind_of_token(&world, "acme"));
    for workspaces in [json!({}), json!({"acme": owned_by("user_18")})] {
        world.config["workspaces"] = workspaces;
        world.reload();
    }
    assert_changed_hands(&world, "acme", &old);

    old.extend(every_kind_of_token(&world, "acme"));
    world.gateway.stop();
    world.config["workspaces"]["acme"] = owned_by("user_19");
    let early = minted_by_cli(world.save(), "acme");
    world.restart();
    assert_changed_hands(&world, "acme", &old);
    world.ping_with(&early).ok();

    // The workspace moves from the file to the store while no gateway is running.
    old.push(early);
    world.gateway.stop();
    world.config["workspaces"] = json!({});
    world.dir.write("next.json", json!({"workspaces": {"acme": owned_by("user_19")}}).to_string());
    world.save().keyhatch(&["workspace", "import", "next.json"]).ok();
    world.restart();
    assert_changed_hands(&world, "acme", &old);
}

#[test]
fn a_token_minted_from_other_files_or_without_the_store_is_for_its_own_actor_alone() {
    let mut world = fixture(Setup::new());
    world.config["workspaces"]["acme"] = owned_by("user_18");
    world.dir.write("next.yaml", world.config.to_string());
    let mint = |world: &World, file| {
        world.dir.keyhatch(&["token", "mint", "--workspace", "acme", "--config", file]).ok().stdout.trim().to_string()
    };
    let early = mint(&world, "next.yaml");
    world.ping_with(&early).refused(401, "token_revoked");
    assert_eq!(pinged_with(&world), [""; 0]);
    world.reload();
    world.ping_with(&early).ok();

    for (actor, status) in [("user_17", 401), ("user_18", 200)] {
        let workspaces = json!({"acme": {"actor": actor, "allow": ["files.test"]}});
        world.dir.write("far.yaml", json!({"state_dir": "far", "workspaces": workspaces}).to_string());
        assert_eq!(world.ping_with(&mint(&world, "far.yaml")).status, status);
    }
    assert_eq!(pinged_with(&world), [NEXT_KEY; 2]);
}

#[test]
fn a_token_with_no_iat_is_refused_for_as_long_as_it_could_be_the_last_owners() {
    let mut setup = Setup::new();
    setup.config["limits"] = json!({"max_ttl": "1s"});
    let mut world = fixture(setup);
    // The latest expiry that is accepted, including the allowance for clock skew.
    let undated = || World::token(json!({"ws": "team", "exp": now() + 5}));
    let old = undated();
    recreate(&world, owned_by("user_18"));
    assert_eq!(world.ping_with(&old).status, 401);
    eventually("the doubt to end", || (world.ping_with(&undated()).status == 200).then_some(()));

    // Tokens that were minted under the higher limit may still be valid.
    for max_ttl in ["1h", "1s"] {
        world.config["limits"]["max_ttl"] = max_ttl.into();
        world.reload();
    }
    recreate(&world, owned_by("user_19"));
    std::thread::sleep(std::time::Duration::from_secs(3));
    world.ping_with(&undated()).refused(401, "token_invalid");
    let in_milliseconds = World::token(json!({"ws": "team", "exp": now() + 5, "iat": (now() - 60) * 1000}));
    assert_contains(&world.ping_with(&in_milliseconds).refused(401, "token_invalid"), "in seconds");
    assert_eq!(pinged_with(&world), [NEXT_KEY]);
}

#[test]
fn tunnels_end_with_the_life_of_their_workspace() {
    let mut world = fixture(Setup::new());
    let ping = "GET /ping HTTP/1.1\nHost: api.test\n\n";
    let allowing =
        |actor: &str| json!({"actor": actor, "allow": ["other.test"], "connectors": owned_by(actor)["connectors"]});
    put(&world, "workspaces/team", allowing("user_17"));
    for line in ["PUT /api/workspaces/team", "DELETE /api/workspaces/team"] {
        world.token = minted(&world, "team");
        let mut tunnels = [("api.test", gateway_ca(&world)), ("other.test", world.ca.pem())]
            .map(|(host, ca)| tls(connect(&world, &format!("{host}:443")).0, client(&ca), host));
        tunnels.iter_mut().for_each(|tunnel| drop(exchange(tunnel, ping).ok()));
        world.gateway.api(line, if line.starts_with("PUT") { allowing("user_18") } else { Value::Null }).ok();
        for tunnel in &mut tunnels {
            tunnel.sock.set_read_timeout(Some(std::time::Duration::from_secs(10))).unwrap();
            assert!(has_ended(tunnel), "{line}");
        }
    }
}

#[test]
fn a_request_whose_body_arrives_after_the_change_learns_and_sends_nothing() {
    let world = fixture(Setup::new());
    let token = minted(&world, "team");
    let bodies = [
        ("/connector", json!({"verb": "call", "connector": "api", "tool": "ping"})),
        ("/connector", json!({"verb": "list"})),
        ("/mcp", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "api__pign"}})),
    ];
    let begun = bodies.map(|(path, body)| {
        let (mut socket, body) = (dial(&world), body.to_string());
        let head = format!("POST {path} HTTP/1.1\r\nHost: k\r\nAuthorization: Bearer {token}\r\n");
        write!(socket, "{head}Content-Length: {}\r\n\r\n", body.len()).unwrap();
        (socket, body)
    });
    world.ping().ok();
    put(&world, "workspaces/team", owned_by("user_18"));
    for (mut socket, body) in begun {
        exchange(&mut socket, &body).refused(401, "token_revoked");
    }
    assert_eq!(pinged_with(&world), [SECRET]);
}

#[test]
fn an_approval_of_an_earlier_life_is_neither_used_nor_approved_nor_listed() {
    let world = fixture(Setup::new());
    let gated = json!({"connectors": [{"connector": "api", "credential": "next", "tools": "*"}]});
    put(&world, "workspaces/team", gated.clone());
    let old = minted(&world, "team");
    world.ping_with(&old).ok();
    let titles = ["Waits", "Approved", "Denied"];
    let [waits, approved, denied] = titles.map(|title| pending(file_ticket(&world, &old, title)));
    approve(&world, &approved);
    decide(&world, &denied, "deny", json!({"reason": "a private reason"})).ok();

    // Nothing tells the two owners apart but the removal between them.
    recreate(&world, gated);
    assert_eq!(listed(&world, "approvals?workspace=team", "id"), [""; 0]);
    for id in [&waits, &approved] {
        decide(&world, id, "approve", json!({"run": true})).refused(409, "conflict");
    }
    let new = minted(&world, "team");
    let asked = titles.map(|title| pending(file_ticket(&world, &new, title)));
    assert_eq!(listed(&world, "approvals?workspace=team", "id"), asked);
    assert_eq!(listed(&world, "approvals?workspace=team", "read_before_count"), [0; 3]);
    assert_eq!(writes(&world), 0);

    // The new owner's approved writes are sent, even if their guest has disconnected.
    let by_host = pending(file_ticket(&world, &dated("team"), "By the host's token"));
    for id in [&asked[0], &by_host] {
        assert_eq!(decide(&world, id, "approve", json!({"run": true})).ok().json()["result"]["outcome"], "ok");
    }
    assert_eq!(writes(&world), 2);
}

#[test]
fn a_call_that_waits_for_approval_ends_with_the_life_of_its_workspace() {
    let mut setup = gated();
    setup.config["approvals"]["wait"] = json!("20s");
    setup.config["credentials"]["key"]["actor"] = Value::Null;
    let mut world = setup.start();
    world.config["workspaces"]["acme"]["actor"] = json!("user_18");
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| world.write());
        let id = first_pending(&world);
        world.reload();
        let told = waiting.join().unwrap().refused(403, "approval_denied");
        assert!(!told.contains("cannot be read"), "{told}");
        decide(&world, &id, "approve", json!({"run": true})).refused(409, "conflict");
    });
    world.upstream.assert_untouched();
}

#[test]
fn suggestions_do_not_pass_to_the_next_owner() {
    let world = fixture(Setup::new());
    let reader = |actor: &str| json!({"actor": actor, "connectors": workspace("next", json!(["ping"]))["connectors"]});
    put(&world, "workspaces/team", reader("user_17"));
    file_ticket(&world, &minted(&world, "team"), "x").refused(403, "not_granted");
    let body = json!({"workspace": "team", "connector": "api", "tools": ["get_ticket"], "reason": "A private plan."});
    world.gateway.api("POST /api/suggestions", body).ok();
    let old = listed(&world, "suggestions?workspace=team", "id");
    assert_eq!(old.len(), 2);

    put(&world, "workspaces/team", reader("user_18"));
    assert_eq!(listed(&world, "suggestions?workspace=team", "id"), [""; 0]);
    for id in old {
        let line = format!("POST /api/suggestions/{}/accept", id.as_str().unwrap());
        world.gateway.api(&line, Value::Null).refused(404, "not_found");
    }
    file_ticket(&world, &minted(&world, "team"), "x").refused(403, "not_granted");
    assert_eq!(listed(&world, "suggestions?workspace=team", "source"), ["refusal"]);
}

#[test]
fn counts_and_revocations_start_afresh_in_each_life_and_last_within_it() {
    let mut world = fixture(Setup::new());
    let token = |command: &str| World::token(json!({"ws": "team", "cmd": command, "iat": now(), "max_calls": 2}));
    let mut rated = owned_by("user_17");
    rated["connectors"][0]["rate"] = json!("2/hour");
    put(&world, "workspaces/team", rated.clone());
    for _ in 0..2 {
        world.ping_with(&token("job")).ok();
    }
    delete(&world, "commands/job").ok();

    recreate(&world, rated);
    for _ in 0..2 {
        world.ping_with(&token("job")).ok();
    }
    world.ping_with(&token("other")).refused(429, "rate_limited");
    delete(&world, "commands/stopped?workspace=team").ok();
    world.gateway.stop();
    world.restart();
    world.ping_with(&token("job")).refused(403, "call_ceiling");
    world.ping_with(&token("stopped")).refused(401, "token_revoked");
    assert_eq!(pinged_with(&world).len(), 4);
}

#[test]
fn an_old_tokens_calls_are_not_recorded_for_the_next_actor() {
    let world = fixture(Setup::new());
    let old = minted(&world, "team");
    put(&world, "workspaces/team", owned_by("user_18"));
    world.ping_with(&old);
    assert_eq!(listed(&world, "calls?workspace=team", "outcome"), ["token_revoked"]);
    assert_eq!(listed(&world, "calls?actor=user_18", "id"), [""; 0]);
}

#[test]
fn a_command_whose_id_the_next_owner_uses_again_shows_only_that_owners_calls() {
    let world = fixture(Setup::new());
    let by_host = || World::token(json!({"ws": "team", "cmd": "cmd_2", "iat": now()}));
    let shown = |id: &str| {
        let command = get(&world, &format!("commands/{id}"));
        (command["calls"].as_array().unwrap().len(), command["mutated"].as_bool().unwrap())
    };
    for token in [minted(&world, "team"), by_host()] {
        file_ticket(&world, &token, "x").ok();
    }
    put(&world, "workspaces/team", owned_by("user_18"));
    assert_eq!(["cmd_1", "cmd_2"].map(shown), [(1, true); 2]);
    minted(&world, "team");
    world.ping_with(&by_host()).ok();
    assert_eq!(["cmd_1", "cmd_2"].map(shown), [(0, false), (1, false)]);
}

#[test]
fn a_reused_command_id_shows_no_earlier_call_even_if_the_next_owner_has_sent_nothing() {
    let world = fixture(Setup::new());
    let token = |command: &str| World::token(json!({"ws": "team", "cmd": command, "iat": now()}));
    let [.., old] = ["held", "refused", "revoked", "unused"].map(|command| {
        let token = token(command);
        file_ticket(&world, &token, "x").ok();
        token
    });
    let mut gated = owned_by("user_18");
    gated["connectors"][0]["autonomous"] = false.into();
    put(&world, "workspaces/team", gated);
    pending(file_ticket(&world, &token("held"), "x"));
    world.gateway.call(&token("refused"), "api", "pign", json!({})).refused(403, "not_granted");
    delete(&world, "commands/revoked").ok();
    world.ping_with(&token("revoked")).refused(401, "token_revoked");
    for command in ["held", "refused", "revoked"] {
        let shown = get(&world, &format!("commands/{command}?workspace=team"));
        let actors = Vec::from_iter(shown["calls"].as_array().unwrap().iter().map(|call| &call["actor"]));
        assert_eq!(json!([actors, shown["mutated"]]), json!([["user_18"], false]), "{command}");
    }
    // The last owner's command, which only tried to go on, is still known to have written.
    world.ping_with(&old).refused(401, "token_revoked");
    assert_eq!(get(&world, "commands/unused")["mutated"], true);
}

#[test]
fn the_approvals_of_an_earlier_life_stay_whole() {
    let world = fixture(Setup::new());
    let mut gated = owned_by("user_17");
    gated["connectors"][0]["autonomous"] = false.into();
    put(&world, "workspaces/team", gated);
    let token = minted(&world, "team");
    world.ping_with(&token).ok();
    let [_, denied] = ["Waits", "Denied"].map(|title| pending(file_ticket(&world, &token, title)));
    decide(&world, &denied, "deny", json!({"reason": "not today"})).ok();
    put(&world, "workspaces/team", owned_by("user_18"));
    for (key, values) in [
        ("reason", json!(["its workspace was removed, or has changed hands", "not today"])),
        ("withdrawn", json!([true, false])),
        ("damaged", json!([false, false])),
        ("workspace", json!(["team", "team"])),
        ("read_before_count", json!([1, 1])),
    ] {
        assert_eq!(json!(listed(&world, "approvals?actor=user_17", key)), values, "{key}");
    }
}
