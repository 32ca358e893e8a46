//! What changes while a person, or their provider, is still answering.

use std::time::Duration;

use super::*;
use crate::accounts::with_sheets_at_nango;

/// Makes the admin API call `line` when the upstream is asked for `target`, and only then answers.
fn during(world: &World, target: &'static str, line: &'static str, body: Value) {
    let (method, path) = line.split_once(' ').unwrap();
    let url = format!("http://{}{path}", world.gateway.admin);
    world.upstream.respond(move |seen| {
        if seen.target == target {
            let request = http::Request::builder().method(method).uri(&url).header("content-type", "application/json");
            let body = if body.is_null() { String::new() } else { body.to_string() };
            let request = request.header("authorization", format!("Bearer {ADMIN_TOKEN}")).body(body).unwrap();
            TestResponse::from(http().run(request).unwrap()).ok();
        }
        Reply::json(200, json!({"access_token": "the-access-token", "refresh_token": "the-refresh-token"}))
    });
}

fn stored_credentials(world: &World) -> usize {
    let listed = api(world, "GET /api/credentials", Value::Null);
    listed["items"].as_array().unwrap().iter().filter(|item| item["read_only"] == false).count()
}

/// Stores the setup's connector as `stored`, and returns it as it is at `files.test`.
fn store_connector(setup: &mut Setup) -> Value {
    let mut connector = setup.connector.clone();
    connector["id"] = "stored".into();
    setup.config["oauth_clients"] = json!({"stored": {"client_id": "ours"}});
    setup.dir.write("stored.yaml", connector.to_string());
    setup.save().keyhatch(&["connector", "add", "stored.yaml"]).ok();
    connector.to_string().replace("api.test", "files.test").parse().unwrap()
}

#[test]
fn a_link_that_is_revoked_while_the_provider_answers_connects_nothing() {
    let world = with_team(with_provider(3600));
    during(&world, "/me", "DELETE /api/workspaces/team/links", Value::Null);
    assert_eq!(connect_team(&world).status, 403);
    let path = format!("/connect/key?{}", link(&world, Value::Null));
    assert_eq!(Client::stranger(&world).post(&path, &[("grant", "api"), ("field.token", "a-key")]).status, 403);
    assert_eq!(world.upstream.requests().iter().filter(|seen| seen.target == "/me").count(), 2);
    assert_eq!((stored_credentials(&world), &team_grant(&world)["readiness"]), (0, &json!("granted")));
}

#[test]
fn revoking_a_link_ends_its_nango_sessions_and_no_others() {
    let (setup, nango, _sheets) = with_sheets_at_nango();
    let world = setup.start();
    let grant = |id| json!({"connector": "spreadsheet", "id": id, "credential": null, "tools": ["list_rows"]});
    api(&world, "PUT /api/workspaces/team", json!({"connectors": [grant("revoked"), grant("kept")]}));
    let start = |grant| {
        let minted = api(&world, "POST /api/workspaces/team/connect-link", Value::Null);
        let path = format!("/connect/session?{}", minted["url"].as_str().unwrap().split_once('?').unwrap().1);
        let page = Client::stranger(&world).post(&path, &[("grant", grant)]).ok().body;
        let token = between(&page, "session_token=", "\"");
        (minted["id"].as_str().unwrap().to_string(), token.split('&').next().unwrap().to_string())
    };
    let sessions = [start("revoked"), start("kept")];
    api(&world, &format!("DELETE /api/workspaces/team/links/{}", sessions[0].0), Value::Null);
    for (_, token) in &sessions {
        nango.finish_session(token, "ya29.made-up", crate::accounts::sheets::READ_SCOPE);
    }
    let credential =
        |id| api(&world, &format!("GET /api/workspaces/team/grants/{id}"), Value::Null)["credential"].take();
    eventually("the other session's account", || credential("kept").is_string().then_some(()));
    assert_eq!((credential("revoked"), stored_credentials(&world)), (Value::Null, 1));
}

#[test]
fn nobody_connects_an_account_to_more_than_they_were_shown() {
    let world = with_team(with_provider(3600));
    let (mut user, link) = (Client::stranger(&world), link(&world, Value::Null));
    let terms = |user: &Client| between(&user.page(&format!("/connect?{link}")), "name=\"terms\" value=\"", "\"");
    let (shown, back) = (terms(&user), answer(&begin(&mut user, &link, "api"), "code=the-code"));
    let wider = json!({"connector": "api", "credential": null, "tools": "*", "autonomous": true});
    api(&world, "PUT /api/workspaces/team/grants/api", wider);

    assert_eq!(user.get(&back).status, 409);
    let send = |way: &str, terms: &str| {
        user.post(&format!("/connect/{way}?{link}"), &[("grant", "api"), ("terms", terms), ("field.token", "a-key")])
    };
    for way in ["oauth", "session", "key"] {
        send(way, &shown).problem(409, "has changed since it was shown");
    }
    world.upstream.assert_untouched();
    send("key", &terms(&user)).taken();
}

#[test]
fn a_connector_that_moves_while_the_code_is_exchanged_does_not_get_the_token() {
    let mut setup = with_provider(3600);
    let moved = store_connector(&mut setup);
    let world = setup.start();
    let grant = json!({"connector": "stored", "id": "api", "credential": null, "tools": ["ping"]});
    api(&world, "PUT /api/workspaces/team", json!({"connectors": [grant]}));
    during(&world, "/token", "PUT /api/connectors/stored", moved);
    assert_eq!(connect_team(&world).status, 409);
    assert_eq!((world.upstream.requests().len(), stored_credentials(&world)), (1, 0));
}

#[test]
fn the_command_line_stores_nothing_for_a_connector_that_has_moved() {
    let mut setup = with_provider(3600);
    let moved = store_connector(&mut setup);
    let said = connect_by_cli(&setup.dir, &["stored"], |page| {
        setup.dir.write("stored.yaml", moved.to_string());
        setup.dir.keyhatch(&["connector", "add", "stored.yaml"]).ok();
        answer_cli(page, "code=the-code").ok();
    });
    assert_contains(&said.unwrap_err(), "saved for other hosts or auth");
    assert!(setup.upstream.requests().iter().all(|seen| seen.host != "files.test"));
    assert!(!setup.dir.keyhatch(&["credential", "list"]).ok().stdout.contains("stored_oauth"));
}

#[test]
fn a_person_who_unticks_a_scope_is_told_so_before_going_back() {
    let world = with_team(with_provider(3600));
    world.upstream.respond(|_| Reply::json(200, json!({"access_token": "the-access-token", "scope": "profile"})));
    let (mut user, link) = (Client::stranger(&world), link(&world, json!({"return_url": "https://app.example/"})));
    let page = begin(&mut user, &link, "api");
    let back = user.get(&answer(&page, "code=the-code")).taken();
    assert!(back.starts_with("/connect?"), "{back}");
    assert_contains(&user.page(&back), "has not allowed all that is needed");
}

#[test]
fn a_run_that_ends_during_a_refresh_keeps_the_new_refresh_token() {
    let mut setup = with_provider(1);
    (setup.config["credentials"], setup.config["workspaces"]) = (json!({}), json!({}));
    connect_by_cli(setup.save(), &["api"], |page| drop(answer_cli(page, "code=the-code"))).unwrap();
    let asked = setup.dir.path("asked");
    setup.upstream.respond(move |seen| {
        if seen.text().contains("refresh_token=refresh-token-") {
            std::fs::write(&asked, "").unwrap();
            std::thread::sleep(Duration::from_secs(4));
        }
        Reply::json(200, json!({"access_token": "short-lived", "refresh_token": "the-rotated-one", "expires_in": 1}))
    });
    std::thread::sleep(Duration::from_secs(1));
    let script = "nh call api ping & until [ -e asked ]; do sleep 0.1; done";
    setup.dir.keyhatch(&["run", "--with", "api", "--", "sh", "-c", script]).ok();
    std::thread::sleep(Duration::from_secs(1));
    setup.dir.keyhatch(&["credential", "verify", "api_oauth"]).ok();
    assert_eq!(token_requests(&setup.upstream).last().unwrap()["refresh_token"], "the-rotated-one");
}
