//! Stored connectors, on every replica.

use super::*;
use crate::admin::wiki;
use crate::host_fields::{received, token_of};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_stored_connector_and_its_disconnection_reach_every_replica() {
    let cluster = Cluster::start(Setup::new(), 2);
    api(cluster.at(0), "PUT /api/connectors/wiki", wiki("api.test"));
    let is_known = || cluster.at(1).api("GET /api/connectors/wiki", Value::Null).status == 200;
    eventually("the connector", || is_known().then_some(()));
    api(cluster.at(1), "PUT /api/credentials/theirs", json!({"connector": "wiki", "fields": {"token": "theirs"}}));
    let grant = json!({"connector": "wiki", "credential": "theirs", "tools": "*"});
    api(cluster.at(1), "PUT /api/workspaces/team", json!({"connectors": [grant]}));
    let call = |number| cluster.at(number).call(&token_of("team"), "wiki", "ping", json!({}));
    call(1).ok();

    api(cluster.at(0), "PUT /api/connectors/wiki", wiki("other.test"));
    call(0).refused(424, "not_connected");
    eventually("the disconnection", || (call(1).header("keyhatch-error") == Some("not_connected")).then_some(()));
    assert!(received(&cluster.setup.upstream).iter().all(|line| line == "api.test/ping theirs"));
}
