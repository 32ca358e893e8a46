//! A Connect session that ends after its grant has another owner, or an account already.

use super::*;

#[test]
fn a_session_of_an_earlier_life_binds_nothing() {
    let (setup, nango, _sheets) = with_sheets_at_nango();
    let world = setup.start();
    grant_sheets(&world, json!(["list_rows"]));
    let session = start_session(&world).ok().json();
    world.gateway.api("DELETE /api/workspaces/acme", Value::Null).ok();
    grant_sheets(&world, json!(["list_rows"]));
    nango.finish_session(session["token"].as_str().unwrap(), "ya29.earlier", READ_SCOPE);
    eventually("the session to end", || {
        (world.dir.read("serve.log").contains("left unbound") || !sheets_grant(&world)["credential"].is_null())
            .then_some(())
    });
    assert_eq!(sheets_grant(&world)["credential"], Value::Null);
}

#[test]
fn a_grant_keeps_its_account_until_the_next_connection_passes_its_check() {
    let (setup, nango, _sheets) = with_sheets_at_nango();
    let world = setup.start();
    grant_sheets(&world, json!(["list_rows"]));
    let first = connect(&world, &nango, "ya29.first", READ_SCOPE);
    let (working, session) = (sheets_grant(&world)["credential"].take(), start_session(&world).ok().json());
    let is_for_next =
        move |seen: &ReceivedRequest| seen.target.starts_with("/connections/") && !seen.target.contains(&first);
    let (respond, fails) = (nango.handler(), is_for_next.clone());
    nango.upstream.respond(move |seen| if fails(seen) { Reply::new(503, "") } else { respond(seen) });
    nango.finish_session(session["token"].as_str().unwrap(), "ya29.next", READ_SCOPE);
    eventually("a second check", || {
        assert_eq!(sheets_grant(&world)["credential"], working);
        nango.upstream.requests().iter().filter(|seen| is_for_next(seen)).nth(1).map(drop)
    });
    nango.upstream.respond(nango.handler());
    eventually("the next connection", || (sheets_grant(&world)["credential"] != working).then_some(()));
}
