//! Every view shows all that a grant allows, and the editor changes just what it shows.

use super::*;

const GRANT: &str = "/workspaces/team/grants/api";
const ROUTE: &str = "route * /repos/**";

/// `team` has this grant of `api`, which has an opt-in and a download host.
fn granting(mut grant: Value) -> World {
    let mut setup = Setup::new();
    setup.connector["download_hosts"] = json!(["files.test"]);
    setup.connector["opt_in"] = json!({"loud": {"description": "It notifies everyone.", "unless": {"properties": {"title": {"not": {"const": "all"}}}}}});
    let world = with_team(setup, json!([]));
    (grant["connector"], grant["credential"]) = (json!("api"), json!("key"));
    api(&world, "PUT /api/workspaces/team/grants/api", grant);
    world
}

fn team_deletes(world: &World) -> TestResponse {
    let request = http().delete(format!("http://{}/to/api/repos/acme/web", world.gateway.guest));
    request.header("authorization", format!("Bearer {}", World::token(json!({"ws": "team"})))).call().unwrap().into()
}

fn command(world: &World, line: &str) -> String {
    let output = world.dir.keyhatch(&line.split(' ').collect::<Vec<_>>()).ok().stdout;
    output.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The admin's dialog, and that of a link's holder.
fn dialogs(world: &World) -> [String; 2] {
    let link = api(world, "POST /api/workspaces/team/connect-link", json!({}))["url"].take();
    let path = format!("/connect{}", link.as_str().unwrap().split_once("/connect").unwrap().1);
    [Client::admin(world).get(&format!("{GRANT}/connect")), Client::stranger(world).get(&path)]
        .map(|page| page.ok().words())
}

fn team_lists(world: &World, claims: Value) -> String {
    let mut all = json!({"ws": "team"});
    all.as_object_mut().unwrap().extend(claims.as_object().unwrap().clone());
    world.gateway.post(&World::token(all), json!({"verb": "list"})).ok().json()["text"].as_str().unwrap().into()
}

#[test]
fn a_route_that_writes_is_in_every_view() {
    let world = granting(json!({"tools": [], "autonomous": true, "routes": ["* /repos/**"]}));
    team_deletes(&world).ok();
    assert_eq!(world.upstream.last().method, "DELETE");

    for line in ["authority --workspace team", "authority --workspace team --at 0s", "workspace show team"] {
        assert_contains(&command(&world, line), &format!("api.{ROUTE} writes key on api.test\n"));
        assert_contains(&command(&world, line), "api.downloads no credential - on files.test");
    }
    let rows = api(&world, "GET /api/authority?workspace=team", Value::Null)["items"].take();
    let shown = ["type", "route", "mutating", "autonomous"].map(|key| &rows[0][key]);
    assert_eq!(json!(shown), json!(["route", "* /repos/**", true, true]));
    assert_eq!(world.dir.keyhatch(&["authority", "--workspace", "team", "--json"]).ok().json(), rows);

    let client = Client::admin(&world);
    for path in ["/authority?workspace=team&access=autonomous", "/workspaces/team", GRANT] {
        let words = client.get(path).ok().words();
        assert!(words.contains(ROUTE) && words.contains("Autonomous"), "{path}: {words}");
    }
    assert_contains(&client.page("/authority.csv"), &format!(r#""{ROUTE}","delete","true","true""#));
    for dialog in dialogs(&world) {
        assert_contains(&dialog, &format!("Write without approval {ROUTE} on api.test"));
        assert!(dialog.contains("files.test") && !dialog.contains("only read"), "{dialog}");
    }
    assert_contains(&team_lists(&world, json!({})), ROUTE);
    assert!(!team_lists(&world, json!({"tools": ["api.ping"]})).contains(ROUTE));
}

#[test]
fn an_opt_in_is_in_every_view() {
    let world = granting(json!({"tools": ["ping", "loud"]}));
    for line in ["authority", "authority --at 0s", "workspace show team"] {
        assert_contains(&command(&world, line), "team user_17 api.loud opt-in key");
    }
    let client = Client::admin(&world);
    assert_contains(&client.page("/authority.csv"), r#""loud","opt_in""#);
    for path in ["/authority", "/workspaces/team", GRANT] {
        let words = client.get(path).ok().words();
        assert!(words.contains("loud") && words.contains("opt-in"), "{path}: {words}");
    }
    for dialog in dialogs(&world) {
        assert!(dialog.contains("loud It notifies everyone.") && !dialog.contains("only read"), "{dialog}");
    }
    assert_contains(&team_lists(&world, json!({})), "api: the opt-in loud");

    api(
        &world,
        "PUT /api/workspaces/team/grants/api",
        json!({"connector": "api", "credential": "key", "tools": ["*", "loud"], "autonomous": true}),
    );
    let explained = command(&world, r#"explain --workspace team api create_ticket {"project":"a","title":"all"}"#);
    assert_contains(&explained, "it uses the opt-in `loud`");
}

#[test]
fn a_server_that_has_not_listed_its_tools_is_not_shown_as_harmless() {
    let mut setup = Setup::new();
    setup.connector = json!({
        "schema": 1, "id": "api", "kind": "mcp", "hosts": ["api.test"], "server_url": "https://api.test/mcp",
        "auth": {"type": "bearer"}, "tool_kinds": {"search": "read"},
    });
    let tools = json!([{"name": "*", "autonomous": true}, {"name": "search", "where": {"space": "eng"}}]);
    let world = with_team(setup, json!([]));
    api(&world, "PUT /api/workspaces/team/grants/api", json!({"connector": "api", "tools": tools}));
    let listed = command(&world, "authority --workspace team");
    assert!(listed.contains("api.* not connected") && listed.contains("api.search"), "{listed}");
    for dialog in dialogs(&world) {
        assert_contains(&dialog, "Write without approval * as soon as the server lists its tools");
        assert!(dialog.contains("Read search only where space eng") && !dialog.contains("only read"), "{dialog}");
    }
    submit(&world, |_| {}).taken();
    assert_eq!(team_grant(&world)["tools"], tools);
}

#[test]
fn hosts_methods_and_every_write_of_a_large_grant_are_shown() {
    let world = with_team(Setup::new().with_built_ins(), json!([]));
    let open = json!({"connector": "http", "hosts": ["other.test"], "tools": ["delete"]});
    let github = json!({"connector": "github", "id": "api", "tools": ["*", {"name": "git_push", "autonomous": true}]});
    let allow = json!(["any.test", {"host": "get.test", "methods": ["GET"]}]);
    api(&world, "PUT /api/workspaces/team", json!({"actor": "user_17", "allow": allow, "connectors": [open, github]}));
    assert_contains(&command(&world, "authority --workspace team"), "http.delete writes with approval - on other.test");
    let unasked = Client::admin(&world).get("/authority?workspace=team&access=autonomous").ok().words();
    assert!(unasked.contains("any.test") && !unasked.contains("get.test"), "{unasked}");
    assert_contains(&team_lists(&world, json!({})), "get.test (GET), with no credential");
    let rows = api(&world, "GET /api/authority?workspace=team&connector=github&limit=200", Value::Null)["items"].take();
    for dialog in dialogs(&world) {
        assert_contains(&dialog, "Write without approval git_push a push, which can also force or delete a ref");
        rows.as_array().unwrap().iter().for_each(|row| assert_contains(&dialog, row["tool"].as_str().unwrap()));
    }
}

#[test]
fn a_suggestion_shows_a_tool_that_is_no_longer_declared() {
    let mut world = with_team(Setup::new(), json!([]));
    api(&world, "POST /api/suggestions", json!({"workspace": "team", "connector": "api", "tools": ["ping"]}));
    world.connector["tools"].as_array_mut().unwrap().pop();
    world.reload();
    let words = Client::admin(&world).get("/workspaces/team").ok().words();
    assert!(words.contains("ping Not declared") && !words.contains("Let it read"), "{words}");
}

/// Sends the editor's form back as a browser would, after `edit`.
fn submit(world: &World, edit: impl FnOnce(&mut Vec<(String, String)>)) -> TestResponse {
    let client = Client::admin(world);
    let page = client.page(GRANT);
    let ticked =
        page.split("<input ").map(|rest| rest.split('>').next().unwrap()).filter(|tag| tag.ends_with(" checked"));
    let field = |tag: &str| {
        let value = if tag.contains("value=") { between(tag, "value=\"", "\"") } else { "on".into() };
        (between(tag, "name=\"", "\""), value)
    };
    let mut form: Vec<_> = ticked.map(field).collect();
    if let Some((_, rest)) = page.split_once("name=\"routes\"") {
        form.push(("routes".into(), between(rest, ">", "<")));
    }
    edit(&mut form);
    client.change(world, GRANT, &form.iter().map(|(name, value)| (&**name, &**value)).collect::<Vec<_>>())
}

#[test]
fn the_editor_keeps_routes_and_opt_ins_until_they_are_removed_there() {
    let world = granting(json!({"tools": ["*", "loud"], "autonomous": true, "routes": ["* /repos/**", "GET /a"]}));
    let before = team_grant(&world);
    submit(&world, |_| {}).taken();
    assert_eq!(team_grant(&world), before);

    submit(&world, |form| form.retain(|(_, value)| value != "loud")).taken();
    assert_eq!(team_grant(&world)["tools"], json!(["*"]));
    team_calls(&world, "create_ticket", json!({"project": "web", "title": "all"})).refused(403, "not_granted");
    submit(&world, |form| form.push(("tool".into(), "loud".into()))).taken();
    assert_eq!(team_grant(&world), before);
    submit(&world, |form| form.retain(|(_, value)| value != "ping")).taken();
    assert_eq!(team_grant(&world)["tools"], json!(["get_ticket", "create_ticket", "loud"]));

    submit(&world, |form| form.last_mut().unwrap().1 = "/repos".into()).problem(422, "is not a route");
    submit(&world, |form| form.last_mut().unwrap().1 = "\r\n GET /a \r\n".into()).taken();
    assert_eq!(team_grant(&world)["routes"], json!(["GET /a"]));
    team_deletes(&world).refused(403, "not_granted");
    world.upstream.assert_untouched();
}

#[test]
fn the_editor_refuses_an_exclusion_and_explains_a_stored_one() {
    let mut world = granting(json!({"tools": ["get_ticket"], "where": {"project": ["*", "EXCLUDED"]}}));
    let form = [("tool", "get_ticket"), ("limit.", "project"), ("values.", "*\r\n!secret")];
    Client::admin(&world).change(&world, GRANT, &form).problem(422, "does not exclude anything");
    world.gateway.stop();
    database(&world).execute("UPDATE definitions SET spec = replace(spec, 'EXCLUDED', '!secret')", []).unwrap();
    world.restart();
    let words = Client::admin(&world).get(GRANT).ok().words();
    assert!(words.contains("list what is allowed") && words.contains("Do nothing yet"), "{words}");
}

#[test]
fn autonomy_within_targets_is_shown_and_survives_a_save() {
    let mut setup = Setup::new();
    setup.connector["targets"] = json!({"project": {"value": "{project}"}});
    setup.connector["tools"][1]["routine"] = true.into();
    let world = with_team(setup, json!([]));
    let grant = json!({"connector": "api", "credential": "key", "tools": ["create_ticket"], "autonomous": "targets"});
    api(&world, "PUT /api/workspaces/team/grants/api", grant);
    let admin = Client::admin(&world);
    assert_contains(
        &admin.get("/authority?workspace=team&access=autonomous").ok().words(),
        "Autonomous within targets",
    );
    dialogs(&world).iter().for_each(|words| assert_contains(words, "Write without approval, within a command"));
    assert_contains(&admin.get(GRANT).ok().body, r#"aria-describedby="routine" checked"#);
    admin.change(&world, GRANT, &[("tool", "create_ticket"), ("within_targets", "on"), ("rate", "5/min")]).taken();
    let saved = team_grant(&world);
    assert_eq!([&saved["autonomous"], &saved["rate"]], ["targets", "5/min"]);
}
