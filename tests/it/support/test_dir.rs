//! A scratch folder in which the programs run, with an environment of their own.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub const SIGNING_KEY: &str = "a-signing-key-of-32-bytes-or-more";
pub const ADMIN_TOKEN: &str = "an-admin-token-of-32-bytes-or-more";

pub struct TestDir {
    folder: tempfile::TempDir,
    /// Apart from `folder`, which is the project of a `keyhatch run`.
    home: tempfile::TempDir,
    pub env: BTreeMap<String, String>,
    /// A command prefix for every `keyhatch` that is started.
    pub wrapper: Vec<String>,
    /// Whether `KEYHATCH_CONFIG` names this folder's `keyhatch.yaml`, which then needs no trust.
    pub names_config: bool,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A child process that is killed when dropped.
pub struct Process(pub Child);

impl TestDir {
    pub fn new() -> Self {
        let [folder, home] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        // A sandbox shows the folders on `PATH`, wherever the checkout and the build are.
        let (scripts, tools) = (super::repository().join("tests/it/scripts"), super::build_folder().join("tools"));
        let search_path = format!("{}:{}:{}", super::search_path(), scripts.display(), tools.display());
        let env = [
            ("HOME", home.path().to_str().unwrap()),
            ("NH_TOKEN_SECRET", SIGNING_KEY),
            ("KEYHATCH_ADMIN_TOKEN", ADMIN_TOKEN),
            ("PATH", &search_path),
        ];
        Self {
            env: env.map(|(name, value)| (name.into(), value.into())).into(),
            wrapper: Vec::new(),
            names_config: true,
            folder,
            home,
        }
    }

    /// A `name` that starts with `~/` is in the home.
    pub fn path(&self, name: &str) -> PathBuf {
        name.strip_prefix("~/").map_or_else(|| self.folder.path().join(name), |name| self.home.path().join(name))
    }

    /// Replaces the file at once, so that a running gateway never sees half of it.
    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(self.path(".next"), text).unwrap();
        std::fs::rename(self.path(".next"), &path).unwrap();
        path
    }

    /// Writes a shell script that can be run.
    pub fn write_program(&self, name: &str, script: &str) -> PathBuf {
        let path = self.write(name, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap_or_default()).into()
    }

    /// The contents of every file under `name`, concatenated.
    pub fn read_all(&self, name: &str) -> String {
        let files = std::fs::read_dir(self.path(name)).unwrap();
        files.map(|file| self.read(file.unwrap().path().to_str().unwrap())).collect()
    }

    pub fn command(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).env_clear().current_dir(self.folder.path());
        if self.names_config && self.path("keyhatch.yaml").is_file() {
            command.env("KEYHATCH_CONFIG", "keyhatch.yaml");
        }
        command.envs(&self.env);
        command
    }

    pub fn keyhatch_command(&self, args: &[&str]) -> Command {
        let mut line: Vec<&str> = self.wrapper.iter().map(String::as_str).collect();
        line.extend([env!("CARGO_BIN_EXE_keyhatch")].iter().chain(args));
        self.command(line[0], &line[1..])
    }

    pub fn keyhatch(&self, args: &[&str]) -> Output {
        Output::of(&mut self.keyhatch_command(args), "")
    }

    /// Starts `command` with all its output going to the file `log`.
    pub fn spawn(&self, command: &mut Command, log: impl AsRef<Path>) -> Process {
        let log = std::fs::File::create(self.folder.path().join(log)).unwrap();
        Process(command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }
}

impl Output {
    pub fn of(command: &mut Command, stdin: &str) -> Self {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        child.stdin.take().unwrap().write_all(stdin.as_bytes()).ok();
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let stderr = text(&output.stderr);
        // A script goes on after a missing program, and its test could then pass without proving anything.
        assert!(!stderr.contains(": command not found"), "a script needs a program that is not on PATH: {stderr}");
        Self { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        self.stdout.parse().unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| line.parse().unwrap()).collect()
    }
}

impl Process {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
