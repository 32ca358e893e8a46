//! A guest's own client follows a redirect to a download host at whichever replica it reaches.

use super::*;
use crate::proxy::exchange;

const SIGNED: &str = "https://files.test/log?sig=a-signature";

fn get(gateway: &Gateway, claims: Value, url: &str) -> TestResponse {
    let (mut socket, host) = (std::net::TcpStream::connect(&gateway.guest).unwrap(), url.split('/').nth(2).unwrap());
    let token = World::token(claims);
    exchange(&mut socket, &format!("GET {url} HTTP/1.1\nHost: {host}\nProxy-Authorization: Bearer {token}\n\n"))
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_redirect_to_a_download_host_opens_that_url_at_every_replica_for_one_command_of_one_life() {
    let mut setup = Setup::new();
    setup.connector["download_hosts"] = json!(["files.test"]);
    let spec = setup.config["workspaces"]["acme"].take();
    setup.config["workspaces"] = json!({});
    let cluster = Cluster::start(setup, 2);
    cluster.setup.upstream.respond(|seen| match seen.host.as_str() {
        "api.test" => Reply::redirect(302, SIGNED),
        _ => Reply::new(200, "the log"),
    });
    api(cluster.at(0), "PUT /api/workspaces/acme", spec.clone());
    eventually("the other replica", || {
        (cluster.at(1).api("GET /api/workspaces/acme", Value::Null).status == 200).then_some(())
    });
    let redirect = |claims| assert_eq!(get(cluster.at(0), claims, "https://api.test/ping").status, 302);

    get(cluster.at(1), json!({}), SIGNED).refused(403, "host_not_allowed");
    redirect(json!({}));
    assert_eq!(get(cluster.at(1), json!({}), SIGNED).ok().body, "the log");
    assert_eq!(cluster.setup.upstream.last().header("authorization"), None);
    get(cluster.at(1), json!({}), &format!("{SIGNED}2")).refused(403, "host_not_allowed");
    get(cluster.at(1), json!({"cmd": "cmd_2"}), SIGNED).refused(403, "host_not_allowed");
    assert!(!cluster.database.client("pg_dump", &[]).contains("a-signature"));

    api(cluster.at(0), "DELETE /api/workspaces/acme", Value::Null);
    api(cluster.at(0), "PUT /api/workspaces/acme", spec);
    for replica in [0, 1] {
        get(cluster.at(replica), json!({"iat": now()}), SIGNED).refused(403, "host_not_allowed");
    }
    redirect(json!({"iat": now()}));
    cluster.database.sql("UPDATE download_redirects SET expires = expires - 600 * 1000");
    get(cluster.at(1), json!({"iat": now()}), SIGNED).refused(403, "host_not_allowed");
    assert_eq!(cluster.received(), 3);
}
