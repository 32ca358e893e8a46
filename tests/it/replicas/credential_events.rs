//! `credential_webhook`, with several replicas that all see each change.

use super::*;
use crate::admin::{credential_events, with_credential_webhook};

#[test]
#[ignore = "needs PostgreSQL"]
fn replicas_that_all_find_consent_withdrawn_report_it_once() {
    let mut setup = Setup::new();
    let host = with_credential_webhook(&mut setup);
    let provider = |has_consent: bool| {
        move |seen: &ReceivedRequest| match (seen.target.as_str(), has_consent) {
            ("/token", true) => Reply::json(200, json!({"access_token": "an-access-token", "token_type": "Bearer"})),
            ("/token", false) => Reply::json(400, json!({"error": "invalid_grant"})),
            _ => Reply::new(if has_consent { 200 } else { 401 }, "{}"),
        }
    };
    setup.upstream.respond(provider(true));
    let cluster = Cluster::start(setup, 3);
    let auth = json!({"type": "oauth2", "token_url": "https://other.test/token"});
    let fields = json!({"client_id": "app", "client_secret": SECRET, "refresh_token": "a-refresh-token"});
    api(cluster.at(0), "PUT /api/credentials/theirs", json!({"connector": "api", "auth": auth, "fields": fields}));
    let grant = json!({"connector": "api", "credential": "theirs", "tools": "*"});
    api(cluster.at(0), "PUT /api/workspaces/team", json!({"connectors": [grant]}));
    let token = World::token(json!({"ws": "team"}));
    for number in 0..3 {
        eventually("a replica to sync", || (cluster.ping(number, &token).status == 200).then_some(()));
    }

    cluster.setup.upstream.respond(provider(false));
    race(9, |racer| assert_ne!(cluster.ping(racer, &token).status, 200));
    let events = credential_events(&host, 2);
    assert_eq!([&events[0]["type"], &events[1]["type"]], ["credential.connected", "credential.failed"]);
}
