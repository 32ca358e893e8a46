//! Where a console session is valid, and what ends it.

use super::*;
use crate::replicas::use_database;

fn status_at(gateway: &Gateway, client: &Client) -> u16 {
    Client { address: gateway.admin.clone(), cookie: client.cookie.clone(), csrf: String::new() }
        .get("/approvals")
        .status
}

#[test]
#[ignore = "needs PostgreSQL"]
fn any_replica_serves_a_session_until_it_is_ended_or_its_key_is_replaced() {
    let (mut setup, database) = (Setup::new(), Postgres::start());
    use_database(&mut setup, &database);
    let mut world = with_team(setup, json!("*"));
    let start =
        |dir: &TestDir, log| Gateway::once_listening(dir, dir.spawn(&mut dir.keyhatch_command(&["serve"]), log), log);
    let (admin, leaving) = (Client::admin(&world), Client::admin(&world));
    let approver = Client::signed_in(&world, APPROVER, "Grace");
    let other = start(&world.dir, "other.log");
    let moved = |client: &Client| Client {
        address: other.admin.clone(),
        cookie: client.cookie.clone(),
        csrf: client.csrf.clone(),
    };

    moved(&admin).post("/workspaces", &[("id", "made-there")]).taken();
    assert_eq!(api(&world, "GET /api/changes?workspace=made-there", Value::Null)["items"][0]["by"], "Ada");
    assert_eq!(moved(&approver).get("/workspaces").status, 403);
    moved(&leaving).post("/logout", &[]).taken();
    assert_eq!(status_at(&world.gateway, &leaving), 303);
    assert!(!database.client("pg_dump", &[]).contains(admin.cookie.split_once('=').unwrap().1));

    world.dir.env.insert("KEYHATCH_ADMIN_TOKEN".into(), "another-admin-token-of-32-bytes-or-more".into());
    let renewed = start(&world.dir, "renewed.log");
    assert_eq!([&admin, &approver].map(|client| status_at(&renewed, client)), [303, 200]);
    database.sql("UPDATE console_sessions SET expires = expires - 12 * 3600 * 1000");
    assert_eq!(status_at(&renewed, &approver), 303);
}

#[test]
fn a_lone_gateways_restart_ends_its_sessions() {
    let mut world = Setup::new().start();
    let admin = Client::admin(&world);
    world.gateway.stop();
    world.restart();
    assert_eq!(status_at(&world.gateway, &admin), 303);
}
