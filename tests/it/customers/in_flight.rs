//! Nothing that is under way during an erasure brings the actor back.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustix::process::Signal;

use super::*;

on_both_engines!(
    a_write_and_a_token_refresh_that_end_after_the_erasure_store_nothing_of_the_actor,
    calls_all_through_an_erasure_store_nothing_of_the_actor,
);

const DESK: &str = "alicemark-desk";

fn a_write_and_a_token_refresh_that_end_after_the_erasure_store_nothing_of_the_actor(database: Option<Postgres>) {
    let product = Product::start(database);
    product.sign_up(ALICE, DESK);
    let token = product.start_command(ALICE, DESK, "command");
    let (held, release) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicBool::new(false)));
    let (bodies, is_released) = (held.clone(), release.clone());
    product.world.upstream.respond(move |seen| match seen.target.as_str() {
        // The 401 makes the gateway refresh its token.
        "/projects/alicemark-web/tickets/7" => Reply::new(401, ""),
        _ if is_released.load(Ordering::SeqCst) => provider(seen),
        _ => {
            let (reply, body) = Reply::stream();
            bodies.lock().unwrap().push(body);
            reply
        }
    });
    let wait_for = |count| eventually("the request", || (held.lock().unwrap().len() == count).then_some(()));
    std::thread::scope(|scope| {
        scope.spawn(|| product.file(&token, "alicemark-web"));
        wait_for(1);
        scope.spawn(|| product.read(&token, ALICE));
        wait_for(2);
        product.erase(ALICE);
        release.store(true, Ordering::SeqCst);
        for body in held.lock().unwrap().drain(..) {
            body.send(json!({"access_token": "late", "refresh_token": "later", "scope": "other"}).to_string());
        }
    });
    let calls = eventually("the records to end", || {
        Some(product.items("calls")).filter(|calls| calls.iter().all(|call| call["outcome"] != "unknown"))
    });
    assert_eq!(column(&json!(calls), "erased"), json!([true, true]));
    product.get("commands");
    eventually("the spools to be cleared", || product.places_of(ALICE).is_empty().then_some(()));
    product.assert_gone(ALICE);
}

fn calls_all_through_an_erasure_store_nothing_of_the_actor(database: Option<Postgres>) {
    let product = Product::start(database);
    let tokens = [ALICE, BOB].map(|who| {
        product.sign_up(who, &format!("{who}-desk"));
        product.start_command(who, &format!("{who}-desk"), "command")
    });
    let is_done = AtomicBool::new(false);
    let keep_calling = |who: &str, token: &str| {
        let mut statuses = Vec::new();
        while !is_done.load(Ordering::SeqCst) {
            statuses.push(product.file(token, &format!("{who}-web")).status);
            std::thread::sleep(std::time::Duration::from_millis(40));
        }
        statuses
    };
    let bobs = std::thread::scope(|scope| {
        scope.spawn(|| keep_calling(ALICE, &tokens[0]));
        let bobs = scope.spawn(|| keep_calling(BOB, &tokens[1]));
        eventually("some calls", || (product.items("calls").len() > 4).then_some(()));
        let erased = product.world.gateway.api(&format!("DELETE /api/actors/{}", actor(ALICE)), Value::Null);
        is_done.store(true, Ordering::SeqCst);
        erased.ok();
        bobs.join().unwrap()
    });
    assert!(bobs.iter().all(|status| *status == 200), "{bobs:?}");
    assert_eq!(product.export(BOB)["calls"].as_array().unwrap().len(), bobs.len());
    product.get("commands");
    eventually("the spools to be cleared", || product.places_of(ALICE).is_empty().then_some(()));
    product.assert_gone(ALICE);
}

/// Another replica, with a state folder of its own.
fn replica(product: &Product) -> (TestDir, Gateway) {
    let (mut dir, own) = (TestDir::new(), &product.world.dir);
    dir.env.extend(own.env.clone().into_iter().filter(|(name, _)| name != "HOME"));
    let mut config = product.world.config.clone();
    config["connectors"] = json!([own.path("api.json"), own.path("stubs")]);
    config["egress"]["extra_roots"] = json!([own.path("ca.pem")]);
    dir.write("keyhatch.yaml", config.to_string());
    let gateway = Gateway::start(&dir);
    (dir, gateway)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_that_slept_or_was_dead_through_an_erasure_obeys_it() {
    let product = Product::start(Some(Postgres::start()));
    product.sign_up(ALICE, DESK);
    let token = product.start_command(ALICE, DESK, "command");
    let ((_dir, asleep), (dir, mut dead)) = (replica(&product), replica(&product));
    let read =
        |gateway: &Gateway| gateway.call(&token, "api", "get_ticket", json!({"project": "alicemark-web", "id": 7}));
    read(&asleep).ok();
    read(&dead).ok();
    // With its table locked, the record of this read reaches only the spool.
    let database = product.database.as_ref().unwrap();
    eventually("the records", || (product.items("calls").len() == 2).then_some(()));
    database.sql("ALTER TABLE entries ADD CONSTRAINT closed CHECK (false) NOT VALID");
    read(&dead);
    dead.kill();
    database.sql("ALTER TABLE entries DROP CONSTRAINT closed");
    assert!(!places_with(&dir, None, &[ALICE]).is_empty());
    asleep.process.signal(Signal::STOP);

    eventually("the erasure", || {
        let erased = product.world.gateway.api(&format!("DELETE /api/actors/{}", actor(ALICE)), Value::Null);
        (erased.status == 200).then_some(())
    });

    let sent = product.world.upstream.requests().len();
    asleep.process.signal(Signal::CONT);
    eventually("the replica to wake", || (read(&asleep).status != 503).then_some(()));
    read(&asleep).refused(401, "token_revoked");
    assert_eq!(asleep.api("GET /api/credentials", Value::Null).ok().json()["items"], json!([]));
    let _back = Gateway::start(&dir);
    assert_eq!(product.items("calls?tool=get_ticket&outcome=ok").len(), 3);
    assert_eq!((places_with(&dir, None, &[ALICE]), product.world.upstream.requests().len()), (vec![], sent));
    product.assert_gone(ALICE);
}
