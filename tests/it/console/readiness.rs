//! Who asks for an account, whose it is, and whether it works.

use std::sync::{Arc, Mutex};

use super::browser::{connect_page, drive};
use super::connecting::link;
use super::*;
use crate::accounts::with_sheets_at_nango;

fn readiness(world: &World, path: &str) -> Value {
    api(world, &format!("GET /api/{path}"), Value::Null)["readiness"].take()
}

#[test]
#[ignore = "needs Chromium and Node"]
fn connecting_says_who_asks_and_readiness_follows_what_was_last_seen() {
    let (mut setup, nango, _sheets) = with_sheets_at_nango();
    let page = connect_page(&setup, nango.into());
    (setup.connector["id"], setup.connector["name"]) = (json!("tracker"), json!("Tracker"));
    setup.connector["auth"]["verify"]["account"] = json!(["/login", "/team"]);
    // The script sets how the provider behaves. Each change ends the responses that hang.
    let provider = Arc::new(Mutex::new((String::new(), Vec::new())));
    let (control, shared) = (Upstream::start(&setup.ca, Protocol::Plain), provider.clone());
    control.respond(move |seen| {
        *shared.lock().unwrap() = (seen.target.clone(), Vec::new());
        Reply::new(200, "")
    });
    setup.upstream.respond(move |seen| {
        let (mode, hanging) = &mut *provider.lock().unwrap();
        match mode.as_str() {
            "/hang" => {
                let (reply, sender) = Reply::stream();
                hanging.push(sender);
                reply
            }
            "/outage" => Reply::new(503, ""),
            "/revoked" => Reply::new(401, ""),
            // A careless provider, which puts the key where the name is read.
            _ => Reply::json(200, json!({"login": "grace@example.com", "team": seen.header("authorization")})),
        }
    });
    setup.dir.env.insert("PROVIDER_CONTROL".into(), format!("http://{}", control.address));
    let world = setup.start();
    drive(&world, "readiness.mjs", &page);
    assert!(world.upstream.requests().iter().all(|seen| seen.target != "/after-detach"));
}

#[test]
fn an_account_connected_with_no_actor_serves_only_that_life_of_its_workspace() {
    let world = Setup::new().start();
    let workspace =
        |credential: &Value| json!({"connectors": [{"connector": "api", "credential": credential, "tools": ["ping"]}]});
    api(&world, "PUT /api/workspaces/team", workspace(&Value::Null));
    let address = format!("/connect/key?{}", link(&world, "team", Value::Null));
    Client::stranger(&world).post(&address, &[("grant", "api"), ("field.token", "the-customers-key")]).taken();
    let (taken, checks) = (workspace(&team_grant(&world)["credential"]), world.upstream.requests().len());
    api(&world, "PUT /api/workspaces/team", taken.clone());

    // A new key under the same name has the same owner.
    let reference = taken["connectors"][0]["credential"].as_str().unwrap();
    let renewed = json!({"connector": "api", "fields": {"token": "the-customers-next-key"}});
    assert_eq!(api(&world, &format!("PUT /api/credentials/{reference}"), renewed)["workspace"], "team");

    let refused = world.gateway.api("PUT /api/workspaces/other", taken.clone()).refused(422, "declaration");
    assert_contains(&refused, "belongs to another workspace");
    api(&world, "DELETE /api/workspaces/team", Value::Null);
    world.gateway.api("PUT /api/workspaces/team", taken).refused(422, "declaration");
    assert_eq!(world.upstream.requests().len(), checks + 1, "only the new key's check");
}

#[test]
fn a_link_does_not_name_the_operators_shared_account() {
    let mut setup = Setup::new();
    setup.connector["auth"]["verify"]["account"] = json!(["/login"]);
    setup.upstream.respond(|_| Reply::json(200, json!({"login": "ops@example.com"})));
    let world = setup.start();
    api(&world, "PUT /api/credentials/shared", json!({"connector": "api", "fields": {"token": "the-operators-key"}}));
    let grant = json!({"connector": "api", "credential": "shared", "tools": ["ping"]});
    api(&world, "PUT /api/workspaces/team", json!({"actor": "user_17", "connectors": [grant]}));
    assert_contains(&Client::admin(&world).page("/workspaces/team/grants/api/connect"), "ops@example.com");
    let page = Client::stranger(&world).page(&format!("/connect?{}", link(&world, "team", Value::Null)));
    assert!(page.contains("Connected") && !page.contains("ops@example.com"), "{page}");
}

#[test]
fn rejected_calls_reach_the_store_at_a_bounded_rate() {
    let mut setup = Setup::new();
    setup.connector["auth"] = json!({"type": "bearer"});
    setup.add_tool(json!({"name": "locked", "method": "GET", "url": "https://api.test/locked"}));
    setup.upstream.respond(|seen| Reply::new(if seen.target == "/ping" { 200 } else { 401 }, ""));
    let world = setup.start();
    let count_writes = "CREATE TABLE writes (n); CREATE TRIGGER counted AFTER UPDATE ON credential_health
                        BEGIN INSERT INTO writes VALUES (1); END";
    world.ping().ok();
    database(&world).execute_batch(count_writes).unwrap();
    let began = std::time::Instant::now();
    for _ in 0..60 {
        assert_eq!(world.call("locked", json!({})).status, 401);
        world.ping().ok();
    }
    let writes: i64 = database(&world).query_row("SELECT count(*) FROM writes", [], |row| row.get(0)).unwrap();
    assert!((1..=2 * began.elapsed().as_secs() as i64 + 4).contains(&writes), "{writes} writes");
}

#[test]
fn a_nango_account_that_its_provider_refuses_is_never_connected() {
    let mut setup = Setup::new();
    let nango = FakeNango::start(&setup.ca, &["api"]);
    nango.configure(&mut setup.dir);
    setup.config["nango"] = json!({"integrations": {"api": "api"}});
    let host = crate::admin::with_credential_webhook(&mut setup);
    let (verdict, pending) = Reply::stream();
    let verdict = Mutex::new(Some(verdict));
    setup.connector["error_when"] = json!({"pointer": "/ok", "equals": false});
    setup.upstream.respond(move |_| verdict.lock().unwrap().take().unwrap());
    let world = setup.start();
    api(&world, "PUT /api/workspaces/team", json!({"connectors": [{"connector": "api", "tools": ["ping"]}]}));
    let session = api(&world, "POST /api/connectors/session", json!({"workspace": "team", "connector": "api"}));
    nango.finish_session(session["token"].as_str().unwrap(), "a-refused-token", "");
    eventually("the check", || world.upstream.requests().pop());
    assert_eq!(readiness(&world, "workspaces/team"), "granted");
    pending.send(r#"{"ok": false}"#);
    drop(pending);
    let outcome =
        eventually("the verdict", || Some(readiness(&world, "workspaces/team")).filter(|now| now != "granted"));
    assert_eq!(outcome, "error");
    assert_eq!(crate::admin::credential_events(&host, 1)[0]["type"], "credential.failed");
}

#[test]
fn a_refusal_outlasts_an_outage_and_a_good_call_ends_one() {
    let world = with_team(Setup::new(), json!(["ping"]));
    let check = |status| {
        world.upstream.respond(move |seen| Reply::new(if seen.target == "/me" { status } else { 200 }, ""));
        api(&world, "POST /api/credentials/key/verify", Value::Null)["readiness"].take()
    };
    assert_eq!([401, 503, 200, 503].map(check), ["error", "error", "connected", "could_not_check"]);
    team_calls(&world, "ping", json!({})).ok();
    eventually("the call to count", || (readiness(&world, "credentials/key") == "connected").then_some(()));
}

#[test]
fn the_name_of_who_asks_is_bounded_and_stays_text() {
    let world = with_team(Setup::new(), json!(["ping"]));
    let page = |body| Client::stranger(&world).page(&format!("/connect?{}", link(&world, "team", body)));
    assert!(!page(json!({"asked_by": "<i>Acme</i>"})).contains("<i>"));
    assert_contains(&page(json!({"return_url": "https://app.example/x"})), "<bdi>app.example</bdi>");
    for name in [" ".to_string(), "a".repeat(101)] {
        world
            .gateway
            .api("POST /api/workspaces/team/connect-link", json!({"asked_by": name}))
            .refused(422, "invalid_args");
    }
}
