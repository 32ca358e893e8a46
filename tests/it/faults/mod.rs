//! Crashes, outages and a hostile guest. `KEYHATCH_FAULTS=full` runs them at full size.

mod crashes;
mod disk;
mod expressions;
mod faulty_upstream;
mod hostile;
mod limits;
mod load;
mod memory;
mod restarts;
mod schemas;
mod services;
mod soak;
mod spools;
mod upstreams;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use self::load::{under_load, while_a_neighbour_works};
use crate::support::two_workspaces::*;
use crate::support::*;

fn sized<T>(short: T, full: T) -> T {
    match std::env::var("KEYHATCH_FAULTS").as_deref() {
        Ok("full") => full,
        Ok("short") | Err(_) => short,
        Ok(other) => panic!("KEYHATCH_FAULTS must be `short` or `full`, not {other:?}"),
    }
}

/// The default setup with a very high ceiling, and a second workspace, `neighbour`, with an account of its own.
fn fixture() -> Setup {
    let mut setup = Setup::new();
    setup.dir.env.insert("KEYHATCH_LOG".into(), "info".into());
    setup.config["limits"] = json!({"max_calls": 100_000_000});
    add_neighbour(&mut setup);
    setup
}

/// A guest in each of the two workspaces.
fn both_clients(gateway: &Gateway) -> [Client; 2] {
    WORKSPACES.map(|workspace| Client::new(gateway, json!({"ws": workspace})))
}

/// Runs every `keyhatch` in this folder under these flags of bash's `ulimit`, whose `-d` counts in KiB.
fn set_ulimits(dir: &mut TestDir, limits: &str) {
    dir.wrapper = vec!["bash".into(), "-c".into(), format!(r#"ulimit {limits} && exec "$0" "$@""#)];
}

/// The kernel ends a program that passes a gibibyte of memory, or a minute of processor time.
fn capped_at_a_gibibyte() -> Setup {
    let mut setup = fixture();
    set_ulimits(&mut setup.dir, &format!("-d {} -t 60", 1 << 20));
    setup
}

/// A guest's own `POST`, by the base-URL door.
fn post_own(world: &World, token: &str, path: &str, content_type: &str, body: String) -> TestResponse {
    let request = http().post(format!("http://{}/to/api{path}", world.gateway.guest));
    request.header("x-api-key", token).header("content-type", content_type).send(body).unwrap().into()
}

/// How often the upstream received each write, by the name that [`Client::write`] gave it.
fn writes_received(upstream: &Upstream) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    for seen in upstream.requests().iter().filter(|seen| seen.method == "POST") {
        *counts.entry(seen.target.split('/').nth(2).unwrap().to_string()).or_default() += 1;
    }
    counts
}

/// Asserts that no write came twice or lacks a record that says it may have been sent, that the workspaces were kept
/// apart, and that the chain verifies. Returns the records.
fn assert_writes_add_up(world: &World) -> Vec<Value> {
    assert_kept_apart(&world.upstream.requests());
    let records = world.records_now();
    let may_have_left = |record: &&Value| {
        record["mutating"] == true
            && ["ok", "unknown", "upstream_failed"].contains(&record["outcome"].as_str().unwrap())
    };
    let recorded: std::collections::HashSet<_> =
        records.iter().filter(may_have_left).filter_map(|record| record["resource"]["project"].as_str()).collect();
    for (name, times) in writes_received(&world.upstream) {
        assert_eq!(times, 1, "the write {name} was sent more than once");
        assert!(recorded.contains(name.as_str()), "the write {name} has no record");
    }
    world.dir.keyhatch(&["audit", "verify"]).ok();
    records
}

#[derive(Clone, Copy, Debug)]
struct Usage {
    resident_mib: f64,
    peak_mib: f64,
    files: usize,
}

fn usage(gateway: &Gateway) -> Usage {
    let folder = format!("/proc/{}", gateway.process.0.id());
    let status = std::fs::read_to_string(format!("{folder}/status")).unwrap();
    let mib =
        |key| status.split(key).nth(1).unwrap().split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.;
    let files = std::fs::read_dir(format!("{folder}/fd")).unwrap().count();
    Usage { resident_mib: mib("VmRSS:"), peak_mib: mib("VmHWM:"), files }
}

fn metric(gateway: &Gateway, name: &str) -> usize {
    let text = gateway.probe("/metrics").body;
    text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap_or(0)
}

fn pause(milliseconds: u64) {
    std::thread::sleep(Duration::from_millis(milliseconds));
}
