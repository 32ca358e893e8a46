//! Replicas agree on which life of a workspace is the present one.

use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn every_replica_tells_the_tokens_of_one_life_from_those_of_the_next() {
    let cluster = Cluster::start(Setup::new(), 2);
    let grant = json!({"connector": "api", "credential": "key", "rate": "2/hour", "tools": "*"});
    let spec = json!({"actor": "user_17", "connectors": [grant]});
    let command = json!({"workspace": "team", "id": "job", "max_calls": 2});
    let mint = |replica| {
        api(cluster.at(replica), "POST /api/commands", command.clone())["token"].as_str().unwrap().to_string()
    };
    api(cluster.at(0), "PUT /api/workspaces/team", spec.clone());
    let old = [mint(1), World::token(json!({"ws": "team", "iat": now()}))];
    for replica in [0, 1] {
        cluster.ping(replica, &old[0]).ok();
    }
    api(cluster.at(0), "DELETE /api/commands/job", Value::Null);
    cluster.at(1).api("POST /api/commands", command.clone()).refused(409, "conflict");

    api(cluster.at(1), "DELETE /api/workspaces/team", Value::Null);
    api(cluster.at(0), "PUT /api/workspaces/team", spec);
    let new = mint(0);
    for replica in [1, 0] {
        old.iter().for_each(|token| drop(cluster.ping(replica, token).refused(401, "token_revoked")));
        cluster.ping(replica, &new).ok();
    }
    assert_eq!(cluster.received(), 4);
}
