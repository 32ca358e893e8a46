use std::sync::atomic::{AtomicUsize, Ordering};

use rusqlite::Connection;

use super::*;

/// A provider that takes each refresh token once, and refuses any that is spent.
fn with_rotation() -> (Setup, Upstream) {
    let fields = [("client_id", "app"), ("client_secret", SECRET), ("refresh_token", "refresh-token-0")];
    let (setup, provider) = with_oauth2(json!({}), &fields);
    let uses = AtomicUsize::new(0);
    provider.respond(move |seen| {
        if form(seen)["refresh_token"] != format!("refresh-token-{}", uses.load(Ordering::SeqCst)) {
            return Reply::json(400, json!({"error": "invalid_grant"}));
        }
        let next = uses.fetch_add(1, Ordering::SeqCst) + 1;
        let (access, refresh) = (format!("access-token-{next}"), format!("refresh-token-{next}"));
        Reply::json(200, json!({"access_token": access, "refresh_token": refresh, "scope": format!("read {refresh}")}))
    });
    (setup, provider)
}

fn offered(provider: &Upstream) -> Vec<Value> {
    provider.requests().iter().map(|seen| form(seen)["refresh_token"].clone()).collect()
}

fn database(dir: &TestDir) -> Connection {
    Connection::open(dir.path("state/keyhatch.db")).unwrap()
}

fn stored(dir: &TestDir) -> i64 {
    let count = "SELECT count(*) FROM keys WHERE name LIKE 'credential/key/refresh/%'";
    database(dir).query_row(count, [], |row| row.get(0)).unwrap()
}

#[test]
fn a_rotated_refresh_token_survives_a_kill_and_is_shared_with_other_processes() {
    let (setup, provider) = with_rotation();
    let mut world = setup.start();
    world.ping().ok();
    world.gateway.kill();
    world.restart();
    world.ping().ok();
    assert_eq!(world.dir.keyhatch(&["credential", "verify"]).ok().stdout, "key: ok\n");
    world.upstream.respond(|seen| Reply::new(if bearer(seen) == "access-token-4" { 200 } else { 401 }, ""));
    world.ping().ok();
    assert_eq!(offered(&provider), ["refresh-token-0", "refresh-token-1", "refresh-token-2", "refresh-token-3"]);
    world.assert_never_kept("refresh-token-");
}

#[test]
fn the_last_refresh_token_is_kept_until_another_comes_or_is_configured() {
    let (setup, provider) = with_rotation();
    assert_eq!(verify(&setup), "ok: ");
    provider.respond(|_| Reply::json(200, json!({"access_token": "access-token", "refresh_token": ""})));
    assert_eq!(verify(&setup), "ok: ");
    provider.respond(|_| Reply::json(200, json!({"refresh_token": "came-alone"})));
    assert_contains(&verify(&setup), "no usable access token");
    verify(&setup);
    setup.dir.write("secrets/refresh_token", "after-new-consent\n");
    verify(&setup);
    assert_eq!(
        offered(&provider),
        ["refresh-token-0", "refresh-token-1", "refresh-token-1", "came-alone", "after-new-consent"]
    );
}

#[test]
fn a_refresh_token_that_cannot_be_stored_is_not_lost_and_its_access_token_is_not_used() {
    let (setup, provider) = with_rotation();
    let mut world = setup.start();
    let refuse = "CREATE TRIGGER full BEFORE INSERT ON keys BEGIN SELECT RAISE(FAIL, 'the disk is full'); END";
    database(&world.dir).execute_batch(refuse).unwrap();
    eventually("a second attempt", || {
        world.ping().refused(424, "credential_failed");
        (world.dir.read("serve.log").matches("cannot store its new refresh token").count() >= 2).then_some(())
    });
    world.upstream.assert_untouched();
    assert_eq!(offered(&provider), ["refresh-token-0"]);

    database(&world.dir).execute_batch("DROP TRIGGER full").unwrap();
    eventually("the token to be stored, with no call to prompt it", || (stored(&world.dir) == 1).then_some(()));
    world.assert_never_kept("refresh-token-");
    world.restart();
    world.ping().ok();
    assert_eq!(offered(&provider), ["refresh-token-0", "refresh-token-1"]);
}
