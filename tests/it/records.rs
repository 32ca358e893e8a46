use std::sync::mpsc;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::*;

fn database(dir: &TestDir) -> Connection {
    Connection::open(dir.path("state/keyhatch.db")).unwrap()
}

#[test]
fn a_record_says_who_did_what_and_holds_no_body_query_or_token() {
    let mut world = Setup::new().start();
    world.token = World::token(json!({"session": "chat-9"}));
    let response = world.write().ok();
    world.call(&world.token, json!({})).refused(403, "not_granted");
    world.ping_with("junk").refused(401, "token_invalid");
    let mut records = world.records(3);
    assert!(records[0]["time"].take().as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert!(records[0]["duration_ms"].take().as_f64().unwrap() > 0.0);
    let expected = json!({
        "id": response.header("keyhatch-call-id"), "time": null, "command": "cmd_1", "workspace": "acme", "actor": "user_17",
        "session": "chat-9", "door": "shim", "connector": "api", "grant": "api", "tool": "create_ticket", "credential": "key",
        "method": "POST", "host": "api.test", "path": "/projects/web/tickets", "resource": {"project": "web"}, "mutating": true,
        "approval": null, "decided_by": null, "outcome": "ok", "status": 200, "duration_ms": null, "count": 1,
    });
    assert_eq!(records[0], expected);
    assert_eq!((&records[1]["outcome"], &records[1]["tool"]), (&json!("not_granted"), &Value::Null));
    assert_eq!((&records[2]["outcome"], &records[2]["workspace"]), (&json!("token_invalid"), &Value::Null));
    let signature = world.token.rsplit('.').next().unwrap().to_string();
    world.assert_never_kept(&signature);
    assert!(!world.dir.read_all("state").contains("Broken link"));
}

#[test]
fn a_write_is_on_disk_before_it_leaves_and_unknown_after_a_crash() {
    let mut world = Setup::new().start();
    let (arrived, on_arrival) = mpsc::channel();
    let path = world.dir.path("state/keyhatch.db");
    world.upstream.respond(move |_| {
        let count =
            Connection::open(&path)
                .unwrap()
                .query_row("SELECT count(*) FROM entries WHERE chain > 0", [], |row| row.get::<_, i64>(0));
        arrived.send(count.unwrap()).unwrap();
        std::thread::sleep(std::time::Duration::from_secs(20));
        Reply::hang_up()
    });
    let _nh = world
        .dir
        .spawn(&mut world.nh_command(&["call", "api", "create_ticket", r#"{"project":"p","title":"t"}"#]), "nh.log");
    assert_eq!(on_arrival.recv().unwrap(), 1);
    world.gateway.kill();
    let records = world.records_now();
    assert_eq!(
        (records.len(), &records[0]["outcome"], &records[0]["tool"]),
        (1, &json!("unknown"), &json!("create_ticket"))
    );
    world.dir.keyhatch(&["audit", "verify"]).ok();
}

#[test]
fn a_slow_read_is_on_record_while_it_runs() {
    let world = Setup::new().start();
    world.upstream.respond(|_| {
        std::thread::sleep(std::time::Duration::from_secs(20));
        Reply::hang_up()
    });
    let _nh = world.dir.spawn(&mut world.nh_command(&["call", "api", "ping"]), "nh.log");
    assert_eq!(eventually("the opening entry", || world.records_now().pop())["outcome"], "unknown");
}

#[test]
fn while_the_store_is_down_nothing_is_sent() {
    let world = Setup::new().start();
    let blocker = database(&world.dir);
    blocker.execute_batch("BEGIN EXCLUSIVE").unwrap();
    world.write().refused(503, "unavailable");
    world.ping().refused(503, "unavailable");
    assert_eq!((world.gateway.probe("/readyz").status, world.gateway.probe("/healthz").status), (503, 200));
    world.upstream.assert_untouched();

    drop(blocker);
    eventually("the store", || (world.gateway.probe("/readyz").status == 200).then_some(()));
    world.ping().ok();
    let outcomes: Vec<_> = world.records(3).iter().map(|record| record["outcome"].clone()).collect();
    assert_eq!(outcomes, ["unavailable", "unavailable", "ok"]);
    world.dir.keyhatch(&["audit", "verify"]).ok();
}

#[test]
fn a_flood_of_refusals_is_recorded_as_a_count() {
    let mut world = Setup::new().start();
    (0..700).for_each(|_| drop(world.ping_with("junk")));
    world.call("nothing", json!({})).refused(403, "not_granted");
    world.gateway.stop();
    let records = world.records_now();
    assert_eq!(records.iter().map(|record| record["count"].as_u64().unwrap()).sum::<u64>(), 701);
    assert!(records.len() < 500, "{}", records.len());
    assert_eq!(records.last().unwrap()["connector"], "api", "a workspace's own refusal keeps its details");
}

/// A gateway that has stopped may leave commits in the write-ahead log, so this moves them into the file first.
fn database_bytes(dir: &TestDir) -> Vec<u8> {
    database(dir).execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    std::fs::read(dir.path("state/keyhatch.db")).unwrap()
}

#[test]
fn verify_shows_an_edit_a_gap_a_cut_tail_and_a_roll_back() {
    let mut world = Setup::new().start();
    world.write().ok();
    world.gateway.stop();
    let older = database_bytes(&world.dir);
    world.restart();
    (0..2).for_each(|_| drop(world.write().ok()));
    world.gateway.stop();
    let whole = database_bytes(&world.dir);
    let log = world.dir.read("serve.log");
    let head = log.lines().find_map(|line| Some(line.parse::<Value>().unwrap()["head"].as_str()?.to_string())).unwrap();
    assert_eq!(world.dir.keyhatch(&["audit", "verify", "--json", "--head", &head]).ok().json()["entries"], 8);

    let tamperings = [
        ("UPDATE entries SET body = replace(body, 'web', 'www') WHERE seq = 5", "entry 1 was changed"),
        ("UPDATE entries SET workspace = 'other' WHERE seq = 6", "entry 2 was changed"),
        ("DELETE FROM entries WHERE seq = 6", "entry 3 follows entry 1"),
        ("DELETE FROM entries WHERE seq = 8", "not its sealed head"),
        (
            "DELETE FROM entries WHERE seq = 8; UPDATE chains SET length = 3, head = (SELECT mac FROM entries WHERE seq = 7) WHERE id = 2",
            "sealed head",
        ),
        ("DELETE FROM entries WHERE chain = 1; DELETE FROM chains WHERE id = 1", "chain 1 is missing"),
    ];
    for (sql, error) in tamperings {
        world.dir.write("state/keyhatch.db", &whole);
        database(&world.dir).execute_batch(sql).unwrap();
        let output = world.dir.keyhatch(&["audit", "verify"]);
        assert_eq!(output.code, 1, "{sql}");
        assert_contains(&output.stdout, error);
    }
    world.dir.write("state/keyhatch.db", older);
    let output = world.dir.keyhatch(&["audit", "verify", "--head", &head]);
    assert!(output.stdout.contains("is not in the store"), "{output:?}");
}

#[test]
fn list_filters_and_follow_prints_calls_as_they_end() {
    let world = Setup::new().start();
    world.ping().ok();
    let between = jiff::Timestamp::now().to_string();
    let _follow =
        world.dir.spawn(&mut world.dir.keyhatch_command(&["audit", "follow", "--since", &between]), "follow.log");
    world.ping_with(&World::token(json!({"cmd": "two\u{1b}[2J"}))).ok();
    world.ping_with(&World::token(json!({"ws": "gone"}))).refused(403, "not_granted");
    world.records(3);
    let filters: [(&[&str], _); 6] = [
        (&["--command", "cmd_1"], 2),
        (&["--command", "cmd_1", "--workspace", "acme"], 1),
        (&["--actor", "user_17"], 2),
        (&["--since", &between], 2),
        (&["--until", &between], 1),
        (&["--since", "2001-01-01", "--until", "1h"], 0),
    ];
    for (flags, count) in filters {
        assert_eq!(
            world.dir.keyhatch(&[&["audit", "list", "--json"], flags].concat()).ok().json_lines().len(),
            count,
            "{flags:?}"
        );
    }
    let followed =
        eventually("two lines", || Some(world.dir.read("follow.log")).filter(|text| text.lines().count() == 2));
    assert_contains(&followed, r"two\u{1b}[2J  api.ping  ok  200  GET api.test/ping");
}

#[test]
fn a_store_from_a_newer_version_or_under_another_key_is_left_alone() {
    let mut world = Setup::new().start();
    world.gateway.stop();
    world.dir.env.insert("KEYHATCH_MASTER_KEY".into(), format!("{}=", "A".repeat(43)));
    assert_contains(&world.dir.keyhatch(&["serve"]).stderr, "is not the one that sealed");
    database(&world.dir).pragma_update(None, "user_version", 999).unwrap();
    assert_contains(&world.dir.keyhatch(&["audit", "list"]).stderr, "a newer Keyhatch");
}

/// The metrics after two calls that work, and two that name a tool or connector that does not exist.
fn metrics_after_calls() -> String {
    let world = Setup::new().start();
    world.ping().ok();
    world.ping().ok();
    world.call("typed_by_guest", json!({})).refused(403, "not_granted");
    world.gateway.call(&world.token, "typed_by_guest", "x", json!({})).refused(403, "not_granted");
    world.gateway.probe("/metrics").ok().body
}

#[test]
fn metrics_take_no_label_from_a_guest() {
    let metrics = metrics_after_calls();
    assert_contains(&metrics, r#"keyhatch_calls_total{connector="api",door="shim",outcome="ok",tool="ping"} 2"#);
    assert_contains(&metrics, r#"keyhatch_call_duration_seconds_count{connector="api"} 3"#);
    assert!(!metrics.contains("typed_by_guest"));
}

#[test]
#[ignore = "needs promtool"]
fn metrics_pass_promtool() {
    Output::of(&mut TestDir::new().command(tool("promtool/promtool"), &["check", "metrics"]), &metrics_after_calls())
        .ok();
}
