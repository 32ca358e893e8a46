//! Three replicas behind HAProxy, under load, while replicas are killed and the database crashes.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use rand::{RngExt, SeedableRng};

use super::*;
use crate::support::two_workspaces::{Client, add_neighbour, assert_shared_and_kept_apart};

const CEILING: usize = 150;

/// `ports` are each replica's guest and metrics ports.
fn haproxy(dir: &TestDir, port: u16, ports: &[[u16; 2]]) -> Process {
    let servers =
        ports.iter().map(|[guest, metrics]| format!("server r{guest} 127.0.0.1:{guest} check port {metrics}\n"));
    let settings = format!(
        "global\nmaxconn 200\ndefaults\nmode tcp\ntimeout connect 2s\ntimeout client 60s\ntimeout server 60s\n\
         listen guests\nbind 127.0.0.1:{port}\nbalance roundrobin\noption redispatch 1\noption httpchk GET /readyz\n\
         timeout check 2s\ndefault-server inter 200ms fall 1 rise 1\n{}",
        servers.collect::<String>()
    );
    dir.write("haproxy.cfg", settings);
    dir.spawn(&mut dir.command(system_server("haproxy"), &["-db", "-f", "haproxy.cfg"]), "haproxy.log")
}

#[test]
#[ignore = "needs HAProxy and PostgreSQL"]
fn every_promise_holds_while_replicas_die_and_the_database_crashes() {
    let failures: usize = if std::env::var_os("KEYHATCH_FAULTS").is_some() { 60 } else { 6 };
    let mut setup = Setup::new();
    add_neighbour(&mut setup);
    let mut cluster = Cluster::start(setup, 0);
    let (front, ports) = (free_port(), [(); 3].map(|()| [free_port(), free_port()]));
    for [guest, metrics] in ports {
        let (dir, mut config) = (cluster.machine(), cluster.setup.config.clone());
        config["listen"]["guest"] = format!("127.0.0.1:{guest}").into();
        config["listen"]["metrics"] = format!("127.0.0.1:{metrics}").into();
        dir.write("keyhatch.yaml", config.to_string());
        cluster.replicas.push(Replica { gateway: Gateway::start(&dir), dir });
    }
    let _haproxy = haproxy(&cluster.setup.dir, front, &ports);
    cluster.ping(0, &World::token(json!({"cmd": "revoked"}))).ok();
    api(cluster.at(0), "DELETE /api/commands/revoked", Value::Null);
    std::thread::sleep(Duration::from_millis(1010));

    let (is_over, numbers, done) = (AtomicBool::new(false), AtomicUsize::new(0), AtomicUsize::new(0));
    // Each write has a project of its own, by which the upstream and the records know it.
    let guest = |command: &str, max_calls: usize| {
        let workspace = if command == "theirs" { "neighbour" } else { "acme" };
        let claims = json!({"ws": workspace, "cmd": command, "max_calls": max_calls, "exp": now() + 3600});
        let client = Client::at(format!("http://127.0.0.1:{front}/connector"), claims);
        let mut answered = Vec::new();
        while !is_over.load(SeqCst) {
            let project = format!("{command}-{}", numbers.fetch_add(1, SeqCst));
            if client.reconnected().write(&project).is_ok_and(|response| response.status == 200) {
                answered.push(project);
                done.fetch_add(1, SeqCst);
            } else {
                std::thread::sleep(Duration::from_millis(20));
            }
        }
        answered
    };
    let answered: Vec<String> = std::thread::scope(|scope| {
        let commands = [
            ("free", 1 << 30),
            ("free", 1 << 30),
            ("theirs", 1 << 30),
            ("theirs", 1 << 30),
            ("capped", CEILING),
            ("capped", CEILING),
            ("revoked", 9),
        ];
        let guests = commands.map(|(command, max_calls)| scope.spawn(move || guest(command, max_calls)));
        let struck = scope.spawn(|| {
            let mut random = rand::rngs::StdRng::seed_from_u64(7);
            for blow in 0..=failures {
                let enough = done.load(SeqCst) + random.random_range(80..160);
                eventually("calls to go on", || (done.load(SeqCst) >= enough).then_some(()));
                if blow % 3 == 2 {
                    cluster.database.crash();
                    cluster.database.resume();
                } else if blow < failures {
                    let Replica { gateway, dir } = &mut cluster.replicas[random.random_range(0..3)];
                    gateway.kill();
                    *gateway = Gateway::start(dir);
                }
            }
        });
        let struck = struck.join();
        is_over.store(true, SeqCst);
        struck.unwrap();
        guests.into_iter().flat_map(|guest| guest.join().unwrap()).collect()
    });
    cluster.wait_until_ready();
    cluster.stop();

    assert_shared_and_kept_apart(&cluster.setup.upstream.requests(), 2);
    let writes = cluster.setup.upstream.requests().into_iter().filter(|seen| seen.method == "POST");
    let received: Vec<String> = writes.map(|seen| seen.target.split('/').nth(2).unwrap().into()).collect();
    let distinct: HashSet<_> = received.iter().collect();
    assert_eq!(distinct.len(), received.len(), "a write was sent twice");
    assert!(answered.iter().all(|project| distinct.contains(project)));
    let of = |command| received.iter().filter(|project| project.starts_with(command)).count();
    assert!((1..=CEILING).contains(&of("capped")) && of("revoked") == 0, "{} {}", of("capped"), of("revoked"));

    let records = cluster.keyhatch(&["audit", "list", "--json"]).ok().json_lines();
    let outcomes: HashMap<_, _> = records
        .iter()
        .filter_map(|record| Some((record["resource"]["project"].as_str()?, record["outcome"].as_str()?)))
        .collect();
    for project in &received {
        assert!(
            matches!(outcomes.get(&project[..]), Some(&("ok" | "unknown"))),
            "{project}: {:?}",
            outcomes.get(&project[..])
        );
    }
    let heads = cluster.keyhatch(&["audit", "verify", "--json"]).ok().json()["heads"].as_array().unwrap().len();
    assert!(heads >= 4, "only {heads} chains were written");
    println!(
        "{failures} blows: {} writes received, {} of {CEILING} under the ceiling, {heads} chains",
        received.len(),
        of("capped")
    );
}
