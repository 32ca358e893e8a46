//! Processes that share a state folder: their ceilings, their rates and the database's lock.

use std::os::unix::process::CommandExt;
use std::time::Duration;

use rusqlite::Connection;
use rustix::process::{Pid, Signal, WaitOptions, waitpid};

use super::*;

const WRITE: &str = r#"nh call api create_ticket '{"project": "web", "title": "a"}'"#;

/// Two runs do `action` three times each, once both have started.
fn two_runs(setup: &Setup, flags: &str, action: &str) {
    setup.save();
    race(2, |own| {
        let wait = format!("touch {own}; for i in $(seq 1200); do [ -e {} ] && break; sleep 0.05; done", 1 - own);
        let script = format!("{wait}; for i in 1 2 3; do {action}; done; true");
        Output::of(&mut run_command(setup, flags, &script), "").ok()
    });
}

fn database(dir: &TestDir) -> Connection {
    Connection::open(dir.path("state/keyhatch.db")).unwrap()
}

#[test]
fn runs_of_one_command_share_its_ceiling() {
    for (setup, grant) in [(Setup::new(), "--workspace acme"), (fixture(), "--with api --autonomous api")] {
        two_runs(&setup, &format!("{grant} --command job --max-calls 3"), WRITE);
        assert_eq!(setup.upstream.requests().len(), 3, "{grant}");
        run(&setup, &format!("{grant} --command other --max-calls 3"), WRITE).ok();
    }
}

#[test]
fn runs_share_a_grants_own_ceiling_and_its_rate() {
    for (key, value, flags) in [("max_calls", json!(4), "--command job"), ("rate", json!("4/hour"), "")] {
        let mut setup = Setup::new();
        setup.grant()[key] = value;
        two_runs(&setup, &format!("--workspace acme {flags}"), "nh call api ping");
        assert_eq!(setup.upstream.requests().len(), 4, "{key}");
    }
}

#[test]
fn a_run_and_a_gateway_share_a_ceiling_and_the_gateway_stores_what_a_killed_run_left() {
    let (world, token) = (Setup::new().start(), World::token(json!({"cmd": "job", "max_calls": 3})));
    world.ping_with(&token).ok();
    let mut command = run_command(&world, "--workspace acme --command job --max-calls 3", "nh call api ping");
    let (send, pid) = std::sync::mpsc::channel();
    let pid = std::sync::Mutex::new(pid);
    world.upstream.respond(move |_| {
        rustix::process::kill_process(pid.lock().unwrap().recv().unwrap(), Signal::KILL).unwrap();
        Reply::hang_up()
    });
    let mut running = world.dir.spawn(command.env("TMPDIR", world.dir.path("")), "run.log");
    send.send(Pid::from_child(&running.0)).unwrap();
    running.0.wait().unwrap();

    world.upstream.respond(|_| Reply::json(200, json!({})));
    world.ping_with(&token).ok();
    world.ping_with(&token).refused(403, "call_ceiling");
    assert_eq!(world.upstream.requests().len(), 3);
    eventually("the run's record", || world.gateway.api("GET /api/calls", Value::Null).body.find("\"unknown\""));
}

#[test]
fn many_runs_start_at_once_on_a_new_folder() {
    let setup = fixture();
    setup.save();
    race(8, |_| Output::of(&mut run_command(&setup, "--with api", "nh call api ping"), "").ok());
    assert_eq!((setup.upstream.requests().len(), records(&setup).len()), (8, 8));
    setup.dir.keyhatch(&["audit", "verify"]).ok();
}

#[test]
fn a_run_waits_for_a_database_that_is_locked() {
    race(2, |is_new| {
        let setup = fixture();
        setup.save();
        std::fs::create_dir(setup.dir.path("state")).unwrap();
        if is_new == 0 {
            run(&setup, "--with api", "true").ok();
        }
        let locked = database(&setup.dir);
        locked.execute_batch("BEGIN IMMEDIATE").unwrap();
        let mut running = setup.dir.spawn(&mut run_command(&setup, "--with api", "nh call api ping"), "run.log");
        eventually("the run to open the database", || {
            let mut files = std::fs::read_dir(format!("/proc/{}/fd", running.0.id())).unwrap().flatten();
            let is_open = files.any(|file| file.path().read_link().is_ok_and(|path| path.ends_with("keyhatch.db")));
            (is_open || running.0.try_wait().unwrap().is_some()).then_some(())
        });
        std::thread::sleep(Duration::from_secs(4));
        drop(locked);
        assert!(running.0.wait().unwrap().success(), "{}", setup.dir.read("run.log"));
        assert_eq!(setup.upstream.requests().len(), 1);
    });
}

/// Starts a run that reads in a loop, so it commits often. A trigger makes each commit slow.
fn start_busy_run(world: &World) -> Process {
    let slow = "CREATE TABLE numbers AS WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 700) SELECT i FROM n;
        CREATE TRIGGER slow AFTER UPDATE ON chains WHEN new.id = 2 BEGIN SELECT sum(a.i + b.i) FROM numbers a, numbers b; END";
    database(&world.dir).execute_batch(slow).unwrap();
    let script = "for i in $(seq 400); do nh call api ping; sleep 0.1; done";
    let mut command = run_command(world, "--workspace acme", script);
    // As a shell would start it. In an orphaned process group, the kernel ignores a terminal's signals.
    world.dir.spawn(command.env("TMPDIR", world.dir.path("")).process_group(0), "run.log")
}

fn holds_the_lock(process: &Process) -> bool {
    let (locks, holder) = (std::fs::read_to_string("/proc/locks").unwrap(), format!(" WRITE {} ", process.0.id()));
    // SQLite's write lock is this byte of the `-shm` file.
    locks.lines().any(|lock| lock.contains(&holder) && lock.ends_with(" 120 120"))
}

/// Gives the signal that stopped it.
fn wait_until_stopped(process: &Process) -> i32 {
    let options = WaitOptions::UNTRACED | WaitOptions::NOHANG;
    let (_, status) = eventually("the stop", || waitpid(Some(Pid::from_child(&process.0)), options).unwrap());
    status.stopping_signal().unwrap()
}

fn writes(world: &World) -> usize {
    world.upstream.requests().iter().filter(|seen| seen.method == "POST").count()
}

#[test]
fn a_run_that_the_terminal_stops_releases_the_lock_first() {
    let world = Setup::new().start();
    let running = start_busy_run(&world);
    for signal in [Signal::TSTP, Signal::TTIN, Signal::TTOU, Signal::TSTP] {
        eventually("a commit", || holds_the_lock(&running).then_some(()));
        running.signal(signal);
        assert_eq!(wait_until_stopped(&running), signal.as_raw());
        assert!(!holds_the_lock(&running));
        world.write().ok();
        running.signal(Signal::CONT);
    }
    assert_eq!(writes(&world), 4);
}

#[test]
fn a_run_that_sigstop_catches_with_the_lock_is_let_finish_its_commit() {
    let world = Setup::new().start();
    let running = start_busy_run(&world);
    eventually("a stop during a commit", || {
        holds_the_lock(&running).then(|| running.signal(Signal::STOP))?;
        wait_until_stopped(&running);
        holds_the_lock(&running).then_some(()).or_else(|| {
            running.signal(Signal::CONT);
            None
        })
    });
    world.write().ok();
    assert_eq!((writes(&world), wait_until_stopped(&running)), (1, Signal::STOP.as_raw()));
    let reads = world.upstream.requests().len();
    running.signal(Signal::CONT);
    eventually("the run to go on", || (world.upstream.requests().len() > reads + 1).then_some(()));
}
