//! Reloading on SIGHUP and when a file changes. A reload that fails changes nothing.

use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::catalog::Snapshot;
use crate::config::{Diagnostics, StateDir};
use crate::gateway::{Gateway, Generation};

/// Polling follows editors' renames and Kubernetes' swapped links, which file watchers miss.
const POLL: Duration = Duration::from_millis(250);
const TIDY_EVERY: Duration = Duration::from_secs(600);

/// Inode, size and time of last change, if the file is there.
type Stamp = Option<(u64, u64, i64, i64)>;

/// The files behind the configuration.
pub(super) struct Sources {
    config: Option<PathBuf>,
    paths: Vec<PathBuf>,
    loaded: Vec<Stamp>,
    last_seen: Vec<Stamp>,
}

impl Sources {
    pub fn new(config: Option<PathBuf>) -> Self {
        Self { config, paths: Vec::new(), loaded: Vec::new(), last_seen: Vec::new() }
    }

    pub fn load(&mut self) -> Result<Snapshot, Diagnostics> {
        let stamps = self.stamps();
        let before: std::collections::HashMap<_, _> = std::mem::take(&mut self.paths).into_iter().zip(stamps).collect();
        let snapshot = Snapshot::load(self.config.as_deref(), &mut self.paths);
        // Stamps from before the reading, so that a change during it brings another.
        self.loaded =
            self.paths.iter().zip(self.stamps()).map(|(path, now)| before.get(path).copied().unwrap_or(now)).collect();
        snapshot
    }

    /// Whether a file has changed, and then stayed as it is for one poll: a half-written file may grant more.
    fn have_settled_change(&mut self) -> bool {
        let before = std::mem::take(&mut self.last_seen);
        self.last_seen = self.stamps();
        self.last_seen != self.loaded && self.last_seen == before
    }

    fn stamps(&self) -> Vec<Stamp> {
        let stamp = |file: std::fs::Metadata| (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
        self.paths.iter().map(|path| path.metadata().ok().map(stamp)).collect()
    }
}

pub(super) struct Reloader {
    gateway: Arc<Gateway>,
    sources: Sources,
    own_ports: Vec<SocketAddr>,
    state: StateDir,
    hangup: Signal,
}

impl Reloader {
    pub fn new(gateway: Arc<Gateway>, sources: Sources, own_ports: Vec<SocketAddr>, state: StateDir) -> Result<Self> {
        warn_of_credentials(&gateway.current());
        gateway.forget_idle_commands();
        Ok(Self { gateway, sources, own_ports, state, hangup: signal(SignalKind::hangup())? })
    }

    pub async fn run(mut self) {
        let mut tidied = Instant::now();
        loop {
            let signalled = tokio::time::timeout(POLL, self.hangup.recv()).await.is_ok();
            let step = tokio::task::spawn_blocking(move || {
                if signalled || self.sources.have_settled_change() {
                    self.reload();
                }
                self
            });
            let Ok(reloader) = step.await else { return };
            self = reloader;
            if tidied.elapsed() >= TIDY_EVERY {
                self.gateway.forget_idle_commands();
                tidied = Instant::now();
            }
        }
    }

    fn reload(&mut self) {
        let built = self.sources.load().map_err(anyhow::Error::from);
        let result = match built.and_then(|snapshot| Generation::new(snapshot, self.own_ports.clone(), &self.state)) {
            Ok(generation) => {
                let (old, new) = (&self.gateway.current().snapshot.config, &generation.snapshot.config);
                if (&old.listen, old.threads, &old.state_dir) != (&new.listen, new.threads, &new.state_dir) {
                    tracing::warn!("`listen`, `threads` and `state_dir` change only at a restart");
                }
                warn_of_credentials(&generation);
                self.gateway.replace(generation);
                tracing::info!("reloaded");
                "ok"
            }
            Err(error) => {
                tracing::error!(error = format!("{error:#}"), "not reloaded: the old configuration stays");
                "failed"
            }
        };
        self.gateway.metrics.reloads.with_label_values(&[result]).inc();
    }
}

fn warn_of_credentials(generation: &Generation) {
    for (credential, account) in &generation.snapshot.authority.accounts {
        if let Some(error) = generation.keyring.fault(account) {
            tracing::warn!(credential, error, "this credential cannot be used");
        }
    }
}
