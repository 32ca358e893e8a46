//! Withdrawn authority closes the approvals that rested on it, and granting it again opens none of them.

use super::*;

/// A pending approval and an approved one.
struct Open([String; 2]);

impl Open {
    fn ask(world: &World, token: &str) -> Self {
        let ids = ["Pending", "Approved"].map(|title| pending(file_ticket(world, token, title)));
        approve(world, &ids[1]);
        Self(ids)
    }

    /// Call this after granting the authority again. The same writes must then need new approvals.
    #[track_caller]
    fn assert_closed(self, world: &World, token: &str, case: &str) {
        for (id, title) in self.0.iter().zip(["Pending", "Approved"]) {
            let approval = get(world, &format!("approvals/{id}"));
            let shown = json!([approval["state"], approval["withdrawn"], approval["args"]]);
            assert_eq!(shown, json!(["denied", true, null]), "{case}");
            decide(world, id, "approve", json!({"run": true})).refused(409, "conflict");
            assert_ne!(pending(file_ticket(world, token, title)), *id, "{case}");
        }
        assert_eq!(writes(world), 0, "{case}");
    }
}

fn team_spec() -> Value {
    json!({"actor": "user_17", "connectors": [{"connector": "api", "credential": "stored", "tools": "*"}]})
}

fn with_team() -> (World, String) {
    let world = gated().start();
    put(&world, "credentials/stored", credential("first-secret"));
    put(&world, "workspaces/team", team_spec());
    (world, World::token(json!({"ws": "team"})))
}

fn change_grant(world: &World, key: &str, value: Value) {
    let mut grant = team_spec()["connectors"][0].take();
    grant[key] = value;
    put(world, "workspaces/team/grants/api", grant);
}

#[test]
fn each_way_to_withdraw_a_stored_grant_closes_its_approvals() {
    type Withdraw = fn(&World);
    let cases: [(&str, Withdraw); 7] = [
        ("grant", |world| drop(delete(world, "workspaces/team/grants/api").ok())),
        ("tool", |world| change_grant(world, "tools", json!(["ping"]))),
        ("where", |world| change_grant(world, "where", json!({"project": "docs"}))),
        ("another credential", |world| change_grant(world, "credential", json!("key"))),
        ("no credential", |world| change_grant(world, "credential", Value::Null)),
        ("new secret", |world| drop(put(world, "credentials/stored", credential("second-secret")))),
        ("workspace", |world| drop(delete(world, "workspaces/team").ok())),
    ];
    let (world, token) = with_team();
    for (case, withdraw) in cases {
        let open = Open::ask(&world, &token);
        withdraw(&world);
        put(&world, "workspaces/team", team_spec());
        let started = world.gateway.api("POST /api/commands", json!({"workspace": "team"})).ok().json();
        open.assert_closed(&world, started["token"].as_str().unwrap(), case);
    }
}

#[test]
fn commands_close_approvals_while_no_gateway_runs() {
    let (mut world, token) = with_team();
    let open = Open::ask(&world, &token);
    world.gateway.stop();
    world.dir.keyhatch(&["workspace", "revoke", "team", "api"]).ok();
    world.dir.write("team.yaml", json!({"workspaces": {"team": team_spec()}}).to_string());
    world.dir.keyhatch(&["workspace", "import", "--replace", "team.yaml"]).ok();
    world.restart();
    open.assert_closed(&world, &token, "cli");
}

#[test]
fn an_edit_of_the_file_closes_approvals_at_a_reload_or_a_start() {
    let mut world = gated().start();
    let (granted, token) = (world.config.clone(), world.token.clone());
    let open = Open::ask(&world, &token);
    world.config["workspaces"]["acme"]["connectors"] = json!([]);
    world.reload();
    world.config = granted.clone();
    world.reload();
    open.assert_closed(&world, &token, "reload");

    let open = Open::ask(&world, &token);
    world.grant()["where"] = json!({"project": "docs"});
    for config in [world.config.clone(), granted] {
        world.gateway.stop();
        world.config = config;
        world.save();
        world.restart();
    }
    open.assert_closed(&world, &token, "start");
}

#[test]
fn a_write_that_the_gateway_was_told_to_send_is_closed_too() {
    let (mut world, token) = with_team();
    let id = pending(file_ticket(&world, &token, "Run"));
    world.gateway.stop();
    let approve = &mut world.dir.keyhatch_command(&["approval", "approve", &id, "--run"]);
    let mut approver = world.dir.spawn(approve, "approver.log");
    let to_run = || database(&world).query_row("SELECT to_run FROM approvals", [], |row| row.get::<_, bool>(0));
    eventually("the decision", || to_run().unwrap().then_some(()));
    world.dir.keyhatch(&["workspace", "remove", "team"]).ok();
    assert_eq!(approver.0.wait().unwrap().code(), Some(1));
    assert_contains(&world.dir.read("approver.log"), "closed before it was sent");
    world.restart();
    put(&world, "workspaces/team", team_spec());
    assert_eq!((listed(&world, "approvals", "state"), writes(&world)), (vec![json!("denied")], 0));
}

#[test]
fn a_change_that_still_covers_a_write_leaves_its_approval_open() {
    let (world, token) = with_team();
    let Open([_, given]) = Open::ask(&world, &token);
    change_grant(&world, "where", json!({"project": ["web", "docs"]}));
    change_grant(&world, "tools", json!(["create_ticket"]));
    put(&world, "workspaces/other", team_spec());
    delete(&world, "workspaces/other").ok();
    assert_eq!(listed(&world, "approvals", "state"), ["pending", "approved"]);
    assert_eq!(decide(&world, &given, "approve", json!({"run": true})).ok().json()["result"]["outcome"], "ok");
}

#[test]
fn removing_a_route_closes_the_writes_that_took_it() {
    let (world, token) = with_team();
    let upload = |path: &str| {
        let request = http().put(format!("http://{}/to/api/{path}", world.gateway.guest));
        TestResponse::from(request.header("authorization", format!("Bearer {token}")).send("text").unwrap())
    };
    change_grant(&world, "routes", json!(["PUT /files/*", "PUT /notes/*"]));
    ["files/a", "notes/a"].iter().for_each(|path| approve(&world, &pending(upload(path))));
    change_grant(&world, "routes", json!(["PUT /notes/*"]));
    change_grant(&world, "routes", json!(["PUT /files/*", "PUT /notes/*"]));
    pending(upload("files/a"));
    upload("notes/a").ok();
    let uploads = world.upstream.requests().into_iter().filter(|seen| seen.method == "PUT");
    assert_eq!(Vec::from_iter(uploads.map(|seen| seen.target)), ["/notes/a"]);
}

#[test]
fn a_write_whose_authority_ends_while_it_fails_to_connect_is_not_opened_again() {
    for path in ["workspaces/team/grants/api", "commands/cmd_1"] {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mut setup = gated();
        setup.config["egress"]["connect_to"]["api.test:443"] = json!(silent.local_addr().unwrap().to_string());
        let (world, token) = (setup.start(), World::token(json!({"ws": "team"})));
        put(
            &world,
            "workspaces/team",
            json!({"actor": "user_17", "connectors": [{"connector": "api", "credential": "key", "tools": "*"}]}),
        );
        approve(&world, &pending(file_ticket(&world, &token, "Slow")));
        std::thread::scope(|scope| {
            let call = scope.spawn(|| file_ticket(&world, &token, "Slow"));
            let connection = silent.accept().unwrap();
            delete(&world, path).ok();
            drop((connection, silent));
            assert!(call.join().unwrap().status >= 500);
        });
        assert_eq!(listed(&world, "approvals", "state"), ["denied"], "{path}");
    }
}
