//! A product with Keyhatch behind it, from its user's consent to the agent's first write.

use super::*;

const ACCESS_TOKEN: &str = "ya29.the-users-own-access-token";

#[test]
#[ignore = "needs Google's API description"]
fn a_user_connects_a_sheet_and_an_agent_reads_at_once_and_writes_once_after_approval() {
    let (setup, nango, sheets) = with_sheets_at_nango();
    sheets.accept(ACCESS_TOKEN, WRITE_SCOPE);
    sheets.set_tab("Leads", json!([["Name", "Note"], ["Ada", format!("pasted by mistake: {ACCESS_TOKEN}")]]));
    let mut world = setup.start();
    let api = |line: &str, body| world.gateway.api(line, body).ok();

    grant_sheets(&world, json!(["list_rows", "append_row"]));
    assert_eq!(sheets_grant(&world)["readiness"], "granted");
    assert_eq!(api("POST /api/commands", json!({"workspace": "acme"})).status, 204);

    let session = start_session(&world).ok().json();
    assert_eq!(Vec::from_iter(session.as_object().unwrap().keys()), ["token", "connect_link", "expires_at"]);
    let session_token = session["token"].as_str().unwrap();
    let link = url::Url::parse(session["connect_link"].as_str().unwrap()).unwrap();
    assert_eq!(
        json!(Vec::from_iter(link.query_pairs())),
        json!([["session_token", session_token], ["apiURL", nango.url()]])
    );
    let connection = nango.finish_session(session_token, ACCESS_TOKEN, WRITE_SCOPE);
    let bound = eventually("the connection to be bound", || {
        let item = api("GET /api/connectors/connections?workspace=acme", Value::Null).json()["items"][0].take();
        (item["readiness"] == "connected").then_some(item)
    });
    assert_eq!(bound["nango"], json!({"connection": connection, "integration": "sheets-write"}));

    let command = api("POST /api/commands", json!({"workspace": "acme"})).json();
    let nh = |tool: &str, args: &Value| {
        let mut nh = world.nh_command(&["call", "spreadsheet", tool, &args.to_string()]);
        let output = Output::of(nh.env("NH_CALL_TOKEN", command["env"]["NH_CALL_TOKEN"].as_str().unwrap()), "");
        assert!(!format!("{output:?}{command}").contains(ACCESS_TOKEN));
        output
    };
    let page = nh("list_rows", &json!({"spreadsheet_id": SHEET_ID, "sheet": "Leads"})).ok().json();
    assert_eq!(page["rows"][0]["Name"], "Ada");

    let row = json!({"spreadsheet_id": SHEET_ID, "sheet": "Leads", "values": ["Grace", "=1+1"]});
    assert_eq!(nh("append_row", &row).code, 4);
    assert_eq!(sheets.upstream.requests().len(), 1);
    let pending = api("GET /api/approvals?state=pending", Value::Null).json()["items"][0].take();
    assert_eq!((&pending["actor"], &pending["args"]), (&json!("user_17"), &row));
    assert_eq!(pending["read_before"][0]["resource"], json!({"spreadsheet_id": SHEET_ID, "sheet": "Leads"}));

    api(&format!("POST /api/approvals/{}/approve", pending["id"].as_str().unwrap()), json!({"by": "user_17"}));
    assert_eq!(nh("append_row", &row).ok().json()["updated_cells"], 2);
    assert_eq!(nh("append_row", &row).code, 4);
    assert_eq!(sheets.rows("Leads").as_array().unwrap()[2..], [json!(["Grace", "=1+1"])]);
    assert_eq!(bearers(&sheets.upstream), [ACCESS_TOKEN; 2]);

    let written = world.records(4).into_iter().find(|record| record["mutating"] == true && record["outcome"] == "ok");
    assert_eq!(written.unwrap()["decided_by"], "user_17");
    assert_eq!(
        api(&format!("GET /api/commands/{}", command["id"].as_str().unwrap()), Value::Null).json()["mutated"],
        true
    );

    world.assert_never_kept(ACCESS_TOKEN);
    let kept = world.dir.read("serve.log") + &world.dir.read_all("state");
    for secret in [session_token, FakeNango::KEY, command["token"].as_str().unwrap()] {
        assert!(!kept.contains(secret), "{secret}");
    }
}
