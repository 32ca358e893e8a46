//! `serve`: start-up, listeners, reload and shutdown.

mod background_tasks;
mod certificate;
mod embedded;
mod graceful_listener;
mod handover;
mod logging;
mod metrics_port;
mod reload;
mod signals;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::serve::ListenerExt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

pub use self::certificate::{Certificate, PortKind};
pub use self::embedded::EmbeddedGateway;
use self::graceful_listener::GracefulListener;
use self::handover::InheritedSockets;
pub use self::logging::init_logging;
use self::reload::{ConfigSources, Reloader};
use self::signals::{StartupSignals, StopSignals};
use self::tls::{PortTls, TlsListener};
use crate::admin;
use crate::catalog::Registry;
use crate::config::{Config, ConfigFile, StateDir};
use crate::doors;
use crate::gateway::Gateway;
use crate::model::notation::Address;
use crate::policy::Caller;

const ACCEPT_BACKLOG: u32 = 4096;
/// Concurrent calls take each step as a batch, for cache locality. tokio's default of 61 would split those batches.
const TASKS_BETWEEN_POLLS: u32 = 255;
const UNSTORED_RECORDS_MESSAGE: &str =
    "the store is down, so the last records stay in the state folder until the next start or `keyhatch audit list`";

/// Runs until SIGTERM or SIGINT.
pub fn serve(file: ConfigFile) -> Result<()> {
    let signals = StartupSignals::install()?;
    let mut sources = ConfigSources::new(file);
    let snapshot = sources.load()?;
    let tls = [PortTls::load(PortKind::Guest, &snapshot.config)?, PortTls::load(PortKind::Admin, &snapshot.config)?];
    let state = StateDir::open(&snapshot.config)?;
    let mut inherited = InheritedSockets::take(&snapshot.config)?;
    let _state_lock =
        snapshot.config.database.is_none().then(|| inherited.wait_for_lock(|| state.lock())).transpose()?;
    raise_open_file_limit();
    let runtime = build_runtime(&snapshot.config, true)?;
    let gateway = runtime.block_on(async {
        let listen = &snapshot.config.listen;
        let ports = [(listen.guest, "guest"), (listen.admin, "admin"), (listen.metrics, "metrics")];
        let [guest, admin, metrics] =
            ports.map(|(address, name)| inherited.listener(address).unwrap_or_else(|| bind(address, name)));
        let ports = [guest?, admin?, metrics?];
        let own_ports = ports.iter().map(TcpListener::local_addr).collect::<Result<_, _>>()?;
        let keys = state.token_keys()?;
        let registry = Registry::open(snapshot, own_ports, state)?;
        let gateway = Arc::new(Gateway::start(registry, keys)?);
        let (stop_signals, hangup) = signals.finish()?;
        gateway.heartbeat.join(true)?;
        gateway.registry.record_start(&sources.name())?;
        tokio::spawn(Reloader::new(gateway.clone(), sources, tls.clone(), hangup).run());
        serve_until_stopped(&gateway, ports, tls, stop_signals).await.map(|()| gateway)
    })?;
    // Calls that outlived the grace period are dropped here, which queues their final record entries.
    runtime.shutdown_timeout(Duration::from_secs(2));
    ensure!(gateway.stop(), UNSTORED_RECORDS_MESSAGE);
    tracing::info!("stopped");
    Ok(())
}

/// The common soft limit of 1,024 open files would allow only a few hundred concurrent calls.
fn raise_open_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).ok();
}

fn build_runtime(config: &Config, may_use_this_thread: bool) -> std::io::Result<Runtime> {
    let threads = config.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    let mut builder =
        if threads == 1 && may_use_this_thread { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    builder.worker_threads(threads).event_interval(TASKS_BETWEEN_POLLS).enable_all().build()
}

async fn serve_until_stopped(
    gateway: &Arc<Gateway>,
    [guest, admin, metrics]: [TcpListener; 3],
    [guest_tls, admin_tls]: [PortTls; 2],
    mut stop_signals: StopSignals,
) -> Result<()> {
    let (stop, stopping) = watch::channel(false);
    let api = admin::router(gateway)?.into_make_service_with_connect_info::<SocketAddr>();
    tracing::info!(guest = %guest.local_addr()?, admin = %admin.local_addr()?, metrics = %metrics.local_addr()?, "listening");
    tokio::spawn(axum::serve(metrics, metrics_port::router(gateway.clone(), stopping.clone())).into_future());

    let connections = TaskTracker::new();
    let (admin, shutdown_signal) = GracefulListener::new(admin, &stopping);
    // axum provides the peer's address only for its own listener types, and `tap_io` wraps ours in one.
    let admin = TlsListener::new(admin, admin_tls).tap_io(|_| {});
    connections.spawn(axum::serve(admin, api).with_graceful_shutdown(shutdown_signal).into_future());
    background_tasks::start_all(gateway, &connections, &stopping);
    tokio::select! {
        () = accept_guests(guest, guest_tls, None, gateway, &connections, &stopping) => {}
        () = stop_signals.recv() => {}
    }
    tracing::info!(calls = gateway.metrics.in_flight.get(), "stopping");
    stop.send_replace(true);
    connections.close();
    let keyring = gateway.registry.current().access.keyring.clone();
    let drained = async {
        connections.wait().await;
        keyring.finish_refreshes().await;
    };
    tokio::select! {
        _ = tokio::time::timeout(gateway.registry.current().snapshot.config.limits.shutdown_grace.0, drained) => {}
        () = stop_signals.recv() => {}
    }
    Ok(())
}

/// Accepts guest connections. With `guest` set, the listener is a transparent proxy: every connection belongs to that
/// guest, which believes that it has reached the host that it asked for.
async fn accept_guests(
    listener: TcpListener,
    tls: PortTls,
    guest: Option<Arc<Caller>>,
    gateway: &Arc<Gateway>,
    connections: &TaskTracker,
    stopping: &watch::Receiver<bool>,
) {
    loop {
        // Wait for the guard before accepting, so that shutdown never drops an accepted connection.
        let guard = gateway.limiter.accept_connection().await;
        let socket = match listener.accept().await {
            Ok((socket, _)) => socket,
            Err(error) => {
                // The usual cause is running out of file descriptors, so wait for some to be closed.
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(250)).await;
                continue;
            }
        };
        socket.set_nodelay(true).ok();
        let (gateway, tls, guest, stopping) = (gateway.clone(), tls.clone(), guest.clone(), stopping.clone());
        connections.spawn(async move {
            gateway.metrics.connections.inc();
            match guest {
                Some(caller) => {
                    // The gateway's only guest is already identified, so this does not count as unauthenticated.
                    drop(guard);
                    Box::pin(doors::serve_transparent(&gateway, caller, socket, &stopping)).await;
                }
                None => {
                    let work = async {
                        if let Some(link) = tls.accept(socket).await {
                            doors::serve(gateway.clone(), link, &stopping).await;
                        }
                    };
                    guard.run(work).await;
                }
            }
            gateway.metrics.connections.dec();
        });
    }
}

fn bind(Address(address): Address, key: &str) -> Result<TcpListener> {
    let listen = || {
        let socket = if matches!(address, SocketAddr::V4(_)) { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(ACCEPT_BACKLOG)
    };
    listen().with_context(|| format!("cannot listen on {address} (`listen.{key}`)"))
}
