//! A gateway inside `keyhatch run`, for one command. It shares the store with any other, and has no port of its own.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use super::{
    PortKind, PortTls, UNSTORED_RECORDS_MESSAGE, accept_guests, background_tasks, build_runtime, raise_open_file_limit,
};
use crate::catalog::{Registry, Snapshot};
use crate::config::StateDir;
use crate::doors;
use crate::gateway::{Gateway, Webhook};
use crate::policy::{Caller, Claims, TokenKeys};

pub struct EmbeddedGateway {
    _keys_in_use: std::fs::File,
    runtime: Runtime,
    pub gateway: Arc<Gateway>,
    connections: TaskTracker,
    stop: watch::Sender<bool>,
}

impl EmbeddedGateway {
    /// `files` is a snapshot without the store's definitions. `max_ttl` is the configured limit, which the command may
    /// outlast.
    pub fn start(
        files: Snapshot,
        state: StateDir,
        keys: TokenKeys,
        claims: &Claims,
        max_ttl: Duration,
    ) -> Result<Self> {
        raise_open_file_limit();
        let keys_in_use = state.lock_for_run()?;
        // Never use a current-thread runtime, which makes progress only while this thread blocks on it.
        let (runtime, own_ports) = (build_runtime(&files.config, false)?, files.config.listen.addresses());
        let (connections, stop) = (TaskTracker::new(), watch::Sender::new(false));
        let _runtime_guard = runtime.enter();
        let gateway = Arc::new(Gateway::start(Registry::open(files, own_ports, state)?, keys)?);
        gateway.heartbeat.join(false)?;
        gateway.limiter.begin_run(claims, max_ttl)?;
        background_tasks::start_essential(&gateway, &connections, &stop.subscribe());
        // Without a webhook, the delivery task would drop events that another gateway should deliver.
        if gateway.registry.current().snapshot.config.approvals.webhook.is_some() {
            background_tasks::start_webhook(&gateway, Webhook::Approvals);
        }
        Ok(Self { _keys_in_use: keys_in_use, runtime, gateway, connections, stop })
    }

    /// With `guest` set, the listener is a transparent proxy for that guest. Otherwise it is a guest port.
    pub fn listen(&self, listener: &std::net::TcpListener, guest: Option<Arc<Caller>>) -> Result<()> {
        let _runtime_guard = self.runtime.enter();
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener.try_clone()?)?;
        let (gateway, connections, stopping) = (self.gateway.clone(), self.connections.clone(), self.stop.subscribe());
        tokio::spawn(async move {
            accept_guests(listener, PortTls::plain(PortKind::Guest), guest, &gateway, &connections, &stopping).await
        });
        Ok(())
    }

    pub fn serve_dns(&self, socket: &std::net::UdpSocket, guest: Arc<Caller>) -> Result<()> {
        let _runtime_guard = self.runtime.enter();
        socket.set_nonblocking(true)?;
        tokio::spawn(doors::serve_dns(self.gateway.clone(), socket.try_clone()?.try_into()?, guest));
        Ok(())
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// The guest has exited, so calls in flight get only a short grace period.
    pub fn stop(self) -> Result<Arc<Registry>> {
        const GRACE: Duration = Duration::from_secs(2);
        const REFRESH_GRACE: Duration = Duration::from_secs(15);
        self.stop.send_replace(true);
        self.connections.close();
        let keyring = self.gateway.registry.current().access.keyring.clone();
        self.runtime.block_on(async {
            tokio::time::timeout(GRACE, self.connections.wait()).await.ok();
            tokio::time::timeout(REFRESH_GRACE, keyring.finish_refreshes()).await.ok();
        });
        self.runtime.shutdown_timeout(GRACE);
        ensure!(self.gateway.stop(), UNSTORED_RECORDS_MESSAGE);
        Ok(self.gateway.registry.clone())
    }
}
