//! The gateway's own suggestions.

use super::*;

/// The open suggestions of `team`, each as its source, connector and tools.
fn open(world: &World) -> Value {
    let items = api(world, "GET /api/suggestions?workspace=team&state=open", Value::Null)["items"].take();
    items.as_array().unwrap().iter().map(|item| json!([item["source"], item["connector"], item["tools"]])).collect()
}

fn decide_first(world: &World, decision: &str) {
    let first = api(world, "GET /api/suggestions?workspace=team&state=open", Value::Null)["items"][0].take();
    Client::admin(world)
        .post(&format!("/suggestions/{}", first["id"].as_str().unwrap()), &[("decision", decision)])
        .taken();
}

#[test]
fn a_goal_suggests_reads_first_and_grants_nothing_until_each_is_accepted() {
    let world = Setup::new().with_built_ins().start();
    api(&world, "PUT /api/workspaces/team", json!({"goal": "Keep TRACK of our sales Leads."}));
    let (reads, writes) = (
        json!(["goal", "spreadsheet", ["list_rows", "read_range"]]),
        json!(["goal", "spreadsheet", ["append_row", "update_cell"]]),
    );
    assert_eq!(open(&world), json!([reads, writes]));
    let page = Client::admin(&world).page("/workspaces/team");
    assert!(page.contains("The goal mentions “leads”.") && !page.to_lowercase().contains("accept all"));
    assert_eq!(api(&world, "GET /api/authority?workspace=team", Value::Null)["items"], json!([]));

    decide_first(&world, "accept");
    assert_eq!(open(&world), json!([writes]));
    decide_first(&world, "dismiss");
    assert_eq!(open(&world), json!([]), "what was dismissed does not come back");
    let grant = api(&world, "GET /api/workspaces/team/grants/spreadsheet", Value::Null);
    assert_eq!([&grant["tools"], &grant["readiness"]], [&reads[2], &json!("granted")]);
}

#[test]
fn suggestions_follow_the_goal_and_never_guess_at_a_delete() {
    let world = with_team(Setup::new().with_built_ins(), json!([]));
    let client = Client::admin(&world);
    let suggested = |goal| {
        client.change(&world, "/workspaces/team", &[("goal", goal)]).taken();
        open(&world).to_string()
    };
    let bugs = suggested("Triage incoming bugs");
    assert!(bugs.contains("get_issue") && bugs.contains("get_ticket") && !bugs.contains("spreadsheet"), "{bugs}");
    let notices = suggested("Announce each outage");
    assert!(notices.contains("post_message") && !notices.contains("anthropic"), "{notices}");
    let messages = suggested("Delete old Slack messages");
    assert!(
        messages.contains("list_messages") && !messages.contains("delete") && !messages.contains("issue"),
        "{messages}"
    );
    assert_eq!([suggested("Help me with all of my work, and get things done"), suggested("")], ["[]", "[]"]);
}

#[test]
fn a_refused_call_suggests_its_tool_if_the_catalogue_has_it() {
    let world = with_team(Setup::new().with_built_ins(), json!(["get_ticket"]));
    let token = World::token(json!({"ws": "team", "tools": ["api.ping"]}));
    for (connector, tool) in [
        ("api", "create_ticket"),
        ("api", "made_up"),
        ("made_up", "ping"),
        ("api", "get_ticket"),
        ("slack", "list_channels"),
    ] {
        world.gateway.call(&token, connector, tool, json!({})).refused(403, "not_granted");
    }
    Client::admin(&world).post("/workspaces/team/grants/api/test", &[("tool", "ping")]).ok();
    assert_eq!(open(&world), json!([["refusal", "slack", ["list_channels"]], ["refusal", "api", ["create_ticket"]]]));
    decide_first(&world, "dismiss");
    decide_first(&world, "accept");
    held_write(&world, "granted, and still gated");
    assert_eq!(open(&world), json!([]));
}

#[test]
fn a_tool_that_a_limit_rules_out_is_not_granted_by_a_suggestion() {
    let world = with_team(Setup::new().with_built_ins(), json!([]));
    let grant = json!({"connector": "api", "tools": [], "where": {"project": "web"}});
    api(&world, "PUT /api/workspaces/team", json!({"connectors": [grant]}));
    let accept = |tools| {
        let made =
            api(&world, "POST /api/suggestions", json!({"workspace": "team", "connector": "api", "tools": tools}));
        world.gateway.api(&format!("POST /api/suggestions/{}/accept", made["id"].as_str().unwrap()), Value::Null)
    };
    accept(json!(["ping"])).refused(409, "conflict");
    accept(json!(["ping", "get_ticket"])).ok();
    let exported = world.dir.keyhatch(&["workspace", "export", "team", "--json"]).ok().stdout;
    assert!(exported.contains("get_ticket") && !exported.contains("ping"), "{exported}");
}

#[test]
fn a_guest_cannot_bury_the_page_in_suggestions() {
    let world = with_team(Setup::new().with_built_ins(), json!([]));
    api(&world, "PUT /api/workspaces/team/grants/github", json!({"connector": "github", "tools": []}));
    let tools = api(&world, "GET /api/connectors?category=development", Value::Null)["items"][0]["tools"].take();
    for tool in &tools.as_array().unwrap()[..15] {
        world.gateway.call(&World::token(json!({"ws": "team"})), "github", tool["name"].as_str().unwrap(), json!({}));
    }
    assert_eq!(open(&world).as_array().unwrap().len(), 10);
}

#[test]
fn tools_that_have_gone_unused_for_a_month_are_suggested_for_removal() {
    let world = with_team(Setup::new().with_built_ins(), json!("*"));
    team_calls(&world, "ping", json!({})).ok();
    plant(&world, [(31 * 86_400, json!({"workspace": "team", "tool": "get_ticket"}))].into_iter());
    assert_eq!(open(&world), json!([]), "they were only just granted");
    database(&world).execute("UPDATE entries SET time = time - 31 * 86400000000 WHERE kind = 'authority'", []).unwrap();
    assert_eq!(open(&world), json!([["unused", "api", ["get_ticket", "create_ticket"]]]));
    assert_eq!(team_grant(&world)["tools"], "*");
    decide_first(&world, "accept");
    assert_eq!(team_grant(&world)["tools"], json!(["ping"]));
}
