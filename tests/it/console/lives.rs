//! The console, and its links, when a workspace gets another owner.

use std::io::Write;

use super::connecting::{credentials, link};
use super::*;

fn recreate(world: &World) {
    let client = Client::admin(world);
    client.change(world, "/workspaces/team/delete", &[]).taken();
    client.post("/workspaces", &[("id", "team"), ("actor", "user_17")]).taken();
    api(
        world,
        "PUT /api/workspaces/team/grants/api",
        json!({"connector": "api", "credential": "key", "tools": ["ping"]}),
    );
}

#[test]
fn a_link_dies_with_the_life_of_its_workspace_even_while_its_form_arrives() {
    let world = with_team(Setup::new(), json!(["ping"]));
    let (user, old, form) =
        (Client::stranger(&world), link(&world, "team", Value::Null), "grant=api&field.token=theirs");
    let mut slow = std::net::TcpStream::connect(&world.gateway.admin).unwrap();
    write!(slow, "POST /connect/key?{old} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n", form.len())
        .unwrap();
    user.page(&format!("/connect?{old}"));

    recreate(&world);
    assert_eq!(crate::proxy::exchange(&mut slow, form).status, 403);
    user.get(&format!("/connect?{old}")).problem(403, "has expired or is not valid");
    assert_eq!((credentials(&world), &team_grant(&world)["credential"]), (1, &json!("key")));
    world.upstream.assert_untouched();
    user.page(&format!("/connect?{}", link(&world, "team", Value::Null)));
}

#[test]
fn a_test_run_is_of_the_present_life_and_an_earlier_token_is_not() {
    let world = with_team(Setup::new(), json!(["ping"]));
    recreate(&world);
    team_calls(&world, "ping", json!({})).refused(401, "token_invalid");
    let form = [("tool", "ping"), ("mode", "live"), ("consent", "on")];
    Client::admin(&world).post("/workspaces/team/grants/api/test", &form).ok();
    assert_eq!(world.upstream.requests().len(), 1);
}
