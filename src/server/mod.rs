//! `serve`: start-up, listeners, reload and shutdown.

mod certificate;
mod chores;
mod embedded;
mod handover;
mod lingering;
mod logging;
mod probes;
mod reload;
mod signals;
mod tls;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::serve::ListenerExt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

pub use self::certificate::{Certificate, Port};
pub use self::embedded::Embedded;
use self::handover::Inherited;
use self::lingering::Lingering;
pub use self::logging::init_logging;
use self::reload::{Reloader, Sources};
use self::signals::{StartupSignals, StopSignals};
use self::tls::{Handshaking, PortTls};
use crate::admin;
use crate::catalog::Registry;
use crate::config::{Config, StateDir};
use crate::doors;
use crate::gateway::Gateway;
use crate::model::notation::Address;
use crate::policy::Caller;

const ACCEPT_BACKLOG: u32 = 4096;
/// Concurrent calls take each step as a batch, for cache locality. tokio's default of 61 would split those batches.
const TASKS_BETWEEN_POLLS: u32 = 255;
const UNSTORED: &str =
    "the store is down, so the last records stay in the state folder until the next start or `keyhatch audit list`";

/// Runs until SIGTERM or SIGINT.
pub fn serve(config_path: Option<PathBuf>) -> Result<()> {
    let signals = StartupSignals::install()?;
    let mut sources = Sources::new(config_path);
    let snapshot = sources.load()?;
    let tls = [PortTls::load(Port::Guest, &snapshot.config)?, PortTls::load(Port::Admin, &snapshot.config)?];
    let state = StateDir::open(&snapshot.config)?;
    let mut inherited = Inherited::take(&snapshot.config)?;
    let _state_lock = snapshot.config.database.is_none().then(|| inherited.wait_for(|| state.lock())).transpose()?;
    open_many_files();
    let runtime = runtime(&snapshot.config, true)?;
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
        run(&gateway, ports, tls, stop_signals).await.map(|()| gateway)
    })?;
    // Calls that outlived the grace period are dropped here, which queues their final record entries.
    runtime.shutdown_timeout(Duration::from_secs(2));
    ensure!(gateway.stop(), UNSTORED);
    tracing::info!("stopped");
    Ok(())
}

/// The common soft limit of 1,024 open files would allow only a few hundred concurrent calls.
fn open_many_files() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).ok();
}

fn runtime(config: &Config, may_use_this_thread: bool) -> std::io::Result<Runtime> {
    let threads = config.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    let mut builder =
        if threads == 1 && may_use_this_thread { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    builder.worker_threads(threads).event_interval(TASKS_BETWEEN_POLLS).enable_all().build()
}

async fn run(
    gateway: &Arc<Gateway>,
    [guest, admin, metrics]: [TcpListener; 3],
    [guest_tls, admin_tls]: [PortTls; 2],
    mut stop_signals: StopSignals,
) -> Result<()> {
    let (stop, stopping) = watch::channel(false);
    let api = admin::router(gateway)?.into_make_service_with_connect_info::<SocketAddr>();
    tracing::info!(guest = %guest.local_addr()?, admin = %admin.local_addr()?, metrics = %metrics.local_addr()?, "listening");
    tokio::spawn(axum::serve(metrics, probes::router(gateway.clone(), stopping.clone())).into_future());

    let connections = TaskTracker::new();
    let (admin, shutdown_signal) = Lingering::new(admin, &stopping);
    // axum provides the peer's address only for its own listener types, and `tap_io` wraps ours in one.
    let admin = Handshaking::new(admin, admin_tls).tap_io(|_| {});
    connections.spawn(axum::serve(admin, api).with_graceful_shutdown(shutdown_signal).into_future());
    chores::start(gateway, &connections, &stopping);
    tokio::select! {
        () = accept(guest, guest_tls, None, gateway, &connections, &stopping) => {}
        () = stop_signals.recv() => {}
    }
    tracing::info!(calls = gateway.metrics.in_flight.get(), "stopping");
    stop.send_replace(true);
    connections.close();
    tokio::select! {
        _ = tokio::time::timeout(gateway.registry.current().snapshot.config.limits.shutdown_grace.0, connections.wait()) => {}
        () = stop_signals.recv() => {}
    }
    Ok(())
}

/// Accepts guest connections. With `guest` set, the listener is a transparent proxy: every connection belongs to that
/// guest, which believes that it has reached the host that it asked for.
async fn accept(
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
                    Box::pin(doors::serve_unawares(&gateway, caller, socket, &stopping)).await;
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
