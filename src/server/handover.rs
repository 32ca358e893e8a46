//! Taking over from another gateway, on listening sockets that a supervisor keeps open across both (`LISTEN_FDS`).
//!
//! The two never serve at once, since a state folder has one `serve`. Guests wait in the sockets' queues.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use listenfd::ListenFd;
use tokio::net::TcpListener;

use crate::config::{Config, StateInUseError};
use crate::model::notation::Address;

/// Extra time for the old gateway to write its last records after its grace period.
const SHUTDOWN_MARGIN: Duration = Duration::from_secs(10);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct InheritedSockets {
    sockets: Vec<(SocketAddr, std::net::TcpListener)>,
    lock_timeout: Duration,
}

impl InheritedSockets {
    /// Changes the environment, so it must come before any thread is started.
    pub fn take(config: &Config) -> Result<Self> {
        let (mut given, mut sockets) = (ListenFd::from_env(), Vec::new());
        let wanted = config.listen.addresses();
        for index in 0..given.len() {
            let socket =
                given.take_tcp_listener(index).context("LISTEN_FDS holds a descriptor that is not a TCP socket")?;
            let socket = socket.context("LISTEN_FDS holds too few sockets")?;
            let address = socket.local_addr()?;
            // Sockets are matched by address, not by order, so that the admin API never lands on the guest port.
            ensure!(
                wanted.contains(&address),
                "a socket at {address} was passed in, but no key under `listen` names that address"
            );
            socket.set_nonblocking(true)?;
            sockets.push((address, socket));
        }
        Ok(Self { sockets, lock_timeout: config.limits.shutdown_grace.0 + SHUTDOWN_MARGIN })
    }

    /// Takes `lock`. If sockets were inherited, this process is meant to take over, so it waits while the lock is held.
    pub fn wait_for_lock<T>(&self, lock: impl Fn() -> Result<T>) -> Result<T> {
        let is_held = |error: &anyhow::Error| error.is::<StateInUseError>();
        let (began, mut locked) = (Instant::now(), lock());
        if self.sockets.is_empty() || !locked.as_ref().is_err_and(is_held) {
            return locked;
        }
        tracing::info!("waiting for the other gateway to stop");
        while locked.as_ref().is_err_and(is_held) && began.elapsed() < self.lock_timeout {
            std::thread::sleep(LOCK_POLL_INTERVAL);
            locked = lock();
        }
        locked
    }

    pub fn listener(&mut self, Address(wanted): Address) -> Option<Result<TcpListener>> {
        let index = self.sockets.iter().position(|(address, _)| *address == wanted)?;
        Some(TcpListener::from_std(self.sockets.swap_remove(index).1).map_err(Into::into))
    }
}
