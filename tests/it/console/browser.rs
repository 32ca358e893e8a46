//! Chromium, driven by the scripts in `browser/`. Every page that they stop at is also put through axe-core.

use std::sync::Arc;

use super::*;
use crate::accounts::sheets::{SHEET_ID, WRITE_SCOPE};
use crate::accounts::with_sheets_at_nango;

const ACCESS_TOKEN: &str = "ya29.the-users-own-access-token";

/// `connect` is what the browser reaches as Nango's hosted page. It can look up no other name.
pub(super) fn drive(world: &World, script: &str, connect: &Upstream) {
    let fixture = json!({
        "console": format!("http://{}", world.gateway.admin), "guest": world.gateway.url(), "connect": connect.address,
        "adminToken": ADMIN_TOKEN, "approverToken": APPROVER, "sheetId": SHEET_ID, "key": SECRET,
        "secrets": [ACCESS_TOKEN, FakeNango::KEY, SECRET, ADMIN_TOKEN, APPROVER],
        "modules": tool("node/node_modules"), "screenshots": std::env::var("SCREENSHOTS").ok(),
    });
    let mut node = world.dir.command("node", &[]);
    node.arg(repository().join("tests/it/console/browser").join(script));
    // So that screenshots have the user's fonts.
    node.envs(std::env::var("XDG_DATA_HOME").map(|folder| ("XDG_DATA_HOME", folder)));
    Output::of(&mut node, &fixture.to_string()).ok();
}

/// Nango's hosted page, with the provider's consent screen folded into it.
pub(super) fn connect_page(setup: &Setup, nango: Arc<FakeNango>) -> Upstream {
    let page = Upstream::start_as(&setup.ca, Protocol::Http1, &["connect.test"]);
    page.respond(move |seen| {
        let query = seen.target.split_once('?').unwrap_or_default().1;
        let token = url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "session_token");
        let html = match (seen.method.as_str(), token) {
            ("POST", Some((_, token))) => {
                nango.finish_session(
                    &token,
                    ACCESS_TOKEN,
                    &format!("{WRITE_SCOPE} https://www.googleapis.com/auth/calendar"),
                );
                "<h1>Done</h1>"
            }
            _ => "<form method=post><button>Allow</button></form>",
        };
        Reply::new(200, html).header("content-type", "text/html")
    });
    page
}

#[test]
#[ignore = "needs Chromium and Node"]
fn from_an_empty_gateway_to_an_approved_write_and_its_record() {
    let (setup, nango, sheets) = with_sheets_at_nango();
    sheets.accept(ACCESS_TOKEN, WRITE_SCOPE);
    sheets.set_tab("Leads", json!([["Name", "Note"], ["Ada", format!("pasted by mistake: {ACCESS_TOKEN}")]]));
    let page = connect_page(&setup, nango.into());
    let world = setup.start();

    drive(&world, "story.mjs", &page);

    assert_eq!(sheets.rows("Leads").as_array().unwrap()[2..], [json!(["Grace", "=1+1"])]);
    let methods: Vec<_> = sheets.upstream.requests().into_iter().map(|seen| seen.method).collect();
    assert_eq!(methods, ["GET", "POST"], "the live read and the approved write, and nothing for the mock");
    let records = world.records(4);
    let outcomes: Vec<_> = records.iter().map(|record| record["outcome"].as_str().unwrap()).collect();
    assert_eq!(outcomes, ["mock", "ok", "approval_pending", "ok"]);
    assert!(records.iter().all(|record| record["door"] == "console"));
    assert_eq!(records[3]["decided_by"], "Ada");
    assert!(page.requests().iter().all(|seen| seen.header("referer").is_none_or(|from| from.contains("connect.test"))));
}

/// A gateway that has been in use for a day.
fn busy() -> (World, Upstream) {
    let (mut setup, nango, _) = with_sheets_at_nango();
    let page = connect_page(&setup, nango.into());
    setup.dir.env.insert("KEYHATCH_APPROVER_TOKEN".into(), APPROVER.into());
    setup.dir.write("big.json", big_connector().to_string());
    setup.config["connectors"] = json!(["api.json", "big.json"]);
    (setup.connector["id"], setup.connector["name"]) = (json!("tracker"), json!("Tracker"));
    setup.config["workspaces"] =
        json!({"nightly-docs": {"goal": "Rebuild the manual.", "allow": ["*.mirror.example"]}});
    setup.upstream.respond(|seen| {
        let is_known = seen.header("authorization") == Some(&format!("Bearer {SECRET}"));
        Reply::json(if is_known { 200 } else { 401 }, json!({"id": 7}))
    });
    let world = setup.start();
    api(&world, "PUT /api/credentials/tracker-ada", json!({"connector": "tracker", "fields": {"token": SECRET}}));
    let grant = |connector: &str, tools: Value| json!({"connector": connector, "credential": null, "tools": tools});
    let tracker = json!({"connector": "tracker", "credential": "tracker-ada", "tools": ["get_ticket", "create_ticket"], "where": {"project": ["web", "docs-*"]}});
    let github = grant(
        "github",
        json!(["list_issues", "get_issue", "search_issues", "create_issue_comment", {"name": "add_labels", "autonomous": true}]),
    );
    for (id, actor, goal, grants) in [
        (
            "support-triage",
            "user_17",
            "Triage incoming bug reports, and announce the urgent ones in Slack.",
            json!([tracker, github]),
        ),
        ("release-notes", "user_4", "Draft release notes from closed tickets.", json!([tracker])),
        (
            "sales-agent",
            "user_9",
            "Track new leads.",
            json!([grant("spreadsheet", json!(["list_rows"])), grant("tracker", json!(["ping"]))]),
        ),
    ] {
        api(&world, &format!("PUT /api/workspaces/{id}"), json!({"actor": actor, "goal": goal, "connectors": grants}));
    }
    let call = |number: i64| {
        let (seconds_ago, scatter) =
            (86_000 - number * 28 + ((number as f64 / 170.0).sin() * 3400.0) as i64, number * 7919 % 101);
        let (connector, usual) =
            [("github", 120), ("tracker", 35), ("spreadsheet", 210), ("github", 150), ("slack", 70)]
                [(scatter % 5) as usize];
        let outcome = match scatter {
            0..=2 => "not_granted",
            3 => "upstream_error",
            _ => "ok",
        };
        let record = json!({
            "workspace": (["support-triage", "release-notes", "sales-agent"][(number / 23 % 3) as usize]),
            "command": format!("cmd_{:08x}", (number / 23 + 9) * 2_654_435_761 % (1 << 32)), "connector": connector, "outcome": outcome,
            "mutating": scatter == 50, "duration_ms": usual * (60 + scatter + number / 140 * 37 % 50) / 100,
        });
        (seconds_ago.max(0), record)
    };
    plant(&world, (0..3000).map(call));
    (world, page)
}

#[test]
#[ignore = "needs Chromium and Node"]
fn every_page_is_accessible_in_light_and_dark_and_on_a_phone() {
    let (world, page) = busy();
    drive(&world, "tour.mjs", &page);
}

#[test]
#[ignore = "needs Chromium and Node"]
fn a_chart_leads_to_a_reason_and_as_of_names_its_instant() {
    let (world, page) = busy();
    drive(&world, "activity.mjs", &page);
}

#[test]
#[ignore = "needs Chromium and Node"]
fn a_connector_with_a_thousand_tools_is_granted_by_keyboard_alone() {
    let (world, page) = busy();
    let before = world.upstream.requests().len();
    drive(&world, "keyboard.mjs", &page);
    let grant = api(&world, "GET /api/workspaces/release-notes/grants/big", Value::Null);
    assert_eq!(grant["tools"], json!(["get_widget_996", {"name": "update_widget_998", "where": {"id": ["a-*", "b"]}}]));
    assert_eq!((&grant["autonomous"], world.upstream.requests().len()), (&json!(false), before));
}

#[test]
#[ignore = "needs Chromium and Node"]
fn editing_a_grant_loses_nothing_and_shows_what_will_be_saved() {
    let mut setup = Setup::new();
    let wiki = json!({
        "schema": 1, "id": "wiki", "kind": "mcp", "hosts": ["other.test"], "server_url": "https://other.test/mcp",
        "auth": {"type": "bearer"},
    });
    setup.dir.write("wiki.json", wiki.to_string());
    setup.config["connectors"] = json!(["api.json", "wiki.json"]);
    (setup.config["credentials"], setup.config["workspaces"]) = (json!({}), json!({}));
    setup.connector["id"] = json!("tracker");
    setup.connector["opt_in"] = json!({"loud": {"description": "It notifies everyone.", "unless": {"properties": {"title": {"not": {"const": "all"}}}}}});
    setup.connector["targets"] = json!({"project": {"value": "{project}"}});
    setup.connector["tools"][1]["routine"] = true.into();
    let world = setup.start();
    drive(&world, "editing.mjs", &world.upstream);
    assert!(world.upstream.requests().iter().all(|seen| seen.target == "/me"), "only accounts are checked");
}

#[test]
#[ignore = "needs Chromium and Node"]
fn routes_and_opt_ins_are_shown_and_edited() {
    let (world, page) = busy();
    let github = json!({
        "connector": "github", "autonomous": true, "routes": ["* /repos/**", "GET /orgs/acme/**"],
        "tools": ["*", {"name": "git_push", "autonomous": false, "where": {"ref": "refs/heads/agent/*"}}],
    });
    let models = json!({"connector": "anthropic", "tools": ["*", "hosted_tools"]});
    api(&world, "PUT /api/workspaces/builder", json!({"allow": ["files.test"], "connectors": [github, models]}));
    drive(&world, "powers.mjs", &page);
    let grants = api(&world, "GET /api/workspaces/builder", Value::Null)["connectors"].take();
    assert_eq!([&grants[0]["routes"], &grants[0]["tools"]], [&json!(["GET /repos/acme/**"]), &github["tools"]]);
    assert_eq!(grants[1]["tools"], json!(["*", "remote_urls"]));
}

#[test]
#[ignore = "needs Chromium and Node"]
fn the_inbox_is_live_and_works_on_a_phone() {
    let (world, page) = busy();
    drive(&world, "inbox.mjs", &page);
    let written: Vec<_> = world.upstream.requests().into_iter().filter(|seen| seen.method == "POST").collect();
    assert_eq!(
        written.iter().map(ReceivedRequest::text).collect::<Vec<_>>(),
        [r#"{"title":"Checkout fails for guests"}"#]
    );
}

#[test]
#[ignore = "needs Chromium and Node"]
fn a_hosts_user_connects_through_a_link_though_popups_are_blocked() {
    let (world, page) = busy();
    drive(&world, "link.mjs", &page);
    assert_eq!(api(&world, "GET /api/workspaces/sales-agent", Value::Null)["readiness"], "connected");
}

#[test]
#[ignore = "needs Chromium and Node"]
fn a_hosts_user_approves_through_a_link_until_it_is_revoked() {
    let (world, page) = busy();
    drive(&world, "approve.mjs", &page);
    let written: Vec<_> = world.upstream.requests().into_iter().filter(|seen| seen.method == "POST").collect();
    assert_eq!(Vec::from_iter(written.iter().map(ReceivedRequest::text)), [r#"{"title":"Checkout fails for guests"}"#]);
}

#[test]
#[ignore = "needs Chromium and Node"]
fn a_description_and_its_answers_fit_a_narrow_screen() {
    use crate::admin::{read_ticket, start_with_targets, with_targets};
    let world = start_with_targets(with_targets());
    let project = "a_project_with_a_long_name_that_has_no_place_to_break_".repeat(2);
    read_ticket(&world, &world.token, "web").ok();
    world.call(
        "create_ticket",
        json!({"project": "web", "title": "URGENT: sign-in fails 👩🏽\u{200d}💻\n\n1. Open it\u{200b}"}),
    );
    read_ticket(&world, &world.token, &project).refused(403, "approval_pending");
    drive(&world, "description.mjs", &world.upstream);
    (0..2).for_each(|_| drop(read_ticket(&world, &world.token, &project).ok()));
}
