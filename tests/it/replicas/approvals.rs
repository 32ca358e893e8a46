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
