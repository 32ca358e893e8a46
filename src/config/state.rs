//! The state folder, and secrets kept in files or the environment.

use std::fs::{File, TryLockError};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use secrecy::zeroize::Zeroizing;

use super::{Config, Pins, user_folders};
use crate::model::credential::SecretRef;
use crate::policy::TokenKeys;
use crate::secret::Secret;

pub const MAX_SECRET_BYTES: u64 = 64 * 1024;

#[derive(Clone, Debug)]
pub struct StateDir {
    path: PathBuf,
    /// Replicas must share their keys, so a replica never generates one.
    is_replica: bool,
}

/// Another process holds the lock.
#[derive(Debug)]
pub struct StateInUseError(String);

impl std::fmt::Display for StateInUseError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for StateInUseError {}

impl StateDir {
    /// Finds the folder's path without creating it.
    pub fn locate(config: &Config) -> Result<Self> {
        let is_replica = config.database.is_some();
        if let Some(path) = &config.state_dir {
            return Ok(Self { path: path.clone(), is_replica });
        }
        Ok(Self { path: user_folders::state().context("cannot find a home folder; set `state_dir`")?, is_replica })
    }

    /// Creates the folder with mode 0700 if it does not exist.
    pub fn open(config: &Config) -> Result<Self> {
        let state = Self::locate(config)?;
        let created = user_folders::create_private(&state.path);
        created.with_context(|| format!("cannot create the state folder {}", state.path.display()))?;
        Ok(state)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn database(&self) -> PathBuf {
        self.path.join("keyhatch.db")
    }

    /// The lock lasts until the file is dropped. Only one `serve` may use a folder, and only it records what its files
    /// grant.
    pub fn lock(&self) -> Result<File> {
        self.lock_exclusive("serve.lock", "a gateway is running on")
    }

    /// Each `run` holds this shared lock, so that the master key is not rotated while it runs.
    pub fn lock_for_run(&self) -> Result<File> {
        let file = self.lock_file("run.lock")?;
        file.lock_shared()?;
        Ok(file)
    }

    pub fn lock_against_runs(&self) -> Result<File> {
        self.lock_exclusive("run.lock", "`keyhatch run` is using")
    }

    fn lock_exclusive(&self, name: &str, holder: &str) -> Result<File> {
        let file = self.lock_file(name)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!(StateInUseError(format!("{holder} {}", self.path.display()))),
            locked => Ok(locked.map(|()| file)?),
        }
    }

    pub fn lock_file(&self, name: &str) -> std::io::Result<File> {
        File::options().append(true).create(true).mode(0o600).open(self.path.join(name))
    }

    pub fn token_keys(&self) -> Result<TokenKeys> {
        TokenKeys::parse(&self.key("NH_TOKEN_SECRET", "token-secret")?)
            .map_err(|error| anyhow!("NH_TOKEN_SECRET: {error}"))
    }

    pub fn master_key(&self) -> Result<Secret> {
        self.key("KEYHATCH_MASTER_KEY", "master-key")
    }

    pub fn admin_token(&self) -> Result<Secret> {
        self.key("KEYHATCH_ADMIN_TOKEN", "admin-token")
    }

    /// The master key that `rekey` rotates to. A generated one stays beside the old until
    /// [`Self::adopt_next_master_key`].
    pub fn next_master_key(&self) -> Result<Secret> {
        if env_secret("KEYHATCH_MASTER_KEY").is_some() && env_secret("KEYHATCH_NEW_MASTER_KEY").is_none() {
            bail!("the master key comes from KEYHATCH_MASTER_KEY, so put the new one in KEYHATCH_NEW_MASTER_KEY");
        }
        self.key("KEYHATCH_NEW_MASTER_KEY", "master-key.next")
    }

    /// Returns `true` if the new key is now in the state folder, and `false` if the operator must set the variable.
    pub fn adopt_next_master_key(&self) -> Result<bool> {
        if env_secret("KEYHATCH_NEW_MASTER_KEY").is_some() {
            return Ok(false);
        }
        std::fs::rename(self.path.join("master-key.next"), self.path.join("master-key"))?;
        File::open(&self.path)?.sync_all()?;
        Ok(true)
    }

    /// Reads the environment variable `name`, or else `file`, which is generated at first use.
    fn key(&self, name: &str, file: &str) -> Result<Secret> {
        if let Some(key) = env_secret(name) {
            return Ok(key);
        }
        let path = self.path.join(file);
        if !path.exists() {
            ensure!(!self.is_replica, "{name} is not set, and with `database` every process needs the same one");
            self.generate(&path).with_context(|| format!("cannot write {}", path.display()))?;
        }
        read_secret(&SecretRef::File(path), &Pins::default())
    }

    /// Writes the key atomically. If two processes race, one key wins.
    fn generate(&self, path: &Path) -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
        writeln!(file, "{}", BASE64.encode(rand::random::<[u8; 32]>()))?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error),
            _ => File::open(&self.path)?.sync_all(),
        }
    }
}

/// Returns `None` if the variable is unset or empty.
pub fn env_secret(name: &str) -> Option<Secret> {
    read_secret(&SecretRef::Env(name.into()), &Pins::default()).ok()
}

/// `pins` are those of the configuration that names the secret.
pub fn read_secret(reference: &SecretRef, pins: &Pins) -> Result<Secret> {
    let mut text = Zeroizing::new(String::new());
    let place = match reference {
        SecretRef::Value(value) => return Ok(Secret::new(value)),
        SecretRef::Vault(_) | SecretRef::Command(_) => bail!("this source can hold only a credential's field"),
        // A secret pasted where its variable's name belongs must not reach a log.
        SecretRef::Env(name) if name.contains(char::is_lowercase) && std::env::var_os(name).is_none() => {
            bail!("the variable that `env` names is not set; `env` takes a name, not a value")
        }
        SecretRef::Env(name) => {
            *text = std::env::var(name).map_err(|_| anyhow!("the variable {name} is not set"))?;
            format!("the variable {name}")
        }
        SecretRef::File(path) => {
            let read = pins.open(path).and_then(|file| file.take(MAX_SECRET_BYTES + 1).read_to_string(&mut text));
            read.with_context(|| format!("cannot read {}", path.display()))?;
            path.display().to_string()
        }
    };
    let secret = Secret::trimmed(&text);
    if secret.expose().is_empty() || text.len() as u64 > MAX_SECRET_BYTES {
        bail!("{place} is empty, or longer than {MAX_SECRET_BYTES} bytes");
    }
    Ok(secret)
}

/// The `nh` that guests are given: `KEYHATCH_NH`, or else the one beside this program.
pub fn nh_path() -> Option<PathBuf> {
    let beside = || Some(std::env::current_exe().ok()?.with_file_name("nh"));
    std::env::var_os("KEYHATCH_NH").map(PathBuf::from).or_else(beside)?.canonicalize().ok()
}
