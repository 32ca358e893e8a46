use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_thousand_racing_calls_never_pass_a_ceiling_of_100_and_retries_reach_it() {
    let (cluster, token) = (Cluster::start(Setup::new(), 3), World::token(json!({"max_calls": 100})));
    let sent: usize =
        race(50, |racer| (0..20).filter(|call| cluster.ping(racer + call, &token).status == 200).count()).iter().sum();
    assert!(sent <= 100 && cluster.received() == sent, "{sent} {}", cluster.received());

    let mut turn = 0;
    eventually("the rest of the ceiling", || {
        turn += 1;
        cluster.ping(turn, &token);
        (cluster.received() >= 100).then_some(())
    });
    (0..3).for_each(|replica| drop(cluster.ping(replica, &token).refused(403, "call_ceiling")));
    assert_eq!(cluster.received(), 100);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn calls_that_a_replica_has_leased_and_not_used_go_back_to_the_others() {
    let (mut cluster, token) = (Cluster::start(Setup::new(), 2), World::token(json!({"max_calls": 100_000})));
    let counted = |cluster: &Cluster| cluster.database.sql("SELECT used FROM ceilings").parse::<usize>().unwrap();
    race(10, |_| (0..4).for_each(|_| drop(cluster.ping(0, &token).ok())));
    eventually("the lease to go back", || (counted(&cluster) == 40).then_some(()));

    race(10, |_| (0..4).for_each(|_| drop(cluster.ping(1, &token).ok())));
    cluster.replicas[1].gateway.stop();
    assert_eq!(counted(&cluster), 80);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_ceiling_survives_the_death_of_every_replica_and_of_the_database() {
    let (mut cluster, token) = (Cluster::start(Setup::new(), 2), World::token(json!({"max_calls": 3})));
    (0..2).for_each(|replica| drop(cluster.ping(replica, &token).ok()));
    cluster.database.crash();
    cluster.replicas.iter_mut().for_each(|replica| replica.gateway.kill());
    cluster.database.resume();
    cluster.replicas[0].gateway = Gateway::start(&cluster.replicas[0].dir);
    cluster.ping(0, &token).ok();
    cluster.ping(0, &token).refused(403, "call_ceiling");
    assert_eq!(cluster.received(), 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_call_that_never_left_is_given_back() {
    let mut setup = Setup::new();
    setup.config["egress"]["connect_to"]["other.test:443"] = format!("127.0.0.1:{}", free_port()).into();
    setup.connector["hosts"] = json!(["api.test", "other.test"]);
    setup.add_tool(json!({"name": "elsewhere", "method": "GET", "url": "https://other.test/"}));
    let (cluster, token) = (Cluster::start(setup, 2), World::token(json!({"max_calls": 1})));
    cluster.at(0).call(&token, "api", "elsewhere", json!({})).refused(502, "upstream_failed");
    eventually("the call to be given back", || (cluster.ping(1, &token).status == 200).then_some(()));
    cluster.ping(0, &token).refused(403, "call_ceiling");
    assert_eq!(cluster.received(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_rate_holds_across_replicas_and_its_refusals_cost_no_calls() {
    let mut setup = Setup::new();
    setup.grant()["rate"] = json!("20/h");
    let cluster = Cluster::start(setup, 3);
    let responses = race(60, |racer| cluster.ping(racer, &World::token(json!({"cmd": format!("cmd_{}", racer % 4)}))));
    for response in responses.iter().filter(|response| response.status != 200) {
        response.refused(429, "rate_limited");
        assert!(response.header("retry-after").unwrap().parse::<u64>().unwrap() > 3000);
    }
    assert_eq!(cluster.received(), 20);
    eventually("the leases to go back", || {
        (cluster.database.sql("SELECT sum(used) FROM ceilings") == "20").then_some(())
    });
}
