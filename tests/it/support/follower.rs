//! A person who follows approvals in another terminal.

use std::path::PathBuf;

use rusqlite::{Connection, OpenFlags};

use super::{Process, TestDir, eventually};

pub struct Follower {
    _process: Process,
    log: PathBuf,
}

impl Follower {
    /// Returns once gateways can tell that it is there.
    pub fn start(dir: &TestDir, flags: &[&str]) -> Self {
        let command = &mut dir.keyhatch_command(&[&["approval", "list", "--follow"], flags].concat());
        let process = dir.spawn(command, "follower.log");
        Self::wait_until_present(dir);
        Self { _process: process, log: dir.path("follower.log") }
    }

    pub fn wait_until_present(dir: &TestDir) {
        eventually("a follower", || {
            let store = Connection::open_with_flags(dir.path("state/keyhatch.db"), OpenFlags::SQLITE_OPEN_READ_ONLY);
            store.ok()?.query_row("SELECT 1 FROM turns WHERE name LIKE 'follower/%'", [], |_| Ok(())).ok()
        })
    }

    pub fn screen(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// Waits for a question about `host`, and returns the id of the last one.
    pub fn question(&self, host: &str) -> String {
        let ending = format!("  pending  host {host}");
        eventually("a question", || {
            self.screen().lines().rev().find_map(|line| line.strip_suffix(&ending).map(String::from))
        })
    }

    /// `verb` is `approve` or `deny`.
    pub fn answer(&self, dir: &TestDir, verb: &str, host: &str) {
        dir.keyhatch(&["approval", verb, &self.question(host), "--by", "Ada", "--reason", "as a person chose"]).ok();
    }
}
