mod dns;
mod follower;
mod gateway;
mod git_backend;
mod gitea;
mod github;
mod nango;
mod port;
mod postgres;
mod test_dir;
mod tls;
pub mod two_workspaces;
mod upstream;
mod world;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use self::dns::Dns;
pub use self::follower::Follower;
pub use self::gateway::{Gateway, TestResponse, http};
pub use self::git_backend::git_backend;
pub use self::gitea::Gitea;
pub use self::github::{FakeGithub, GITHUB_TOKEN, GithubRequest};
pub use self::nango::FakeNango;
pub use self::port::free_port;
use self::postgres::assert_tools_allowed;
pub use self::postgres::{DATABASE_PASSWORD, Postgres};
pub use self::test_dir::{ADMIN_TOKEN, Output, Process, SIGNING_KEY, TestDir};
pub use self::tls::Ca;
pub use self::upstream::{Protocol, ReceivedRequest, Reply, Upstream};
pub use self::world::{SECRET, Setup, World};

pub fn repository() -> PathBuf {
    env!("CARGO_MANIFEST_DIR").into()
}

/// The contents of a file in `tests/it/keys`.
pub fn test_key(name: &str) -> String {
    std::fs::read_to_string(repository().join("tests/it/keys").join(name)).unwrap()
}

/// The `PATH` of the programs that a test starts. Under `make test` it holds only the basic programs.
pub fn search_path() -> String {
    std::env::var("PATH").unwrap()
}

fn build_folder() -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR")).parent().unwrap().into()
}

/// A file that `make test-all` put into the build folder.
#[track_caller]
pub fn built(relative: &str) -> PathBuf {
    assert_tools_allowed(relative);
    let path = build_folder().join(relative);
    assert!(path.exists(), "{} is missing: run `make test-all`", path.display());
    path
}

/// A file that `tests/tools/install` installed.
#[track_caller]
pub fn tool(relative: &str) -> PathBuf {
    built(&format!("tools/{relative}"))
}

/// A server from the system's packages. Debian puts these in `/usr/sbin`, which is not on a user's `PATH`.
#[track_caller]
pub fn system_server(name: &str) -> PathBuf {
    assert_tools_allowed(name);
    let folders = search_path() + ":/usr/sbin";
    let found = std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.exists());
    found.unwrap_or_else(|| panic!("{name} is missing: `make test-all` names its package"))
}

/// Waits for something that another process does.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        // Many probes start a program, so a long wait backs off.
        std::thread::sleep((began.elapsed() / 8).clamp(Duration::from_millis(10), Duration::from_millis(200)));
    }
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// Runs `work` on `count` threads that start together.
pub fn race<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let start = std::sync::Barrier::new(count);
    let (start, work) = (&start, &work);
    std::thread::scope(|scope| {
        let run = |number| {
            scope.spawn(move || {
                start.wait();
                work(number)
            })
        };
        (0..count).map(run).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
