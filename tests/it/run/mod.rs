//! `keyhatch run`, and real clients inside it.

mod agents;
mod approvals;
mod autorun;
mod ceilings;
mod clients;
mod files;
mod flags;
mod git;
mod git_secrets;
mod host_lists;
mod host_questions;
mod isolation;
mod keys;
mod lives;
mod local_servers;
mod main_job;
mod own_paths;
mod publish;
mod refusals;
mod replaced;
mod repositories;
mod sharing;
mod ssh;
mod system_files;
mod targets;
mod tracked;
mod user;
mod variables;
mod work_trees;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

/// The default setup with no credential or workspace in the file: `--with api` finds its key in `API_KEY`.
fn fixture() -> Setup {
    let mut setup = Setup::new();
    setup.connector["auth"]["fields"] = json!([{"key": "token", "env": "API_KEY"}]);
    (setup.config["credentials"], setup.config["workspaces"]) = (json!({}), json!({}));
    setup.dir.env.remove("KEYHATCH_LOG");
    setup
}

/// `flags` are split at spaces.
fn run_command(setup: &Setup, flags: &str, script: &str) -> Command {
    let words = ["run"].into_iter().chain(flags.split_whitespace()).chain(["--", "bash", "-c", script]);
    setup.dir.keyhatch_command(&words.collect::<Vec<_>>())
}

fn run(setup: &Setup, flags: &str, script: &str) -> Output {
    setup.save();
    Output::of(&mut run_command(setup, flags, script), "")
}

/// Starts `keyhatch` on a terminal. Each pair of `dialogue` is a text to wait for, and the keys to press then.
fn on_terminal(setup: &Setup, dialogue: &[(&str, &str)], args: &[&str]) -> Command {
    let (script, dialogue) = (include_str!("../scripts/dialogue.py"), json!(dialogue).to_string());
    let mut python = setup.dir.command("python3", &["-c", script, &dialogue, env!("CARGO_BIN_EXE_keyhatch")]);
    python.args(args).env("TERM", "xterm");
    python
}

fn records(setup: &Setup) -> Vec<Value> {
    setup.dir.keyhatch(&["audit", "list", "--json"]).ok().json_lines()
}

/// Waits for the next held write, as a person in another terminal would.
fn next_approval(setup: &Setup) -> Value {
    eventually("a held write", || setup.dir.keyhatch(&["approval", "list", "--json"]).ok().json().get(0).cloned())
}

fn decide(setup: &Setup, verb: &str, approval: &Value) {
    setup.dir.keyhatch(&["approval", verb, approval["id"].as_str().unwrap(), "--reason", "as a person chose"]).ok();
}
