//! Reads a repository's index, and sets its skip-worktree bits.
//!
//! git runs a repository's hooks and filters when it writes the index. So it works on a copy, in an empty repository.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::host_git::Git;
use super::paths::{MAX_INDEX_BYTES, OpenFolder, open_up_to, read_regular};

/// An editor's git takes the lock often, but briefly.
const LOCK_ATTEMPTS: u32 = 20;
const LOCK_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Entry {
    /// Relative to the work tree.
    pub name: PathBuf,
    pub object: String,
    pub is_skipped: bool,
}

pub(super) struct Index<'a> {
    git: &'a Git,
    work_tree: &'a Path,
    git_dir: OpenFolder,
    scratch: tempfile::TempDir,
}

impl<'a> Index<'a> {
    /// `private` is a folder that no guest can reach.
    pub fn open(
        git: &'a Git,
        work_tree: &'a Path,
        git_dir: &Path,
        is_sha256: bool,
        private: &Path,
    ) -> io::Result<Self> {
        let scratch = tempfile::tempdir_in(private)?;
        ["objects", "refs"].iter().try_for_each(|name| fs::create_dir(scratch.path().join(name)))?;
        fs::write(scratch.path().join("HEAD"), "ref: refs/heads/main\n")?;
        if is_sha256 {
            let settings = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";
            fs::write(scratch.path().join("config"), settings)?;
        }
        Ok(Self { git, work_tree, git_dir: OpenFolder::new(git_dir)?, scratch })
    }

    /// All but those in conflict.
    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        match self.copy() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            copied => drop(copied?),
        }
        let parse = |line: &[u8]| {
            let (about, name) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
            let words: Vec<&str> = std::str::from_utf8(about).ok()?.split(' ').collect();
            let [tag, _, object, "0"] = words[..] else { return None };
            Some(Entry {
                name: OsStr::from_bytes(name.get(1..)?).into(),
                object: object.into(),
                is_skipped: tag == "S",
            })
        };
        Ok(self.run(&["ls-files", "-z", "-t", "--stage"], &[])?.split(|byte| *byte == 0).filter_map(parse).collect())
    }

    /// Whether the work tree has exactly what `entry` has.
    pub fn is_checked_out(&self, entry: &Entry) -> bool {
        let path = self.work_tree.join(&entry.name);
        let content = path.read_link().ok().map(|text| text.into_os_string().into_vec());
        let hash = |content: Vec<u8>| self.run(&["hash-object", "--no-filters", "--stdin"], &content).ok();
        content
            .or_else(|| read_regular(&path))
            .and_then(hash)
            .is_some_and(|id| id.trim_ascii() == entry.object.as_bytes())
    }

    pub fn set_skipped(&self, names: &[&Path], is_skipped: bool) -> io::Result<()> {
        let flag = if is_skipped { "--skip-worktree" } else { "--no-skip-worktree" };
        self.change(&["update-index", flag, "-z", "--stdin"], names)
    }

    /// Notes the present times of those of these files that are unchanged.
    pub fn refresh(&self, names: &[&Path]) -> io::Result<()> {
        let tree = self.work_tree.to_str().ok_or(ErrorKind::InvalidInput)?;
        let add = ["--work-tree", tree, "--literal-pathspecs", "add", "--refresh"];
        self.change(&[&add[..], &["--pathspec-from-file=-", "--pathspec-file-nul"]].concat(), names)
    }

    fn change(&self, args: &[&str], names: &[&Path]) -> io::Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let names = Vec::from_iter(names.iter().map(|name| name.as_os_str().as_bytes())).join(&0);
        for _ in 0..LOCK_ATTEMPTS {
            let old = self.copy()?;
            self.run(args, &names)?;
            match self.replace(&old, &fs::read(self.scratch.path().join("index"))?) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => std::thread::sleep(LOCK_PAUSE),
                replaced => return replaced,
            }
        }
        Err(io::Error::other("another git holds index.lock"))
    }

    fn read(&self, name: impl AsRef<Path>) -> io::Result<(Vec<u8>, Metadata)> {
        let (file, mut bytes) = (open_up_to(&self.git_dir.join(name), MAX_INDEX_BYTES)?, Vec::new());
        (&file).take(MAX_INDEX_BYTES).read_to_end(&mut bytes)?;
        Ok((bytes, file.metadata()?))
    }

    fn copy(&self) -> io::Result<Vec<u8>> {
        let (bytes, _) = self.read("index")?;
        fs::write(self.scratch.path().join("index"), &bytes).map(|()| bytes)
    }

    /// Takes git's own lock. Fails with `AlreadyExists` if another git holds it, or has changed the index from `old`.
    fn replace(&self, old: &[u8], new: &[u8]) -> io::Result<()> {
        let lock = self.git_dir.join("index.lock");
        let mut file = File::create_new(&lock)?;
        let mut write = || {
            let (current, about) = self.read("index")?;
            if current != old {
                return Err(ErrorKind::AlreadyExists.into());
            }
            file.write_all(new)?;
            file.set_permissions(about.permissions())?;
            // git reads a file again if it is as new as the index. With a later time, it could miss a change.
            file.set_modified(about.modified()?)?;
            fs::rename(&lock, self.git_dir.join("index"))
        };
        write().inspect_err(|_: &io::Error| drop(fs::remove_file(&lock)))
    }

    fn run(&self, args: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        let file = self.scratch.path().join("input");
        fs::write(&file, input)?;
        let output = self.git.run_apart(self.work_tree, self.scratch.path(), args, File::open(file)?);
        output.ok_or_else(|| io::Error::other("git cannot use a copy of its index"))
    }
}
