//! Signals that come while a program starts.

use std::fs::File;
use std::io::Write;

use rustix::fs::{CWD, Mode, OFlags, mkfifoat};
use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

/// Starts a program that reads the file `name`, which is a pipe, and returns once it waits there.
fn held_at(dir: &TestDir, name: &str, args: &[&str]) -> (Process, File) {
    let path = dir.path(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    mkfifoat(CWD, &path, Mode::RWXU).unwrap();
    let process = dir.spawn(&mut dir.keyhatch_command(args), "log");
    let open = || rustix::fs::open(&path, OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).ok();
    let pipe = eventually("the program to read", open);
    std::fs::remove_file(&path).unwrap();
    (process, pipe.into())
}

fn give_master_key(mut pipe: File) {
    write!(pipe, "{}=", "A".repeat(43)).ok();
}

fn exit_code(process: &mut Process) -> Option<i32> {
    eventually("the exit", || process.0.try_wait().unwrap()).code()
}

#[test]
fn a_sighup_just_after_the_ports_open_reloads() {
    let mut setup = Setup::new();
    let (process, pipe) = held_at(setup.save(), "state/master-key", &["serve"]);
    process.signal(Signal::HUP);
    give_master_key(pipe);
    let gateway = Gateway::once_listening(&setup.dir, process, "log");
    eventually("a reload", || setup.dir.read("log").find("\"reloaded\""));
    gateway.call(&World::token(json!({})), "api", "ping", json!({})).ok();
    assert_eq!(setup.upstream.requests().len(), 1);

    setup.config["state_dir"] = json!("other");
    let (process, mut pipe) = held_at(setup.save(), "piped.yaml", &["serve", "--config", "piped.yaml"]);
    process.signal(Signal::HUP);
    setup.dir.write("piped.yaml", setup.config.to_string());
    write!(pipe, "{}", setup.config).unwrap();
    drop(pipe);
    Gateway::once_listening(&setup.dir, process, "log").stop();
}

#[test]
fn a_gateway_that_is_told_to_stop_as_it_starts_exits_with_0() {
    let setup = Setup::new();
    for (signal, name, config) in
        [(Signal::TERM, "state/master-key", "keyhatch.yaml"), (Signal::INT, "piped.yaml", "piped.yaml")]
    {
        let (mut process, _pipe) = held_at(setup.save(), name, &["serve", "--config", config]);
        process.signal(signal);
        assert_eq!(exit_code(&mut process), Some(0));
    }
}

#[test]
fn a_run_that_is_signalled_as_it_starts_runs_nothing_and_cleans_up() {
    let mut setup = Setup::new();
    let temporary = setup.dir.path("tmp");
    std::fs::create_dir(&temporary).unwrap();
    setup.dir.env.insert("TMPDIR".into(), temporary.to_str().unwrap().into());
    let run = ["run", "--workspace", "acme", "--", "nh", "call", "api", "ping"];
    for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
        let (mut process, pipe) = held_at(setup.save(), "state/master-key", &run);
        process.signal(signal);
        give_master_key(pipe);
        assert_eq!(exit_code(&mut process), Some(128 + signal.as_raw()), "{}", setup.dir.read("log"));
    }
    let (mut process, _pipe) = held_at(&setup.dir, "piped.yaml", &[&["--config", "piped.yaml"], &run[..]].concat());
    process.signal(Signal::TERM);
    assert_eq!(exit_code(&mut process), Some(143));
    assert_eq!(std::fs::read_dir(temporary).unwrap().count(), 0);
    setup.upstream.assert_untouched();
}

#[test]
#[ignore = "needs Python"]
fn a_gateway_in_the_background_is_not_stopped_by_its_own_log() {
    let setup = Setup::new();
    let mut driver = setup.save().command(tool("venv/bin/python"), &[]);
    driver.arg(repository().join("tests/it/scripts/tostop.py")).arg(env!("CARGO_BIN_EXE_keyhatch"));
    assert_contains(&Output::of(&mut driver, "").ok().stdout, "listening");
}
