//! Taking over from another gateway, on listening sockets that a supervisor keeps open across both (`LISTEN_FDS`).
//!
//! The two never serve at once, since a state folder has one `serve`. Guests wait in the sockets' queues.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use listenfd::ListenFd;
use tokio::net::TcpListener;

use crate::config::{Config, InUse};
use crate::model::notation::Address;

/// Extra time for the old gateway to write its last records after its grace period.
const WINDING_UP: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(10);

pub(super) struct Inherited {
    sockets: Vec<(SocketAddr, std::net::TcpListener)>,
    patience: Duration,
}

impl Inherited {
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
        Ok(Self { sockets, patience: config.limits.shutdown_grace.0 + WINDING_UP })
    }

    /// Takes `lock`. If sockets were inherited, this process is meant to take over, so it waits while the lock is held.
    pub fn wait_for<T>(&self, lock: impl Fn() -> Result<T>) -> Result<T> {
        let is_held = |error: &anyhow::Error| error.is::<InUse>();
        let (began, mut locked) = (Instant::now(), lock());
        if self.sockets.is_empty() || !locked.as_ref().is_err_and(is_held) {
            return locked;
        }
        tracing::info!("waiting for the other gateway to stop");
        while locked.as_ref().is_err_and(is_held) && began.elapsed() < self.patience {
            std::thread::sleep(LOOK_EVERY);
            locked = lock();
        }
        locked
    }

    pub fn listener(&mut self, Address(wanted): Address) -> Option<Result<TcpListener>> {
        let index = self.sockets.iter().position(|(address, _)| *address == wanted)?;
        Some(TcpListener::from_std(self.sockets.swap_remove(index).1).map_err(Into::into))
    }
}
