use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_thousand_racing_calls_never_pass_a_ceiling_of_100_and_retries_reach_it() {
    let (fleet, token) = (Fleet::start(Setup::new(), 3), World::token(json!({"max_calls": 100})));
    let sent: usize =
        race(50, |racer| (0..20).filter(|call| fleet.ping(racer + call, &token).status == 200).count()).iter().sum();
    assert!(sent <= 100 && fleet.received() == sent, "{sent} {}", fleet.received());

    let mut turn = 0;
    eventually("the rest of the ceiling", || {
        turn += 1;
        fleet.ping(turn, &token);
        (fleet.received() >= 100).then_some(())
    });
    (0..3).for_each(|replica| drop(fleet.ping(replica, &token).refused(403, "call_ceiling")));
    assert_eq!(fleet.received(), 100);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn calls_that_a_replica_has_leased_and_not_used_go_back_to_the_others() {
    let (mut fleet, token) = (Fleet::start(Setup::new(), 2), World::token(json!({"max_calls": 100_000})));
    let counted = |fleet: &Fleet| fleet.database.sql("SELECT used FROM ceilings").parse::<usize>().unwrap();
    race(10, |_| (0..4).for_each(|_| drop(fleet.ping(0, &token).ok())));
    eventually("the lease to go back", || (counted(&fleet) == 40).then_some(()));

    race(10, |_| (0..4).for_each(|_| drop(fleet.ping(1, &token).ok())));
    fleet.replicas[1].gateway.stop();
    assert_eq!(counted(&fleet), 80);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_ceiling_survives_the_death_of_every_replica_and_of_the_database() {
    let (mut fleet, token) = (Fleet::start(Setup::new(), 2), World::token(json!({"max_calls": 3})));
    (0..2).for_each(|replica| drop(fleet.ping(replica, &token).ok()));
    fleet.database.crash();
    fleet.replicas.iter_mut().for_each(|replica| replica.gateway.kill());
    fleet.database.resume();
    fleet.replicas[0].gateway = Gateway::start(&fleet.replicas[0].site);
    fleet.ping(0, &token).ok();
    fleet.ping(0, &token).refused(403, "call_ceiling");
    assert_eq!(fleet.received(), 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_call_that_never_left_is_given_back() {
    let mut setup = Setup::new();
    setup.config["egress"]["connect_to"]["other.test:443"] = format!("127.0.0.1:{}", free_port()).into();
    setup.connector["hosts"] = json!(["api.test", "other.test"]);
    setup.add_tool(json!({"name": "elsewhere", "method": "GET", "url": "https://other.test/"}));
    let (fleet, token) = (Fleet::start(setup, 2), World::token(json!({"max_calls": 1})));
    fleet.at(0).call(&token, "api", "elsewhere", json!({})).refused(502, "upstream_failed");
    eventually("the call to be given back", || (fleet.ping(1, &token).status == 200).then_some(()));
    fleet.ping(0, &token).refused(403, "call_ceiling");
    assert_eq!(fleet.received(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_rate_holds_across_replicas_and_its_refusals_cost_no_calls() {
    let mut setup = Setup::new();
    setup.grant()["rate"] = json!("20/h");
    let fleet = Fleet::start(setup, 3);
    let answers = race(60, |racer| fleet.ping(racer, &World::token(json!({"cmd": format!("cmd_{}", racer % 4)}))));
    for answer in answers.iter().filter(|answer| answer.status != 200) {
        answer.refused(429, "rate_limited");
        assert!(answer.header("retry-after").unwrap().parse::<u64>().unwrap() > 3000);
    }
    assert_eq!(fleet.received(), 20);
    eventually("the leases to go back", || {
        (fleet.database.sql("SELECT sum(used) FROM ceilings") == "20").then_some(())
    });
}
