//! Lists of calls that are narrowed by spans.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

const SECOND: i64 = 1_000_000;
const OUTCOMES: [&str; 7] = ["ok", "ok", "ok", "not_granted", "call_ceiling", "upstream_error", "unknown"];

fn pick(random: &mut StdRng, names: &[&str]) -> String {
    names.choose(random).unwrap().to_string()
}

/// Longer than PostgreSQL can index, even compressed.
fn long_actor() -> String {
    let mut random = StdRng::seed_from_u64(0);
    (0..6000).map(|_| random.random_range('a'..='z')).collect()
}

fn random_call(random: &mut StdRng, long_actor: &str) -> Value {
    let mut name = |names: &[&str]| Some(pick(random, names)).filter(|name| !name.is_empty());
    json!({
        "workspace": name(&["w1", "w1", "w2"]), "command": name(&["c1", "c2"]),
        "actor": name(&["a1", "a1", "a1", "a1", "", "", long_actor]), "session": name(&["", "", "s\"1"]),
        "connector": name(&["api", "api", "wiki", ""]), "grant": name(&["api", "own"]),
        "tool": name(&["get", "get", "put", "api.get"]), "outcome": name(&OUTCOMES),
    })
}

fn random_filter(random: &mut StdRng, now: i64, long_actor: &str) -> CallFilter {
    let mut name = |names: &[&str]| random.random_ratio(1, 4).then(|| pick(random, names));
    let (workspace, actor, session) = (name(&["w1", "w2", "none"]), name(&["a1", long_actor]), name(&["s\"1"]));
    let (connector, tool, outcome) = (name(&["api", "wiki", ""]), name(&["get", "put", "api.get"]), name(&OUTCOMES));
    let ending = name(&["ok", "refused", "failed", "unknown"]).and_then(|name| OutcomeClass::named(&name));
    let [since, until] = [(); 2].map(|()| {
        let time = Timestamp::from_microsecond(random.random_range(0..=now)).unwrap();
        random.random_ratio(1, 4).then_some(Moment(time))
    });
    let mutating = random.random_ratio(1, 4).then(|| random.random());
    let order = random.random::<bool>().then_some(Order::Newest);
    let names = CallFilter { workspace, actor, session, connector, tool, ..CallFilter::default() };
    CallFilter { outcome, ending, since, until, mutating, order, ..names }
}

type Listed = Vec<((i64, i64), String)>;

fn list(store: &Store, filter: &CallFilter, after: Option<(i64, i64)>, limit: Option<usize>) -> Listed {
    let mut found = Vec::new();
    let note = |cursor, record: &str| {
        found.push((cursor, record.to_string()));
        Ok(())
    };
    store.each_call(filter, after, limit, note).unwrap();
    found
}

fn tally_all(store: &Store) {
    while store.tally(&TallyBuffer::default()).unwrap() > 0 || store.add_missing_spans().unwrap() {}
}

/// Erases the calls of the actor `a1`, and those of the command `c1` that have no actor.
fn erase(store: &Store) {
    tally_all(store);
    for mut entry in store.call_entries("a1", 0..i64::MAX).unwrap() {
        if entry.actor.is_some() || entry.command.as_deref() == Some("c1") {
            let mut record: Value = entry.body.parse().unwrap();
            record["session"] = Value::Null;
            (entry.workspace, entry.command, entry.actor, entry.body) = (None, None, None, record.to_string());
            assert!(store.replace_entry(&entry).unwrap());
        }
    }
    let sql = "SELECT count(*) FROM call_spans s JOIN entries e USING (seq)
               WHERE e.workspace ISNULL AND s.workspace || s.actor || s.session != ''";
    assert_eq!(store.query_one(sql, &[], |row| row.get::<i64>(0)).unwrap(), 0);
}

pub fn pages_that_use_spans_hold_what_a_scan_finds(location: &Location) {
    let (replicas, mut random, long_actor) = ([open(location), open(location)], StdRng::seed_from_u64(7), long_actor());
    let (mut now, mut under_way, mut compared) = (20 * SECOND, Vec::new(), 0);
    for round in 0..24 {
        for number in 0..30 {
            let (store, id) = (replicas.choose(&mut random).unwrap(), format!("{round}.{number}"));
            // Some calls share their time, and some are written long after they began.
            now += [0, 1, 1000, SECOND].choose(&mut random).unwrap();
            let time = now - [0, 0, 0, 9 * SECOND].choose(&mut random).unwrap();
            let mut fields = random_call(&mut random, &long_actor);
            match random.random_range(0..8) {
                0 | 1 => {
                    fields["mutating"] = true.into();
                    under_way.push((id.clone(), time, fields.clone()));
                    fields["outcome"] = "unknown".into();
                    add(store, "open", &id, time, fields);
                }
                2 if !under_way.is_empty() => {
                    let (id, time, fields) = under_way.swap_remove(random.random_range(0..under_way.len()));
                    add(store, "close", &id, time, fields);
                }
                3 => (0..3).for_each(|copy| {
                    fields["command"] = pick(&mut random, &["c1", "c2"]).into();
                    add(store, "call", &format!("{id}.{copy}"), time + copy * 1000, fields.clone());
                }),
                _ => add(store, "call", &id, time, fields),
            }
        }
        let store = &replicas[round % 2];
        match round {
            // As the migration leaves it. New entries are then tallied before the old ones have spans.
            6 => {
                store.execute("DELETE FROM call_spans", &[]).unwrap();
                store.execute("UPDATE tallied SET spanned = pruned", &[]).unwrap();
            }
            10 => tally_all(store),
            13 => {
                erase(store);
                under_way.clear();
            }
            17 => store.prune_entries(200, &[]).unwrap(),
            _ if round % 3 > 0 => _ = store.tally(&TallyBuffer::default()).unwrap(),
            _ => {}
        }
        for _ in 0..25 {
            let (filter, limit) = (random_filter(&mut random, now, &long_actor), random.random_range(1..40));
            let (scanned, mut paged) = (list(store, &filter, None, None), Listed::new());
            loop {
                let page = list(store, &filter, paged.last().map(|(cursor, _)| *cursor), Some(limit));
                assert_eq!(page.len(), limit.min(scanned.len() - paged.len()), "round {round}: {filter:?}");
                if page.is_empty() {
                    break;
                }
                paged.extend(page);
            }
            assert!(paged == scanned, "round {round}: {filter:?}");
            compared += scanned.len();
        }
    }
    assert!(compared > 10_000, "{compared}");
}

pub fn a_page_reads_only_the_spans_that_can_match(location: &Location) {
    let store = open(location);
    let write = |outcome: &str| json!({"mutating": true, "outcome": outcome, "actor": "user"});
    add(&store, "open", "closed later", 10 * SECOND, write("unknown"));
    add(&store, "open", "never closed", 20 * SECOND, write("unknown"));
    tally_all(&store);
    add(&store, "close", "closed later", 10 * SECOND, write("ok"));
    add(&store, "open", "closed at once", 30 * SECOND, write("unknown"));
    add(&store, "close", "closed at once", 30 * SECOND, write("ok"));
    add(&store, "call", "other", 40 * SECOND, json!({"workspace": "team", "session": "s", "tool": "rare"}));
    add(&store, "call", "damaged", 50 * SECOND, json!({"workspace": "team", "count": "many"}));
    tally_all(&store);
    add(&store, "call", "not tallied", 60 * SECOND, json!({}));

    let seconds_read = |filter: Value| {
        let mut seconds = Vec::new();
        let note = |times: std::ops::Range<i64>| {
            assert_eq!(times.end, times.start + 1);
            seconds.push(times.start / SECOND);
            Ok(true)
        };
        store.each_span(&serde_json::from_value(filter).unwrap(), 0..i64::MAX, note).unwrap();
        seconds
    };
    assert_eq!(seconds_read(json!({"outcome": "unknown"})), [20, 60]);
    assert_eq!(seconds_read(json!({"workspace": "team"})), [40, 50, 60]);
    assert_eq!(seconds_read(json!({"actor": "user", "order": "newest"})), [60, 30, 20, 10]);
    assert_eq!(seconds_read(json!({"session": "s", "tool": "ping"})), [60]);
    store.prune_entries(5, &[]).unwrap();
    assert_eq!(seconds_read(json!({"connector": "api"})), [40, 60]);
}
