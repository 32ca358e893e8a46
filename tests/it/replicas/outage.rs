use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::relay::Relay;
use super::*;

/// Replica 1 reaches the database through the relay.
fn with_relay() -> (Cluster, Arc<Relay>) {
    let mut cluster = Cluster::start(Setup::new(), 1);
    let (relay, mut dir) = (Relay::start(cluster.database.port), cluster.machine());
    let url = cluster.database.url().replace(&cluster.database.port.to_string(), &relay.port.to_string());
    dir.env.insert("DATABASE_URL".into(), url);
    cluster.replicas.push(Replica { gateway: Gateway::start(&dir), dir });
    (cluster, relay)
}

fn wait_until_unready(gateway: &Gateway) {
    let response = eventually("the replica to notice", || {
        Some(gateway.probe("/readyz")).filter(|response| response.status == 503)
    });
    assert_contains(&response.body, "the store is down");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn with_the_database_down_calls_are_refused_and_then_go_on() {
    let mut cluster = Cluster::start(Setup::new(), 2);
    cluster.ping(0, &token()).ok();
    let follower = cluster.machine();
    let _following = follower.spawn(&mut follower.keyhatch_command(&["audit", "follow", "--since", "1h"]), "log");
    let followed =
        |calls| eventually("the follower", || (follower.read("log").matches("  ok  ").count() == calls).then_some(()));
    followed(1);
    cluster.database.crash();
    cluster.write(1, &token()).refused(503, "unavailable");
    for replica in 0..2 {
        wait_until_unready(cluster.at(replica));
        cluster.ping(replica, &token()).refused(503, "unavailable");
        assert_eq!(cluster.at(replica).probe("/healthz").status, 200);
    }
    assert_eq!(cluster.received(), 1);

    cluster.database.resume();
    for replica in 0..2 {
        eventually("calls to go on", || (cluster.ping(replica, &token()).status == 200).then_some(()));
    }
    followed(3);
    cluster.stop();
    cluster.keyhatch(&["audit", "verify"]).ok();
    let records = cluster.keyhatch(&["audit", "list", "--json"]).json_lines();
    assert_eq!(records.iter().filter(|record| record["outcome"] == "ok").count(), 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_that_is_cut_off_cannot_miss_a_revocation() {
    let (cluster, relay) = with_relay();
    // Mock calls lease nothing, so only the replica's stale catalog can stop them.
    let mock = World::token(json!({"mode": "mock"}));
    cluster.ping(1, &mock).ok();
    cluster.ping(0, &token()).ok();
    relay.is_stalled.store(true, SeqCst);
    eventually("the revocation", || {
        (cluster.at(0).api("DELETE /api/commands/cmd_1", Value::Null).status < 300).then_some(())
    });
    wait_until_unready(cluster.at(1));
    race(20, |racer| cluster.ping(1, &if racer % 2 == 0 { token() } else { mock.clone() }).refused(503, "unavailable"));

    relay.is_stalled.store(false, SeqCst);
    cluster.wait_until_ready();
    cluster.ping(1, &token()).refused(401, "token_revoked");
    assert_eq!(cluster.received(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_that_is_cut_off_ends_its_tunnels_and_streams() {
    use crate::proxy::{client, exchange, has_ended, tls};
    let (cluster, relay) = with_relay();
    let dial = || {
        let socket = std::net::TcpStream::connect(&cluster.at(1).guest).unwrap();
        socket.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
        socket
    };
    let (mut socket, mut stream, _rest) = (dial(), dial(), cluster.setup.upstream.respond_stream(&[]));
    let authorization = format!("Authorization: Bearer {}\n\n", token());
    exchange(&mut stream, &format!("GET /to/api/ping HTTP/1.1\nHost: x\n{authorization}")).ok();
    exchange(&mut socket, &format!("CONNECT api.test:443 HTTP/1.1\nProxy-{authorization}")).ok();
    let mut tunnel = tls(socket, client(&cluster.keyhatch(&["ca"]).ok().stdout), "api.test");
    exchange(&mut tunnel, "GET /other HTTP/1.1\nHost: api.test\n\n").refused(403, "not_granted");
    relay.is_stalled.store(true, SeqCst);
    assert!(has_ended(&mut tunnel) && has_ended(&mut stream));
    assert_eq!(cluster.received(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_that_freezes_with_the_write_lock_does_not_stop_the_others() {
    let (mut cluster, relay) = with_relay();
    relay.stall_commit.store(true, SeqCst);
    cluster.ping(1, &token()).ok();
    eventually("the commit", || relay.is_stalled.load(SeqCst).then_some(()));
    eventually("a write elsewhere", || (cluster.write(0, &token()).status == 200).then_some(()));

    relay.is_stalled.store(false, SeqCst);
    eventually("its record", || cluster.keyhatch(&["audit", "list"]).stdout.contains("api.ping").then_some(()));
    cluster.stop();
    cluster.keyhatch(&["audit", "verify"]).ok();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_whose_answer_is_lost_is_not_made_twice() {
    let (mut cluster, relay) = with_relay();
    relay.lose_commit.store(true, SeqCst);
    cluster.write(1, &token()).refused(503, "unavailable");
    cluster.setup.upstream.assert_untouched();
    eventually("calls to go on", || (cluster.write(1, &token()).status == 200).then_some(()));
    cluster.stop();
    cluster.keyhatch(&["audit", "verify"]).ok();
    assert_eq!(cluster.database.sql("SELECT count(*) FROM entries WHERE kind = 'open'"), "2");
}
