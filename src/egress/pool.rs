//! The connections to one checked address under one server name.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit};
use rustls::pki_types::ServerName;
use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

use super::lease::{Channel, LONGEST_HEAD, Lease};
use super::multiplexed::Multiplexed;
use super::parent::WayOut;
use crate::model::host::Origin;
use crate::protocol::Http1;

/// Shorter than most servers keep an idle connection, so that few are closed just as a write is sent.
pub(super) const KEEP_IDLE: Duration = Duration::from_secs(30);
const MOST_IDLE: usize = 256;
/// rustls asks for 4 KiB at a time, which would be too many system calls for a download.
const READ_AHEAD: usize = 64 * 1024;
const HTTP1: &[u8] = b"http/1.1";
const HTTP2: &[u8] = b"h2";

/// Over all pools, since a wildcard lets a guest make as many pools as it likes.
static ROOM_FOR_IDLE: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(most_idle_in_all()));

pub(super) type Socket = Either<TcpStream, TlsStream<BufReader<TcpStream>>>;
type Idle = (Box<Channel>, Instant, SemaphorePermit<'static>);

/// One of that many `parts` of the files that this process may have open.
pub fn share_of_files(parts: usize) -> usize {
    let files = getrlimit(Resource::Nofile).current.and_then(|files| usize::try_from(files).ok());
    (files.unwrap_or(usize::MAX) / parts).max(1)
}

/// For each version of HTTP.
pub(super) fn most_idle_in_all() -> usize {
    share_of_files(10).min(2048)
}

/// Why there is no connection. Nothing of a request has been written, so none of this can hold a secret.
#[derive(Debug)]
pub(super) enum Unreached {
    Late,
    Address(io::Error),
    Parent(io::Error),
    Tls(io::Error),
}

pub(super) struct Pool {
    pub way: WayOut,
    origin: Origin,
    /// The origin, as `Host` spells it.
    pub host: Option<http::HeaderValue>,
    /// For connecting.
    patience: Duration,
    tls: TlsConnector,
    /// HTTP/1.1 connections, the newest last.
    idle: Mutex<Vec<Idle>>,
    multiplexed: Mutex<Vec<Multiplexed>>,
    is_swept: AtomicBool,
}

impl Pool {
    pub fn new(way: WayOut, origin: &Origin, patience: Duration, tls: TlsConnector) -> Self {
        let (host, (idle, multiplexed, is_swept)) = (origin.authority().try_into().ok(), Default::default());
        Self { way, origin: origin.clone(), host, patience, tls, idle, multiplexed, is_swept }
    }

    pub async fn lease(self: Arc<Self>) -> Result<Lease, Unreached> {
        match self.take_idle().or_else(|| self.share()) {
            Some(channel) => Ok(Lease::new(channel, self, true)),
            // Boxed, so that a handshake's state is not part of every call's.
            None => Box::pin(self.lease_new(&[HTTP2, HTTP1])).await,
        }
    }

    /// A new HTTP/1.1 connection, as a WebSocket needs.
    pub async fn lease_for_upgrade(self: Arc<Self>) -> Result<Lease, Unreached> {
        Box::pin(self.lease_new(&[HTTP1])).await
    }

    /// A bare connection, for a tunnel.
    pub async fn open(self: Arc<Self>) -> Result<TcpStream, Unreached> {
        tokio::time::timeout(self.patience, self.way.open()).await.unwrap_or(Err(Unreached::Late))
    }

    async fn lease_new(self: Arc<Self>, protocols: &[&[u8]]) -> Result<Lease, Unreached> {
        let channel = tokio::time::timeout(self.patience, self.connect(protocols)).await;
        Ok(Lease::new(channel.unwrap_or(Err(Unreached::Late))?, self, false))
    }

    async fn connect(self: &Arc<Self>, protocols: &[&[u8]]) -> Result<Box<Channel>, Unreached> {
        let socket = self.way.open().await?;
        if !self.origin.tls {
            return Ok(Channel::http1(Http1::new(Either::Left(socket))));
        }
        let name = ServerName::try_from(self.origin.host.trim_matches(['[', ']']).to_string());
        let name = name.map_err(|error| Unreached::Tls(io::Error::other(error)))?;
        let tls = self.tls.with_alpn(protocols.iter().map(|protocol| protocol.to_vec()).collect());
        let socket = tls.connect(name, BufReader::with_capacity(READ_AHEAD, socket)).await.map_err(Unreached::Tls)?;
        if socket.get_ref().1.alpn_protocol() != Some(HTTP2) {
            return Ok(Channel::http1(Http1::new(Either::Right(socket))));
        }
        let started = Multiplexed::start(Either::Right(socket), LONGEST_HEAD).await;
        let (connection, slot) = started.map_err(|fault| Unreached::Address(io::Error::other(fault.to_string())))?;
        lock(&self.multiplexed).push(connection);
        self.keep_swept();
        Ok(Channel::http2(slot))
    }

    fn share(&self) -> Option<Box<Channel>> {
        lock(&self.multiplexed).iter().find_map(Multiplexed::slot).map(Channel::http2)
    }

    fn take_idle(&self) -> Option<Box<Channel>> {
        loop {
            let (mut channel, since, _) = lock(&self.idle).pop()?;
            if channel.is_quiet() && since.elapsed() < KEEP_IDLE {
                return Some(channel);
            }
        }
    }

    pub fn keep_idle(self: &Arc<Self>, channel: Box<Channel>) {
        let mut idle = lock(&self.idle);
        if idle.len() < MOST_IDLE
            && let Ok(room) = ROOM_FOR_IDLE.try_acquire()
        {
            idle.push((channel, Instant::now(), room));
        }
        self.keep_swept();
    }

    fn keep_swept(self: &Arc<Self>) {
        if !self.is_swept.swap(true, Ordering::Relaxed) {
            let pool = Arc::downgrade(self);
            tokio::spawn(async move {
                while let ((), Some(pool)) = (tokio::time::sleep(KEEP_IDLE / 2).await, pool.upgrade()) {
                    lock(&pool.idle).retain(|(_, since, _)| since.elapsed() < KEEP_IDLE);
                    lock(&pool.multiplexed).retain(|connection| !connection.is_retired());
                }
            });
        }
    }
}

fn lock<T>(list: &Mutex<T>) -> MutexGuard<'_, T> {
    list.lock().unwrap_or_else(PoisonError::into_inner)
}
