use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::*;

fn gated() -> Setup {
    let mut setup = Setup::new();
    setup.grant()["autonomous"] = json!(false);
    setup
}

fn held(cluster: &Cluster, replica: usize) -> String {
    let response = cluster.write(replica, &token());
    response.refused(403, "approval_pending");
    response.json()["error"]["approval_id"].as_str().unwrap().into()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_one_replica_stores_or_revokes_holds_at_all_within_a_second() {
    let (mut cluster, secret) = (Cluster::start(Setup::new(), 3), "a-stored-secret-0123456789");
    api(cluster.at(0), "PUT /api/credentials/stored", json!({"connector": "api", "fields": {"token": secret}}));
    let grant = json!({"connector": "api", "credential": "stored", "tools": ["ping"]});
    api(cluster.at(1), "PUT /api/workspaces/team", json!({"connectors": [grant]}));
    let command = api(cluster.at(1), "POST /api/commands", json!({"workspace": "team"}));
    let token = command["token"].as_str().unwrap();
    for replica in 0..3 {
        eventually("the grant to hold", || (cluster.ping(replica, token).status == 200).then_some(()));
        assert_eq!(cluster.setup.upstream.last().header("authorization").unwrap(), format!("Bearer {secret}"));
        let own = api(cluster.at(replica), "POST /api/commands", json!({"workspace": "team"}));
        assert_eq!(own["ca_pem"], command["ca_pem"]);
    }

    let before = cluster.received();
    api(cluster.at(2), &format!("DELETE /api/commands/{}", command["id"].as_str().unwrap()), Value::Null);
    std::thread::sleep(Duration::from_millis(1010));
    (0..3).for_each(|replica| drop(cluster.ping(replica, token).refused(401, "token_revoked")));
    assert_eq!(cluster.received(), before);

    cluster.stop();
    cluster.keyhatch(&["audit", "verify"]).ok();
    let dump = cluster.database.client("pg_dump", &[]);
    let as_bytes: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
    assert!(dump.contains("token_revoked") && !dump.contains(secret) && !dump.contains(&as_bytes));
    for Replica { dir, .. } in &cluster.replicas {
        assert!(!dir.path("state/keyhatch.db").exists() && !dir.read("serve.log").contains(DATABASE_PASSWORD));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_write_is_held_at_one_replica_approved_at_another_and_sent_once() {
    let mut setup = gated();
    let hook = Upstream::start(&setup.ca, Protocol::Plain);
    hook.respond(|_| {
        std::thread::sleep(Duration::from_millis(600));
        Reply::new(204, "")
    });
    setup.dir.env.insert("HOOK_SECRET".into(), "a-webhook-secret-of-32-bytes-or-more".into());
    setup.config["approvals"]["webhook"] =
        json!({"url": format!("http://{}/", hook.address), "secret": {"env": "HOOK_SECRET"}});
    let cluster = Cluster::start(setup, 3);
    let id = held(&cluster, 0);
    assert_eq!(held(&cluster, 2), id);
    cluster.setup.upstream.assert_untouched();

    api(cluster.at(1), &format!("POST /api/approvals/{id}/approve"), json!({}));
    let responses = race(12, |racer| cluster.write(racer, &token()));
    assert_eq!((responses.iter().filter(|response| response.status == 200).count(), cluster.received()), (1, 1));

    eventually("the events", || (cluster.database.sql("SELECT count(*) FROM chores") == "0").then_some(()));
    let events: Vec<_> = hook.requests().iter().map(|seen| seen.header("webhook-id").unwrap().to_string()).collect();
    assert!(
        events.len() >= 3 && events.len() == std::collections::HashSet::<&String>::from_iter(&events).len(),
        "{events:?}"
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_approval_to_run_is_sent_once_even_if_the_replica_that_took_it_died() {
    let cluster = Cluster::start(gated(), 3);
    let state = |id: &str| api(cluster.at(2), &format!("GET /api/approvals/{id}"), Value::Null);
    let id = held(&cluster, 0);
    api(cluster.at(1), &format!("POST /api/approvals/{id}/approve"), json!({"run": true}));
    eventually("the write", || (state(&id)["result"]["outcome"] == "ok").then_some(()));
    cluster.write(0, &token()).refused(403, "approval_denied");

    // The state that a replica leaves if it dies between taking the approval and claiming it.
    let id = held(&cluster, 0);
    let taken = r#"(body::jsonb || '{"state": "approved", "run": "started"}')::text"#;
    cluster.database.sql(&format!("UPDATE approvals SET state = 'approved', body = {taken} WHERE id = '{id}'"));
    eventually("the second write", || (state(&id)["result"]["outcome"] == "ok").then_some(()));
    assert_eq!(cluster.received(), 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_oauth_refresh_serves_the_fleet() {
    let mut setup = Setup::new();
    let (provider, uses) = (Upstream::start(&setup.ca, Protocol::Http1), AtomicUsize::new(0));
    provider.respond(move |seen| {
        std::thread::sleep(Duration::from_millis(300));
        let used = uses.fetch_add(1, Ordering::SeqCst);
        if !seen.text().contains(&format!("refresh_token=refresh-token-{used}")) {
            return Reply::json(400, json!({"error": "invalid_grant"}));
        }
        let [access, refresh] = ["access", "refresh"].map(|kind| format!("{kind}-token-{}", used + 1));
        Reply::json(200, json!({"access_token": access, "refresh_token": refresh, "expires_in": 3600}))
    });
    setup.config["egress"]["connect_to"]["other.test:443"] = provider.address.to_string().into();
    setup
        .dir
        .env
        .extend([("REFRESH", "refresh-token-0"), ("CLIENT", "app")].map(|(name, value)| (name.into(), value.into())));
    let credential = &mut setup.config["credentials"]["key"];
    credential["auth"] = json!({"type": "oauth2", "token_url": "https://other.test/token"});
    credential["fields"] = json!({"client_id": {"env": "CLIENT"}, "client_secret": {"env": "API_KEY"}, "refresh_token": {"env": "REFRESH"}});
    let cluster = Cluster::start(setup, 3);

    for round in 1..=2 {
        let current = format!("Bearer access-token-{round}");
        cluster.setup.upstream.respond(move |seen| {
            Reply::new(if seen.header("authorization") == Some(&current) { 200 } else { 401 }, "")
        });
        race(12, |racer| cluster.ping(racer, &token()).ok());
        assert_eq!(provider.requests().len(), round);
    }
    let as_bytes: String = "-token-".bytes().map(|byte| format!("{byte:02x}")).collect();
    assert!(!cluster.database.client("pg_dump", &[]).contains(&as_bytes));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn run_keeps_the_database_from_its_command_and_records_there() {
    let cluster = Cluster::start(Setup::new(), 1);
    let output = cluster.keyhatch(&["run", "--workspace", "acme", "--", "sh", "-c", "env; nh call api ping"]).ok();
    assert!(!output.stdout.contains(DATABASE_PASSWORD), "{}", output.stdout);
    assert_eq!(api(cluster.at(0), "GET /api/calls", Value::Null)["items"][0]["tool"], "ping");
}
