//! Records and counts outlive the process, even those that the database never got.

use std::path::PathBuf;

use rusqlite::Connection;
use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::proxy::{dial, exchange};

/// Nothing is committed until this is dropped.
fn lock_database(dir: &TestDir) -> Connection {
    let database = Connection::open(dir.path("state/keyhatch.db")).unwrap();
    database.busy_timeout(Duration::from_secs(30)).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    database
}

fn spools(dir: &TestDir) -> Vec<PathBuf> {
    let files = std::fs::read_dir(dir.path("state")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with("spool-")).collect()
}

fn kill_at_the_next_request(world: &World, upstream: &Upstream) {
    let gateway = Pid::from_child(&world.gateway.process.0);
    upstream.respond(move |_| {
        kill_process(gateway, Signal::KILL).unwrap();
        Reply::hang_up()
    });
}

/// A gateway that has answered one read, and was killed before it could commit that.
fn killed_after_a_read() -> World {
    let mut world = fixture().start();
    let _locked = lock_database(&world.dir);
    world.ping().ok();
    world.gateway.kill();
    world
}

#[test]
fn reads_that_a_kill_cuts_off_are_counted_and_on_record() {
    for has_own_ceiling in [false, true] {
        let mut setup = fixture();
        let claims = if has_own_ceiling { json!({}) } else { json!({"max_calls": 2}) };
        if has_own_ceiling {
            setup.grant()["max_calls"] = json!(2);
        }
        let mut world = setup.start();
        for _ in 0..2 {
            kill_at_the_next_request(&world, &world.upstream);
            assert!(Client::new(&world.gateway, claims.clone()).read().is_err());
            world.gateway.process.0.wait().unwrap();
            world.restart();
        }
        world.upstream.respond(|_| Reply::json(200, json!({})));
        world.ping_with(&World::token(claims)).refused(403, "call_ceiling");
        assert_eq!(world.upstream.requests().len(), 2);
        world.gateway.stop();
        assert_eq!(spools(&world.dir), Vec::<PathBuf>::new());
        let outcomes = Vec::from_iter(world.records_now().into_iter().map(|mut record| record["outcome"].take()));
        assert_eq!(outcomes, ["unknown", "unknown", "call_ceiling"]);
        world.dir.keyhatch(&["audit", "verify"]).ok();
    }
}

#[test]
fn a_read_with_no_credential_is_on_record_after_a_kill() {
    let (mut setup, plain) = (fixture(), Upstream::start(&Ca::new(), Protocol::Plain));
    setup.config["workspaces"]["acme"]["allow"] = json!(["other.test"]);
    setup.config["egress"]["connect_to"]["other.test:80"] = plain.address.to_string().into();
    let mut world = setup.start();
    let locked = lock_database(&world.dir);
    let head = format!("Host: other.test\nProxy-Authorization: Bearer {}", world.token);
    exchange(&mut dial(&world), &format!("GET http://other.test/page HTTP/1.1\n{head}\n\n")).ok();
    world.gateway.kill();
    drop(locked);
    assert_eq!(plain.requests().len(), 1);
    assert_eq!(Vec::from_iter(world.records_now().iter().map(|record| &record["path"])), ["/page"]);
}

#[test]
fn under_load_each_read_that_arrived_has_one_record_across_kills() {
    let mut world = fixture().start();
    for round in 0..sized(3, 100) {
        let clients = both_clients(&world.gateway);
        let read = |step| drop(clients[rand::random_range(0..2)].read_named(&format!("{round}-{step}")));
        let before = world.upstream.requests().len();
        under_load(&[&read, &read, &read], || {
            eventually("some reads", || (world.upstream.requests().len() > before + 30).then_some(()));
            world.gateway.kill();
        });
        world.restart();
    }
    assert_shared_and_kept_apart(&world.upstream.requests(), 2);
    let mut recorded = HashMap::<String, usize>::new();
    for record in world.records_now() {
        *recorded.entry(record["path"].as_str().unwrap().into()).or_default() += 1;
    }
    for seen in world.upstream.requests() {
        assert_eq!(recorded.get(&seen.target), Some(&1), "{}", seen.target);
    }
    world.dir.keyhatch(&["audit", "verify"]).ok();
}

#[test]
fn what_a_database_that_is_down_did_not_take_survives_a_kill_and_a_stop() {
    for signal in [Signal::KILL, Signal::TERM] {
        let mut world = fixture().start();
        let locked = lock_database(&world.dir);
        world.ping().ok();
        (0..250).for_each(|_| drop(world.ping_with("junk").refused(401, "token_invalid")));
        world.gateway.process.signal(signal);
        assert!(!world.gateway.process.0.wait().unwrap().success());
        drop(locked);
        let records = world.records_now();
        assert_eq!((&records[0]["outcome"], &records[0]["status"]), (&json!("ok"), &json!(200)));
        assert_eq!(records.iter().map(|record| record["count"].as_u64().unwrap()).sum::<u64>(), 251);
        assert_eq!(world.upstream.requests().len(), 1);
        world.dir.keyhatch(&["audit", "verify"]).ok();
    }
}

#[test]
fn a_spool_is_replayed_once_however_many_try() {
    let world = killed_after_a_read();
    let kept = Vec::from_iter(spools(&world.dir).into_iter().map(|path| (std::fs::read(&path).unwrap(), path)));
    assert_eq!(race(3, |_| world.records_now().len()), [1; 3]);
    assert_eq!(spools(&world.dir), Vec::<PathBuf>::new());
    // As if a replay had been killed just after its commit.
    kept.iter().for_each(|(bytes, path)| std::fs::write(path, bytes).unwrap());
    assert_eq!(world.records_now().len(), 1);
    world.dir.keyhatch(&["audit", "verify"]).ok();
}

#[test]
fn a_spool_that_was_edited_does_not_get_into_a_chain() {
    let world = killed_after_a_read();
    for path in spools(&world.dir) {
        let mut bytes = std::fs::read(&path).unwrap();
        if let Some(at) = memchr::memmem::find(&bytes, b"\"status\":200") {
            bytes[at + "\"status\":".len()] = b'4';
        }
        std::fs::write(path, bytes).unwrap();
    }
    let listed = world.dir.keyhatch(&["audit", "list", "--json"]).ok();
    assert_contains(&listed.stderr, "a spooled record is damaged");
    assert_eq!((&listed.json()["outcome"], &listed.json()["status"]), (&json!("unknown"), &Value::Null));
}

#[test]
fn the_database_makes_up_for_counts_that_are_lost() {
    let mut world = killed_after_a_read();
    std::fs::write(world.dir.path("state/counts"), [0; 100]).unwrap();
    world.restart();
    let token = World::token(json!({"max_calls": 2}));
    world.ping_with(&token).ok();
    world.ping_with(&token).refused(403, "call_ceiling");
    assert_eq!(world.upstream.requests().len(), 2);
}

#[test]
fn a_rate_survives_a_restart_and_a_kill() {
    let mut setup = fixture();
    setup.grant()["rate"] = json!("2/hour");
    let mut world = setup.start();
    world.ping().ok();
    world.gateway.stop();
    world.restart();
    world.ping().ok();
    world.gateway.kill();
    world.restart();
    world.ping().refused(429, "rate_limited");
    assert_eq!(world.upstream.requests().len(), 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_that_is_killed_during_a_read_records_it_when_it_is_back() {
    let (mut setup, database) = (fixture(), Postgres::start());
    crate::replicas::use_database(&mut setup, &database);
    let mut world = setup.start();
    kill_at_the_next_request(&world, &world.upstream);
    assert!(Client::new(&world.gateway, json!({"max_calls": 1})).read().is_err());
    world.gateway.process.0.wait().unwrap();
    world.restart();
    assert_eq!(database.sql("SELECT kind FROM entries WHERE chain > 0"), "open");
    assert_eq!(database.sql("SELECT used FROM ceilings"), "1");
    assert_eq!(world.upstream.requests().len(), 1);
    world.dir.keyhatch(&["audit", "verify"]).ok();
}
