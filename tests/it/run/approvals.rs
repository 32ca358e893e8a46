//! A run and `serve` on one state folder leave each other's approvals alone.

use super::*;

const WAIT: &str = "touch started; until [ -e done ]; do sleep 0.05; done";

fn gated() -> World {
    let mut setup = Setup::new();
    setup.grant()["autonomous"] = json!(false);
    setup.start()
}

fn ask(world: &World, title: &str) -> String {
    let held = world.call("create_ticket", json!({"project": "web", "title": title}));
    held.json()["error"]["approval_id"].as_str().unwrap().into()
}

fn send(world: &World, id: &str) -> Value {
    world.gateway.api(&format!("POST /api/approvals/{id}/approve"), json!({"run": true})).ok().json()
}

fn database(world: &World) -> rusqlite::Connection {
    rusqlite::Connection::open(world.dir.path("state/keyhatch.db")).unwrap()
}

/// Starts a run whose own file defines only `workspaces`. It ends once there is a file `done`.
fn start_run(world: &World, workspaces: Value, flags: &str, script: &str) -> Process {
    let mut config = world.config.clone();
    config["workspaces"] = workspaces;
    world.dir.write("other.yaml", config.to_string());
    let mut command = run_command(world, &format!("--config other.yaml {flags}"), &format!("{script}; {WAIT}"));
    let running = world.dir.spawn(&mut command, "run.log");
    eventually("the run to start", || world.dir.path("started").exists().then_some(()));
    running
}

fn finish(world: &World, mut running: Process) {
    world.dir.write("done", "");
    assert!(running.0.wait().unwrap().success());
}

#[test]
fn a_run_with_other_files_neither_sends_nor_closes_the_gateways_approvals() {
    let narrower = json!({"acme": {"actor": "user_17", "allow": ["other.test"]}});
    for (workspaces, flags) in [(json!({}), "--allow other.test"), (narrower, "--workspace acme")] {
        let mut world = gated();
        let id = ask(&world, "Before the run");
        let running = start_run(&world, workspaces, flags, "true");
        // With the gateway stopped, only the run could send the approved write.
        world.gateway.stop();
        let approve = &mut world.dir.keyhatch_command(&["approval", "approve", &id, "--run"]);
        let mut approver = world.dir.spawn(approve, "approver.log");
        std::thread::sleep(std::time::Duration::from_secs(2));
        world.restart();
        assert!(approver.0.wait().unwrap().success(), "{flags}: {}", world.dir.read("approver.log"));
        assert_eq!(world.upstream.requests().len(), 1);
        finish(&world, running);
    }
}

#[test]
fn the_gateway_leaves_a_workspace_that_it_does_not_know_to_the_run() {
    let world = gated();
    let write = r#"for n in 1 2 3 4 5; do nh call api create_ticket '{"project": "web", "title": "'$n'"}'; done"#;
    let running = start_run(&world, json!({"own": world.config["workspaces"]["acme"]}), "--workspace own", write);
    for _ in 0..5 {
        assert_eq!(send(&world, next_approval(&world)["id"].as_str().unwrap())["result"]["outcome"], "ok");
    }
    assert_eq!(world.upstream.requests().len(), 5);
    finish(&world, running);
}

#[test]
fn a_runs_start_does_not_recover_an_approval_that_the_gateway_is_sending() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut world = gated();
    let upstream = world.config["egress"]["connect_to"]["api.test:443"].take();
    world.config["egress"]["connect_to"]["api.test:443"] = json!(silent.local_addr().unwrap().to_string());
    world.config["egress"]["timeouts"] = json!({"connect": "60s"});
    world.reload();
    let id = ask(&world, "Slow");
    std::thread::scope(|scope| {
        let sending = scope.spawn(|| send(&world, &id));
        let connection = silent.accept().unwrap();
        Output::of(&mut run_command(&world, "--allow other.test", "true"), "").ok();
        drop((connection, silent));
        sending.join().unwrap();
    });
    world.config["egress"]["connect_to"]["api.test:443"] = upstream;
    world.reload();
    assert_eq!(send(&world, &id)["result"]["outcome"], "ok");
    assert_eq!(world.upstream.requests().len(), 1);
}

#[test]
fn a_gateway_that_starts_beside_a_run_still_recovers_what_it_left() {
    let mut world = gated();
    let id = ask(&world, "Cut off");
    let running = start_run(&world, json!({}), "--allow other.test", "true");
    world.gateway.kill();
    let started =
        "UPDATE approvals SET state = 'approved', body = json_set(body, '$.state', 'approved', '$.run', 'started')";
    assert_eq!(database(&world).execute(started, []), Ok(1));
    world.restart();
    let outcome =
        || world.gateway.api(&format!("GET /api/approvals/{id}"), Value::Null).json()["result"]["outcome"].take();
    eventually("the write", || (outcome() == "ok").then_some(()));
    assert_eq!(world.upstream.requests().len(), 1);
    finish(&world, running);
}
