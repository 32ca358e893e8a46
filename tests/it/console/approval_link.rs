//! The page at which a host's user decides one workspace's approvals, and the revocation of links.

use std::io::Write;

use super::*;
use crate::replicas::use_database;

const INVALID: &str = "has expired or is not valid";

/// Returns the link's id and its query.
fn mint(world: &World, workspace: &str, kind: &str, body: Value) -> (String, String) {
    let link = api(world, &format!("POST /api/workspaces/{workspace}/{kind}-link"), body);
    (link["id"].as_str().unwrap().into(), link["url"].as_str().unwrap().split_once('?').unwrap().1.into())
}

fn link(world: &World) -> String {
    mint(world, "team", "approval", json!({})).1
}

fn state(world: &World, id: &str) -> Value {
    api(world, &format!("GET /api/approvals/{id}"), Value::Null)["state"].take()
}

#[test]
fn a_link_shows_what_the_console_does_and_its_holder_decides() {
    let world = with_team(Setup::new(), json!("*"));
    team_calls(&world, "get_ticket", json!({"project": "docs", "id": 7})).ok();
    let (id, denied) = (held_write(&world, "<b>Refund</b> \u{202e}"), held_write(&world, "Another"));
    let (user, link) = (Client::stranger(&world), link(&world));

    let card = |client: &Client, path: &str| {
        let words = client.get(path).ok().words();
        words[words.find(&id).unwrap() + id.len()..].to_string()
    };
    let (own, console) = (
        card(&user, &format!("/approve/{id}?{link}&exact=1")),
        card(&Client::admin(&world), &format!("/approvals/{id}?exact=1")),
    );
    assert_eq!(own, console.replace(" Connection key", ""));
    assert!(own.contains("U+202E") && own.contains("docs") && own != console, "{own}");
    let inbox = user.page(&format!("/approve?{link}"));
    assert!(inbox.contains(&id) && inbox.contains(&denied) && !inbox.contains("<b>Refund"));
    for address in inbox.split("action=\"").chain(inbox.split("<a href=\"")).filter(|rest| rest.starts_with('/')) {
        assert!(address.starts_with("/approve/apr_"), "{address}");
    }

    user.post(&format!("/approve/{denied}?{link}"), &[("decision", "deny"), ("reason", "Not mine")]).taken();
    let next = user.post(&format!("/approve/{id}?{link}"), &[("decision", "send")]).taken();
    assert_contains(&user.page(&next), "Approved and sent.");
    user.post(&format!("/approve/{id}?{link}"), &[("decision", "send")]).problem(409, "executed already");
    let written: Vec<_> = world.upstream.requests().into_iter().filter(|seen| seen.method == "POST").collect();
    assert!(written.len() == 1 && written[0].text().contains("Refund"));
    let change = api(&world, "GET /api/changes", Value::Null)["items"].as_array().unwrap().last().unwrap().clone();
    assert_eq!(json!([change["action"], change["by"], change["via"]]), json!(["approval.approve", "user_17", "link"]));
}

#[test]
fn a_link_opens_no_other_workspace_no_earlier_life_and_no_other_page() {
    let mut setup = Setup::new();
    setup.grant()["autonomous"] = json!(false);
    let world = with_team(setup, json!("*"));
    // Both are the same actor's.
    let of_acme = world.write().json()["error"]["approval_id"].as_str().unwrap().to_string();
    let (earlier, old_link) = (held_write(&world, "Earlier"), link(&world));
    let team = api(&world, "GET /api/workspaces/team", Value::Null);
    api(&world, "DELETE /api/workspaces/team", Value::Null);
    api(&world, "PUT /api/workspaces/team", team);
    let (user, link, connect) = (Client::stranger(&world), link(&world), mint(&world, "team", "connect", json!({})).1);

    assert!(!user.page(&format!("/approve?{link}&workspace=acme")).contains("apr_"));
    for id in [&of_acme, &earlier] {
        user.get(&format!("/approve/{id}?{link}")).problem(404, "There is no approval");
        user.post(&format!("/approve/{id}?{link}"), &[("decision", "send")]).problem(404, "There is no approval");
    }
    for query in [&old_link, &connect, &format!("{link}x"), &String::new()] {
        user.get(&format!("/approve?{query}")).problem(403, INVALID);
    }
    Client::admin(&world).get("/approve").problem(403, INVALID);
    user.get(&format!("/connect?{link}")).problem(403, INVALID);
    for path in ["/approvals", "/pulse", "/workspaces/team", "/activity", &format!("/approvals/{of_acme}")] {
        assert!(user.get(&format!("{path}?{link}")).taken().starts_with("/login"));
    }
    assert_eq!(user.post(&format!("/following?{link}"), &[]).status, 401);
    let as_key = format!("Bearer {}", link.strip_prefix("link=").unwrap());
    world
        .gateway
        .api_with("GET /api/approvals", &[("authorization", &as_key)], Value::Null)
        .refused(401, "token_invalid");
    assert_eq!(state(&world, &of_acme), "pending");
    world.upstream.assert_untouched();

    // A workspace of the configuration file can have one too.
    assert_contains(&user.page(&format!("/approve?{}", mint(&world, "acme", "approval", json!({})).1)), &of_acme);
    let brief = mint(&world, "team", "approval", json!({"ttl": "1ms"})).1;
    eventually("the link to expire", || (user.get(&format!("/approve?{brief}")).status == 403).then_some(()));
    world.gateway.api("POST /api/workspaces/team/approval-link", json!({"ttl": "25h"})).refused(422, "invalid_args");
    world.gateway.api("POST /api/workspaces/none/approval-link", json!({})).refused(404, "not_found");
    assert!(!world.dir.read_all("state").contains(link.strip_prefix("link=").unwrap()));
}

#[test]
fn a_links_page_leads_back_only_to_the_address_that_the_host_gave() {
    let world = with_team(Setup::new(), json!("*"));
    let (_, link) = mint(&world, "team", "approval", json!({"return_url": "https://app.test/a"}));
    let user = Client::stranger(&world);
    assert_contains(&user.page(&format!("/approve?{link}")), "href=\"https://app.test/a\"");
    // The same link, with `https://b.test`.
    user.get(&format!("/approve?{}.aHR0cHM6Ly9iLnRlc3Q", link.split_once('.').unwrap().0)).problem(403, INVALID);
    let script = json!({"return_url": "javascript:alert(1)"});
    world.gateway.api("POST /api/workspaces/team/approval-link", script).refused(422, "invalid_args");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_gateway_with_an_older_file_makes_no_link_to_the_new_actors_approvals() {
    let (mut setup, database) = (Setup::new(), Postgres::start());
    use_database(&mut setup, &database);
    let world = setup.start();
    let mut newer = world.config.clone();
    newer["workspaces"]["acme"] = json!({"actor": "user_18"});
    world.dir.write("newer.yaml", newer.to_string());
    let other = world.dir.spawn(&mut world.dir.keyhatch_command(&["--config", "newer.yaml", "serve"]), "other.log");
    let other = Gateway::once_listening(&world.dir, other, "other.log");
    let line = "POST /api/workspaces/acme/approval-link";
    assert_eq!([&world.gateway, &other].map(|gateway| gateway.api(line, json!({})).status == 409), [true, false]);
}

/// Links are made and revoked at the world's gateway, and used at `other`.
fn assert_revocable(world: &World, other: &Gateway) {
    let user = Client { address: other.admin.clone(), ..Client::stranger(world) };
    let status = |page: &str, link: &(String, String)| user.get(&format!("/{page}?{}", link.1)).status;
    let [connect, kept] = [(); 2].map(|()| mint(world, "team", "connect", json!({})));
    let [approve, other_approve] = [(); 2].map(|()| mint(world, "team", "approval", json!({})));
    let of_acme = mint(world, "acme", "approval", json!({}));
    assert_eq!([status("connect", &connect), status("approve", &approve)], [200, 200]);
    let (id, form) = (held_write(world, "Waits"), "decision=send");
    let mut slow = std::net::TcpStream::connect(&other.admin).unwrap();
    let head =
        format!("POST /approve/{id}?{} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}", approve.1, form.len());
    write!(slow, "{head}\r\n\r\n").unwrap();
    user.page(&format!("/approve?{}&before={id}", approve.1));

    let revoke = |workspace: &str, id: &str| {
        world.gateway.api(&format!("DELETE /api/workspaces/{workspace}/links/{id}"), Value::Null)
    };
    revoke("acme", &approve.0).refused(404, "not_found");
    revoke("team", &approve.0).ok();
    revoke("team", &connect.0).ok();
    assert_eq!(crate::proxy::exchange(&mut slow, form).status, 403);
    user.post(&format!("/connect/key?{}", connect.1), &[("grant", "api"), ("field.token", "x")]).problem(403, INVALID);
    assert_eq!([status("connect", &connect), status("approve", &approve)], [403, 403]);
    assert_eq!([status("connect", &kept), status("approve", &other_approve)], [200, 200]);

    let listed = api(world, "GET /api/workspaces/team/links", Value::Null)["items"].take();
    let listed = Value::from_iter(
        listed.as_array().unwrap().iter().map(|link| (link["id"].as_str().unwrap(), link["purpose"].clone())),
    );
    assert_eq!(listed, json!({&kept.0: "connect", &other_approve.0: "approval"}));

    api(world, "DELETE /api/workspaces/team/links", Value::Null);
    assert_eq!(
        [status("connect", &kept), status("approve", &other_approve), status("approve", &of_acme)],
        [403, 403, 200]
    );
    let last = mint(world, "team", "connect", json!({}));
    Client::admin(world).post("/workspaces/team/revoke-links", &[]).taken();
    assert_eq!((status("connect", &last), state(world, &id)), (403, json!("pending")));
    world.upstream.assert_untouched();
}

#[test]
fn a_revoked_link_does_nothing_even_if_its_form_is_arriving() {
    let world = with_team(Setup::new(), json!("*"));
    assert_revocable(&world, &world.gateway);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_link_is_revoked_at_every_replica_at_once() {
    let (mut setup, database) = (Setup::new(), Postgres::start());
    use_database(&mut setup, &database);
    let world = with_team(setup, json!("*"));
    let other = world.dir.spawn(&mut world.dir.keyhatch_command(&["serve"]), "other.log");
    assert_revocable(&world, &Gateway::once_listening(&world.dir, other, "other.log"));
}
