//! A person follows approvals at one replica, and a guest waits at another.

use std::net::TcpStream;

use super::*;
use crate::proxy::exchange;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_host_that_is_allowed_for_a_command_is_allowed_at_every_replica() {
    let mut setup = Setup::new();
    setup.config["approvals"]["wait"] = "60s".into();
    let cluster = Cluster::start(setup, 2);
    let status = |number: usize| {
        let request = format!("CONNECT other.test:443 HTTP/1.1\nProxy-Authorization: Bearer {}\n\n", token());
        exchange(&mut TcpStream::connect(&cluster.at(number).guest).unwrap(), &request).status
    };
    assert_eq!(status(0), 403);
    let dir = &cluster.setup.dir;
    let _follower = dir.spawn(&mut dir.keyhatch_command(&["approval", "list", "--follow"]), "follower.log");
    std::thread::scope(|scope| {
        // It is refused at once until the follower has started.
        scope.spawn(|| eventually("the tunnel", || (status(0) == 200).then_some(())));
        let id = eventually("a question", || Some(dir.read("follower.log").split_once("  pending")?.0.to_string()));
        cluster.keyhatch(&["approval", "approve", &id]).ok();
    });
    assert_eq!(status(1), 200);
}
