//! Runs the user's git outside the sandbox, in such a way that no repository can make it run anything else.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::paths::{MAX_FILE_BYTES, MAX_INDEX_BYTES, open_regular, shown};
use crate::config::GuestFolders;

/// For all calls together. git would wait for ever on a pipe that a guest has left in place of one of its files.
const TIME_LIMIT: Duration = Duration::from_secs(20);
/// The least that a call gets, so that none is killed while it holds a lock.
const MIN_TIMEOUT: Duration = Duration::from_secs(1);
const KEPT_VARIABLES: [&str; 5] =
    ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

/// A key, such as `remote.origin.url`, and its value.
pub(super) type Setting = (String, String);
/// A setting after its scope, such as `global`.
type Scoped = (String, Setting);

/// Each method returns `None` if git fails or is not installed.
pub(super) struct Git {
    program: Option<PathBuf>,
    time_left: Cell<Duration>,
    /// The first path about which git took too long, or said too much.
    unanswered: OnceCell<PathBuf>,
    settings: RefCell<HashMap<PathBuf, Option<Vec<Scoped>>>>,
}

impl Git {
    pub fn find(untrusted: &GuestFolders) -> Self {
        Self::new(untrusted.find_program("git").ok())
    }

    fn new(program: Option<PathBuf>) -> Self {
        Self { program, time_left: Cell::new(TIME_LIMIT), unanswered: OnceCell::new(), settings: RefCell::default() }
    }

    /// The same git, with a time limit of its own, and nothing remembered.
    pub fn renewed(&self) -> Self {
        Self::new(self.program.clone())
    }

    pub fn require_for(&self, repository: &Path) -> Result<()> {
        ensure!(
            self.program.is_some(),
            "guarding {} takes a git on PATH that no guest can change\n\
             hint: install git outside every project, and name no folder above it in --write.",
            shown(repository)
        );
        Ok(())
    }

    /// Fails if some `None` meant only that git was cut short.
    pub fn check(&self) -> Result<()> {
        if let Some(path) = self.unanswered.get() {
            bail!("git took too long, or said too much, about {}: look there for a pipe or a huge file", shown(path));
        }
        Ok(())
    }

    /// The settings in one file, without those that it includes.
    pub fn read_settings(&self, file: &Path) -> Option<Vec<Setting>> {
        let args = ["config", "--file", "-", "--no-includes", "--null", "--list"];
        let listed = String::from_utf8(self.run(file, Path::new("/"), &args, open_regular(file)?.into())?).ok()?;
        Some(listed.split_terminator('\0').map(parse_setting).collect())
    }

    /// The settings that apply in `folder`. git is asked once.
    pub fn settings_in(&self, folder: &Path) -> Option<Vec<Scoped>> {
        let ask = || {
            let listed = self.run(folder, folder, &["config", "--show-scope", "--null", "--list"], Stdio::null())?;
            let listed = String::from_utf8_lossy(&listed);
            let mut parts = listed.split_terminator('\0');
            Some(std::iter::from_fn(|| Some((parts.next()?.into(), parse_setting(parts.next()?)))).collect())
        };
        self.settings.borrow_mut().entry(folder.into()).or_insert_with(ask).clone()
    }

    /// The scope and the value that `key` has in `folder`.
    pub fn setting(&self, folder: &Path, key: &str) -> Option<(String, String)> {
        self.settings_in(folder)?.into_iter().rfind(|(_, it)| it.0 == key).map(|(scope, (_, value))| (scope, value))
    }

    pub fn is_sha256(&self, tree: &Path) -> bool {
        self.setting(tree, "extensions.objectformat").is_some_and(|(_, format)| format == "sha256")
    }

    /// Whether the repository names an ignore file, which then takes the place of the user's.
    pub fn has_own_excludes(&self, tree: &Path) -> bool {
        self.setting(tree, "core.excludesfile").is_some_and(|(scope, _)| !matches!(&*scope, "global" | "system"))
    }

    /// The content of `file` in the index of the repository that it is in.
    pub fn staged(&self, file: &Path) -> Option<Vec<u8>> {
        let mut object = OsString::from(":./");
        object.push(file.file_name()?);
        self.run(file, file.parent()?, &[OsStr::new("cat-file"), OsStr::new("blob"), &object], Stdio::null())
    }

    /// Those of `files`, which are all in `folder`, that the index of its repository has.
    pub fn tracked<'a>(&self, folder: &Path, files: &[&'a Path]) -> Option<Vec<&'a Path>> {
        let mut args = Vec::from(["--literal-pathspecs", "ls-files", "-z", "--"].map(OsStr::new));
        args.extend(files.iter().filter_map(|file| file.file_name()));
        let listed = self.run(folder, folder, &args, Stdio::null())?;
        let is_listed = |name: &OsStr| listed.split(|byte| *byte == 0).any(|it| it == name.as_encoded_bytes());
        Some(files.iter().copied().filter(|file| file.file_name().is_some_and(is_listed)).collect())
    }

    /// Gives `key` these values in `file`, or removes it if there are none.
    pub fn set(&self, file: &Path, key: &str, values: &[String]) -> Option<()> {
        let change = |action: &str, value: Option<&String>| {
            let start = [OsStr::new("config"), OsStr::new("--file"), file.as_os_str(), OsStr::new(action)];
            let args: Vec<&OsStr> = start.into_iter().chain([OsStr::new(key)]).chain(value.map(OsStr::new)).collect();
            self.run(file, Path::new("/"), &args, Stdio::null()).map(drop)
        };
        let Some((first, rest)) = values.split_first() else { return change("--unset-all", None) };
        change("--replace-all", Some(first))?;
        rest.iter().try_for_each(|value| change("--add", Some(value)))
    }

    /// Runs in `repository`, which is Keyhatch's own, with none of the user's settings.
    pub fn run_apart(&self, subject: &Path, repository: &Path, args: &[&str], input: File) -> Option<Vec<u8>> {
        let mut command = self.command(repository, args)?;
        command.env("GIT_DIR", repository).env("GIT_CONFIG_NOSYSTEM", "1").stdin(input);
        self.output(subject, command, MAX_INDEX_BYTES)
    }

    fn run(&self, subject: &Path, folder: &Path, args: &[impl AsRef<OsStr>], input: Stdio) -> Option<Vec<u8>> {
        let mut command = self.command(folder, args)?;
        command.envs(KEPT_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)))).stdin(input);
        self.output(subject, command, MAX_FILE_BYTES)
    }

    fn command(&self, folder: &Path, args: &[impl AsRef<OsStr>]) -> Option<Command> {
        let mut command = Command::new(self.program.as_ref()?);
        command.args(["--no-pager", "-c", "core.fsmonitor="]).args(args).current_dir(folder).env_clear();
        // A partial clone fetches a missing object, with whatever program its settings name.
        command.envs([("PATH", "/usr/bin:/bin"), ("GIT_ALLOW_PROTOCOL", ""), ("GIT_NO_LAZY_FETCH", "1")]);
        // Ctrl-C is for the guest.
        command.process_group(0);
        Some(command)
    }

    fn output(&self, subject: &Path, mut command: Command, max_bytes: u64) -> Option<Vec<u8>> {
        let (started, time_left) = (Instant::now(), self.time_left.get());
        if time_left.is_zero() {
            self.unanswered.get_or_init(|| subject.into());
            return None;
        }
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        let (stdout, (send, receive)) = (child.stdout.take()?, std::sync::mpsc::channel());
        std::thread::spawn(move || {
            let mut output = Vec::new();
            let read = stdout.take(max_bytes).read_to_end(&mut output);
            send.send(read.is_ok_and(|length| (length as u64) < max_bytes).then_some(output)).ok();
        });
        let output = receive.recv_timeout(time_left.max(MIN_TIMEOUT)).ok().flatten();
        self.time_left.set(time_left.saturating_sub(started.elapsed()));
        if output.is_none() {
            self.unanswered.get_or_init(|| subject.into());
            child.kill().ok();
        }
        child.wait().ok()?.success().then_some(output?)
    }
}

fn parse_setting(entry: &str) -> Setting {
    let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
    (key.into(), value.into())
}

pub(super) fn is_true(value: &str) -> bool {
    !["", "0", "false", "no", "off"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// Splits a key into its section, its subsection and its name.
pub(super) fn split_key(key: &str) -> (&str, Option<&str>, &str) {
    let (section, rest) = key.split_once('.').unwrap_or((key, ""));
    rest.rsplit_once('.').map_or((section, None, rest), |(subsection, name)| (section, Some(subsection), name))
}

/// Writes settings in the syntax of git's files.
pub(super) fn format_settings<'a>(settings: impl IntoIterator<Item = &'a Setting>) -> String {
    let quote = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
    let format = |(key, value): &Setting| {
        let (section, subsection, name) = split_key(key);
        let subsection = subsection.map(|subsection| format!(" {}", quote(subsection))).unwrap_or_default();
        format!("[{section}{subsection}]\n\t{name} = {}\n", quote(value))
    };
    settings.into_iter().map(format).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_calls_share_one_time_limit() {
        let (folder, git) = (tempfile::tempdir().unwrap(), Git::find(&GuestFolders::default()));
        let prepare = "git init -q; rm .git/HEAD; mkfifo .git/HEAD";
        assert!(Command::new("sh").args(["-c", prepare]).current_dir(&folder).status().unwrap().success());
        git.time_left.set(Duration::from_millis(1));
        assert!(git.settings_in(folder.path()).is_none() && git.settings_in(Path::new("/")).is_none());
        assert!(git.check().unwrap_err().to_string().contains(&shown(folder.path())));
        assert!(git.renewed().settings_in(Path::new("/")).is_some());
    }
}
