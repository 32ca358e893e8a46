//! An ordinary user with a fresh home, who works in `~/code/web`.

use std::os::unix::process::CommandExt;

use super::*;

const NOBODY: u32 = 65534;

pub struct User {
    pub dir: TestDir,
}

impl User {
    /// `prepare` is a script that the user runs in the project.
    pub fn new(prepare: &str) -> Self {
        let mut dir = Setup::new().dir;
        dir.env.remove("KEYHATCH_LOG");
        dir.env.remove("API_KEY");
        // The build may be in a folder that only its owner can enter.
        std::fs::create_dir(dir.path("bin")).unwrap();
        for (name, built) in [("keyhatch", env!("CARGO_BIN_EXE_keyhatch")), ("nh", env!("CARGO_BIN_EXE_nh"))] {
            let own = dir.path("bin").join(name);
            std::fs::hard_link(built, &own).or_else(|_| std::fs::copy(built, &own).map(drop)).unwrap();
        }
        dir.env.insert("PATH".into(), format!("{}:{}", dir.path("bin").display(), search_path()));
        dir.write("config.yaml", json!({"connectors": ["stubs"]}).to_string());
        dir.env.insert("KEYHATCH_CONFIG".into(), dir.path("config.yaml").display().to_string());
        if rustix::process::getuid().is_root() {
            for folder in ["", "~/"] {
                std::os::unix::fs::chown(dir.path(folder), Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
        let user = Self { dir };
        user.shell(&format!("set -e; mkdir -p code/web; cd code/web; {prepare}")).ok();
        user
    }

    /// Starts in the project, or in the home if there is none yet. `$GUEST` is `guest`.
    pub fn command(&self, script: &str, guest: &str) -> Command {
        let mut command = self.dir.command("bash", &["-c", script]);
        let project = self.dir.path("~/code/web");
        command.current_dir(if project.exists() { project } else { self.dir.path("~/") }).env("GUEST", guest);
        if rustix::process::getuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Runs `script` outside any sandbox.
    pub fn shell(&self, script: &str) -> Output {
        Output::of(&mut self.command(script, ""), "")
    }

    /// The user's shell runs `before`, and then becomes a `keyhatch run` of `guest`.
    pub fn run_command(&self, before: &str, flags: &str, guest: &str) -> Command {
        self.command(&format!("{before}\nexec keyhatch run --allow other.test {flags} -- bash -c \"$GUEST\""), guest)
    }

    pub fn run_after(&self, before: &str, flags: &str, guest: &str) -> Output {
        Output::of(&mut self.run_command(before, flags, guest), "")
    }

    /// Starts a run that does `first`, waits for a file `NAME.go` in the project, and does `then`.
    pub fn start(&self, name: &str, first: &str, then: &str) -> Process {
        let guest = format!("{first}\necho waiting; until [ -e {name}.go ]; do sleep 0.02; done\n{then}");
        let running = self.dir.spawn(self.run_command("", "", &guest).env("TMPDIR", self.dir.path("")), name);
        eventually("the guest", || self.dir.read(name).find("waiting\n"));
        running
    }

    /// Returns all that the run printed.
    pub fn finish(&self, name: &str, mut running: Process) -> String {
        self.shell(&format!("touch {name}.go")).ok();
        running.0.wait().unwrap();
        self.dir.read(name)
    }

    pub fn run(&self, flags: &str, guest: &str) -> Output {
        self.run_after("", flags, guest)
    }
}

/// Gives the user an identity, and the project a first commit.
pub const REPOSITORY: &str = "git config --global user.name Ada; git config --global user.email ada@api.test
    git init -q -b main; git add -A; git commit -q --allow-empty -m First";
