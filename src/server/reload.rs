//! Reloading on SIGHUP and when a file changes. A reload that fails changes nothing.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::Signal;

use super::PortTls;
use crate::catalog::Snapshot;
use crate::config::{Config, ConfigFile, Diagnostics};
use crate::credential::local_source_error;
use crate::gateway::Gateway;

/// Polling follows editors' renames and Kubernetes' swapped links, which file watchers miss.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Inode, size and time of last change, if the file is there.
type FileStamp = Option<(u64, u64, i64, i64)>;

/// The files that the configuration was loaded from, and their stamps for detecting changes.
pub(super) struct ConfigSources {
    config: ConfigFile,
    paths: Vec<PathBuf>,
    loaded: Vec<FileStamp>,
    last_seen: Vec<FileStamp>,
}

impl ConfigSources {
    pub fn new(config: ConfigFile) -> Self {
        Self { config, paths: Vec::new(), loaded: Vec::new(), last_seen: Vec::new() }
    }

    pub fn name(&self) -> String {
        self.config.path().map_or("(defaults)".into(), |path| path.display().to_string())
    }

    pub fn load(&mut self) -> Result<Snapshot, Diagnostics> {
        let stamps = self.stamps();
        let before: std::collections::HashMap<_, _> = std::mem::take(&mut self.paths).into_iter().zip(stamps).collect();
        let snapshot = Snapshot::load(&self.config, &mut self.paths);
        // Keep the stamps from before the load, so that a change during it triggers another reload.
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

    fn stamps(&self) -> Vec<FileStamp> {
        let stamp = |file: std::fs::Metadata| (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
        self.paths.iter().map(|path| path.metadata().ok().map(stamp)).collect()
    }
}

pub(super) struct Reloader {
    gateway: Arc<Gateway>,
    sources: ConfigSources,
    tls: [PortTls; 2],
    hangup: Signal,
}

impl Reloader {
    pub fn new(gateway: Arc<Gateway>, sources: ConfigSources, tls: [PortTls; 2], hangup: Signal) -> Self {
        tls.iter().for_each(|port| port.report(&gateway.metrics));
        gateway.metrics.last_reload_ok.set(1);
        warn_about_credentials(&gateway.registry.current().snapshot);
        Self { gateway, sources, tls, hangup }
    }

    pub async fn run(mut self) {
        loop {
            let signalled = tokio::time::timeout(POLL_INTERVAL, self.hangup.recv()).await.is_ok();
            let step = tokio::task::spawn_blocking(move || {
                if signalled || self.sources.have_settled_change() {
                    self.reload();
                }
                self
            });
            let Ok(reloader) = step.await else { return };
            self = reloader;
        }
    }

    fn reload(&mut self) {
        let before = self.gateway.registry.current();
        let files = self.sources.load().map_err(anyhow::Error::from).and_then(|files| {
            self.tls.iter().try_for_each(|port| port.check_scheme_unchanged(&files.config)).map(|()| files)
        });
        let result = match files.and_then(|files| self.gateway.registry.reload(files, &self.sources.name())) {
            Ok(()) => {
                let after = self.gateway.registry.current();
                let (old, new) = (&before.snapshot.config, &after.snapshot.config);
                if (&old.listen, old.threads, &old.state_dir, &old.database, &old.ca)
                    != (&new.listen, new.threads, &new.state_dir, &new.database, &new.ca)
                {
                    tracing::warn!("`listen`, `threads`, `state_dir`, `database` and `ca` change only at a restart");
                }
                warn_about_credentials(&after.snapshot);
                let are_renewed = self.renew_certificates(new);
                tracing::info!("reloaded");
                if are_renewed { "ok" } else { "failed" }
            }
            Err(error) => {
                // The files did not cause this error, and may contain a revocation, so retry at the next poll.
                if crate::store::is_store_error(&error) || is_out_of_space(&error) {
                    self.sources.loaded.clear();
                }
                tracing::error!(error = format!("{error:#}"), "not reloaded: the old configuration stays");
                "failed"
            }
        };
        self.gateway.metrics.reloads.with_label_values(&[result]).inc();
        self.gateway.metrics.last_reload_ok.set((result == "ok").into());
    }

    /// This is separate from the reload, so that a failed automatic renewal cannot block a revocation.
    fn renew_certificates(&self, config: &Config) -> bool {
        let mut are_renewed = true;
        for port in &self.tls {
            match port.renew(config) {
                Ok(()) => port.report(&self.gateway.metrics),
                Err(error) => {
                    tracing::error!(error = format!("{error:#}"), "not renewed: the old certificate stays");
                    are_renewed = false;
                }
            }
        }
        are_renewed
    }
}

fn is_out_of_space(error: &anyhow::Error) -> bool {
    use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    causes.any(|cause| matches!(cause.kind(), StorageFull | QuotaExceeded | FileTooLarge))
}

fn warn_about_credentials(snapshot: &Snapshot) {
    for problem in snapshot.dangling_references() {
        tracing::warn!(error = %problem, "this grant cannot be used");
    }
    for (credential, account) in &snapshot.authority.accounts {
        if let Some(error) = local_source_error(account) {
            tracing::warn!(credential, error, "this credential cannot be used");
        }
    }
}
