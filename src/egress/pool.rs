//! The connections to one checked address under one server name.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use pingora_core::connectors::http::v2::Connector;
use pingora_core::protocols::http::client::HttpSession;
use pingora_core::protocols::http::v1::client::HttpSession as Http1Session;
use pingora_core::protocols::{ALPN, Stream};
use pingora_core::upstreams::peer::HttpPeer;
use pingora_core::{ErrorType, OrErr};
use rustix::process::{Resource, getrlimit};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::parent::WayOut;
use crate::model::host::Origin;

/// Shorter than most servers keep an idle connection, so that few are closed just as a write is sent.
const KEEP_IDLE: Duration = Duration::from_secs(30);
const MOST_IDLE: usize = 256;
const STREAMS_PER_CONNECTION: usize = 64;
/// A guest that stops reading holds one stream's window. The connection's is large enough for all of them at once,
/// so that it stalls no other guest.
const STREAM_WINDOW: u32 = 2 << 20;

/// Over all pools, since a wildcard lets a guest make as many pools as it likes.
static ROOM_FOR_IDLE: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(most_idle_in_all()));

type Idle = (Stream, Instant, SemaphorePermit<'static>);

/// One of that many `parts` of the files that this process may have open.
pub fn share_of_files(parts: usize) -> usize {
    let files = getrlimit(Resource::Nofile).current.and_then(|files| usize::try_from(files).ok());
    (files.unwrap_or(usize::MAX) / parts).max(1)
}

/// For each version of HTTP.
pub(super) fn most_idle_in_all() -> usize {
    share_of_files(10).min(2048)
}

/// HTTP/2 connections are pooled by the connector. HTTP/1.1 ones are kept here, since pingora's pool spends a task
/// and a system call on every request.
pub(super) struct Pool {
    pub way: WayOut,
    peer: HttpPeer,
    connector: Arc<Connector>,
    /// The newest last.
    idle: Mutex<Vec<Idle>>,
    is_swept: AtomicBool,
}

/// A connection, or a stream on one. Dropping it closes it.
pub(super) struct Lease {
    pub session: HttpSession,
    pub reused: bool,
    pool: Arc<Pool>,
}

impl Pool {
    #[expect(clippy::disallowed_methods, reason = "the one place where a peer is built")]
    pub fn new(way: WayOut, origin: &Origin, patience: Duration, connector: Arc<Connector>) -> Self {
        let mut peer = HttpPeer::new(way.first_hop.get(), origin.tls, origin.host.trim_matches(['[', ']']).into());
        peer.options.total_connection_timeout = Some(patience);
        peer.options.alpn = if origin.tls { ALPN::H2H1 } else { ALPN::H1 };
        peer.options.max_h2_streams = STREAMS_PER_CONNECTION;
        peer.options.h2_stream_window_size = Some(STREAM_WINDOW);
        peer.options.h2_connection_window_size = Some(STREAM_WINDOW * STREAMS_PER_CONNECTION as u32);
        if way.request.is_some() {
            peer.group_key = BuildHasherDefault::<DefaultHasher>::default().hash_one(way.key());
            peer.options.custom_l4 = Some(Arc::new(way.clone()));
        }
        Self { way, peer, connector, idle: Mutex::default(), is_swept: false.into() }
    }

    pub async fn lease(self: &Arc<Self>) -> pingora_core::Result<Box<Lease>> {
        let lease = |session, reused| Box::new(Lease { session, reused, pool: self.clone() });
        if let Some(stream) = self.take_idle() {
            return Ok(lease(HttpSession::H1(Http1Session::new(stream)), true));
        }
        // Boxed, so that a handshake's state is not part of every call's.
        Box::pin(async {
            match self.connector.reused_http_session(&self.peer).await {
                Ok(Some(session)) => Ok(lease(HttpSession::H2(session), true)),
                _ => Ok(lease(self.connector.new_http_session(&self.peer).await?, false)),
            }
        })
        .await
    }

    /// A new HTTP/1.1 connection, as a WebSocket needs.
    pub async fn lease_for_upgrade(self: &Arc<Self>) -> pingora_core::Result<Box<Lease>> {
        let mut peer = self.peer.clone();
        peer.options.alpn = ALPN::H1;
        let session = HttpSession::H1(Http1Session::new(self.connector.transport().new_stream(&peer).await?));
        Ok(Box::new(Lease { session, reused: false, pool: self.clone() }))
    }

    /// A bare connection, for a tunnel.
    pub async fn open(&self) -> pingora_core::Result<TcpStream> {
        let patience = self.peer.options.total_connection_timeout.unwrap_or(KEEP_IDLE);
        let opened = tokio::time::timeout(patience, self.way.open()).await;
        opened.or_err(ErrorType::ConnectTimedout, "a tunnel")?.or_err(ErrorType::ConnectError, "a tunnel")
    }

    fn take_idle(&self) -> Option<Stream> {
        loop {
            let (mut stream, since, _) = self.idle().pop()?;
            // An idle connection that has anything to read was closed, or holds bytes that belong to no request.
            let is_quiet = tokio::task::unconstrained(stream.read(&mut [0])).now_or_never().is_none();
            if is_quiet && since.elapsed() < KEEP_IDLE {
                return Some(stream);
            }
        }
    }

    fn keep_idle(self: &Arc<Self>, stream: Stream) {
        let mut idle = self.idle();
        if idle.len() < MOST_IDLE
            && let Ok(room) = ROOM_FOR_IDLE.try_acquire()
        {
            idle.push((stream, Instant::now(), room));
        }
        if !self.is_swept.swap(true, Ordering::Relaxed) {
            let pool = Arc::downgrade(self);
            tokio::spawn(async move {
                while let ((), Some(pool)) = (tokio::time::sleep(KEEP_IDLE / 2).await, pool.upgrade()) {
                    pool.idle().retain(|(_, since, _)| since.elapsed() < KEEP_IDLE);
                }
            });
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Idle>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lease {
    /// For a session whose response has been read to its end.
    pub fn release(mut self) {
        if let Some(mut session) = self.take_http1() {
            session.respect_keepalive();
            // `reuse` waits only to close a connection that cannot be used again, which dropping does too.
            if let Some(Some(stream)) = session.reuse().now_or_never() {
                self.pool.keep_idle(stream);
            }
        }
    }

    /// After a time-out. The connection may be dead without a word, and every later stream on it would wait in vain.
    pub fn distrust(&self) {
        if let HttpSession::H2(session) = &self.session {
            session.conn.mark_shutdown();
        }
    }

    pub fn take_http1(&mut self) -> Option<Http1Session> {
        self.session.as_http1()?;
        let HttpSession::H1(session) = self.take() else { return None };
        Some(session)
    }

    fn take(&mut self) -> HttpSession {
        std::mem::replace(&mut self.session, HttpSession::Custom(()))
    }
}

/// However a stream ends, the connector must hear of it, or it keeps the connection for ever.
impl Drop for Lease {
    fn drop(&mut self) {
        if let HttpSession::H2(session) = self.take()
            && tokio::runtime::Handle::try_current().is_ok()
        {
            self.pool.connector.release_http_session(session, &self.pool.peer, Some(KEEP_IDLE));
        }
    }
}
