//! Every later release opens the state that a release stored. Each folder of `tests/states` holds such a state.

use std::io::{Read, Write};
use std::path::Path;

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::replicas::use_database;
use crate::support::*;

/// Names a new folder under `tests/states`, in which to keep what this program writes.
const KEEP_AS: &str = "KEYHATCH_KEEP_STATE";
const SHOWN: [&str; 6] =
    ["audit list", "audit verify", "workspace export team", "credential list", "approval list", "ca"];

/// Nothing in it expires for ten years, the longest that a setting allows.
fn fixture(database: Option<&Postgres>) -> Setup {
    let mut setup = Setup::new().with_built_ins();
    setup.grant()["autonomous"] = json!(false);
    setup.config["limits"] = json!({"max_ttl": "3650d"});
    setup.config["approvals"]["ttl"] = json!("3650d");
    database.inspect(|database| use_database(&mut setup, database));
    setup
}

fn team_token(command: &str) -> String {
    World::token(json!({"ws": "team", "cmd": command, "max_calls": 3, "exp": now() + 9 * 365 * 86_400}))
}

fn shown(dir: &TestDir) -> Value {
    let show = |command: &str| {
        let output = dir.keyhatch(&command.split(' ').chain(["--json"]).collect::<Vec<_>>()).ok().stdout;
        serde_json::Deserializer::from_str(&output).into_iter::<Value>().map(Result::unwrap).collect::<Value>()
    };
    SHOWN.into_iter().map(|command| (command, show(command))).collect()
}

fn write_state(folder: &Path, database: Option<&Postgres>) {
    let mut world = fixture(database).start();
    let credential = json!({"connector": "api", "fields": {"token": "a-stored-secret"}});
    world.gateway.api("PUT /api/credentials/stored", credential).ok();
    let grant = json!({"connector": "api", "credential": "stored", "tools": "*"});
    world.gateway.api("PUT /api/workspaces/team", json!({"connectors": [grant]})).ok();
    for command in ["kept", "kept", "revoked"] {
        world.ping_with(&team_token(command)).ok();
    }
    world.gateway.api("DELETE /api/commands/revoked", Value::Null).ok();
    world.write().refused(403, "approval_pending");
    world.gateway.stop();

    let mut files = vec![("shown.json", format!("{:#}", shown(&world.dir)).into_bytes())];
    match database {
        Some(database) => {
            let dump = database.client("pg_dump", &["--no-owner", "--no-privileges"]);
            // Older clients do not know `\restrict`.
            let lines =
                dump.lines().filter(|line| !line.starts_with("\\restrict") && !line.starts_with("\\unrestrict"));
            files.push(("dump.sql", lines.collect::<Vec<_>>().join("\n").into_bytes()));
        }
        None => {
            let read = |name| std::fs::read(world.dir.path("state").join(name)).unwrap();
            files.extend(["keyhatch.db", "master-key"].map(|name| (name, read(name))));
        }
    }
    std::fs::create_dir_all(folder).unwrap();
    for (name, bytes) in files {
        let file = std::fs::File::create_new(folder.join(format!("{name}.gz"))).unwrap();
        GzEncoder::new(file, flate2::Compression::best()).write_all(&bytes).unwrap();
    }
}

fn unpack(folder: &Path, name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzDecoder::new(std::fs::File::open(folder.join(format!("{name}.gz"))).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

fn restore(folder: &Path, database: Option<&Postgres>) -> Setup {
    let (setup, unpacked) = (fixture(database), |name| unpack(folder, name));
    match database {
        Some(database) => {
            let dump = setup.dir.write("dump.sql", unpacked("dump.sql"));
            database.client("psql", &["-X", "-v", "ON_ERROR_STOP=1", "-f", dump.to_str().unwrap()]);
        }
        None => ["keyhatch.db", "master-key"].iter().for_each(|name| {
            setup.dir.write(&format!("state/{name}"), unpacked(name));
        }),
    }
    setup
}

fn assert_opens_whole(folder: &Path, database: Option<&Postgres>) {
    let setup = restore(folder, database);
    let (then, now): (Value, Value) =
        (serde_json::from_slice(&unpack(folder, "shown.json")).unwrap(), shown(setup.save()));
    assert_eq!(then["audit list"].as_array().unwrap().len(), 4);
    assert!(is_within(&then, &now), "{} showed {then:#}, and now {now:#}", folder.display());

    let mut world = setup.start();
    world.ping_with(&team_token("revoked")).refused(401, "token_revoked");
    world.ping_with(&team_token("kept")).ok();
    assert_eq!(world.upstream.last().header("authorization"), Some("Bearer a-stored-secret"));
    world.ping_with(&team_token("kept")).refused(403, "call_ceiling");
    let approval = world.write().json()["error"]["approval_id"].as_str().unwrap().to_string();
    assert_contains(&then["approval list"].to_string(), &approval);
    world.gateway.api(&format!("POST /api/approvals/{approval}/approve"), json!({})).ok();
    world.write().ok();
    assert_eq!(world.upstream.requests().len(), 2);
    world.gateway.stop();
    world.dir.keyhatch(&["audit", "verify"]).ok();
}

/// A later release may show more keys.
fn is_within(then: &Value, now: &Value) -> bool {
    match (then, now) {
        (Value::Object(then), _) => then.iter().all(|(key, value)| is_within(value, &now[key])),
        (Value::Array(then), Value::Array(now)) => {
            then.len() == now.len() && then.iter().zip(now).all(|(then, now)| is_within(then, now))
        }
        _ => then == now,
    }
}

fn check(engine: &str, start_database: fn() -> Option<Postgres>) {
    let (states, scratch) = (repository().join("tests/states"), TestDir::new());
    let own = std::env::var(KEEP_AS).map_or(scratch.path("own"), |name| states.join(name));
    write_state(&own.join(engine), start_database().as_ref());
    for folder in std::fs::read_dir(states).unwrap().map(|entry| entry.unwrap().path()).chain([own]) {
        assert_opens_whole(&folder.join(engine), start_database().as_ref());
    }
}

#[test]
fn the_state_folder_of_every_release_opens_whole() {
    check("sqlite", || None);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_postgres_database_of_every_release_opens_whole() {
    check("postgres", || Some(Postgres::start()));
}

#[test]
fn an_actor_is_erased_from_the_state_folder_of_every_release() {
    assert_erasable("sqlite", || None);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_actor_is_erased_from_the_postgres_database_of_every_release() {
    assert_erasable("postgres", || Some(Postgres::start()));
}

fn assert_erasable(engine: &str, start_database: fn() -> Option<Postgres>) {
    for folder in std::fs::read_dir(repository().join("tests/states")).unwrap() {
        let database = start_database();
        let mut setup = restore(&folder.unwrap().path().join(engine), database.as_ref());
        (setup.config["workspaces"], setup.config["credentials"]) = (json!({}), json!({}));
        let world = setup.start();
        let export = world.gateway.api("GET /api/actors/user_17/export", Value::Null).ok().json();
        let (call, before) = (export["calls"][0]["id"].as_str().unwrap(), world.records_now());
        let report = world.gateway.api("DELETE /api/actors/user_17", Value::Null).ok().json();
        assert_eq!(json!([report["calls"], report["approvals"], report["unverified"]]), json!([1, 1, 0]));
        // Such an entry has no salt but its id.
        let markers = ["user_17", "acme", "/projects/web", call];
        assert_eq!(crate::customers::places_with(&world.dir, database.as_ref(), &markers), [""; 0]);
        assert_contains(&world.dir.keyhatch(&["audit", "verify"]).ok().stdout, "which were erased");
        assert_eq!(world.records_now()[..3], before[..3]);
        world.ping_with(&team_token("kept")).ok();
    }
}

#[test]
fn a_workspace_that_changed_hands_under_format_4_is_known_to_have() {
    assert_change_of_owner_is_known("sqlite", None);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_workspace_that_changed_hands_under_format_4_is_known_to_have_on_postgres() {
    assert_change_of_owner_is_known("postgres", Some(Postgres::start()));
}

fn assert_change_of_owner_is_known(engine: &str, database: Option<Postgres>) {
    let setup = restore(&repository().join("tests/states/format-4").join(engine), database.as_ref());
    let (same_actor, changed_at) = (json!({"authority": {"actor": "user_17"}}).to_string(), now() - 10);
    let history = [
        ("team", r#"{"authority":null}"#),
        ("team", "damaged"),
        ("team", r#"{"authority":{"actor":null}}"#),
        ("acme", r#"{"authority":{"actor":"user_4"}}"#),
        ("acme", &same_actor),
    ];
    for (workspace, body) in history {
        let sql = format!(
            "INSERT INTO entries (seq, chain, position, kind, id, time, workspace, body, mac)
                 SELECT seq + 1, 99, 0, 'authority', id, {changed_at}000000, '{workspace}', '{body}', mac
                 FROM entries ORDER BY seq DESC LIMIT 1"
        );
        match &database {
            Some(database) => drop(database.sql(&sql)),
            None => {
                let file = rusqlite::Connection::open(setup.dir.path("state/keyhatch.db")).unwrap();
                file.execute_batch(&sql).unwrap();
            }
        }
    }
    let world = setup.start();
    let dated = |command, iat| World::token(json!({"ws": "team", "cmd": command, "iat": iat}));
    world.ping_with(&team_token("kept")).refused(401, "token_invalid");
    world.ping_with(&dated("kept", changed_at - 1)).refused(401, "token_revoked");
    world.ping_with(&dated("revoked", now())).refused(401, "token_revoked");
    let open = world.gateway.api("GET /api/approvals?state=pending", Value::Null).ok().json();
    assert_eq!(open["items"], json!([]));
    world.upstream.assert_untouched();
    world.ping_with(&dated("kept", now())).ok();
}
