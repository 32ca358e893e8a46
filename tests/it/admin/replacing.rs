//! A working key is not replaced by one that could not be verified.

use super::*;

const WORKING: &str = "the-working-key";

#[test]
fn a_working_key_stays_while_the_provider_cannot_check_the_next() {
    let world = Setup::new().start();
    let token = team(&world, WORKING);
    let outages: [fn() -> Reply; 3] = [|| Reply::new(503, ""), || Reply::new(429, ""), Reply::hang_up];
    for reply in outages {
        world.upstream.respond(move |_| reply());
        world.gateway.api("PUT /api/credentials/stored", credential("a-typo")).refused(424, "credential_unchecked");
        let add = ["credential", "add", "stored", "--connector", "api"];
        let refused = Output::of(&mut world.dir.keyhatch_command(&add), "a-typo");
        assert_eq!(refused.code, 1);
        assert_contains(&refused.stderr, "remove it first");
    }
    world.upstream.respond(|_| Reply::new(200, ""));
    assert_eq!(get(&world, "credentials/stored")["readiness"], "connected");
    world.ping_with(&token).ok();
    assert_eq!(pinged_with(&world), [WORKING]);
}

#[test]
fn an_unchecked_key_replaces_only_one_that_was_refused() {
    let world = Setup::new().start();
    let respond_to_checks_with = |status| {
        world.upstream.respond(move |seen| Reply::new(if seen.target == "/me" { status } else { 200 }, ""));
    };
    respond_to_checks_with(503);
    let token = team(&world, WORKING);
    world.gateway.api("PUT /api/credentials/stored", credential("a-typo")).refused(424, "credential_unchecked");
    world.ping_with(&token).ok();

    respond_to_checks_with(401);
    world.gateway.api("POST /api/credentials/stored/verify", Value::Null).ok();
    respond_to_checks_with(503);
    put(&world, "credentials/stored", credential("the-next-key"));
    world.ping_with(&token).ok();
    assert_eq!(pinged_with(&world), [WORKING, "the-next-key"]);
}
