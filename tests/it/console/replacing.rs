//! Replacing a working key in the console.

use super::connecting::{credentials, link};
use super::*;

#[test]
fn a_typed_key_that_cannot_be_checked_leaves_the_working_one() {
    let world = with_team(Setup::new(), json!(["ping"]));
    let (admin, user) = (Client::admin(&world), Client::stranger(&world));
    let save = |client: &Client, query: &str, key| {
        client.post(&format!("/connect/key?{query}"), &[("grant", "api"), ("field.token", key)])
    };
    save(&admin, "workspace=team", "the-working-key").taken();
    world.upstream.respond(|seen| Reply::new(if seen.target == "/me" { 503 } else { 200 }, ""));
    save(&admin, "workspace=team", "a-typo").problem(424, "The credential in use stays");
    save(&user, &link(&world, "team", Value::Null), "a-typo").problem(424, "cannot be connected just now");
    team_calls(&world, "ping", json!({})).ok();
    assert_eq!(world.upstream.last().header("authorization"), Some("Bearer the-working-key"));
    assert_eq!(credentials(&world), 2);
}
