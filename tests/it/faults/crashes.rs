//! `kill -9` at random moments.

use std::sync::Mutex;

use super::*;

/// Writes that a person approves once each, and that their guest sends again until it gets their outcome.
#[derive(Default)]
struct Approving {
    /// Its name, and its approval once that is known.
    current: Option<(String, Option<String>)>,
}

impl Approving {
    /// Sends one or two requests. If the gateway is down, the write is retried on the next one.
    fn advance(&mut self, client: &Client, admin: &str, step: usize) -> Option<()> {
        let (name, approval) = self.current.get_or_insert_with(|| (format!("approved-{step}"), None));
        let response = client.write(name).ok().filter(|response| response.complete)?;
        match response.body.parse::<Value>().unwrap_or_default()["error"]["approval_id"].as_str() {
            Some(id) if response.header("keyhatch-error") == Some("approval_pending") => {
                if approval.get_or_insert(id.into()) == id {
                    let approve = http().post(format!("http://{admin}/api/approvals/{id}/approve"));
                    let approve = approve.header("authorization", format!("Bearer {ADMIN_TOKEN}"));
                    return approve.send(json!({"run": rand::random::<bool>()}).to_string()).ok().map(drop);
                }
            }
            Some(_) => assert_contains(&response.refused(403, "approval_denied"), "already sent"),
            None => drop(response.ok()),
        }
        self.current = None;
        Some(())
    }
}

#[test]
fn across_kills_no_write_lacks_a_record_or_is_sent_twice_and_the_store_opens() {
    let (kills, ceiling) = sized((10, 5), (200, 300));
    let mut setup = fixture();
    setup.config["workspaces"]["neighbour"]["connectors"][0]["autonomous"] = json!(false);
    setup.config["approvals"]["max_pending"] = json!(1000);
    // A slow answer makes it likely that a kill falls between a write and its outcome.
    setup.upstream.respond(|seen| {
        pause(rand::random_range(0..10));
        marked_reply(seen)
    });
    let began = Instant::now();
    let mut world = setup.start();
    let start_up = began.elapsed();
    let (approving, confirmed) = (Mutex::<Approving>::default(), Mutex::new(Vec::new()));

    for round in 0..kills {
        let [usual, capped, gated] =
            [json!({}), json!({"cmd": "capped", "max_calls": ceiling}), json!({"ws": "neighbour"})]
                .map(|claims| Client::new(&world.gateway, claims));
        let admin = world.gateway.admin.clone();
        let write = |client: &Client, name: String| match client.write(&name) {
            Ok(response) if response.status == 200 => confirmed.lock().unwrap().push(name),
            _ => pause(5),
        };
        let workers: [&(dyn Fn(usize) + Sync); 6] = [
            &|step| write(&usual, format!("usual-{step}")),
            &|step| write(&usual.reconnected(), format!("usual-{step}")),
            &|step| write(&capped, format!("capped-{step}")),
            &|_| drop(usual.read().map(|_| pause(2))),
            &|_| drop(gated.read().map(|_| pause(2))),
            &|step| approving.lock().unwrap().advance(&gated, &admin, step).unwrap_or(()),
        ];
        under_load(&workers, || {
            pause(rand::random_range(0..300));
            world.gateway.kill();
        });
        // Now and then the next one dies too, as it starts and recovers.
        if round % 4 == 0 {
            let _killed = world.dir.spawn(&mut world.dir.keyhatch_command(&["serve"]), "killed.log");
            std::thread::sleep(start_up.mul_f64(rand::random()));
        }
        world.restart();
    }

    let capped = Client::new(&world.gateway, json!({"cmd": "capped", "max_calls": ceiling}));
    let refused = (0..=ceiling).map(|n| capped.write(&format!("capped-last-{n}")).unwrap()).find(|a| a.status != 200);
    refused.unwrap().refused(403, "call_ceiling");
    let gated = Client::new(&world.gateway, json!({"ws": "neighbour"}));
    let count = |kind: &str| writes_received(&world.upstream).keys().filter(|name| name.starts_with(kind)).count();
    eventually("an approved write", || {
        approving.lock().unwrap().advance(&gated, &world.gateway.admin, usize::MAX);
        (count("approved") > 0).then_some(())
    });
    world.gateway.stop();

    let (records, received) = (assert_writes_add_up(&world), writes_received(&world.upstream));
    assert_shared_and_kept_apart(&world.upstream.requests(), 2);
    assert!(confirmed.lock().unwrap().iter().all(|name| received.contains_key(name)));
    let count = |kind: &str| received.keys().filter(|name| name.starts_with(kind)).count();
    assert!(count("capped") <= ceiling, "{} writes passed a ceiling of {ceiling}", count("capped"));
    let cut_off = records.iter().filter(|record| record["mutating"] == true && record["outcome"] == "unknown").count();
    assert!(cut_off > 0, "no kill fell during a write");
    let database = rusqlite::Connection::open(world.dir.path("state/keyhatch.db")).unwrap();
    assert_eq!(database.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
    println!(
        "{kills} kills under load: {} writes received, {} of them approved and {} on a ceiling of {ceiling}; {cut_off} unknown",
        received.len(),
        count("approved"),
        count("capped"),
    );
}

#[test]
fn a_kill_during_the_first_start_leaves_a_folder_that_opens() {
    let mut setup = fixture();
    setup.dir.env.retain(|name, _| !["NH_TOKEN_SECRET", "KEYHATCH_ADMIN_TOKEN"].contains(&name.as_str()));
    let (dir, mut start_up) = (setup.save(), Duration::ZERO);
    for _ in 0..sized(3, 30) {
        let killed = dir.spawn(&mut dir.keyhatch_command(&["serve"]), "killed.log");
        // Timed from the creation of the state folder, since nothing is written before that.
        eventually("the folder", || dir.path("state").exists().then_some(()));
        std::thread::sleep(start_up.mul_f64(rand::random::<f64>() / 2.));
        drop(killed);
        let began = Instant::now();
        Gateway::start(dir).stop();
        start_up = began.elapsed();
        dir.keyhatch(&["audit", "verify"]).ok();
        std::fs::remove_dir_all(dir.path("state")).unwrap();
    }
}
