//! A real PostgreSQL on loopback. The store's unit tests use this file too.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, geteuid, kill_process};

pub const DATABASE_PASSWORD: &str = "the-database-password";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    folder: tempfile::TempDir,
    pub port: u16,
    server: Option<Child>,
}

impl Postgres {
    pub fn start() -> Self {
        assert_tools_allowed("PostgreSQL");
        let port = super::port::free_port();
        let mut postgres = Self { folder: tempfile::tempdir().unwrap(), port, server: None };
        postgres.hand_over(postgres.folder.path().into());
        postgres.write("password", DATABASE_PASSWORD);
        let init = "-D data -U keyhatch --pwfile password -A scram-sha-256 -E UTF8 --no-sync --locale C \
                    --locale-provider icu --icu-locale en";
        let output = postgres.command("initdb").args(init.split_whitespace()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        // No test cuts the power. That the gateway overrides the last setting is tested by a crash.
        postgres.configure("listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nshared_buffers = 16MB\nfsync = off\nsynchronous_commit = off");
        postgres.resume();
        postgres
    }

    pub fn url(&self) -> String {
        format!("postgres://keyhatch:{DATABASE_PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    /// A file that only the server can read.
    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o700)).unwrap();
        self.hand_over(path);
    }

    /// Adds settings, which apply from its next start.
    pub fn configure(&self, settings: &str) {
        let path = self.folder.path().join("data/postgresql.conf");
        std::fs::write(&path, format!("{}\n{settings}\n", std::fs::read_to_string(&path).unwrap())).unwrap();
    }

    pub fn resume(&mut self) {
        let (port, log) = (self.port.to_string(), self.folder.path().join("log"));
        let mut server = self.command("postgres");
        server.args(["-D", "data", "-p", &port]).stderr(std::fs::File::create(&log).unwrap());
        self.server = Some(server.spawn().unwrap());
        let deadline = Instant::now() + Duration::from_secs(60);
        while !std::fs::read_to_string(&log).unwrap().contains("ready to accept connections") {
            assert!(Instant::now() < deadline, "{}", std::fs::read_to_string(&log).unwrap());
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Stops it at once, with no checkpoint, so that its next start runs crash recovery.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            kill_process(Pid::from_child(&server), Signal::QUIT).unwrap();
            server.wait().unwrap();
        }
    }

    /// What one of its client programs prints.
    pub fn client(&self, program: &str, args: &[&str]) -> String {
        let output = Command::new(programs().join(program)).args(args).args(["-d", &self.url()]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    pub fn sql(&self, sql: &str) -> String {
        self.client("psql", &["-XAtc", sql])
    }

    fn hand_over(&self, path: PathBuf) {
        if geteuid().is_root() {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(programs().join(program));
        command.env_clear().current_dir(self.folder.path()).stdin(Stdio::null());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// Debian keeps them off the PATH.
fn programs() -> PathBuf {
    let debian =
        std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().map(|found| found.unwrap().path().join("bin"));
    let path = std::env::var("PATH").unwrap();
    let mut folders = debian.chain(std::env::split_paths(&path));
    folders.find(|folder| folder.join("initdb").exists()).expect("PostgreSQL is missing: `apt install postgresql`")
}

/// Fails under `make test`, even where the tool is installed. It is in this file so that the unit tests have it too.
#[track_caller]
pub fn assert_tools_allowed(needed: &str) {
    assert!(
        std::env::var_os("KEYHATCH_TEST_NO_TOOLS").is_none(),
        "`make test` has no {needed}: mark this test `#[ignore = \"needs ...\"]`, and `make test-all` will run it"
    );
}
