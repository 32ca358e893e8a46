//! Connect sessions, and the readiness of what they bind.

use super::*;

const TOKEN: &str = "ya29.from-connect";
const DRIVE_SCOPE: &str = "https://www.googleapis.com/auth/drive";

fn looks(nango: &FakeNango) -> usize {
    nango.upstream.requests().iter().filter(|seen| seen.target.starts_with("/connections?")).count()
}

/// Waits until the gateway has asked for new connections, and has acted on the answer.
fn wait_for_a_look(nango: &FakeNango) {
    let before = looks(nango);
    eventually("two looks", || (looks(nango) >= before + 2).then_some(()));
}

#[test]
fn a_session_is_for_the_narrowest_integration_that_covers_the_granted_tools() {
    let (setup, nango, _sheets) = with_sheets_at_nango();
    let mut world = setup.start();
    let scoped = |integration, scope| json!({"integration": integration, "scopes": [scope]});
    let (drive, write, read) =
        (scoped("drive", DRIVE_SCOPE), scoped("sheets-write", WRITE_SCOPE), scoped("sheets-read", READ_SCOPE));
    for (integrations, for_reads, for_writes) in [
        (json!({"read": "sheets-read", "write": "sheets-write"}), "sheets-read", Some("sheets-write")),
        (json!({"write": "sheets-write"}), "sheets-write", Some("sheets-write")),
        (json!({"read": "sheets-read"}), "sheets-read", None),
        (json!("drive"), "drive", Some("drive")),
        (json!([drive, write, read]), "sheets-read", Some("sheets-write")),
        (json!([drive, write]), "sheets-write", Some("sheets-write")),
        (json!([drive, read]), "sheets-read", Some("drive")),
        (json!([read]), "sheets-read", None),
    ] {
        world.config["nango"]["integrations"]["spreadsheet"] = integrations.clone();
        world.gateway.stop();
        world.save();
        world.restart();
        for (tools, wanted) in [(json!(["list_rows"]), Some(for_reads)), (json!("*"), for_writes)] {
            grant_sheets(&world, tools);
            let (before, status) = (nango.upstream.requests().len(), start_session(&world).status);
            let asked = nango.upstream.requests().into_iter().skip(before).find(|seen| seen.method == "POST");
            let allowed = asked.map(|seen| seen.text().parse::<Value>().unwrap()["allowed_integrations"].take());
            assert_eq!(allowed, wanted.map(|wanted| json!([wanted])), "{integrations}");
            assert_eq!(status, if wanted.is_some() { 201 } else { 424 });
        }
    }
}

#[test]
fn an_abandoned_session_changes_nothing_and_takes_nobody_elses_connection() {
    let (setup, nango, _sheets) = with_sheets_at_nango();
    let world = setup.start();
    grant_sheets(&world, json!(["list_rows"]));
    connect(&world, &nango, TOKEN, READ_SCOPE);
    let before = sheets_grant(&world);

    // A Nango that ignores the filter on tags.
    let respond = nango.handler();
    nango.upstream.respond(move |seen| match seen.target.starts_with("/connections?") {
        true => respond(&ReceivedRequest { target: "/connections".into(), ..seen.clone() }),
        false => respond(seen),
    });
    nango.add_connection("sheets-read", FakeNango::oauth2("someone-elses-token", READ_SCOPE));
    start_session(&world).ok();
    wait_for_a_look(&nango);
    assert_eq!(sheets_grant(&world), before);
}

#[test]
fn abandoned_sessions_do_not_delay_a_finished_one() {
    let (setup, nango, _sheets) = with_sheets_at_nango();
    let world = setup.start();
    grant_sheets(&world, json!(["list_rows"]));
    (0..20).for_each(|_| drop(start_session(&world).ok()));
    let session = start_session(&world).ok().json();
    let id = nango.finish_session(session["token"].as_str().unwrap(), TOKEN, READ_SCOPE);
    let before = nango.upstream.requests().len();
    let fetched_at = || nango.upstream.requests().iter().position(|seen| seen.target.contains(&id));
    assert!(eventually("the binding", fetched_at) <= before + 1);
    eventually("the grant", || (sheets_grant(&world)["readiness"] == "connected").then_some(()));
}

#[test]
fn an_expired_session_is_given_up() {
    let (setup, nango, _sheets) = with_sheets_at_nango();
    let world = setup.start();
    grant_sheets(&world, json!(["list_rows"]));
    let link = "https://connect.test/?session_token=old";
    let expired = json!({"data": {"token": "old", "connect_link": link, "expires_at": "2020-01-01T00:00:00Z"}});
    let respond = nango.handler();
    nango
        .upstream
        .respond(move |seen| if seen.method == "POST" { Reply::json(201, expired.clone()) } else { respond(seen) });
    start_session(&world).ok();
    nango.upstream.respond(nango.handler());
    start_session(&world).ok();
    wait_for_a_look(&nango);
    wait_for_a_look(&nango);
    let seen = nango.upstream.requests();
    let tag = seen[0].text().parse::<Value>().unwrap()["tags"]["keyhatch_session"].take();
    assert_eq!(seen.iter().filter(|seen| seen.target.contains(tag.as_str().unwrap())).count(), 1);
}

#[test]
fn a_session_survives_a_restart_and_an_outage() {
    let (setup, nango, _sheets) = with_sheets_at_nango();
    let mut world = setup.start();
    grant_sheets(&world, json!(["list_rows"]));
    let session = start_session(&world).ok().json();
    world.gateway.kill();
    nango.upstream.respond(|_| Reply::new(500, ""));
    nango.finish_session(session["token"].as_str().unwrap(), TOKEN, READ_SCOPE);
    world.restart();
    wait_for_a_look(&nango);
    assert_eq!(start_session(&world).status, 424);
    nango.upstream.respond(nango.handler());
    eventually("the binding", || (sheets_grant(&world)["readiness"] == "connected").then_some(()));
}

#[test]
fn an_account_is_not_bound_to_a_workspace_that_has_changed_hands() {
    let (setup, nango, _sheets) = with_sheets_at_nango();
    let world = setup.start();
    grant_sheets(&world, json!(["list_rows"]));
    let session = start_session(&world).ok().json();
    let grant = json!({"connector": "spreadsheet", "credential": null, "tools": ["list_rows"]});
    world.gateway.api("PUT /api/workspaces/acme", json!({"actor": "user_18", "connectors": [grant]})).ok();
    nango.finish_session(session["token"].as_str().unwrap(), TOKEN, READ_SCOPE);
    eventually("the warning", || world.dir.read("serve.log").contains("left unbound").then_some(()));
    assert_eq!(sheets_grant(&world)["readiness"], "granted");
    assert_eq!(world.gateway.api("GET /api/credentials", Value::Null).ok().json()["items"], json!([]));
}

#[test]
fn readiness_shows_scopes_that_are_missing_or_in_excess_and_a_connection_that_is_gone() {
    let (mut setup, nango, _sheets) = with_sheets_at_nango();
    setup.config["nango"]["cache_ttl"] = 0.into();
    let world = setup.start();
    grant_sheets(&world, json!(["list_rows", "append_row"]));
    let unknown = json!({"needed": [WRITE_SCOPE], "held": null, "missing": null, "excess": null});
    assert_eq!(sheets_grant(&world)["scopes"], unknown);

    let mut id = String::new();
    for (held, missing, excess) in [
        (vec![READ_SCOPE], json!([WRITE_SCOPE]), json!([])),
        (vec![DRIVE_SCOPE, "email"], json!([]), json!([DRIVE_SCOPE, "email"])),
        (vec![WRITE_SCOPE], json!([]), json!([])),
    ] {
        id = connect(&world, &nango, TOKEN, &held.join(" "));
        let scopes = json!({"needed": [WRITE_SCOPE], "held": held, "missing": missing, "excess": excess});
        assert_eq!(sheets_grant(&world)["scopes"], scopes);
    }
    let workspace = || world.gateway.api("GET /api/workspaces/acme", Value::Null).ok().json();
    assert_eq!(workspace()["readiness"], "connected");
    let unconnected = json!({"connector": "slack", "credential": null, "tools": "*"});
    world.gateway.api("PUT /api/workspaces/acme/grants/slack", unconnected).ok();
    assert_eq!(workspace()["readiness"], "granted");

    nango.remove_connection(&id);
    assert_eq!(workspace()["readiness"], "error");
    let listed = world.gateway.api("GET /api/connectors/connections?connector=spreadsheet", Value::Null).ok().json();
    assert_contains(listed["items"][0]["reason"].as_str().unwrap(), "no such connection");
}

#[test]
fn a_connection_that_is_gone_is_not_listed_as_connected_though_its_token_is_cached() {
    let (setup, nango, _sheets) = with_sheets_at_nango();
    let world = setup.start();
    let ids = ["first", "second"].map(|name| {
        let id = nango.add_connection("sheets-read", FakeNango::oauth2(TOKEN, READ_SCOPE));
        let credential = json!({"connector": "spreadsheet", "nango": {"connection": id, "integration": "sheets-read"}});
        world.gateway.api(&format!("PUT /api/credentials/{name}"), credential).ok();
        let grant = json!({"connector": "spreadsheet", "credential": name, "tools": ["list_rows"]});
        world.gateway.api(&format!("PUT /api/workspaces/{name}"), json!({"connectors": [grant]})).ok();
        id
    });
    // Also gives the number of requests that Nango got for it.
    let listed = || {
        let before = nango.upstream.requests().len();
        let items = world.gateway.api("GET /api/connectors/connections", Value::Null).ok().json()["items"].take();
        json!([items[0]["readiness"], items[1]["readiness"], nango.upstream.requests().len() - before])
    };
    assert_eq!(listed(), json!(["connected", "connected", 1]));
    nango.remove_connection(&ids[0]);
    assert_eq!([listed(), listed()], [json!(["error", "connected", 2]), json!(["error", "connected", 1])]);
    nango.upstream.respond(|_| Reply::new(503, ""));
    assert_eq!(listed()[1], "could_not_check");
    nango.upstream.respond(nango.handler());
    assert_eq!(listed()[1], "connected");
}

#[test]
fn a_credential_saved_during_an_outage_is_connected_once_it_resolves() {
    let (setup, nango, _sheets) = with_sheets_at_nango();
    let world = setup.start();
    let id = nango.add_connection("sheets-read", FakeNango::oauth2(TOKEN, READ_SCOPE));
    nango.upstream.respond(|_| Reply::new(500, ""));
    let credential = json!({"connector": "spreadsheet", "nango": {"connection": id, "integration": "sheets-read"}});
    assert_eq!(world.gateway.api("PUT /api/credentials/sheet", credential).ok().json()["readiness"], "could_not_check");
    let grant = json!({"connector": "spreadsheet", "credential": "sheet", "tools": "*"});
    world.gateway.api("PUT /api/workspaces/acme", json!({"connectors": [grant]})).ok();
    nango.upstream.respond(nango.handler());
    eventually("readiness to mend", || (sheets_grant(&world)["readiness"] == "connected").then_some(()));
}

#[test]
fn revoking_stops_calls_and_deletes_nothing_at_nango() {
    let (setup, nango, sheets) = with_sheets_at_nango();
    let world = setup.start();
    grant_sheets(&world, json!(["list_rows"]));
    connect(&world, &nango, TOKEN, READ_SCOPE);
    let reference = sheets_grant(&world)["credential"].take();
    world.gateway.api("DELETE /api/workspaces/acme/grants/spreadsheet", Value::Null).ok();
    let args = json!({"spreadsheet_id": SHEET_ID, "sheet": "Leads"});
    world.gateway.call(&world.token, "spreadsheet", "list_rows", args).refused(403, "not_granted");
    world.gateway.api(&format!("DELETE /api/credentials/{}", reference.as_str().unwrap()), Value::Null).ok();

    sheets.upstream.assert_untouched();
    let changes: Vec<_> = nango.upstream.requests().into_iter().filter(|seen| seen.method != "GET").collect();
    assert_eq!(changes.iter().map(|seen| &seen.target).collect::<Vec<_>>(), ["/connect/sessions"]);
}

#[test]
fn a_session_is_tagged_with_its_workspace_and_actor_and_its_end_is_an_event() {
    let (mut setup, nango, _sheets) = with_sheets_at_nango();
    let host = crate::admin::with_credential_webhook(&mut setup);
    let world = setup.start();
    grant_sheets(&world, json!(["list_rows"]));
    connect(&world, &nango, TOKEN, READ_SCOPE);
    let last_tags = || {
        let asked = nango.upstream.requests().into_iter().rfind(|seen| seen.method == "POST").unwrap();
        asked.text().parse::<Value>().unwrap()["tags"].take()
    };
    assert_eq!([&last_tags()["keyhatch_workspace"], &last_tags()["end_user_id"]], ["acme", "user_17"]);
    let event = crate::admin::credential_events(&host, 1).remove(0);
    assert_eq!(event["data"]["grants"], json!([{"workspace": "acme", "grant": "spreadsheet"}]));

    // Nango refuses a session with a value that is empty or has over 255 characters.
    for actor in [Value::Null, "a".repeat(256).into()] {
        let grant = json!({"connector": "spreadsheet", "credential": null, "tools": ["list_rows"]});
        world.gateway.api("PUT /api/workspaces/acme", json!({"actor": actor, "connectors": [grant]})).ok();
        start_session(&world).ok();
        assert_eq!(last_tags().as_object().unwrap().len(), 2);
    }
}
