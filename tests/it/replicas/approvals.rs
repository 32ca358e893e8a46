//! Approvals that are closed or damaged, as every replica sees them.

use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_grant_revoked_and_given_again_at_once_closes_its_approval_on_every_replica() {
    let cluster = Cluster::start(Setup::new(), 2);
    let grant = json!({"connector": "api", "credential": "key", "tools": "*"});
    api(cluster.at(0), "PUT /api/workspaces/team", json!({"actor": "user_17", "connectors": [grant]}));
    let token = World::token(json!({"ws": "team"}));
    let ask = || {
        eventually("a held write", || {
            cluster.write(1, &token).json()["error"]["approval_id"].as_str().map(String::from)
        })
    };
    let id = ask();
    api(cluster.at(0), &format!("POST /api/approvals/{id}/approve"), json!({}));
    api(cluster.at(0), "DELETE /api/workspaces/team/grants/api", Value::Null);
    api(cluster.at(0), "PUT /api/workspaces/team/grants/api", grant);
    let new_id = ask();
    assert_ne!(new_id, id);

    cluster.database.sql(&format!("UPDATE approvals SET body = '{{' WHERE id = '{id}'"));
    let listed = api(cluster.at(1), "GET /api/approvals?actor=user_17&command=cmd_1", Value::Null);
    assert_eq!(listed["items"][0]["id"], new_id);
    assert_eq!(api(cluster.at(1), "GET /api/approvals", Value::Null)["items"][0]["damaged"], true);
    assert_eq!(cluster.received(), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn answers_and_waiting_guests_are_known_to_every_replica() {
    let mut setup = crate::admin::with_targets();
    setup.config["approvals"]["wait"] = "60s".into();
    let get_ticket = &mut setup.connector["tools"][0];
    get_ticket["input"]["properties"]["page"] = json!({"type": "integer"});
    get_ticket["paging"] = json!({"argument": "page", "next": "link"});
    let (cluster, token) = (Cluster::start(setup, 2), World::token(json!({"targets": ["api:web"]})));
    let read = |replica: usize, args: Value| cluster.at(replica).call(&token, "api", "get_ticket", args).ok();
    let read_with_answer = |args: Value, answer: Value| {
        std::thread::scope(|scope| {
            scope.spawn(|| read(0, args));
            let pending =
                || api(cluster.at(1), "GET /api/approvals?state=pending", Value::Null)["items"].get(0).cloned();
            let approval = eventually("a held read", pending);
            assert_eq!(approval["guest_waiting"], true);
            api(cluster.at(1), &format!("POST /api/approvals/{}/approve", approval["id"].as_str().unwrap()), answer);
        })
    };
    read_with_answer(json!({"project": "hr", "id": 1}), json!({}));
    read(1, json!({"project": "hr", "id": 1, "page": 2}));
    read_with_answer(json!({"project": "hr", "id": 2}), json!({"for_command": true}));
    for replica in 0..2 {
        read(replica, json!({"project": "hr", "id": 3}));
    }
    assert_eq!(cluster.received(), 5);
}
