//! Store tests, run against both engines.

#![allow(clippy::unwrap_used)]

#[path = "../../tests/it/support/port.rs"]
mod port;
#[allow(dead_code)]
#[path = "../../tests/it/support/postgres.rs"]
mod server;
mod spans;

use jiff::Timestamp;
use serde_json::{Value, json};

use self::spans::*;
use super::*;
use crate::model::activity::{OutcomeClass, Period};
use crate::model::approval::{Approval, ApprovalState, Run};
use crate::model::notation::{Moment, Rate};
use crate::model::record::{CeilingKey, Charge};

macro_rules! on_both_engines {
    ($($test:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[test]
            fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(&super::Location::File(folder.path().join("keyhatch.db")));
            })*
        }
        mod on_postgres {
            $(#[test]
            #[ignore = "needs PostgreSQL"]
            fn $test() {
                let server = super::server::Postgres::start();
                super::$test(&super::Location::of_server(&super::Secret::new(server.url())).unwrap());
            })*
        }
    };
}

on_both_engines!(
    a_transaction_is_all_or_nothing_and_shuts_others_out,
    calls_are_found_by_each_filter,
    pages_that_use_spans_hold_what_a_scan_finds,
    a_page_reads_only_the_spans_that_can_match,
    any_text_comes_back_as_it_went_in,
    changes_and_authority_are_found,
    tallies_add_up_and_outlast_pruning,
    presummed_entries_count_once_and_the_rest_are_read,
    a_tally_that_loses_a_race_says_how_many_entries_remain,
    definitions_are_followed_by_version,
    sealed_values_move_to_a_new_key,
    approvals_are_found_by_state_and_settled,
    racers_never_pass_a_ceiling_or_a_rate,
    chores_turns_and_replicas_keep_their_times,
);

#[test]
fn a_sqlite_database_of_an_unreleased_format_is_refused_and_left_untouched() {
    for (format, journal_mode) in [(1, "WAL"), (2, "DELETE"), (3, "WAL")] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("keyhatch.db");
        let sql =
            format!("PRAGMA journal_mode = {journal_mode}; CREATE TABLE keys (name); PRAGMA user_version = {format}");
        rusqlite::Connection::open(&path).unwrap().execute_batch(&sql).unwrap();
        let before = std::fs::read(&path).unwrap();

        let error = format!("{:#}", Store::open(&Location::File(path.clone())).err().unwrap());
        assert!(error.contains(&format!("(format {format}; the oldest supported is 4)")), "{error}");
        assert!(std::fs::read(&path).unwrap() == before, "format {format} was modified");
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

fn open(location: &Location) -> Store {
    Store::open(location).unwrap()
}

fn master(byte: u8) -> MasterKey {
    use base64::Engine;
    MasterKey::parse(&Secret::new(base64::engine::general_purpose::STANDARD.encode([byte; 32]))).unwrap()
}

/// Adds an entry of chain 1, whose body is `fields` laid over a plain read's record.
fn add(store: &Store, kind: &str, id: &str, time: i64, fields: Value) {
    let mut record = json!({
        "id": id, "workspace": "acme", "command": "cmd", "door": "shim", "connector": "api", "tool": "ping",
        "mutating": false, "outcome": "ok", "duration_ms": 1.0, "count": 1,
    });
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let [workspace, command, actor] = ["workspace", "command", "actor"].map(|key| record[key].as_str());
    let (body, salt, seal) = (&record.to_string(), None, None);
    let entry = LogEntry { chain: 1, position: 0, kind, id, time, workspace, command, actor, body, salt, seal };
    store.transact(|store| store.add_entries([(entry, &b"mac"[..])])).unwrap();
}

fn calls(store: &Store, filter: CallFilter) -> String {
    let mut ids = String::new();
    let note = |_, record: &str| Ok(record.parse::<Value>().map(|record| ids += record["id"].as_str().unwrap())?);
    store.each_call(&filter, None, None, note).unwrap();
    ids
}

/// Runs `work` on four threads, each with its own connection.
fn race(location: &Location, work: impl Fn(&Store) -> i64 + Sync) -> i64 {
    let stores: Vec<_> = (0..4).map(|_| open(location)).collect();
    std::thread::scope(|scope| {
        let racers: Vec<_> = stores.into_iter().map(|store| scope.spawn(|| work(&{ store }))).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).sum()
    })
}

fn a_transaction_is_all_or_nothing_and_shuts_others_out(location: &Location) {
    let store = open(location);
    let failed = store.transact(|store| store.next_chain_id().and(store.execute("no such statement", &[])));
    assert!(is_store_error(&failed.unwrap_err()));
    assert!(store.transact(|store| store.next_chain_id().and(Err::<(), _>(anyhow::anyhow!("no")))).is_err());
    assert_eq!(store.transact(Store::next_chain_id).unwrap(), 1);

    let lengthen = |store: &Store| {
        let length = store.chain_head(1)?.unwrap_or_default().length + 1;
        store.save_head(&ChainHead { id: 1, length, ..ChainHead::default() })
    };
    race(location, |store| (0..10).map(|_| store.transact(lengthen).unwrap()).count() as i64);
    let seen_twice = |store: &Store| {
        let before = store.chain_heads()?;
        open(location).transact(lengthen)?;
        Ok([before[0].length, store.chain_heads()?[0].length])
    };
    assert_eq!(store.snapshot(seen_twice).unwrap(), [40, 40]);
}

fn calls_are_found_by_each_filter(location: &Location) {
    let store = open(location);
    add(&store, "open", "a", 10, json!({"mutating": true, "outcome": "unknown"}));
    add(&store, "call", "c", 30, json!({"workspace": "team", "actor": "user", "outcome": "not_granted"}));
    add(&store, "call", "b", 20, json!({"command": "other", "connector": "wiki"}));
    add(&store, "close", "a", 10, json!({"mutating": true}));
    add(&store, "open", "d", 40, json!({"mutating": true, "outcome": "unknown"}));
    let (all, at) = (CallFilter::default, |time| Some(Moment(Timestamp::from_microsecond(time).unwrap())));
    let filters = [
        (all(), "abcd"),
        (CallFilter { command: Some("other".into()), ..all() }, "b"),
        (CallFilter { workspace: Some("team".into()), actor: Some("user".into()), ..all() }, "c"),
        (CallFilter { connector: Some("api".into()), outcome: Some("ok".into()), ..all() }, "a"),
        (CallFilter { mutating: Some(true), ..all() }, "ad"),
        (CallFilter { mutating: Some(false), ..all() }, "bc"),
        (CallFilter { since: at(20), until: at(40), ..all() }, "bc"),
    ];
    for (filter, expected) in filters {
        assert_eq!(calls(&store, filter), expected);
    }
    let mut places = Vec::new();
    let note = |place, _: &str| {
        places.push(place);
        Ok(())
    };
    store.each_call(&all(), Some((10, 1)), Some(2), note).unwrap();
    assert_eq!(places, [(20, 3), (30, 2)]);

    let (last, count) = store.calls_sent(&all(), 2).unwrap();
    assert_eq!((&last[0]["id"], &last[1]["id"], count), (&json!("b"), &json!("d"), 3));
    let mut ended = 0;
    let count = |_: &str| {
        ended += 1;
        Ok(())
    };
    let mut place = 2;
    store.each_finished_call(&mut place, &all(), count).unwrap();
    assert_eq!(place, 5);
    assert_eq!((ended, store.workspaces_of_command("cmd").unwrap()), (2, vec!["acme".into(), "team".into()]));
}

fn any_text_comes_back_as_it_went_in(location: &Location) {
    let (store, texts) = (open(location), ["a\0b", "\u{1}0\u{1}1\0", "\\u0000", "'; --?1 $1", "é😀"]);
    for text in texts {
        add(&store, "call", "a", 0, json!({"command": text, "resource": {"name": text}}));
        let filter = CallFilter { command: Some(text.into()), outcome: Some("ok".into()), ..CallFilter::default() };
        assert_eq!(calls(&store, filter), "a", "{text:?}");
    }
    let mut found = Vec::new();
    store.each_entry(|entry, _| found.push(entry.command.unwrap().to_string())).unwrap();
    assert_eq!(found, texts);
}

fn changes_and_authority_are_found(location: &Location) {
    let store = open(location);
    for (time, workspace) in [(1, "acme"), (2, "Zed"), (3, "acme-2"), (4, "acme")] {
        add(&store, "change", &format!("chg{time}"), time, json!({"workspaces": ["all", workspace]}));
        add(&store, "authority", &format!("chg{time}"), time, json!({"workspace": workspace}));
    }
    let ids = |found: Vec<Value>| found.iter().map(|body| body["id"].as_str().unwrap()).collect::<String>();
    assert_eq!(ids(store.changes(Some("acme"), "", 9).unwrap()), "chg1chg4");
    assert_eq!(ids(store.changes(None, "chg1", 2).unwrap()), "chg2chg3");
    let at = |time| store.authority_at("acme", Timestamp::from_microsecond(time).unwrap()).unwrap();
    assert_eq!(ids([0, 3, 4].into_iter().filter_map(at).collect()), "chg1chg4");
    assert_eq!(store.recorded_workspaces().unwrap(), ["Zed", "acme", "acme-2"]);
    let mut last = store.last_authorities().unwrap();
    last.sort_by(|a, b| a.0.cmp(&b.0));
    assert_eq!(ids(last.into_iter().map(|(_, body)| body).collect()), "chg2chg4chg3");
}

fn tallies_add_up_and_outlast_pruning(location: &Location) {
    let (store, now, all) = (open(location), Timestamp::now(), ActivityFilter::default());
    for (kind, fields) in [
        ("call", json!({"command": "old"})),
        ("open", json!({"mutating": true})),
        ("close", json!({"mutating": true})),
        ("call", json!({"outcome": "not_granted"})),
    ] {
        add(&store, kind, "a", now.as_microsecond(), fields);
        assert_eq!(store.tally(&TallyBuffer::default()).unwrap(), 0);
    }
    let charted =
        |filter| store.call_tallies(filter, Period::ALL[0], now).unwrap().iter().map(|tally| tally.calls).sum::<i64>();
    let fine = ActivityFilter { ending: Some(OutcomeClass::Ok), workspace: Some("acme".into()), ..all.clone() };
    assert_eq!((charted(&all), charted(&fine)), (3, 2));
    let commands = |before| store.command_tallies(&all, before, 9).unwrap();
    let summary = |tally: &CommandTally| (tally.command.clone(), tally.endings.values().sum::<i64>(), tally.writes);
    assert_eq!(
        commands(i64::MAX).iter().map(summary).collect::<Vec<_>>(),
        [("cmd".into(), 2, 1), ("old".into(), 1, 0)]
    );
    assert_eq!(commands(4).len(), 1);
    let tools = store.tool_tallies("acme").unwrap();
    assert_eq!([tools[0].used, tools[0].refused].map(Timestamp::as_microsecond), [now.as_microsecond(); 2]);

    add(&store, "call", "uncounted", now.as_microsecond(), json!({}));
    let (mut old, start) = (Vec::new(), ChainHead { id: 1, length: 4, head: vec![1], seal: vec![2] });
    store.oldest_entries(9, |_, _, seq| old.push(seq)).unwrap();
    assert_eq!(old, [1, 2, 3, 4]);
    store.tally(&TallyBuffer::default()).unwrap();
    store.transact(|store| store.prune_entries(5, std::slice::from_ref(&start))).unwrap();
    assert_eq!((calls(&store, CallFilter::default()), commands(i64::MAX).len(), charted(&all)), (String::new(), 0, 4));
    assert_eq!((store.chain_starts().unwrap(), store.last_seq().unwrap()), (vec![start], 5));
}

/// An erasure goes on once none remain. What is tallied after that could bring the actor's name back.
fn a_tally_that_loses_a_race_says_how_many_entries_remain(location: &Location) {
    let (winner, loser) = (open(location), open(location));
    ["a", "b", "c"].into_iter().for_each(|id| add(&winner, "call", id, 1, json!({})));
    let racing = winner.transact(|winner| {
        let racing = std::thread::spawn(move || loser.tally(&TallyBuffer::default()));
        // The loser has summed all three by then, and waits for the lock.
        std::thread::sleep(std::time::Duration::from_millis(300));
        winner.execute("UPDATE tallied SET seq = 1, spanned = 1", &[]).map(|()| racing)
    });
    let left = racing.unwrap().join().unwrap().unwrap();
    assert_eq!(left, 3 - winner.last_spanned_seq().unwrap());
}

fn presummed_entries_count_once_and_the_rest_are_read(location: &Location) {
    let (store, now, presummed) = (open(location), Timestamp::now().as_microsecond(), TallyBuffer::default());
    // Each stored entry counts 1 and its buffered tally 100, so the total shows which were read from the log.
    let write = |is_presummed: bool| {
        let seq = store.last_seq().unwrap();
        add(&store, "call", "a", now, json!({}));
        let body = r#"{"door": "shim", "mutating": false, "outcome": "ok", "count": 100}"#;
        let place = TallyColumns { kind: "call", id: "a", time: now, workspace: "acme", command: "cmd", actor: "" };
        presummed.add(seq, is_presummed.then(|| (place, serde_json::from_str(body).unwrap())).into_iter());
    };
    let total = |presummed| {
        while store.tally(presummed).unwrap() > 0 {}
        store.command_tally("acme".into(), "cmd".into()).unwrap().endings.values().sum::<i64>()
    };
    [true, true, false, true, false].into_iter().for_each(write);
    assert_eq!(total(&presummed), 302);

    write(true);
    let of_another_process = TallyBuffer::default();
    assert_eq!(total(&of_another_process), 303);
    write(true);
    assert_eq!(total(&presummed), 304);
    write(true);
    assert_eq!(total(&presummed), 404);

    // The buffer keeps a limited number of ranges.
    [true, false].repeat(20).into_iter().for_each(write);
    assert_eq!(total(&presummed), 404 + 8 * 100 + 32);
}

fn definitions_are_followed_by_version(location: &Location) {
    let (store, key) = (open(location), master(1));
    let define = |kind, id, spec: Option<&str>| {
        store.transact(|store| store.save_definition(&Definition::new(kind, id, spec.map(String::from)))).unwrap()
    };
    let after = |version| {
        let (found, reached) = store.definitions_after(version).unwrap();
        (found.into_iter().map(|definition| definition.id).collect::<Vec<_>>().join(" "), reached)
    };
    define(CREDENTIAL, "key", Some("{}"));
    define(WORKSPACE, "team", Some("{}"));
    define(REVOCATION, "early", Some("100"));
    define(REVOCATION, "late", Some("4000000000"));
    for name in ["credential/key/token", "credential/key2/token"] {
        store.save_secret(name, &Secret::new("kept"), &key).unwrap();
    }
    store.update_health("key", b"1", |health| health.scopes = Some(vec!["a".into(), "b".into()])).unwrap();
    store.update_health("key", b"1", |health| health.unresolved = Some("gone".into())).unwrap();
    store.delete_outdated_health("key", b"1").unwrap();
    assert_eq!(store.health("key", b"1").unwrap().scopes.unwrap(), ["a", "b"]);

    define(CREDENTIAL, "key", None);
    assert_eq!((after(3), store.versions().unwrap().authority), (("late key".into(), 5), 5));
    assert_eq!(store.health("key", b"1").unwrap(), CredentialHealth::default());
    let is_kept = |name| store.load_secret(name, &key).unwrap().is_some();
    assert_eq!(["credential/key/token", "credential/key2/token"].map(is_kept), [false, true]);

    for (id, expires) in [("old", 100), ("new", 100), ("new", 300)] {
        store.add_command(id, "team", expires).unwrap();
    }
    store.delete_expired_commands(Timestamp::from_second(200).unwrap()).unwrap();
    assert_eq!(after(0).0, "team late key");
    assert_eq!(["old", "new"].map(|id| store.workspaces_of_command(id).unwrap().len()), [0, 1]);
}

fn approval(id: &str, seconds_left: i64) -> Approval {
    let now = Timestamp::now();
    let expires_at = Timestamp::from_second(now.as_second() + seconds_left).unwrap();
    serde_json::from_value(json!({
        "id": id, "state": "pending", "workspace": "acme", "actor": id, "command": "cmd", "connector": "api", "grant": "api",
        "tool": "write", "resource": {"name": "\0"}, "created_at": now, "expires_at": expires_at,
    }))
    .unwrap()
}

fn sealed_values_move_to_a_new_key(location: &Location) {
    let (store, old, new) = (open(location), master(1), master(2));
    assert!(!store.has_been_used().unwrap());
    let made = store.get_or_create_key("audit", &old).unwrap();
    let mut credential = Definition::new(CREDENTIAL, "same", Some("{}".into()));
    credential.sealed = Some(old.seal(&credential.sealing_context(), b"secret").unwrap());
    let reseal = |store: &Store| {
        store.save_definition(&Definition::new(WORKSPACE, "same", Some("{}".into())))?;
        store.save_definition(&credential)?;
        store.add_approval(&approval("a", 60), b"digest", &old.seal("held/a", b"request")?)?;
        store.reseal(&old, &new)
    };
    assert_eq!(store.transact(reseal).unwrap(), 3);
    store.purge_old_pages().unwrap();

    assert!(store.has_been_used().unwrap() && store.get_or_create_key("audit", &old).is_err());
    assert_eq!(store.get_or_create_key("audit", &new).unwrap(), made);
    let sealed = store.definitions_after(1).unwrap().0.remove(0).sealed.unwrap();
    assert_eq!(*new.open(&credential.sealing_context(), &sealed).unwrap(), b"secret");
    assert_eq!(*new.open("held/a", &store.held_request("a").unwrap().unwrap()).unwrap(), b"request");
}

fn approvals_are_found_by_state_and_settled(location: &Location) {
    use ApprovalState::*;
    let store = open(location);
    let ids = |found: Result<Vec<Approval>>| found.unwrap().into_iter().map(|found| found.id).collect::<String>();
    let write = |store: &Store| {
        for (id, seconds_left) in [("d", 60), ("c", 60), ("b", -60), ("a", 60)] {
            store.add_approval(&approval(id, seconds_left), b"digest", b"12345")?;
        }
        store.save_approval(&Approval { state: Approved, run: Some(Run::Asked), ..approval("c", 60) })?;
        store.settle_approval(&Approval { state: Denied, ..approval("d", 60) })
    };
    store.transact(write).unwrap();

    let in_state = |state| ids(store.approvals(&ApprovalFilter { state, ..ApprovalFilter::default() }, "", 9));
    assert_eq!(
        [None, Some(Pending), Some(Expired), Some(Approved), Some(Denied)].map(in_state),
        ["abcd", "a", "b", "c", "d"]
    );
    let by = ApprovalFilter {
        state: None,
        workspace: Some("acme".into()),
        actor: Some("c".into()),
        command: Some("cmd".into()),
    };
    assert_eq!([ids(store.approvals(&by, "", 9)), ids(store.approvals(&by, "c", 9))], ["c", ""]);
    assert_eq!(store.approval_by_digest(b"digest").unwrap().unwrap().id, "a", "the newest, whatever its id");
    assert_eq!([&b"digest"[..], b"other"].map(|digest| store.approval_has_digest("a", digest).unwrap()), [true, false]);
    let lists = [
        store.approvals_to_run(),
        store.approvals_unsettled(),
        store.approvals_overdue(Timestamp::now()),
        store.decided_approvals(None, None, 9, |_| true),
        store.decided_approvals(Some("acme"), Some("d"), 9, |_| true),
    ];
    assert_eq!(lists.map(ids), ["c", "c", "b", "dc", "c"]);
    assert_eq!((store.held_usage("acme").unwrap(), store.held_usage("nobody").unwrap()), ((3, 15), (0, 0)));
    assert_eq!((store.count_pending_approvals().unwrap(), store.versions().unwrap().approvals), (2, 6));
    assert_eq!((store.held_request("d").unwrap(), store.approval("d").unwrap().unwrap().state), (None, Denied));
}

fn racers_never_pass_a_ceiling_or_a_rate(location: &Location) {
    let (store, key) = (open(location), CeilingKey { workspace: "acme".into(), command: "cmd".into(), grant: None });
    let charge = Arc::new(Charge { key, keep_until: 200 });
    assert_eq!([0, 1000].map(|ceiling| store.lease_calls(&charge, ceiling, 1024).unwrap()), [0, 32]);
    let lease_all =
        |store: &Store| (0..).map(|_| store.lease_calls(&charge, 200, 8).unwrap()).take_while(|got| *got > 0).sum();
    assert_eq!(race(location, lease_all), 200 - 32);
    store.return_calls(&charge.key, 5).unwrap();
    let shorter = Arc::new(Charge { key: charge.key.clone(), keep_until: 100 });
    store.transact(|store| store.count_calls(&[(shorter.clone(), 1), (shorter, 1)])).unwrap();
    store.delete_expired_ceilings(Timestamp::from_second(150).unwrap()).unwrap();
    assert_eq!(
        (store.ceilings().unwrap()[0].1, lease_all(&store)),
        if store.is_shared() { (195, 5) } else { (197, 3) }
    );

    let rate = Rate { calls: 25, window: Duration::from_secs(3600) };
    let take_all = |store: &Store| {
        (0..20).filter(|_| store.acquire_rate_slot("acme", "api", rate).unwrap().is_none()).count() as i64
    };
    assert_eq!(race(location, take_all), 25);
    store.delete_expired_rated_calls().unwrap();
    assert!(store.acquire_rate_slot("acme", "api", rate).unwrap().unwrap() > Duration::from_secs(3000));
    store.execute("UPDATE rated_calls SET until = 0", &[]).unwrap();
    store.delete_expired_rated_calls().unwrap();
    assert_eq!(store.query_all("SELECT number FROM rated_calls", &[], |row| row.get::<i64>(0)).unwrap(), [25]);
    assert_eq!(race(location, take_all), 25);
}

fn chores_turns_and_replicas_keep_their_times(location: &Location) {
    let (store, hour) = (open(location), Duration::from_secs(3600));
    let due = || store.claim_due_task(CONNECT_TASK).unwrap().map(|chore| (chore.id, chore.tries));
    ["b", "a"].into_iter().for_each(|id| store.enqueue_task(CONNECT_TASK, id, "{}").unwrap());
    for (expected, again_in) in [(("b", 0), Some(hour)), (("a", 0), Some(Duration::ZERO)), (("a", 1), None)] {
        assert_eq!(due(), Some((expected.0.into(), expected.1)));
        store.finish_attempt(expected.0, again_in).unwrap();
    }
    assert_eq!((due(), store.open_connect_sessions().unwrap().len()), (None, 1));

    let take = |holder, length| store.acquire_lease("work", holder, length).unwrap();
    assert_eq!(
        [take("a", hour), take("b", hour), take("a", Duration::ZERO), take("b", hour)],
        [true, false, true, true]
    );
    store.release_lease("work", "a").unwrap();
    assert!(!take("a", hour));
    store.release_lease("work", "b").unwrap();
    assert!(take("a", hour));

    for id in ["dead", "left", "alive", "alive"] {
        store.record_heartbeat(id, Some(id)).unwrap();
    }
    store.execute("UPDATE replicas SET seen = seen - 11000 WHERE id = 'dead'", &[]).unwrap();
    assert_eq!(store.replicas().unwrap().len(), 2);
    store.deregister_replica("left").unwrap();
    assert_eq!(store.replicas().unwrap(), [Some("alive".into())]);
}
