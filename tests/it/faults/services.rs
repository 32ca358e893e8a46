//! The database, Nango, Vault and DNS, slow or down. `records.rs` has the database that is down.

use rustix::process::Signal;

use super::*;

fn with_short_timeouts() -> Setup {
    let mut setup = fixture();
    setup.config["egress"]["timeouts"] = json!({"answer": "1500ms", "dns": "500ms"});
    setup
}

/// Twenty writes at once are all refused, the other workspace goes on, and none of the twenty is sent.
fn assert_only_its_own_calls_fail(world: &World, what: &str, (status, code): (u16, &str)) {
    while_a_neighbour_works(world, what, || {
        std::thread::scope(|scope| (0..20).for_each(|_| drop(scope.spawn(|| world.write().refused(status, code)))));
    });
    assert!(!writes_received(&world.upstream).contains_key("web"));
}

fn assert_calls_recover(world: &World) {
    eventually("a write to work", || (world.write().status == 200).then_some(()));
    assert_eq!(writes_received(&world.upstream)["web"], 1);
}

#[test]
fn a_slow_database_holds_writes_back_and_fails_none() {
    let mut world = fixture().start();
    let database = rusqlite::Connection::open(world.dir.path("state/keyhatch.db")).unwrap();
    database.busy_timeout(Duration::from_secs(30)).unwrap();
    while_a_neighbour_works(&world, "a slow database", || {
        for round in 0..sized(2, 20) {
            database.execute_batch("BEGIN EXCLUSIVE").unwrap();
            let (client, name) = (Client::new(&world.gateway, json!({})), format!("held-{round}"));
            std::thread::scope(|scope| {
                scope.spawn(|| client.write(&name).unwrap().ok());
                pause(600);
                assert!(!writes_received(&world.upstream).contains_key(&name), "it left before its record was written");
                database.execute_batch("COMMIT").unwrap();
            });
            pause(200);
        }
    });
    world.gateway.stop();
    assert_writes_add_up(&world);
}

#[test]
fn a_nango_that_is_slow_or_down_is_asked_once_and_stops_only_its_own_accounts() {
    let mut setup = with_short_timeouts();
    let nango = FakeNango::start(&setup.ca, &["tickets"]);
    nango.configure(&mut setup.dir);
    let id = nango.add_connection("tickets", FakeNango::oauth2("a-token-from-nango", "write"));
    setup.config["credentials"]["key"] = json!({"connector": "api", "nango": {"connection": id}});
    setup.config["nango"] = json!({"integrations": {"api": "tickets"}, "cache_ttl": "1h"});
    let mut world = setup.start();
    nango.upstream.respond(|_| {
        pause(5000);
        Reply::hang_up()
    });
    assert_only_its_own_calls_fail(&world, "a slow Nango", (424, "credential_failed"));
    assert_eq!(nango.upstream.requests().len(), 1);
    nango.upstream.respond(nango.handler());
    assert_calls_recover(&world);

    drop(nango);
    world.ping().ok();
    world.gateway.stop();
    world.restart();
    let received = world.upstream.requests().len();
    world.write().refused(424, "credential_failed");
    assert_eq!((world.upstream.requests().len(), world.gateway.probe("/readyz").status), (received, 200));
}

#[test]
#[ignore = "needs Vault"]
fn a_vault_that_is_frozen_or_down_stops_only_its_own_accounts() {
    const ROOT_TOKEN: &str = "a-root-token-for-this-test";
    let (mut setup, address) = (with_short_timeouts(), format!("127.0.0.1:{}", free_port()));
    let (listen, root) = (format!("-dev-listen-address={address}"), format!("-dev-root-token-id={ROOT_TOKEN}"));
    let flags = ["server", "-dev", "-dev-no-store-token", &listen, &root];
    let vault = setup.dir.spawn(&mut setup.dir.command(tool("conda/bin/vault"), &flags), "vault.log");
    eventually("Vault to start", || {
        let put = http().post(format!("http://{address}/v1/secret/data/api")).header("x-vault-token", ROOT_TOKEN);
        put.send(json!({"data": {"token": SECRET}}).to_string()).ok().filter(|response| response.status().is_success())
    });
    setup.dir.env.insert("VAULT_ADDR".into(), format!("http://{address}"));
    setup.dir.env.insert("VAULT_TOKEN".into(), ROOT_TOKEN.into());
    setup.config["credentials"]["key"]["fields"]["token"] = json!({"vault": "secret/api#token"});
    let mut world = setup.start();
    vault.signal(Signal::STOP);
    assert_only_its_own_calls_fail(&world, "a frozen Vault", (424, "credential_failed"));
    vault.signal(Signal::CONT);
    assert_calls_recover(&world);

    drop(vault);
    world.ping().ok();
    world.gateway.stop();
    world.restart();
    let received = world.upstream.requests().len();
    world.write().refused(424, "credential_failed");
    assert_eq!((world.upstream.requests().len(), world.gateway.probe("/readyz").status), (received, 200));
}

#[test]
fn a_silent_name_server_stops_only_the_hosts_that_need_it() {
    let mut setup = with_short_timeouts();
    let host = format!("named.wild.test:{}", setup.upstream.address.port());
    setup.connector["hosts"].as_array_mut().unwrap().push(host.as_str().into());
    setup.add_tool(json!({"name": "named", "method": "POST", "url": format!("https://{host}/projects/named/tickets")}));
    setup.config["egress"]["allow_private"] = json!(["api.test", "*.wild.test"]);
    setup.dns.set("named.wild.test", &["127.0.0.1"], 0);
    let world = setup.start();
    let limited = World::token(json!({"max_calls": 2}));
    let write = || world.gateway.call(&limited, "api", "named", json!({}));
    write().ok();
    world.dns.set_silent(true);
    while_a_neighbour_works(&world, "a silent name server", || {
        for _ in 0..3 {
            let response = write();
            assert!(
                [502, 504].contains(&response.status) && response.body.contains("Nothing was sent"),
                "{response:?}"
            );
        }
    });
    world.dns.set_silent(false);
    eventually("a write to work", || (write().status == 200).then_some(()));
    assert_eq!(writes_received(&world.upstream)["named"], 2);
}
